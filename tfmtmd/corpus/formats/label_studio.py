"""Brings Label Studio's exports to one flat record for each annotated text."""

import os
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus.diagnostics import Column, Diagnostics, Notice, ReaderOptions
from tfmtmd.errors import UserError
from tfmtmd.io.files import locate
from tfmtmd.io.lines import read_text
from tfmtmd.io.records import Record

SPANS = "annotations"
"""The key under which `flatten` puts a task's spans."""

_UPLOAD = re.compile(r"(?:https?://[^/\s]+)?/data/(?:upload/|local-files/?\?d=)\S+")


def is_task(record: Record) -> bool:
    """Tells a task of the full export, which holds its text under `data`."""
    fields = record.fields
    return isinstance(fields.get("data"), dict) and not isinstance(fields.get("text"), str)


def is_upload(text: str) -> bool:
    """Tells the address that stands for a task's text under `valueType="url"`."""
    return bool(_UPLOAD.fullmatch(text))


def read_upload(address: str, place: str, options: ReaderOptions, diagnostics: Diagnostics) -> str:
    """Returns the text from the file of that name beside the export. No server is asked."""
    name = re.split(r"[/\\=]", urllib.parse.unquote(address))[-1]
    path = os.path.join(os.path.dirname(diagnostics.source), name)
    if diagnostics.in_memory or not name.isprintable() or not locate(path).exists():
        raise UserError(
            f"{diagnostics.source}, {place}: the export holds the path of its text, "
            f"{address[:80]!r}, and not the text. Copy that file beside the export. Label Studio "
            "keeps uploads in media/upload/ of its data folder."
        )
    return read_text(path, options.encoding).content.removeprefix("\ufeff")


def flatten(tasks: Sequence[Record], control: Column, diagnostics: Diagnostics) -> list[Record]:
    """Takes one annotation of each task. `control` names the only `<Labels>` to be read."""
    records, controls, targets = [], set[str](), set[str]()
    for task in tasks:
        if not is_task(task):
            raise _damaged(task, "data", diagnostics)
        key = "completions" if "completions" in task.fields else "annotations"  # Before 1.0.
        given = _objects(task.fields, key, task, diagnostics)
        done = [a for a in given if not (a.get("was_cancelled") or a.get("skipped"))]
        if not done:
            skipped = given or task.fields.get("cancelled_annotations")
            diagnostics.note(Notice.NOT_ACCEPTED if skipped else Notice.UNANNOTATED, task.place)
            continue
        diagnostics.note(Notice.SUPERSEDED, task.place, len(done) - 1)
        results = _objects(max(reversed(done), key=_rank), "result", task, diagnostics)
        controls.update(str(result.get("from_name")) for result in results)
        chosen = list(_labelling(results, control, task, diagnostics))
        targets.update(str(result["to_name"]) for result in chosen if "to_name" in result)
        spans = [result["value"] for result in chosen]
        records.append(task._replace(fields=task.fields["data"] | {SPANS: spans}))
    if control is not None and control not in controls:
        raise errors.unknown(f"tag_column of {diagnostics.source}", control, sorted(controls))
    if len(targets) > 1:
        raise UserError(
            f"{diagnostics.source} has spans in several texts of a task: "
            f"{', '.join(sorted(targets))}. "
            "Name one <Labels> with tag_column= in --dataset, and its text with token_column=."
        )
    return records


def latest(
    records: Sequence[Record], text_keys: Sequence[str], diagnostics: Diagnostics
) -> list[Record]:
    """Keeps one record of each task in JSON-MIN, which has one for every annotation."""
    by_task: dict[object, Record] = {}
    for record in records:
        fields = record.fields
        key = record.place
        if "id" in fields and "annotation_id" in fields:  # Merged exports may repeat an id.
            key = str([fields.get(name) for name in ("id", *text_keys)])
        if rival := by_task.get(key):
            diagnostics.note(Notice.SUPERSEDED, record.place)
        if not rival or _rank(fields) >= _rank(rival.fields):
            by_task[key] = record
    return list(by_task.values())


def _rank(annotation: dict[str, Any]) -> tuple[bool, str]:
    time = annotation.get("updated_at") or annotation.get("created_at") or ""
    return bool(annotation.get("ground_truth")), str(time)


def _labelling(
    results: list[dict[str, Any]], control: Column, task: Record, diagnostics: Diagnostics
) -> Iterator[dict[str, Any]]:
    for result in results:
        value = result.get("value")
        if not (isinstance(value, dict) and "labels" in value):
            diagnostics.note(Notice.NOT_A_SPAN, task.place)
        elif control in (None, result.get("from_name")):
            yield result


def _objects(
    fields: dict[str, Any], key: str, task: Record, diagnostics: Diagnostics
) -> list[dict[str, Any]]:
    values = fields.get(key) or []
    if not (isinstance(values, list) and all(isinstance(value, dict) for value in values)):
        raise _damaged(task, key, diagnostics)
    return values


def _damaged(task: Record, key: str, diagnostics: Diagnostics) -> UserError:
    return UserError(
        f"{diagnostics.source}, {task.place}: {key!r} is not as Label Studio writes it. "
        "Export the project again as JSON."
    )
