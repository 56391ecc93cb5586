"""Reads brat's standoff: each `.txt` has an `.ann` beside it, with offsets into it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.corpus.formats import offsets
from tfmtmd.corpus.formats.base import LabelledFile, share
from tfmtmd.corpus.formats.counting import Mark, Marked
from tfmtmd.errors import UserError
from tfmtmd.io import compression, lines
from tfmtmd.io.files import locate
from tfmtmd.text.spans import Sentence

_SPAN = re.compile(
    r"T\S*\t(?P<label>\S+) (?P<fragments>\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)"
    r"(?:\t(?P<quote>.*)|\s*)"
)
# Relations, events, attributes, normalisations, notes and equivalences.
_OTHER = re.compile(r"[REAMN#*]\S*\t")
_ENDINGS = ("", *compression.SUFFIXES)
_SUFFIX = re.compile(rf"\.(ann|txt)(?:{'|'.join(map(re.escape, _ENDINGS))})\Z", re.IGNORECASE)


def matches(file: LabelledFile) -> bool:
    return file.is_folder or share(map(_SPAN.fullmatch, file.sample)) > 0.1


def parse(file: LabelledFile) -> list[Sentence]:
    """Opens a pair, named by either file, or all pairs in and below a folder, by name."""
    path, diagnostics = file.name, file.diagnostics
    diagnostics.text, diagnostics.spans = ".txt", ".ann"
    if not file.is_folder:
        return _read_pair(_partner(path, "txt"), _partner(path, "ann"), file)

    folder = Path(locate(path))
    found: dict[str, set[str]] = {"ann": set(), "txt": set()}
    for member in folder.rglob("*"):
        hidden = any(part.startswith(".") for part in member.relative_to(folder).parts)
        if not hidden and (suffix := _SUFFIX.search(member.name)):
            found[suffix[1].lower()].add(str(member))
    if not found["ann"]:
        raise UserError(f"{path} is a folder without brat's .ann files. Name a file in it.")
    sentences = []
    for ann in sorted(found["ann"]):
        txt = _partner(ann, "txt")
        found["txt"].discard(txt)
        sentences += _read_pair(txt, ann, file)
    for txt in sorted(found["txt"]):
        diagnostics.note(Notice.UNANNOTATED, f"line 1 of {os.path.relpath(txt, folder)}")
    return sentences


def _partner(path: str, kind: str) -> str:
    if not (suffix := _SUFFIX.search(path)):
        raise UserError(
            f"{path} is read as brat's standoff. Name it .ann, with its .txt beside it."
        )
    if suffix[1].lower() == kind:
        return path
    stem = path[: suffix.start()]
    names = [f"{stem}.{case}{end}" for case in (kind, kind.upper()) for end in _ENDINGS]
    if found := next((name for name in names if locate(name).exists()), None):
        return found
    raise UserError(f"{path} needs {names[0]} beside it. Copy both of brat's files.")


def _read_pair(txt: str, ann: str, file: LabelledFile) -> list[Sentence]:
    encoding, diagnostics = file.options.encoding, file.diagnostics
    text, diagnostics.encoding, diagnostics.compression = lines.read_text(txt, encoding)
    text = text.removeprefix("\ufeff")
    lines.check_lengths(lines.split_lines(text), txt)
    of = "" if ann == diagnostics.source else f" of {os.path.basename(ann)}"
    rows = lines.read_lines(ann, encoding)
    diagnostics.note(Notice.EMPTY_ANN, f"line 1{of}", not any(map(str.strip, rows)))
    marks = list(_marks(rows, of, diagnostics))
    (document,) = offsets.read([Marked(text, marks, 1, f"line 1{of}")], file.options, diagnostics)
    if "\r" in text:
        document = offsets.respaced(document, text.replace("\r\n", "\n").replace("\r", "\n"))
    return list(offsets.by_line(document))


def _marks(rows: list[str], of: str, diagnostics: Diagnostics) -> Iterator[Mark]:
    for number, row in enumerate(rows, 1):
        place = f"line {number}{of}"
        if span := _SPAN.fullmatch(row):
            edges = list(map(int, re.split("[ ;]", span["fragments"])))
            fragments = tuple(zip(edges[::2], edges[1::2], strict=True))
            if all(start <= end for start, end in fragments):
                yield Mark(fragments, span["label"], place, span["quote"] or None)
                continue
        if _OTHER.match(row):
            diagnostics.note(Notice.NOT_A_SPAN, place)
        elif row.strip():
            raise UserError(
                f"{diagnostics.source}, {place}: {row[:60]!r} is not an annotation of brat's. "
                "Write T1, a tab, the space-separated label, start and end, a tab, and the text."
            )
