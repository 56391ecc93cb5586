"""Tells a vector file's format by its content, and streams its entries."""

import itertools
import os
import re
from collections.abc import Iterator

from tfmtmd.errors import UserError
from tfmtmd.io import compression
from tfmtmd.vectors import binary_rows, text_rows
from tfmtmd.vectors.entries import BlockBuilder
from tfmtmd.vectors.table import Vectors

_HEAD_BYTES = 1 << 17
_LINES_JUDGED = 20
_CHARACTERS_JUDGED = 1024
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


def read_blocks(path: str | os.PathLike[str]) -> Iterator[Vectors]:
    """Yields a file's entries in order, some thousands at a time, repeated words included.

    Reads word2vec text and binary, GloVe and fastText `.vec`, compressed or not. A header that
    disagrees with the number of rows is an error after the last block.
    """
    name = str(path)
    chunks = text_rows.as_utf8(compression.read_chunks(path), name)
    head, chunks = compression.peek(chunks, _HEAD_BYTES)
    header = _HEADER.match(head)
    if header and not _is_text(head[header.end() :]):
        builder = BlockBuilder(name, "entry")
        chunks = itertools.chain([next(chunks)[header.end() :]], chunks)
        blocks = binary_rows.read_rows(chunks, int(header[2]), builder)
    else:
        _refuse_models(head, name)
        builder = BlockBuilder(name, "line")
        lines = itertools.islice(text_rows.numbered_lines(chunks, name), 1 if header else 0, None)
        blocks = text_rows.read_rows(lines, int(header[2]) if header else None, builder)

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
    lines = [line for line in rows.splitlines() if line.strip()][:_LINES_JUDGED]
    numeric = sum(bool(_ENDS_IN_NUMBER.search(line[-64:])) for line in lines)
    start = rows.decode(errors="replace")[:_CHARACTERS_JUDGED]
    return 2 * numeric > len(lines) or not _NOT_TEXT.search(start)
