"""What a model can say of itself, from its config and the records of its run. No TensorFlow.

A description is passed on with the model, so it names files without their folders.
"""

import logging
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from tfmtmd.corpus.wordlist import JIEBA
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.model import stored
from tfmtmd.model.checkpoints import is_pretrained
from tfmtmd.model.config import ModelConfig
from tfmtmd.model.encoders import ENCODERS
from tfmtmd.model.inputs.lexicon import Lexicon
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)

RECORDS_FILE = "training.json"
"""In a pack, what `read_records` gave for its folder."""
MEASURES = ("precision", "recall", "f1")

Description = dict[str, Any]

_SOURCE_KEYS = ("use", "kind", "name")


def describe(model_dir: str | os.PathLike[str]) -> Description:
    """Returns what `info --json` prints."""
    with stored.opened(model_dir) as model:
        return shape_of(model.config) | {"megabytes": model.size / 1e6} | read_records(model_dir)


def shape_of(config: ModelConfig) -> Description:
    return {
        "tasks": list(config.tasks),
        "labels": {task: list(labels) for task, labels in config.labels.items()},
        "domains": list(config.domains),
        "default_domain": config.default_domain,
        "datasets": [
            {"name": s.name, "task": s.task, "domain": s.domain}
            | {"labels": list(config.heads[s.head].labels)}
            for s in config.sources
        ],
        "unit": config.rules.unit,
        "breaks": config.rules.breaks,
        "inputs": list(config.columns),
        "encoder": config.encoder.name,
    }


def read_records(model_dir: str | os.PathLike[str]) -> Description:
    """Returns the `lineage`, `sentences` and `scores`; None for each that has no record.

    A model is whole without them, so their faults are only warned of.
    """
    readers = {"lineage": _lineage, "sentences": RunFolder.read_sizes, "scores": _scores}
    packed = stored.contents(model_dir) / RECORDS_FILE
    if files.locate(model_dir).is_file() or packed.exists():
        found = _or_none(lambda: _checked(packed)) if packed.exists() else None
        return found or dict.fromkeys(readers)
    run = RunFolder(model_dir)
    return {name: _or_none(read, run) for name, read in readers.items()}


def _or_none(read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except UserError as error:
        _log.warning("The model's description lacks a part: %s", error)
        return None


def _checked(file: files.Readable) -> Description:
    with files.reading(file):
        found = files.read_json(file)
        lineage, sentences, scores = (found[key] for key in ("lineage", "sentences", "scores"))
        return {
            "lineage": lineage and [run and [_source(**each) for each in run] for run in lineage],
            "sentences": sentences and {name: int(count) for name, count in sentences.items()},
            "scores": scores and _measures(scores),
        }


def _scores(run: RunFolder) -> Description | None:
    with files.reading(run.path / "metrics.json"):
        return (metrics := run.read_metrics()) and _measures(metrics["datasets"])


def _measures(datasets: Description) -> Description:
    return {
        name: {
            split: {measure: float(by_split[split][measure]) for measure in MEASURES}
            for split in ("dev", "test")
            if by_split.get(split)
        }
        for name, by_split in datasets.items()
    }


def _lineage(run: RunFolder) -> list[list[dict[str, str]] | None] | None:
    """Returns what each run read, the model's own first, and then those that it continued."""
    runs = run.read_lineage()
    with files.reading(run.path / "lineage.json"):
        found = (_sources(each) if isinstance(each, Settings) else each for each in runs)
        return [[_source(**x) for x in own] if own else None for own in found] if runs[0] else None


def _sources(settings: Settings) -> Iterator[dict[str, str]]:
    for spec in settings.dataset:
        if spec.tfds:
            yield _source(spec.name, "builder", spec.tfds)
        for split in ("train", "dev", "test"):
            if path := getattr(spec, split):
                kind = "memory" if re.fullmatch(r"<\d+ in memory>", str(path)) else "file"
                yield _source(f"{spec.name}, {split}", kind, _last(str(path)))
        if spec.unlabelled:
            use = "labelled by the teacher" if settings.data.teacher else "self-training"
            yield _source(f"{spec.name}, {use}", "file", _last(str(spec.unlabelled)))
        if spec.test_tfds:
            yield _source(f"{spec.name}, test only", "builder", spec.test_tfds)
    if (encoder := settings.model.encoder) not in ENCODERS:
        yield _source("encoder", "pretrained", _last(encoder))
    if teacher := settings.data.teacher:
        yield _source("teacher", "model", _last(teacher))
    if origin := settings.model.init_from:
        yield _source("continued from", "model", _last(origin))
    for use, path in settings.input_files():
        if use == Lexicon.file and path == JIEBA:
            yield _source(use, "package", JIEBA)
        else:
            yield _source(use, "pretrained" if is_pretrained(path) else "file", _last(path))


def _source(use: str, kind: str, name: str) -> dict[str, str]:
    return dict(zip(_SOURCE_KEYS, map(str, (use, kind, name)), strict=True))


def _last(path: str) -> str:
    """A hub's `owner/model@commit` stays whole."""
    is_pinned = re.fullmatch(r"[\w.-]+/[\w.-]+@\w+", path)
    return path if is_pinned else re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def source_rows(lineage: list[Any]) -> list[tuple[str, str, str]]:
    """Returns the use, kind and name of each source, for a table."""
    unknown = [_source("training", "unknown", "no record")]
    rows = (
        (each["use"] + ", earlier model" * bool(index), each["kind"], each["name"])
        for index, run in enumerate(lineage)
        for each in run or unknown
    )
    return list(dict.fromkeys(rows))


def score_rows(scores: Description) -> list[list[str]]:
    """Returns a table's cells, with its heading first."""
    rows = (
        [name, split, *(f"{its[measure]:.2f}" for measure in MEASURES)]
        for name, by_split in scores.items()
        for split, its in by_split.items()
    )
    return [["dataset", "split", "precision", "recall", "F1"], *rows]
