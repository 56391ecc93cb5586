"""Turns nested annotations into spans that a word model can learn."""

from collections.abc import Iterable, Sequence

from tfmtmd.text.spans import Span


def outermost(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Of spans that overlap, keeps the earliest, then the longest, then the one given first."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not kept or kept[-1].end <= span.start:
            kept.append(span)
    return tuple(kept)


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
