"""Streams the bytes of a file or pipe, through gzip, bzip2 or xz where it is compressed."""

import bz2
import contextlib
import gzip
import io
import itertools
import lzma
import os
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

from tfmtmd.errors import UserError
from tfmtmd.io import signatures
from tfmtmd.io.files import locate

Progress = Callable[[Any], object]

CHUNK_BYTES = 1 << 20
_BYTES_PER_READ = 1 << 18
# Bounds on what is unpacked into memory. Real corpora shrink by a factor of 3 to 50.
MOST_BYTES = 1 << 30
MOST_EXPANSION = 200
ANY_EXPANSION_BYTES = 1 << 26
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(wbits=zlib.MAX_WBITS + 16),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
}
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    # Without a name or a time, the same content gives the same file.
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
    ".xz": lambda file: lzma.LZMAFile(file, "wb"),  # noqa: SIM115
}
SUFFIXES = tuple(_COMPRESSORS)


def read_chunks(
    path: str | os.PathLike[str], progress: Progress | None = None, readable: Collection[str] = ()
) -> Iterator[bytes]:
    """Yields a file's content, about `CHUNK_BYTES` at most at a time. Its name plays no part.

    Args:
        path: A file or a pipe.
        progress: Called with the size of each read from disk, so the sizes add up to the file's.
        readable: The binary kinds of `signatures` that are not refused.
    """
    yield from unpack(_stored_chunks(path, progress), path, readable)[1]


def read_whole(path: str | os.PathLike[str], readable: Collection[str] = ()) -> tuple[bytes, str]:
    """Returns a file's content, and the name of its compression or "". Refuses a bomb."""
    stored: list[int] = []
    compression, chunks = unpack(_stored_chunks(path, stored.append), path, readable)
    content = io.BytesIO()
    for chunk in chunks:
        content.write(chunk)
        if compression:
            check_expansion(sum(stored), content.tell(), path)
    return content.getvalue(), compression


def most_unpacked(packed: int) -> int:
    return min(max(MOST_EXPANSION * packed, ANY_EXPANSION_BYTES), MOST_BYTES)


def check_expansion(
    packed: int, unpacked: int, path: str | os.PathLike[str], cure: str = "unpack it first"
) -> None:
    if unpacked > (limit := most_unpacked(packed)):
        raise UserError(
            f"{path} unpacks to over {limit >> 20} MiB; the limit is {MOST_EXPANSION} times "
            f"a file's size, and {MOST_BYTES >> 20} MiB. If that is right, {cure}."
        )


def unpack(
    chunks: Iterator[bytes], path: str | os.PathLike[str], readable: Collection[str] = ()
) -> tuple[str, Iterator[bytes]]:
    """Returns the name of a stream's compression or "", and its content. Refuses an archive."""
    head, chunks = peek(chunks, signatures.HEAD_BYTES)
    name = next((name for name, its in signatures.COMPRESSIONS.items() if re.match(its, head)), "")
    if name:
        head, chunks = peek(_decompress(chunks, _DECOMPRESSORS[name], path), signatures.HEAD_BYTES)
    signatures.check(head, path, readable)
    return name, chunks


def peek(chunks: Iterator[bytes], size: int, whole: bool = False) -> tuple[bytes, Iterator[bytes]]:
    """Returns the first `size` bytes, or the `whole` chunks that hold them; and all the stream."""
    first = b""
    while len(first) < size and (chunk := next(chunks, None)) is not None:
        first += chunk
    return first if whole else first[:size], itertools.chain([first], chunks)


def compressing(file: IO[bytes], suffix: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Compresses what is written to `file` if `suffix` is one of `SUFFIXES`. Leaves it open."""
    return _COMPRESSORS.get(suffix.lower(), contextlib.nullcontext)(file)


def _stored_chunks(path: str | os.PathLike[str], progress: Progress | None) -> Iterator[bytes]:
    try:
        with locate(path).open("rb") as file:
            while chunk := file.read(_BYTES_PER_READ):
                if progress:
                    progress(len(chunk))
                yield chunk
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def _decompress(
    chunks: Iterator[bytes], decompressor: Callable[[], Any], path: str | os.PathLike[str]
) -> Iterator[bytes]:
    """Reads stream after stream. `bz2.open` and `lzma.open` would end quietly at a damaged one."""
    stream = decompressor()
    try:
        for data in chunks:
            while True:
                if stream.eof:
                    if not (data := data.lstrip(b"\0")):  # Streams may be padded.
                        break
                    stream = decompressor()
                content = stream.decompress(data, CHUNK_BYTES)
                yield content
                data = stream.unused_data if stream.eof else getattr(stream, "unconsumed_tail", b"")
                if not data and len(content) < CHUNK_BYTES:
                    break
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"{path} is damaged ({error}). Download or copy it again.") from None
    if not stream.eof:
        raise UserError(f"{path} is cut short inside compressed data. Download or copy it again.")
