"""Reads texts that have one label or rating each, such as reviews, from a file or a folder."""

import collections
import json
import logging
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from tfmtmd.errors import UserError
from tfmtmd.io import compression, decoding, files, records
from tfmtmd.text.spans import Sentence, Span

_log = logging.getLogger(__name__)

T = TypeVar("T")

_BREAK = re.compile(r"<br\s*/?>|(?<! ) *<sssss> *", re.IGNORECASE)

_UNLABELLED = "unsup"  # What aclImdb calls its folder of reviews without a label.

# Of several such columns, the one named first here counts.
_TEXTS = ("text", "reviewtext", "review", "sentence", "tweet", "comment", "content", "body")
_LABELS = ("label", "sentiment", "polarity", "class")
_RATINGS = ("stars", "rating", "starrating", "overall", "score")
_SS_ROW = re.compile(r"[^\t]+\t\t[^\t]+\t\t(?P<rating>[^\t]+)\t\t(?P<text>.*)")
_ADVICE = (
    "Give CSV, TSV or JSON with a `text` column and a `label`, `stars` or `rating` column, "
    "a .ss file, or a folder with a subfolder of text files for each label."
)

# By the top of the scale: the highest negative rating, and the lowest positive one.
_POLES = {5: (2, 4), 10: (4, 7)}
# Ratings above 5 that are rarer than this are more likely slips than a scale of 10.
_STRAY_SHARE = 0.05
_RATING_ADVICE = "Correct it; or, if these are classes, call the column `label`."


class Review(NamedTuple):
    """A text with a label, a rating or both. `line` is where it starts in its file, or 0."""

    text: str
    label: str = ""
    rating: float = 0
    line: int = 0


def clean(text: str) -> str:
    """Turns `<br />` and `<sssss>` into line breaks, and strips white space from the ends."""
    return (_BREAK.sub("\n", text) if "<" in text else text).strip()


def with_text(reviews: Sequence[Review], source: str) -> list[Review]:
    """Drops the reviews that are empty, with a warning."""
    kept = [review for review in reviews if review.text]
    if not kept:
        raise UserError(f"{source}: all {len(reviews)} text(s) are empty. Fill them in.")
    if len(kept) < len(reviews):
        _log.warning("%s: %d empty text(s) are left out.", source, len(reviews) - len(kept))
    return kept


def interleave(groups: Iterable[Sequence[T]]) -> list[T]:
    """Spreads each group evenly over the result, so that any stretch has its share of each."""
    placed = [((n + 0.5) / len(group), item) for group in groups for n, item in enumerate(group)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]


def read_file(path: str, encoding: str | None = None) -> list[Sentence]:
    """Reads labelled texts, each as a sentence whose one span covers it.

    The format is told from the content: one that `parse` reads, or a folder with a subfolder for
    each label. A file may be compressed, and keeps its order; a folder's labels are interleaved.
    Without labels, ratings are turned into them.
    """
    place = files.locate(path)
    if isinstance(place, Path) and place.is_dir():
        reviews = _read_folder(place, encoding)
    else:
        reviews = parse(_read_text(path, encoding).split("\n"), path)
    if not reviews:
        raise UserError(f"{path} holds no labelled texts. {_ADVICE}")
    if not reviews[0].label:
        reviews = polarise(reviews, _top_rating(reviews, path), path)
    return [
        Sentence(review.text, (Span(0, len(review.text), review.label),), line=review.line)
        for review in with_text(reviews, path)
    ]


def _read_text(path: str, encoding: str | None) -> str:
    data, _ = compression.read_whole(path)
    return "".join(decoding.decode(iter([data]), path, encoding))


def _read_folder(folder: Path, encoding: str | None) -> list[Review]:
    groups = []
    for entry in _visible(folder):
        if not entry.is_dir() or entry.name == _UNLABELLED:
            _log.warning("%s is not a label's folder, and is left out.", entry)
            continue
        paths = _visible(entry)
        if inner := next(filter(Path.is_dir, paths), None):
            raise UserError(
                f"{inner} is a folder, where a text labelled {entry.name!r} should be. "
                f"Name the folder just above the labels' folders, such as {entry}."
            )
        groups.append([Review(clean(_read_text(str(p), encoding)), entry.name) for p in paths])
    return interleave(groups)


