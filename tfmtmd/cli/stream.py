"""Reads lines from a file or a pipe as they arrive."""

import codecs
import io
from collections.abc import Iterator

from tfmtmd.errors import UserError
from tfmtmd.io import lines

_BYTES_PER_READ = 1 << 19
_LONGEST_LINE = 50_000_000


def line_groups(stream: io.BufferedIOBase, name: str, encoding: str | None) -> Iterator[list[str]]:
    """Yields the complete lines that each read brings: many from a file, one from a terminal.

    Lines end at LF or CRLF, as `wc -l` counts them. Before a line that is undecodable or too
    long raises `UserError`, all lines ahead of it are yielded.
    """
    data = stream.read1(_BYTES_PER_READ)
    encoding = lines.choose_encoding(data[:4], encoding)
    decoder = codecs.getincrementaldecoder(encoding)()
    pending: list[str] = []
    count = length = 0
    while True:
        state, failed = decoder.getstate(), False
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError:
            decoder.setstate(state)
            text, failed = _decodable_part(decoder, data), True
        pending.append(text)
        length += len(text.partition("\n")[0])
        if length > _LONGEST_LINE:
            raise UserError(
                f"{name}, line {count + 1}: over {_LONGEST_LINE:,} characters. Give each text a "
                "line of its own, ended by LF or CRLF."
            )
        if "\n" in text or not data:
            *ended, rest = "".join(pending).split("\n")
            group = [line.rstrip("\r") for line in ended]
            group += [rest] if rest and not data and not failed else []
            pending, length = [rest], len(rest)
            if group:
                group[0] = group[0] if count else group[0].removeprefix("\ufeff")
                count += len(group)
                yield group
        if failed:
            raise UserError(
                f"{name}, line {count + 1}: not valid {encoding}. Save it as UTF-8, or name its "
                "encoding, as in --encoding=gbk."
            )
        if not data:
            return
        data = stream.read1(_BYTES_PER_READ)


def _decodable_part(decoder: codecs.IncrementalDecoder, data: bytes) -> str:
    parts = []
    try:
        for index in range(len(data)):
            parts.append(decoder.decode(data[index : index + 1]))
    except UnicodeError:
        pass
    return "".join(parts)
