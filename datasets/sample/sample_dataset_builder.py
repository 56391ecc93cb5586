"""A small bundled corpus that shows the workflow: two domains, both tasks."""

import re
from collections.abc import Iterator, Sequence
from importlib import resources
from importlib.resources.abc import Traversable
from typing import ClassVar

import tensorflow_datasets as tfds

from tfmtmd.corpus.formats.table import join_tokens
from tfmtmd.errors import UserError
from tfmtmd.text.spans import Sentence, Span
from tfmtmd_datasets.span_builder import SpanBuilder

# An entity such as `{北京 大学}ORG`, or a word outside any.
_ITEM = re.compile(r"(?:\{(?P<entity>[^{} ][^{}]*)\}(?P<label>[A-Z]+)|(?P<word>[^{} ]+))(?: +|$)")
_LINE = re.compile(f"(?:{_ITEM.pattern})+")


class Builder(SpanBuilder):
    """Reads a sentence a line, with a space between its words and its entities in braces."""

    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("seg_news", description="Words, in the style of news."),
        tfds.core.BuilderConfig("seg_social", description="Words, in the style of social media."),
        tfds.core.BuilderConfig("ner_news", description="Names, in the style of news."),
        tfds.core.BuilderConfig("ner_social", description="Names, in the style of social media."),
    )
    TERMS = "Written for tfmtmd, and distributed with it."
    SHARES: ClassVar = {"train": 8, "dev": 1, "test": 1}

    def _file_names(self) -> dict[str, str]:
        _, domain = self.builder_config.name.split("_")
        return {"train": f"{domain}.txt"}

    def _places(self, name: str) -> Iterator[Traversable]:
        yield resources.files(__package__) / name

    def _advice(self, problem: str, names: Sequence[str]) -> str:
        return f"{problem} It comes with tfmtmd: install the package again."

    def _parse(self, lines: Sequence[str], source: str) -> list[Sentence]:
        sentences = []
        for number, line in enumerate(lines, 1):
            if not _LINE.fullmatch(line):
                raise UserError(
                    f"{source}, line {number}: put a space between words, "
                    "and write an entity as {北京 大学}ORG."
                )
            words, entities = _words_and_entities(line)
            if self.builder_config.name.startswith("seg"):
                sentences.append(Sentence.from_words(words))
            else:
                sentences.append(join_tokens(words, entities, characters=True))
        return sentences


def _words_and_entities(line: str) -> tuple[list[str], list[Span]]:
    """Returns a line's words, and its entities with offsets that count them."""
    words: list[str] = []
    entities = []
    for item in _ITEM.finditer(line):
        start = len(words)
        words += (item["entity"] or item["word"]).split()
        if item["label"]:
            entities.append(Span(start, len(words), item["label"]))
    return words, entities
