"""Reads GENIA's XML, in which terms nest."""

import re
from importlib.resources.abc import Traversable
from typing import NamedTuple, NoReturn
from xml.parsers import expat

from tfmtmd.errors import UserError
from tfmtmd.text.spans import Span
from tfmtmd_datasets import sources

ARCHIVE = "GENIAcorpus3.02.tgz"
UNPACKED = ("GENIAcorpus3.02.xml", "GENIA_term_3.02")

_CLASS = re.compile(r"G#([^\s()]+)")


class Article(NamedTuple):
    """A MEDLINE id, and each sentence's text and terms.

    Terms are in the order of their start tags. A label is the class without `G#`; for a compound
    such as `(AND G#x G#x)` it is the first class, and without `sem` it is empty.
    """

    id: str
    sentences: list[tuple[str, list[Span]]]


def read_articles(source: Traversable) -> list[Article]:
    """Reads the archive, its folder or the XML. No DTD is fetched, and no entity expanded."""
    member = sources.only_member(source, r"GENIAcorpus[^/]*\.xml")
    return _Reader(member.name).read(member.data)


class _Reader:
    def __init__(self, name: str) -> None:
        self._name = name
        self._parser = expat.ParserCreate("utf-8")
        self._articles: list[Article] = []
        self._id = self._text = ""
        self._terms: list[Span] = []
        self._open: list[int] = []

    def read(self, data: bytes) -> list[Article]:
        parser = self._parser
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._add
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        try:
            parser.Parse(data, True)
        except expat.ExpatError as error:
            self._refuse(f"not well-formed XML ({expat.ErrorString(error.code)})")
        return self._articles

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "article":
            self._id = ""
        elif tag in ("bibliomisc", "sentence"):
            if self._open:
                self._refuse(f"a <{tag}> inside a term")
            self._text, self._terms = "", []
        elif tag == "cons":
            found = _CLASS.search(attributes.get("sem", ""))
            self._open.append(len(self._terms))
            self._terms.append(Span(len(self._text), 0, found[1] if found else ""))

    def _add(self, text: str) -> None:
        self._text += text

    def _end(self, tag: str) -> None:
        if tag == "cons":
            index = self._open.pop()
            self._terms[index] = self._terms[index]._replace(end=len(self._text))
        elif tag == "bibliomisc":
            self._id = self._text.strip().removeprefix("MEDLINE:")
            self._articles.append(Article(self._id, []))
        elif tag == "sentence":
            if not self._id:
                self._refuse("a sentence of an article without a MEDLINE id")
            self._articles[-1].sentences.append((self._text, self._terms))
            self._terms = []

    def _refuse_entity(self, entity: str, *_: object) -> NoReturn:
        self._refuse(f"the entity &{entity}; is not expanded")

    def _refuse(self, problem: str) -> NoReturn:
        raise UserError(
            f"{self._name}, line {self._parser.CurrentLineNumber}: {problem}. "
            "Replace it with the file as it is distributed."
        ) from None
