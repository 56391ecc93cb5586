"""Text with labelled spans: the one form that annotations take outside files and the CRF."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from tfmtmd.text.spaces import squeezed

WORD = "word"
"""The label of a span that has no type, as in segmentation."""

UNKNOWN = "?"
"""The tag or label by which a file says that it does not know."""

T = TypeVar("T")


class Span(NamedTuple):
    """A labelled stretch of a sequence, end exclusive."""

    start: int
    end: int
    label: str


shared_span = functools.lru_cache(maxsize=1 << 16)(Span)
"""Makes a `Span`. Equal ones, of which a segmented corpus is made, are one object."""


class Unknown(NamedTuple):
    """A stretch that may hold any spans, or none. A span that it `joins` may go on into it."""

    start: int
    end: int
    joins_before: bool = False  # The span that ends at `start`.
    joins_after: bool = False  # The one that starts at `end`.


@dataclasses.dataclass(frozen=True, slots=True)
class Sentence:
    """A text and its annotation.

    Attributes:
        text: The original characters.
        spans: In order and not overlapping. Offsets count code points of `text`.
        tokens: (start, end) of each token where the corpus comes in words, otherwise empty.
        line: Where the sentence starts in its file, for messages; 0 if it is not from a file.
        unknown: In order, and overlapping neither each other nor a span.
        annotates: The labels that were looked for, so that text outside the spans may have any
            other. None stands for all.
    """

    text: str
    spans: tuple[Span, ...] = ()
    tokens: tuple[tuple[int, int], ...] = ()
    line: int = dataclasses.field(default=0, compare=False)
    unknown: tuple[Unknown, ...] = ()
    annotates: frozenset[str] | None = None

    @classmethod
    def from_words(cls, words: Sequence[str], line: int = 0) -> "Sentence":
        """Makes a segmentation example: the words run together, each a span."""
        edges = itertools.accumulate(map(len, words), initial=0)
        spans = tuple(shared_span(start, end, WORD) for start, end in itertools.pairwise(edges))
        return cls("".join(words), spans, line=line)

    @property
    def is_partial(self) -> bool:
        return bool(self.unknown) or self.annotates is not None

    @property
    def is_tiled(self) -> bool:
        """Whether nothing but white space is known to be outside the spans."""
        covered = [*self.mentions(), *(self.text[u.start : u.end] for u in self.unknown)]
        return len(squeezed("".join(covered))) == len(squeezed(self.text))

    def mentions(self) -> list[str]:
        """Returns the text of each span."""
        return [self.text[span.start : span.end] for span in self.spans]


def labels_of(sentences: Iterable[Sentence]) -> set[str]:
    """Returns every label that the sentences use."""
    return {span.label for sentence in sentences for span in sentence.spans}


def split_by_position(items: Sequence[T], shares: Sequence[float]) -> list[list[T]]:
    """Cuts `items` into consecutive parts in the proportions of `shares`.

    A later part with a positive share gets at least one item, while the first has any to spare.
    """
    sizes: list[int] = []
    for share in shares[1:]:
        size = max(int(len(items) * share / sum(shares) + 1e-9), int(share > 0))
        sizes.append(max(0, min(size, len(items) - sum(sizes) - 1)))
    edges = itertools.accumulate([len(items) - sum(sizes), *sizes], initial=0)
    return [list(items[start:end]) for start, end in itertools.pairwise(edges)]