def _visible(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise UserError(f"Cannot read {folder}: {error.strerror}.") from None
    litter = (".", "__MACOSX", "Thumbs.db", "desktop.ini")
    return [entry for entry in entries if not entry.name.startswith(litter)]


def parse(lines: Sequence[str], source: str) -> list[Review]:
    """Reads CSV, TSV, JSON, or the `.ss` of Tang et al. (2015).

    Every review has a label, or else every one has a rating.
    """
    first = next((line for line in lines if line.strip()), "")
    if not first:
        return []
    if first.lstrip().startswith(("{", "[")):
        objects = [
            record._replace(fields={records.plain_name(k): v for k, v in record.fields.items()})
            for record in records.json_objects(lines, source)
        ]
        return _from_records(objects, source)
    # Before the search for a header, which a text such as `a , review , score` would satisfy.
    if (row := _SS_ROW.fullmatch(first)) and row["rating"].strip()[:1].isdecimal():
        return list(_parse_ss(lines, source))
    rows = records.read_delimited(lines, source, (_TEXTS, _LABELS + _RATINGS))
    if rows is not None:
        return _from_records(rows, source)
    raise UserError(f"{source}: {first[:60]!r} is not a header that names its columns. {_ADVICE}")


def _parse_ss(lines: Sequence[str], source: str) -> Iterator[Review]:
    for number, line in enumerate(lines, 1):
        if row := _SS_ROW.fullmatch(line):
            yield Review(clean(row["text"]), "", _rating(row["rating"], source, number), number)
        elif line.strip():
            raise UserError(
                f"{source}, line {number}: {line[:60]!r} is not a user, a product, a rating and a "
                "text, separated by two tabs. Correct the line."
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
            reviews.append(Review(text, rating=_rating(value, source, row.line), line=row.line))
    _warn_of_similar(dict.fromkeys(review.label for review in reviews), source)
    return reviews


def _choose(names: Sequence[str], row: records.Record, source: str) -> str:
    if name := next((name for name in names if name in row.fields), None):
        return name
    raise UserError(f"{source}, line {row.line}: no {names[0]!r}. {_ADVICE}")


def _field(row: records.Record, key: str, source: str) -> str:
    value = row.fields[_choose([key], row, source)]
    if isinstance(value, list | dict):
        raise UserError(f"{source}, line {row.line}: {key!r} has several values. Give one.")
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value)
    return decoding.join_surrogates(value)  # JSON can hold half an emoji, which no file can.


def _warn_of_similar(labels: Collection[str], source: str) -> None:
    spellings = collections.defaultdict(list)
    for label in labels:
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".")].append(label)
    for similar in spellings.values():
        if len(similar) > 1:
            _log.warning("%s: the labels %s look alike, but stay apart.", source, similar)


def _rating(value: str, source: str, line: int) -> float:
    """Reads a number with a decimal point or comma."""
    try:
        rating = float(value.replace(",", "."))
    except ValueError:
        rating = math.nan
    if not math.isfinite(rating):
        raise UserError(
            f"{source}, line {line}: the rating {value[:40]!r} is not a number. {_RATING_ADVICE}"
        )
    return rating


def _top_rating(reviews: Sequence[Review], source: str) -> int:
    """Returns the best rating of the scale: 10 if any is above 5, else 5."""
    above = [review for review in reviews if review.rating > 5]
    if 0 < len(above) < _STRAY_SHARE * len(reviews):
        raise UserError(
            f"{source}, line {above[0].line}: the rating is {above[0].rating:g}, but only "
            f"{len(above)} of {len(reviews)} are above 5, so the scale is unclear. "
            "Correct those, or add a `label` column."
        )
    return 10 if above else 5


def polarise(reviews: Sequence[Review], top: int, source: str) -> list[Review]:
    """Labels reviews by their ratings out of `top`, 5 or 10, and drops those in the middle."""
    low, high = _POLES[top]
    for review in reviews:
        if not 0 < review.rating <= top:
            raise UserError(
                f"{source}, line {review.line}: {review.rating:g} is not a rating from 1 to {top}. "
                + _RATING_ADVICE
            )
    kept = [
        review._replace(label="negative" if review.rating <= low else "positive")
        for review in reviews
        if not low < review.rating < high
    ]
    if not kept:
        raise UserError(
            f"{source}: no rating is up to {low} or from {high} out of {top}, so no text is "
            "negative or positive. If these are classes, call the column `label`."
        )
    _log.info(
        "%s: of %d stars, up to %d are negative and from %d positive; %d review(s) between them "
        "are left out.",
        *(source, top, low, high, len(reviews) - len(kept)),
    )
    return kept
