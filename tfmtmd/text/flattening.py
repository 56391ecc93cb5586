"""Turns nested annotations into spans that a word model can learn."""

import itertools
from collections.abc import Iterable, Sequence

from tfmtmd.text.spans import Span

ALL_LEVELS = 0
"""The depth of nested spans that are only scored, and so may overlap."""


def outermost(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Of spans that overlap, keeps the earliest, then the longest, then the one given first."""
    return at_depth(spans, 1)


def levels(spans: Iterable[Span]) -> list[list[Span]]:
    """Returns the `outermost`, then those directly inside them, and so on.

    A span that crosses the end of an earlier one is on no level.
    """
    found: list[list[Span]] = []
    around: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        while around and around[-1].end <= span.start:
            around.pop()
        if not around or span.end <= around[-1].end:
            found += [[]] * (len(found) == len(around))
            found[len(around)].append(span)
            around.append(span)
    return found


def at_depth(spans: Iterable[Span], depth: int) -> tuple[Span, ...]:
    """Returns one of the `levels`, counted from 1, or all spans for `ALL_LEVELS`."""
    if depth == ALL_LEVELS:
        return tuple(sorted(set(spans)))
    return tuple(itertools.chain(*levels(spans)[depth - 1 : depth]))


def merged(stretches: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Sorts (start, end) pairs, and joins those that overlap."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(stretches):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def cuts_word(text: str, offset: int) -> bool:
    """Tells whether `offset` lies inside a run of letters and digits."""
    return 0 < offset < len(text) and text[offset - 1 : offset + 1].isalnum()


def whole_words(text: str, spans: Sequence[Span]) -> tuple[Span, ...]:
    """Widens spans that cut a run of letters and digits. Of two that then overlap, one stays."""
    widened = []
    for start, end, label in spans:
        while cuts_word(text, start):
            start -= 1
        while cuts_word(text, end):
            end += 1
        widened.append(Span(start, end, label))
    return outermost(widened)
