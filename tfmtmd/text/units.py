"""Texts and corpora as units."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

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
    after_space: (
        np.ndarray
    )  # Whether it is a word that follows white space, or begins a given token.
    glued: np.ndarray  # Whether it lies in the same given token as the unit before.


def tokenize(tokenizer: Tokenizer, texts: Sequence[str]) -> Units:
    text = tokenizer.tokenize(texts)
    return Units(
        text, text.counts, *text.offsets(), text.after_space, np.zeros_like(text.after_space)
    )


def tokenize_words(
    tokenizer: Tokenizer, sentences: Sequence[Sentence], widen: bool = False
) -> Units:
    """Tokenizes each given token by itself; a sentence without any is one.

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
    return Units(text, counts, starts, ends, ~glued, glued)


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
