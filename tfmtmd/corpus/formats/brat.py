"""Reads brat's standoff: each `.txt` has an `.ann` beside it, with offsets into it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import offsets
from tfmtmd.corpus.formats.detection import sample, share
from tfmtmd.corpus.formats.offsets import Mark, Marked
from tfmtmd.errors import UserError
from tfmtmd.io import compression, lines
from tfmtmd.io.files import locate
from tfmtmd.text.spans import Sentence, Span

_SPAN = re.compile(
    r"T\S*\t(?P<label>\S+) (?P<fragments>\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)"
    r"(?:\t(?P<quote>.*)|\s*)"
)
# Relations, events, attributes, normalisations, notes and equivalences.
_OTHER = re.compile(r"[REAMN#*]\S*\t")
_ENDINGS = ("", *compression.SUFFIXES)
_SUFFIX = re.compile(rf"\.(ann|txt)(?:{'|'.join(map(re.escape, _ENDINGS))})\Z", re.IGNORECASE)


def matches(rows: Sequence[str], options: ReaderOptions) -> bool:
    return share(map(_SPAN.fullmatch, sample(rows))) > 0.1


def parse(_: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics) -> list[Sentence]:
    """Opens a pair, named by either file, or all pairs in and below a folder, by name."""
    path, encoding = diagnostics.source, options.encoding
    diagnostics.text, diagnostics.spans = ".txt", ".ann"
    if not is_folder(path):
        return _read_pair(_partner(path, "txt"), _partner(path, "ann"), encoding, diagnostics)

    folder = Path(locate(path))
    found: dict[str, set[str]] = {"ann": set(), "txt": set()}
    for file in folder.rglob("*"):
        hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if not hidden and (suffix := _SUFFIX.search(file.name)):
            found[suffix[1].lower()].add(str(file))
    if not found["ann"]:
        raise UserError(f"{path} is a folder without brat's .ann files. Name a file in it.")
    sentences = []
    for ann in sorted(found["ann"]):
        txt = _partner(ann, "txt")
        found["txt"].discard(txt)
        sentences += _read_pair(txt, ann, encoding, diagnostics)
    for txt in sorted(found["txt"]):
        diagnostics.note(Notice.UNANNOTATED, f"line 1 of {os.path.relpath(txt, folder)}")
    return sentences


def is_folder(path: str) -> bool:
    return isinstance(place := locate(path), Path) and os.path.isdir(place)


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


def _read_pair(
    txt: str, ann: str, encoding: str | None, diagnostics: Diagnostics
) -> list[Sentence]:
    text, diagnostics.encoding, diagnostics.compression = lines.read_text(txt, encoding)
    text = text.removeprefix("\ufeff")
    lines.check_lengths(lines.split_lines(text), txt)
    of = "" if ann == diagnostics.source else f" of {os.path.basename(ann)}"
    rows = lines.read_lines(ann, encoding)
    diagnostics.note(Notice.EMPTY_ANN, f"line 1{of}", not any(map(str.strip, rows)))
    marks = list(_marks(rows, of, diagnostics))
    document = offsets.settle(Marked(text, marks, 1, f"line 1{of}"), diagnostics)
    if "\r" in text:
        document = offsets.respaced(document, text.replace("\r\n", "\n").replace("\r", "\n"))
    return list(_by_line(document))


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


def _by_line(document: Sentence) -> Iterator[Sentence]:
    """Cuts at each line end that is not inside a span."""
    text, waiting = document.text, list(reversed(document.spans))
    spans: list[Span] = []
    start, line = 0, 1
    for number, line_end in enumerate(re.finditer(r"\n|\Z", text), 1):
        end = line_end.start()
        while waiting and waiting[-1].start < end:
            spans.append(waiting.pop())
        if spans and spans[-1].end > end:
            continue
        if text[start:end].strip():
            own = (Span(a - start, b - start, label) for a, b, label in spans if a >= start)
            yield Sentence(text[start:end], tuple(own), line=line)
        spans, start, line = [], end + 1, number + 1
