"""Reads lines from a file or a pipe as they arrive."""

import io
import itertools
from collections.abc import Iterator

from tfmtmd.errors import UserError
from tfmtmd.io import decoding

_BYTES_PER_READ = 1 << 19
_LONGEST_LINE = 50_000_000
_ADVICE = "Save it as UTF-8, or name its encoding with --encoding=NAME."


def line_groups(stream: io.BufferedIOBase, name: str, encoding: str | None) -> Iterator[list[str]]:
    """Yields the complete lines that each read brings: many from a file, one from a terminal.

    Lines end at LF or CRLF, as `wc -l` counts them. Before a line that is undecodable or too
    long raises `UserError`, all lines ahead of it are yielded.
    """
    reads = iter(lambda: stream.read1(_BYTES_PER_READ), b"")
    head = next(reads, b"")
    encoding = decoding.choose_encoding(head, encoding)
    chunks = itertools.chain([head], reads)
    pending: list[str] = []
    count = length = 0
    for text in decoding.decode_verbatim(chunks, name, encoding, _ADVICE, raw=True):
        *ended, rest = (text if count or pending else text.removeprefix("\ufeff")).split("\n")
        length += len(ended[0] if ended else rest)
        if length > _LONGEST_LINE:
            raise UserError(
                f"{name}, line {count + 1}: over {_LONGEST_LINE:,} characters. Give each text a "
                "line of its own, ended by LF or CRLF."
            )
        if ended:
            ended[0] = "".join(pending) + ended[0]
            pending, count, length = [], count + len(ended), len(rest)
            yield [line.rstrip("\r") for line in ended]
        pending.append(rest)
    if last := "".join(pending):
        yield [last]
