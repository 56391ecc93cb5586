"""Reads and writes vector files, with the words' counts beside them."""

import collections
import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import compression
from tfmtmd.io.files import replacing
from tfmtmd.vectors import counts_file
from tfmtmd.vectors.entries import can_write, check_finite
from tfmtmd.vectors.reading import read_blocks
from tfmtmd.vectors.table import Vectors

__all__ = ["can_write", "read_blocks", "read_vectors", "write_vectors"]

_log = logging.getLogger(__name__)

_ROWS_PER_WRITE = 1024


def read_vectors(
    path: str | os.PathLike[str], counts: str | os.PathLike[str] | None = None
) -> Vectors:
    """Reads a whole file. Of a word that stands twice, the first vector is kept.

    Args:
        path: word2vec text or binary, GloVe or fastText `.vec`, compressed or not.
        counts: A file of `word count` lines. By default `PATH.counts`, if there is one.
    """
    seen: dict[str, None] = {}
    repeats: list[str] = []
    # Grows in place, where joining the blocks would need the memory twice.
    values = bytearray()
    for block in read_blocks(path):
        rows = []
        for row, word in enumerate(block.words):
            if word in seen:
                repeats.append(word)
            else:
                seen[word] = None
                rows.append(row)
        values += block.matrix[rows].tobytes()
    if repeats:
        _log.warning(
            "%s: entries that repeat a word, such as %r: %d. The first vector is used.",
            *(path, repeats[0], len(repeats)),
        )
    words = list(seen)
    matrix = np.frombuffer(values, np.float32).reshape(len(words), -1)
    if counts is None and counts_file.beside(path).exists():
        counts = counts_file.beside(path)
    return Vectors(
        words, matrix, None if counts is None else counts_file.read_counts(counts, words)
    )


def write_vectors(
    vectors: Vectors, path: str | os.PathLike[str], binary: bool | None = None
) -> None:
    """Writes word2vec's format, which reads back exactly, and any counts to `PATH.counts`.

    Args:
        vectors: Each word must pass `can_write`. Estimated counts are rounded.
        path: A final `.gz`, `.bz2` or `.xz` compresses the file.
        binary: By default, whether the name ends in `.bin` before any such suffix.
    """
    path = Path(os.path.expanduser(path))
    _check_writable(vectors, path)
    if binary is None:
        plain = path.stem if path.suffix.lower() in compression.SUFFIXES else path.name
        binary = plain.lower().endswith(".bin")
    try:
        # The old counts go before the vectors change, and the new ones come after, so that no
        # crash leaves vectors with the counts of others.
        with contextlib.ExitStack() as stack:
            if vectors.counts is not None:
                file = stack.enter_context(replacing(counts_file.beside(path)))
                counts_file.write_counts(file, vectors.words, vectors.counts)
            file = stack.enter_context(replacing(path))
            with compression.compressing(file, path.suffix) as stream:
                stream.writelines(_encode(vectors, binary))
            file.flush()
            counts_file.beside(path).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def _check_writable(vectors: Vectors, path: Path) -> None:
    words, name = vectors.words, f"Cannot write {path}"
    if vectors.matrix.ndim != 2 or len(vectors.matrix) != len(words) or not vectors.matrix.size:
        raise UserError(
            f"{name}: {len(words)} words and a matrix of shape {vectors.matrix.shape}. "
            "There must be a row of values for each word, and at least one word."
        )
    for number, word in enumerate(words, 1):
        if not can_write(word):
            raise UserError(
                f"{name}, entry {number}: word2vec's format cannot hold {word!r}. A word must be "
                "valid Unicode, not empty and without spaces, tabs or line ends: join with `_`."
            )
    word, times = collections.Counter(words).most_common(1)[0]
    if times > 1:
        raise UserError(f"{name}: {word!r} stands {times} times. Keep one of its vectors.")
    check_finite(vectors, name, "entry", range(1, len(words) + 1))
    counts = vectors.counts
    if counts is not None and not (
        counts.shape == (len(words),) and np.all(np.isfinite(counts) & (counts >= 0))
    ):
        raise UserError(f"{name}: give each of the {len(words)} words one count of 0 or more.")


def _encode(vectors: Vectors, binary: bool) -> Iterator[bytes]:
    yield b"%d %d\n" % vectors.matrix.shape
    # Nine digits tell any two float32s apart.
    line = b"%s" + b" %.9g" * vectors.dim + b"\n"
    for start in range(0, len(vectors.words), _ROWS_PER_WRITE):
        part = slice(start, start + _ROWS_PER_WRITE)
        words = map(str.encode, vectors.words[part])
        rows = zip(words, vectors.matrix[part].astype("<f4"), strict=True)
        if binary:
            yield b"".join(b"%s %s\n" % (word, row.tobytes()) for word, row in rows)
        else:
            yield b"".join(line % (word, *row.tolist()) for word, row in rows)
