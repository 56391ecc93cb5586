"""Texts and corpora as units."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from tfmtmd.text.passages import Break, find_breaks, find_punctuation
from tfmtmd.text.spans import Sentence
from tfmtmd.text.tokenizer import Tokenized, Tokenizer

T = TypeVar("T")

CHARACTERS_PER_CHUNK = 100_000


class Units(NamedTuple):
    """The units of some texts, laid end to end. The arrays but `counts` have an entry a unit."""

    text: Tokenized  # Their characters.
    counts: np.ndarray  # How many units each text has.
    starts: np.ndarray  # Its offset in its text.
    ends: np.ndarray
    after_space: np.ndarray  # Whether it is a word after white space, or begins a given token.
    glued: np.ndarray  # Whether it lies in the same given token as the unit before.
    breaks: np.ndarray  # The `Break` before it.
    punctuation: np.ndarray  # Whether it is a mark that starts no entity.

    def by_passage(self) -> "Units":
        """Returns the same units with each passage as a text."""
        return self._replace(counts=np.diff(np.flatnonzero(self.breaks), append=len(self.breaks)))

    def unbroken(self) -> "Units":
        """Returns the same units with each text as one passage."""
        return self._replace(breaks=_text_starts(self.counts))


def tokenize(tokenizer: Tokenizer, texts: Sequence[str]) -> Units:
    text, rules = tokenizer.tokenize(texts), tokenizer.rules
    marks = np.zeros_like(text.spaces), find_breaks(rules, text), find_punctuation(rules, text)
    return Units(text, text.counts, *text.offsets(), text.after_space, *marks)


def tokenize_words(
    tokenizer: Tokenizer, sentences: Sequence[Sentence], widen: bool = False
) -> Units:
    """Tokenizes each given token by itself; a sentence without any is one. None has a break.

    With `widen`, every unit has the offsets of its whole token.
    """
    tokens = [sentence.tokens or [(0, len(sentence.text))] for sentence in sentences]
    text = tokenizer.tokenize(
        [s.text[a:b] for s, own in zip(sentences, tokens, strict=True) for a, b in own]
    )
    edges = np.array([edge for own in tokens for edge in own]).repeat(text.counts, axis=0).T
    starts, ends = edges if widen else np.add(text.offsets(), edges[0])
    counts = np.add.reduceat(text.counts, np.cumsum([0, *map(len, tokens[:-1])]))
    glued = places(text.counts)[1] > 0
    punctuation = find_punctuation(tokenizer.rules, text)
    return Units(text, counts, starts, ends, ~glued, glued, _text_starts(counts), punctuation)


def _text_starts(counts: np.ndarray) -> np.ndarray:
    return np.where(places(counts)[1], Break.NONE, Break.PARAGRAPH)


def places(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of these lengths laid end to end, returns each entry's row and its place in it."""
    rows = np.arange(len(counts)).repeat(counts)
    return rows, np.arange(len(rows)) - (counts.cumsum() - counts)[rows]


def chunks(items: Iterable[T], length: Callable[[T], int]) -> Iterator[list[T]]:
    """Groups texts, in order, into as many as should be worked on at once."""
    chunk: list[T] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += length(item) + 1
        if size >= CHARACTERS_PER_CHUNK:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
