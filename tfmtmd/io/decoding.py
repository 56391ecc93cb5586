"""Turns bytes into text, a chunk at a time. Bytes that the encoding lacks are never replaced."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator

from tfmtmd.errors import UserError
from tfmtmd.io import compression

ADVICE = "Save it as UTF-8, or name its encoding: --encoding=NAME, or encoding=NAME in a --dataset."

# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_HEAD_BYTES = 1 << 16
_DECLARATION = re.compile(rb"""<\?xml\s[^>]*\bencoding=["']((?!utf)[\w-]+)""", re.IGNORECASE)


class CutCharacterError(UserError):
    """The file ends inside a character. All the text before it has been yielded."""


def choose_encoding(head: bytes, encoding: str | None) -> str:
    """Returns the encoding of a byte order mark in `head`, else `encoding`, else UTF-8."""
    encoding = encoding or "utf-8"
    try:
        "".encode(encoding)
    except LookupError:
        raise UserError(
            f"Unknown encoding {encoding!r}. Use one of Python's names, such as cp1252 or gbk."
        ) from None
    if (name := codecs.lookup(encoding).name) in ("utf-16", "utf-32"):
        encoding = f"{name}-le"  # What `bytes.decode` assumes without a mark.
    return next((name for mark, name in _MARKS.items() if head.startswith(mark)), encoding)


def decode_verbatim(
    chunks: Iterable[bytes], name: str, encoding: str, advice: str = ADVICE, raw: bool = False
) -> Iterator[str]:
    """Yields the characters as they are stored. An error comes after all the text before it.

    Args:
        chunks: The bytes.
        name: What messages call them.
        encoding: From `choose_encoding`.
        advice: How a wrong encoding is cured.
        raw: Whether NUL and CR are ordinary characters, and stray bytes are left to the caller as
            lone surrogates. Otherwise NUL and those are errors, and CR counts as a line end.
    """
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if raw else "strict")
    line, held = 1, ""
    for data in itertools.chain(filter(None, chunks), [b""]):
        state, problem = decoder.getstate(), ""
        try:
            text = held + decoder.decode(data, final=not data)
        except UnicodeError as error:
            decoder.setstate(state)
            text, problem = held + _text_before(error, decoder, data), f"not valid {encoding}"
        if "\0" in text and not (raw or problem):
            text, problem = (
                text[: text.index("\0")],
                f"a NUL character, so this is not {encoding} text",
            )
        # The LF of a CR LF or a CR CR LF may be in the next chunk.
        held = text[-2:][len(text[-2:].rstrip("\r")) :] if data and not problem else ""
        if text := text.removesuffix(held):
            yield text
        line += text.count("\n")
        if "\r" in text and not raw:
            line += text.count("\r") - text.count("\r\n") - text.count("\r\r\n")
        if problem:
            raise (UserError if data else CutCharacterError)(
                f"{name}, line {line}: {problem}. {advice}"
            )


def decode(chunks: Iterator[bytes], name: str, encoding: str | None = None) -> Iterator[str]:
    """Yields the text with LF for every line end, and no byte order mark at a line's start.

    An XML declaration stands in for a missing `encoding`. The first block is long enough to tell a
    format by.
    """
    head, chunks = compression.peek(chunks, _HEAD_BYTES)
    if not encoding and (declared := _DECLARATION.match(head)):
        encoding = declared[1].decode()
    at_line_start = True
    for text in decode_verbatim(chunks, name, choose_encoding(head, encoding)):
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        if text := text.removeprefix("\ufeff" * at_line_start).replace("\n\ufeff", "\n"):
            at_line_start = text.endswith("\n")
            yield text


def join_surrogates(text: str) -> str:
    """Joins the halves of each emoji that is split as in UTF-16. A lone half becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _text_before(error: UnicodeError, decoder: codecs.IncrementalDecoder, data: bytes) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    # The error counts from the bytes that the decoder had buffered, so measure from the end.
    end = len(data) - (len(error.object) - error.start)
    return decoder.decode(data[: max(end, 0)])
