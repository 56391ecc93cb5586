"""Reads reviews from the lines of a file: CSV, TSV, JSON, or the `.ss` of Tang et al. (2015)."""

import collections
import json
import logging
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence

from tfmtmd.corpus import ratings
from tfmtmd.corpus.review_record import Review, clean
from tfmtmd.errors import UserError
from tfmtmd.io import records

_log = logging.getLogger(__name__)

# Of several such columns, the one named first here counts.
_TEXTS = ("text", "reviewtext", "review", "sentence", "tweet", "comment", "content", "body")
_LABELS = ("label", "sentiment", "polarity", "class")
_RATINGS = ("stars", "rating", "starrating", "overall", "score")
_SS_ROW = re.compile(r"[^\t]+\t\t[^\t]+\t\t(?P<rating>[^\t]+)\t\t(?P<text>.*)")
ADVICE = (
    "Give CSV, TSV or JSON with a `text` column and a `label`, `stars` or `rating` column, "
    "a .ss file, or a folder with a subfolder of text files for each label."
)


def parse(lines: Sequence[str], source: str) -> list[Review]:
    """Reads the lines of a file. Every review has a label, or else every one has a rating."""
    first = next((line for line in lines if line.strip()), "")
    if not first:
        return []
    if first.lstrip().startswith(("{", "[")):
        return _from_records(records.read_json(lines, source), source)
    # Before the search for a header, which a text such as `a , review , score` would satisfy.
    if (row := _SS_ROW.fullmatch(first)) and row["rating"].strip()[:1].isdecimal():
        return list(_parse_ss(lines, source))
    rows = records.read_delimited(lines, source, (_TEXTS, _LABELS + _RATINGS))
    if rows is not None:
        return _from_records(rows, source)
    raise UserError(f"{source}: {first[:60]!r} is not a header that names its columns. {ADVICE}")


def _parse_ss(lines: Sequence[str], source: str) -> Iterator[Review]:
    for number, line in enumerate(lines, 1):
        if row := _SS_ROW.fullmatch(line):
            yield Review(
                clean(row["text"]), "", ratings.parse(row["rating"], source, number), number
            )
        elif line.strip():
            raise UserError(
                f"{source}, line {number}: {line[:60]!r} is not a user, a product, a rating and a "
                "text, parted by two tabs. Correct the line."
            )


def _from_records(rows: Sequence[records.Record], source: str) -> list[Review]:
    if not rows:
        return []
    text_key = _choose(_TEXTS, rows[0], source)
    key = _choose(_LABELS + _RATINGS, rows[0], source)
    _log.info("%s: texts in column %r, labels from column %r.", source, text_key, key)
    reviews = []
    for row in rows:
        text, value = clean(_field(row, text_key, source)), _field(row, key, source).strip()
        if not value:
            raise UserError(f"{source}, line {row.line}: no {key}. Fill it in or remove the row.")
        if key in _LABELS:
            reviews.append(Review(text, label=value, line=row.line))
        else:
            reviews.append(
                Review(text, rating=ratings.parse(value, source, row.line), line=row.line)
            )
    _warn_of_twins(dict.fromkeys(review.label for review in reviews), source)
    return reviews


def _choose(names: Sequence[str], row: records.Record, source: str) -> str:
    if name := next((name for name in names if name in row.fields), None):
        return name
    raise UserError(f"{source}, line {row.line}: no {names[0]!r}. {ADVICE}")


def _field(row: records.Record, key: str, source: str) -> str:
    value = row.fields[_choose([key], row, source)]
    if isinstance(value, list | dict):
        raise UserError(f"{source}, line {row.line}: {key!r} has several values. Give one.")
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value)
    # JSON can hold half an emoji, which no file can.
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _warn_of_twins(labels: Collection[str], source: str) -> None:
    spellings = collections.defaultdict(list)
    for label in labels:
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    for twins in spellings.values():
        if len(twins) > 1:
            _log.warning("%s: the labels %s look alike, but stay apart.", source, twins)
