"""Decodes a stream by the rules of `lines`, without ever holding a whole line."""

import codecs
import itertools
import re
from collections.abc import Iterator

from tfmtmd.errors import UserError
from tfmtmd.io import compression, lines

_HEAD_BYTES = 1 << 16
_DECLARATION = re.compile(rb"""<\?xml\s[^>]*\bencoding=["']((?!utf)[\w-]+)""", re.IGNORECASE)
_ADVICE = "Save it as UTF-8, or name its encoding: --encoding=gbk, or encoding=gbk in a --dataset."


class CutCharacterError(UserError):
    """The file ends inside a character. All the text before it has been yielded."""


def decode(chunks: Iterator[bytes], name: str, encoding: str | None = None) -> Iterator[str]:
    """Yields the text with LF for every line end, and no byte order mark at a line's start.

    The encoding is that of a byte order mark, else `encoding`, else that of an XML declaration,
    else UTF-8. Bytes that it lacks are an error, never replaced. The first block is long enough to
    tell a format by.
    """
    head, chunks = compression.peek(chunks, _HEAD_BYTES)
    if not encoding and (declared := _DECLARATION.match(head)):
        encoding = declared[1].decode()
    encoding = lines.choose_encoding(head, encoding)
    decoder = codecs.getincrementaldecoder(encoding)()
    line, held, at_line_start = 1, "", True

    def place(before: str) -> str:
        number = line + _unify_line_ends(before).count("\n")
        return f"{name}, line {number}"

    for data in itertools.chain(filter(None, chunks), [b""]):
        state = decoder.getstate()
        try:
            text = held + decoder.decode(data, final=not data)
        except UnicodeError as error:
            decoder.setstate(state)
            before = held + _text_before(error, decoder, data)
            kind = UserError if data else CutCharacterError
            raise kind(f"{place(before)}: not valid {encoding}. {_ADVICE}") from None
        if "\0" in text:
            before = text.partition("\0")[0]
            raise UserError(
                f"{place(before)}: a NUL character, so this is not {encoding} text. {_ADVICE}"
            )
        # The LF of a CR LF or a CR CR LF may be in the next chunk.
        held = text[-2:][len(text[-2:].rstrip("\r")) :] if data else ""
        text = _unify_line_ends(text.removesuffix(held))
        if "\ufeff" in text:
            text = text.removeprefix("\ufeff" if at_line_start else "").replace("\n\ufeff", "\n")
        if text:
            line += text.count("\n")
            at_line_start = text.endswith("\n")
            yield text


def _unify_line_ends(text: str) -> str:
    if "\r" not in text:
        return text
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _text_before(error: UnicodeError, decoder: codecs.IncrementalDecoder, data: bytes) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    # The error counts from the bytes that the decoder had buffered, so measure from the end.
    end = len(data) - (len(error.object) - error.start)
    return decoder.decode(data[: max(end, 0)])
