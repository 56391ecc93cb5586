"""Streams the text of chosen elements out of an XML document."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from tfmtmd.errors import UserError
from tfmtmd.io.decoding import CutCharacterError


class Field(NamedTuple):
    """An element, with its own text and that of all the elements inside it."""

    tag: str
    attributes: dict[str, str]
    text: str


class CutDocumentError(UserError):
    """The document stops before its end. Every field up to there has been yielded."""


def read_fields(blocks: Iterator[str], name: str, paths: Collection[str]) -> Iterator[Field]:
    """Yields each element whose `parent/tag` is in `paths`.

    No DTD is fetched, and entities other than XML's own five are refused.
    """
    collector = _Collector(paths)
    parser = expat.ParserCreate()

    def refuse(entity: str, *_: object) -> NoReturn:
        raise UserError(
            f"{name}, line {parser.CurrentLineNumber}: the entity &{entity}; is not expanded. "
            "Write its text in its place, and remove any declaration of it."
        )

    parser.buffer_text = True
    parser.StartElementHandler = collector.start
    parser.EndElementHandler = collector.end
    parser.CharacterDataHandler = collector.add
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse

    try:
        for block in blocks:
            parser.Parse(block)
            yield from collector.take()
    except expat.ExpatError as error:
        raise UserError(
            f"{name}, line {error.lineno}: not well-formed XML ({expat.ErrorString(error.code)}). "
            "Download it again. Several documents belong in a folder, not joined in one file."
        ) from None
    except CutCharacterError:
        if not collector.tags:
            raise
    try:
        parser.Parse("", True)
    except expat.ExpatError:
        collector.end_all()
        yield from collector.take()
        raise CutDocumentError(
            f"{name}, line {parser.CurrentLineNumber}: the XML is cut short. Download it again."
        ) from None
    yield from collector.take()


class _Collector:
    """Turns the parser's events into fields, and keeps nothing else."""

    def __init__(self, paths: Collection[str]) -> None:
        self.tags: list[str] = []
        self._wanted = {tuple(path.split("/")) for path in paths}
        self._fields: list[Field] = []
        # Of the field that is open. Outside one the depth is 0.
        self._depth = 0
        self._attributes: dict[str, str] = {}
        self._parts: list[str] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.tags.append(tag)
        if not self._depth and tuple(self.tags[-2:]) in self._wanted:
            self._depth, self._attributes = len(self.tags), attributes

    def add(self, text: str) -> None:
        if self._depth:
            self._parts.append(text)

    def end(self, tag: str) -> None:
        if self._depth == len(self.tags):
            self._fields.append(Field(tag, self._attributes, "".join(self._parts)))
            self._depth, self._parts = 0, []
        self.tags.pop()

    def end_all(self) -> None:
        while self.tags:
            self.end(self.tags[-1])

    def take(self) -> list[Field]:
        fields, self._fields = self._fields, []
        return fields
