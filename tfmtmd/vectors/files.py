"""Reads and writes vector files, whose format is detected from their content.

A file of `word count` lines may go with one, as from word2vec's -save-vocab, gensim or GloVe.
gensim's reader must be told the format, cannot stream, and fails on words with spaces.
"""

import collections
import contextlib
import itertools
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import compression
from tfmtmd.io.files import replacing
from tfmtmd.vectors import parsing
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)

_ROWS_PER_WRITE = 1024
_WRITABLE = re.compile("[^ \t\n\r\v\f\ud800-\udfff]+")
_MAX_DIGITS = 18
_HEAD_BYTES = 1 << 17
_LINES_SNIFFED = 20
_CHARACTERS_SNIFFED = 1024
_HEADER = re.compile(rb"\s*+(\d{1,18})[ \t]++([1-9]\d{0,5})[ \t]*+(?:\r*+\n|\r|\Z)")
_ENDS_IN_NUMBER = re.compile(rb"[ \t][-+]?\d[-+\d.,eE]*+\s*+\Z")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ufffd]")
_MODELS = {
    rb"\xba\x16\x4f\x2f": (
        "a fastText model, not a vector file. Use the .vec file that comes with it, or make one "
        "with gensim: load_facebook_vectors(path).save_word2vec_format('vectors.txt')."
    ),
    rb"\x80[\x02-\x05]": (
        "a pickle, such as gensim's save() writes, and loading one can run any code. If you trust "
        "it, load it with gensim and call save_word2vec_format('vectors.txt') on its vectors."
    ),
    rb"\x93NUMPY": "a NumPy array, which holds no words. Save the vectors in word2vec's format.",
}


def read_vectors(
    path: str | os.PathLike[str], counts: str | os.PathLike[str] | None = None
) -> Vectors:
    """Reads a whole file. Of a duplicate word, the first vector is kept.

    Args:
        path: word2vec text or binary, GloVe or fastText `.vec`, compressed or not.
        counts: A file of `word count` lines. By default `PATH.counts`, if there is one.
    """
    seen: dict[str, None] = {}
    duplicates: list[str] = []
    # Grows in place, where joining the blocks would need the memory twice.
    values = bytearray()
    for block in read_blocks(path):
        rows = []
        for row, word in enumerate(block.words):
            if word in seen:
                duplicates.append(word)
            else:
                seen[word] = None
                rows.append(row)
        values += block.matrix[rows].tobytes()
    if duplicates:
        _log.warning(
            "%s: duplicate words, such as %r: %d. The first vector is used.",
            *(path, duplicates[0], len(duplicates)),
        )
    words = list(seen)
    matrix = np.frombuffer(values, np.float32).reshape(len(words), -1)
    if counts is None and counts_path(path).exists():
        counts = counts_path(path)
    return Vectors(words, matrix, None if counts is None else _read_counts(counts, words))


def read_blocks(path: str | os.PathLike[str]) -> Iterator[Vectors]:
    """Yields a file's entries in order, some thousands at a time, duplicate words included.

    Reads word2vec text and binary, GloVe and fastText `.vec`, compressed or not. A header that
    disagrees with the number of rows is an error after the last block.
    """
    name = str(path)
    chunks = parsing.as_utf8(compression.read_chunks(path, readable=["pickle"]), name)
    head, chunks = compression.peek(chunks, _HEAD_BYTES)
    header = _HEADER.match(head)
    if header and not _is_text(head[header.end() :]):
        builder = parsing.BlockBuilder(name, "entry")
        chunks = itertools.chain([next(chunks)[header.end() :]], chunks)
        blocks = parsing.binary_blocks(chunks, int(header[2]), builder)
    else:
        _refuse_models(head, name)
        builder = parsing.BlockBuilder(name, "line")
        lines = itertools.islice(parsing.numbered_lines(chunks, name), 1 if header else 0, None)
        blocks = parsing.text_blocks(lines, int(header[2]) if header else None, builder)

    rows = 0
    try:
        for block in blocks:
            rows += len(block.words)
            yield block
    finally:
        builder.report()
    if header and rows != int(header[1]):
        raise UserError(
            f"{name}: the header promises {int(header[1])} entries, and the file has {rows}. "
            "Download or copy it again, or correct the header if rows were added or removed."
        )
    if not rows:
        raise UserError(f"{name} holds no vectors. Name a word2vec, GloVe or fastText .vec file.")


