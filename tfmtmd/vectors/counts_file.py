"""The `word count` files of word2vec's -save-vocab, gensim's fvocab and GloVe's vocab.txt."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import compression
from tfmtmd.vectors import text_rows
from tfmtmd.vectors.entries import decode_word

_log = logging.getLogger(__name__)

_MOST_DIGITS = 18


def beside(path: str | os.PathLike[str]) -> Path:
    """Where the counts of a vector file are kept."""
    return Path(f"{os.path.expanduser(path)}.counts")


def read_counts(path: str | os.PathLike[str], words: Sequence[str]) -> np.ndarray:
    """Returns an int64 count for each of `words`.

    Such files are cut off at some frequency, so a word that is missing gets the lowest count there.
    """
    known = _read_entries(path)
    missing = [word for word in words if word not in known]
    if len(missing) == len(words):
        raise UserError(
            f"{path} has a count for none of the vectors' words, such as {words[0]!r}. "
            "Use the counts that were saved with these vectors, or none."
        )
    lowest = min(known.values())
    if missing:
        _log.warning(
            "%s lacks %d of the %d words, such as %r. They get its lowest count, %d.",
            *(path, len(missing), len(words), missing[0], lowest),
        )
    return np.array([known.get(word, lowest) for word in words], np.int64)


def write_counts(file: IO[bytes], words: Sequence[str], counts: np.ndarray) -> None:
    for word, count in zip(words, counts.tolist(), strict=True):
        file.write(f"{word} {round(count)}\n".encode())


def _read_entries(path: str | os.PathLike[str]) -> dict[str, int]:
    name = str(path)
    chunks = text_rows.as_utf8(compression.read_chunks(path), name)
    counts: dict[str, int] = {}
    entries = 0
    for number, line in text_rows.numbered_lines(chunks, name):
        *word, count = line.strip().rsplit(None, 1)
        if not (word and count.isdigit() and len(count) <= _MOST_DIGITS):
            raise UserError(
                f"{name}, line {number}: {decode_word(line.strip()[:60])!r} is not a word and its "
                "count. Write each line as in `the 1061396`."
            )
        counts.setdefault(decode_word(word[0]), int(count))
        entries += 1
    if repeats := entries - len(counts):
        _log.warning("%s: entries that repeat a word: %d. The first count is used.", name, repeats)
    return counts
