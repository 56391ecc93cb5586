"""Tells a labelled file's format from its first lines."""

import collections
import re
import statistics
from collections.abc import Iterable, Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import brat, sheets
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
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\s][^"\n]*"\s*:|\s*\[\]\Z')
_JSON = re.compile(r'\s*+(?:(?:\[\s*+)*[\[{]\s*+(?:"\S.*)?|"[^"]*"\s*:.*|[\]}],?\s*)')
_XML = re.compile(r"\s*<[?/]?\w.*>\s*")
_CSV = re.compile(
    r'[^ ][,;] ?"?(?:O|\?|[BIESLUM]-[^\s,;"]+)"?(?:[,;]\S*)?\s*\Z'
    r'|\A\S+[,;]"?[A-Za-z][\w$:/-]*+"?[,;]*\Z'
)
_WORD_AND_TAG = re.compile(r".+(?:[/_|,][A-Za-z][\w$:/-]*|/[^\w\s]+|/[^\W\d]+|[_|,]\?)")


def detect_format(lines: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics) -> str:
    """Returns one of `formats.FORMATS`, and refuses what is none of them."""
    filled = [line for line in lines[:_LINES] if line.strip(" \t")]
    filled = [line for line in filled if not line.startswith(("#", "-DOCSTART-"))] or filled
    if not filled:
        return "segmented"
    if _is_json(filled):
        return "json"
    if _share(brat.SPAN.fullmatch(line) for line in filled) > 0.1:
        return "brat"
    if sheets.find_header(lines, options) or _is_sheet(filled, options):
        return "csv"
    if options.token_column is not None or options.tag_column is not None:
        return "columns"

    rows = [ITEM.findall(line) or [line] for line in filled]
    items = [item for row in rows for item in row]
    tagged = _share(_WORD_AND_TAG.fullmatch(item[-200:]) for item in items[:50_000])
    are_words = options.format == "words" and len(items) == len(rows) and tagged < 1  # New_York.
    if tagged > 0.7 and not are_words:
        return "word_tag"
    if options.format == "words":
        return "columns"
    if _share(_XML.fullmatch(line[:2000]) for line in filled) > 0.5:
        raise UserError(f"{diagnostics.source} looks like XML, which is not read. {_ADVICE}")
    if _holds_columns(filled, rows):
        return "columns"
    unspaced = _share(len(row) == 1 for row in rows)
    if unspaced == 1 or (unspaced > 0.5 and sum(map(len, items)) > 5 * len(items)):
        raise UserError(
            f"{diagnostics.source} has no tags and next to no spaces, so nothing is labelled. "
            f"{_ADVICE}"
        )
    if is_spaced("".join(items)):
        diagnostics.note(Notice.SPACED_WORDS, lines.index(filled[0]) + 1, sum(map(bool, lines)))
    return "segmented"


def _is_json(lines: Sequence[str]) -> bool:
    """Also tells JSON that is damaged, or has a line above it, so that the error says so."""
    heads = [line[:2000] for line in lines]
    starts = any(_JSON_START.match("\n".join(heads[first : first + 3])) for first in (0, 1))
    return starts or _share(map(_JSON.fullmatch, heads)) > 0.5


def _is_sheet(lines: Sequence[str], options: ReaderOptions) -> bool:
    """Tells a sheet without a header: by tags after commas, or by sentence ids before tabs."""
    filled = [line for line in lines if line.strip(',;" ')] or lines
    if _share("\t" not in line and _CSV.search(line[-200:]) for line in filled) > 0.5:
        return True
    if options.token_column is not None or _share(line.count("\t") > 1 for line in lines) < 0.9:
        return False
    return sheets.holds_ids([line.partition("\t")[0].strip('"') for line in lines])


def _holds_columns(lines: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    widths = collections.Counter(map(len, rows))
    width = usual_width(widths)
    even = width > 1 and widths[width] > 0.7 * len(rows)
    tabs = _share("\t" in line.strip("\t") for line in lines) > 0.5
    tagged = _share(len(row) == width > 1 and any(map(schemes.parse_tag, row)) for row in rows)
    labelled = _share(row[-1].isascii() and any(map(str.isalnum, row[-1])) for row in rows)
    if unknown := _share(len(row) == width > 1 and row[-1] == UNKNOWN for row in rows):
        # Segmented questions end alike, so these rows count only among labelled ones.
        labelled += unknown * (even and 2 * labelled > 1 - unknown)
    numbered = _share(row[0][0].isdigit() for row in rows) == 1
    few_endings = 5 * len({row[-1] for row in rows}) < len(rows)
    if tabs and (numbered or (even and few_endings)):
        return True
    return tagged >= 0.5 or ((tabs or even) and labelled > 0.5)


def _share(findings: Iterable[object]) -> float:
    return statistics.fmean(map(bool, findings))
