"""Reads a user's texts that have one label each, such as reviews, from a file or a folder."""

import logging
from pathlib import Path

from tfmtmd.corpus import ratings, review_rows
from tfmtmd.corpus.review_record import Review, clean, interleave, with_text
from tfmtmd.errors import UserError
from tfmtmd.io import compression, decoding, files
from tfmtmd.text.spans import Sentence, Span

_log = logging.getLogger(__name__)

_UNLABELLED = "unsup"  # What aclImdb calls its folder of reviews without a label.


def read_file(path: str, encoding: str | None = None) -> list[Sentence]:
    """Reads labelled texts, each as a sentence whose one span covers it.

    The format is told from the content: one of `review_rows`, or a folder with a subfolder for
    each label. A file may be compressed, and keeps its order; a folder's labels are interleaved.
    Without labels, ratings are turned into them.
    """
    place = files.locate(path)
    if isinstance(place, Path) and place.is_dir():
        reviews = _read_folder(place, encoding)
    else:
        reviews = review_rows.parse(_read_text(path, encoding).split("\n"), path)
    if not reviews:
        raise UserError(f"{path} holds no labelled texts. {review_rows.ADVICE}")
    if not reviews[0].label:
        reviews = ratings.polarise(reviews, ratings.find_top(reviews, path), path)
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
