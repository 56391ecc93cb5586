"""Reads the stories of English Gigaword, whose SGML has no root and is not well-formed XML."""

import collections
import html
import logging
import re
from collections.abc import Iterator

from tfmtmd.errors import UserError

_log = logging.getLogger(__name__)

START = re.compile(r"""<DOC(?=[^<>]*\sid\s*=)[^<>]*\stype\s*=\s*["']?(?P<type>\w+)[^<>]*>""")
"""The tag that opens a document."""

_END = "</DOC>"
_DATELINE = re.compile(r"<DATELINE>[^<]*</DATELINE>")
# Any other `<` is text.
_BREAK = re.compile(r"</?(?:HEADLINE|DATELINE|TEXT|P)\s*>")
_ENTITY = re.compile(r"&#?\w{1,32};")
_LONGEST_DOCUMENT = 1 << 24


def read_stories(blocks: Iterator[str], name: str) -> Iterator[str]:
    """Yields a line for each headline and paragraph of the documents of type `story`."""
    types: collections.Counter[str] = collections.Counter()
    for kind, content in _read_documents(blocks, name):
        types[kind] += 1
        if kind == "story":
            for part in _BREAK.split(_DATELINE.sub("<P>", content)):
                if words := unescape(part).split():
                    yield " ".join(words) + "\n"
    stories = types.pop("story", 0)
    others = ", ".join(f"{count} {kind}" for kind, count in sorted(types.items())) or "none"
    _log.info("%s: read %d stories; other documents left out: %s", name, stories, others)


def unescape(text: str) -> str:
    """Decodes only the entities that end in a semicolon, since a bare `&` is common in news."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _read_documents(blocks: Iterator[str], name: str) -> Iterator[tuple[str, str]]:
    """Yields the type and the content of each document."""
    line, rest = 1, ""

    def fault(text: str, cause: str) -> UserError:
        blank = text.removesuffix(text.lstrip()).count("\n")
        return UserError(
            f"{name}, line {line + blank}: {cause}. Correct it, or copy the file again."
        )

    def opening(text: str) -> re.Match[str]:
        if start := START.match(text, len(text) - len(text.lstrip())):
            return start
        raise fault(text, 'a Gigaword document must start here, as <DOC id="..." type="story">')

    for block in blocks:
        *documents, rest = (rest + block).split(_END)
        for text in documents:
            start = opening(text)
            if START.search(text, start.end()):
                raise fault(text, f"this document has no {_END}")
            yield start["type"], text[start.end() :]
            line += text.count("\n")
        if len(rest) > _LONGEST_DOCUMENT:
            break
    if rest.strip():
        opening(rest)
        raise fault(rest, f"this document has no {_END}, so the file may be cut short")
