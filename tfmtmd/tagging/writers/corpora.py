"""Writes one task's spans as `corpus.formats` reads them, and refuses what it would misread."""

import functools
import itertools
import re
from collections.abc import Iterator

from tfmtmd.errors import UserError
from tfmtmd.tagging.writers.record import Record
from tfmtmd.text.rules import TextRules
from tfmtmd.text.schemes import parse_tag
from tfmtmd.text.spaces import squeezed
from tfmtmd.text.spans import WORD
from tfmtmd.text.tokenizer import Tokenizer

# Readers cut at the first three, refuse the next, and drop a byte order mark. UTF-8 lacks the rest.
_UNWRITABLE = "\t\r\n\0\ufeff\ud800-\udfff"
_NOT_IN_A_CELL = re.compile(f"[{_UNWRITABLE}]")
_NOT_IN_A_WORD = re.compile(f"[{_UNWRITABLE} \u3000]")


def conll(record: Record, unit: str) -> str:
    """Returns a row for each of a model's units, with a BIO tag; nothing if there is no unit."""
    rows = []
    for (start, end), tag in _tagged_units(record, unit):
        _check(record.text, start, end, _NOT_IN_A_CELL)
        rows.append(f"{record.text[start:end]}\t{tag}\n")
    if rows and record.confidence is not None:
        rows.insert(0, f"# line = {record.line}\n# confidence = {record.confidence}\n")
    return "".join(rows) + "\n" if rows else ""


def segmented(record: Record) -> str:
    """Returns the words parted by spaces, but for those that are white space."""
    words = [span for span in record.spans if not span.text.isspace()]
    for word in words:
        _check(record.text, word.start, word.end, _NOT_IN_A_WORD)
    if not is_segmentation(record):
        raise UserError("its spans are not a segmentation. Use another --output_format.")
    return " ".join(word.text for word in words) + "\n"


def is_segmentation(record: Record) -> bool:
    """Tells whether the spans have no type, and leave out nothing but white space."""
    covered = "".join(span.text for span in record.spans)
    untyped = all(span.label == WORD for span in record.spans)
    return untyped and squeezed(covered) == squeezed(record.text)


def _tagged_units(record: Record, unit: str) -> Iterator[tuple[tuple[int, int], str]]:
    units = _words(record) if unit == "word" else itertools.pairwise(range(len(record.text) + 1))
    spans = iter(record.spans)
    span = next(spans, None)
    for start, end in units:
        if span is None or start < span.start:
            yield (start, end), "O"
            continue
        yield (start, end), _tag("B" if start == span.start else "I", span.label)
        span = next(spans, None) if end == span.end else span


def _words(record: Record) -> Iterator[tuple[int, int]]:
    """Cuts at the spans' edges too, since the model may know another version of Unicode."""
    edges = [0, *(edge for s in record.spans for edge in (s.start, s.end)), len(record.text)]
    cut = _tokenizer().cut([record.text[start:end] for start, end in itertools.pairwise(edges)])
    return zip(cut.starts.tolist(), cut.ends.tolist(), strict=True)


@functools.cache
def _tokenizer() -> Tokenizer:
    return Tokenizer(TextRules.create("word", folds=()))


@functools.cache
def _tag(role: str, label: str) -> str:
    tag = f"{role}-{label}"
    several = " " in tag and all(map(parse_tag, tag.split()))
    if several or _NOT_IN_A_CELL.search(label) or parse_tag(tag) != (role, label):
        raise UserError(f"the label {label!r} cannot be a tag. Use --output_format=jsonl.")
    return tag


def _check(text: str, start: int, end: int, unwritable: re.Pattern[str]) -> None:
    if found := unwritable.search(text, start, end):
        raise UserError(
            f"character {found.start() + 1}, {found[0]!r}, would not read back from this format. "
            "Remove it, or use --output_format=jsonl."
        )