def write_vectors(
    vectors: Vectors, path: str | os.PathLike[str], binary: bool | None = None
) -> None:
    """Writes word2vec's format, which reads back exactly, and any counts to `PATH.counts`.

    Args:
        vectors: No word may be empty, repeated or hold ASCII white space. Counts are rounded.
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
                file = stack.enter_context(replacing(counts_path(path)))
                for word, count in zip(vectors.words, vectors.counts.tolist(), strict=True):
                    file.write(f"{word} {round(count)}\n".encode())
            file = stack.enter_context(replacing(path))
            with compression.compressing(file, path.suffix) as stream:
                stream.writelines(_encode(vectors, binary))
            file.flush()
            counts_path(path).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def can_write(word: str) -> bool:
    """Whether word2vec's formats can hold the word: they end it at ASCII white space."""
    return bool(_WRITABLE.fullmatch(word))


def counts_path(path: str | os.PathLike[str]) -> Path:
    """Where the counts of a vector file are kept."""
    return Path(f"{os.path.expanduser(path)}.counts")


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
        raise UserError(f"{name}: the duplicate word {word!r} has {times} vectors. Keep one.")
    parsing.check_finite(vectors, name, "entry", range(1, len(words) + 1))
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
        words = (word.encode() for word in vectors.words[part])
        rows = zip(words, vectors.matrix[part].astype("<f4"), strict=True)
        if binary:
            yield b"".join(b"%s %s\n" % (word, row.tobytes()) for word, row in rows)
        else:
            yield b"".join(line % (word, *row.tolist()) for word, row in rows)


def _refuse_models(head: bytes, name: str) -> None:
    for signature, explanation in _MODELS.items():
        if re.match(signature, head):
            raise UserError(f"{name} is {explanation}")
    if b"\0" in head and not _HEADER.match(head) and not _is_text(head):
        raise UserError(
            f"{name} is neither text nor word2vec's binary format. If it is a model, use the .vec "
            "or .txt file that comes with it. If it is UTF-16 text, save it as UTF-8."
        )


def _is_text(rows: bytes) -> bool:
    """Whether most lines end in a number, or else nothing in them looks like raw floats.

    Either sign alone would take some text for binary: words may hold any bytes, and a faulty row
    must still get the error that names its line.
    """
    lines = [line for line in rows.splitlines() if line.strip()][:_LINES_SNIFFED]
    numeric = sum(bool(_ENDS_IN_NUMBER.search(line[-64:])) for line in lines)
    start = rows.decode(errors="replace")[:_CHARACTERS_SNIFFED]
    return 2 * numeric > len(lines) or not _NOT_TEXT.search(start)


def _read_counts(path: str | os.PathLike[str], words: Sequence[str]) -> np.ndarray:
    """Returns an int64 count for each of `words`.

    Such files are cut off at some frequency, so a word that is missing gets the lowest count there.
    """
    name, entries = str(path), 0
    known: dict[str, int] = {}
    chunks = parsing.as_utf8(compression.read_chunks(path, readable=["pickle"]), name)
    for number, line in parsing.numbered_lines(chunks, name):
        *word, count = line.strip().rsplit(None, 1)
        if not (word and count.isdigit() and len(count) <= _MAX_DIGITS):
            raise UserError(
                f"{name}, line {number}: {parsing.decode_word(line.strip()[:60])!r} is not a word "
                "and its count. Write each line as in `the 1061396`."
            )
        known.setdefault(parsing.decode_word(word[0]), int(count))
        entries += 1
    if duplicates := entries - len(known):
        _log.warning("%s: duplicate words: %d. The first count is used.", name, duplicates)

    missing = [word for word in words if word not in known]
    if len(missing) == len(words):
        raise UserError(
            f"{name} has a count for none of the vectors' words, such as {words[0]!r}. "
            "Use the counts that were saved with these vectors, or none."
        )
    lowest = min(known.values())
    if missing:
        _log.warning(
            "%s lacks %d of the %d words, such as %r. They get its lowest count, %d.",
            *(path, len(missing), len(words), missing[0], lowest),
        )
    return np.array([known.get(word, lowest) for word in words], np.int64)
