"""Tells plain formats apart by their first lines: columns, `word/tag` and segmented text."""

import collections
import re
import statistics
from collections.abc import Iterable, Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats.segmented import ITEM
from tfmtmd.corpus.formats.table import usual_width
from tfmtmd.errors import UserError
from tfmtmd.text import schemes
from tfmtmd.text.spaces import is_spaced
from tfmtmd.text.spans import UNKNOWN

_ADVICE = (
    "Give a token and its tag a row, a sentence a line with spaces between its words "
    "(format=segmented), a word a row (format=words), JSON with spans, or brat's .ann file."
)
_LINES = 5000
_XML = re.compile(r"\s*<[?/]?\w.*>\s*")
_WORD_AND_TAG = re.compile(r".+(?:[/_|,][A-Za-z][\w$:/-]*|/[^\w\s]+|/[^\W\d]+|[_|,]\?)")


def sample(lines: Sequence[str]) -> list[str]:
    """Returns the early lines that are not blank, and not comments unless all are."""
    filled = [line for line in lines[:_LINES] if line.strip(" \t")]
    return [line for line in filled if not line.startswith(("#", "-DOCSTART-"))] or filled


def share(findings: Iterable[object]) -> float:
    """Returns the fraction that is true."""
    return statistics.fmean(map(bool, findings))


def plain_format(lines: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics) -> str:
    """Names the format of a file that no reader `matches`, and refuses what has none."""
    if not (filled := sample(lines)):
        return "segmented"
    if options.token_column is not None or options.tag_column is not None:
        return "columns"

    rows = [ITEM.findall(line) or [line] for line in filled]
    items = [item for row in rows for item in row]
    tagged = share(_WORD_AND_TAG.fullmatch(item[-200:]) for item in items[:50_000])
    are_words = options.format == "words" and len(items) == len(rows) and tagged < 1  # New_York.
    if tagged > 0.7 and not are_words:
        return "word_tag"
    if options.format == "words":
        return "columns"
    if share(_XML.fullmatch(line[:2000]) for line in filled) > 0.5:
        raise UserError(f"{diagnostics.source} looks like XML, which is not read. {_ADVICE}")
    if _holds_columns(filled, rows):
        return "columns"
    unspaced = share(len(row) == 1 for row in rows)
    if unspaced == 1 or (unspaced > 0.5 and sum(map(len, items)) > 5 * len(items)):
        raise UserError(
            f"{diagnostics.source} has no tags and next to no spaces, so nothing is labelled. "
            f"{_ADVICE}"
        )
    if is_spaced("".join(items)):
        diagnostics.note(Notice.SPACED_WORDS, lines.index(filled[0]) + 1, sum(map(bool, lines)))
    return "segmented"


def _holds_columns(lines: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    widths = collections.Counter(map(len, rows))
    width = usual_width(widths)
    even = width > 1 and widths[width] > 0.7 * len(rows)
    tabs = share("\t" in line.strip("\t") for line in lines) > 0.5
    tagged = share(len(row) == width > 1 and any(map(schemes.parse_tag, row)) for row in rows)
    labelled = share(row[-1].isascii() and any(map(str.isalnum, row[-1])) for row in rows)
    if unknown := share(len(row) == width > 1 and row[-1] == UNKNOWN for row in rows):
        # Segmented questions end alike, so these rows count only among labelled ones.
        labelled += unknown * (even and 2 * labelled > 1 - unknown)
    numbered = share(row[0][0].isdigit() for row in rows) == 1
    few_endings = 5 * len({row[-1] for row in rows}) < len(rows)
    if tabs and (numbered or (even and few_endings)):
        return True
    return tagged >= 0.5 or ((tabs or even) and labelled > 0.5)
