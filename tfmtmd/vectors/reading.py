"""Tells a vector file's format by its content, and streams its entries."""

import itertools
import os
import re
from collections.abc import Iterator

from tfmtmd.corpus import compression
from tfmtmd.errors import UserError
from tfmtmd.vectors import binary_rows, text_rows
from tfmtmd.vectors.spelling import WordDecoder
from tfmtmd.vectors.table import Vectors

_BLOCK_VALUES = 1 << 19
_HEAD_BYTES = 1 << 17
_HEADER = re.compile(rb"\s*+(\d{1,18})[ \t]++([1-9]\d{0,17})[ \t]*+(?:\r*+\n|\r|\Z)")
_ENDS_IN_NUMBER = re.compile(rb"[ \t][-+]?\d[-+\d.,eE]*+\s*+\Z")
_CONTROL = re.compile("[\0-\x08\x0e-\x1f\ufffd]")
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


def read_blocks(path: str | os.PathLike[str]) -> Iterator[Vectors]:
    """Yields a file's entries in order, some thousands at a time, repeated words included.

    Reads word2vec text and binary, GloVe and fastText `.vec`, compressed or not. A header that
    disagrees with the number of rows is an error after the last block.
    """
    name = str(path)
    chunks = text_rows.as_utf8(compression.read_chunks(path), name)
    head, chunks = compression.peek(chunks, _HEAD_BYTES, b"")
    header = _HEADER.match(head)
    decoder = WordDecoder(name)
    if not header:
        _refuse_models(head, name)
        lines = text_rows.numbered_lines(chunks, name)
        blocks = text_rows.read_rows(lines, name, None, decoder, _BLOCK_VALUES)
    elif _is_text(head[header.end() :]):
        lines = itertools.islice(text_rows.numbered_lines(chunks, name), 1, None)
        blocks = text_rows.read_rows(lines, name, int(header[2]), decoder, _BLOCK_VALUES)
    else:
        chunks = _skip(chunks, header.end())
        blocks = binary_rows.read_rows(chunks, name, int(header[2]), decoder, _BLOCK_VALUES)

    rows = 0
    try:
        for block in blocks:
            rows += len(block.words)
            yield block
    finally:
        decoder.report()
    if header and rows != int(header[1]):
        raise UserError(
            f"{name}: the header promises {int(header[1])} entries, and the file has {rows}. "
            "Download or copy it again, or correct the header if rows were added or removed."
        )
    if not rows:
        raise UserError(f"{name} holds no vectors. Name a word2vec, GloVe or fastText .vec file.")


def _refuse_models(head: bytes, name: str) -> None:
    for signature, explanation in _MODELS.items():
        if re.match(signature, head):
            raise UserError(f"{name} is {explanation}")
    if b"\0" in head and not _is_text(head):
        raise UserError(
            f"{name} is neither text nor word2vec's binary format. If it is a model, use the .vec "
            "or .txt file that comes with it. If it is UTF-16 text, save it as UTF-8."
        )


def _is_text(rows: bytes) -> bool:
    """Whether most lines end in a number, or else nothing in them looks like raw floats.

    Either sign alone would take some text for binary: words may hold any bytes, and a faulty row
    must still get the error that names its line.
    """
    lines = [line for line in rows.split(b"\n") if line.strip()][:20]
    numeric = sum(bool(_ENDS_IN_NUMBER.search(line[-64:])) for line in lines)
    return 2 * numeric > len(lines) or not _CONTROL.search(
        rows[:4096].decode(errors="replace")[:1024]
    )


def _skip(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[size:]
        size = max(0, size - len(chunk))
