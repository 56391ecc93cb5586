"""Reads titles and abstracts from PubMed's XML."""

from collections.abc import Iterator

from tfmtmd.corpus.raw import xml_fields

# `OtherAbstract` and `VernacularTitle` are not among these: they are mostly in other languages.
_PATHS = ("Article/ArticleTitle", "BookDocument/ArticleTitle", "Abstract/AbstractText")


def read_abstracts(blocks: Iterator[str], name: str) -> Iterator[str]:
    """Yields a line for each title and for each section of an abstract."""
    for field in xml_fields.read_fields(blocks, name, _PATHS):
        if words := field.text.split():
            yield " ".join(words) + "\n"
