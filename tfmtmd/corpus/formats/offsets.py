"""Turns spans as annotation tools give them into a sentence's: checked, trimmed and flat."""

import bisect
import collections
import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from tfmtmd.corpus import partial
from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import counting
from tfmtmd.corpus.formats.counting import CODE_POINTS, Counting, Mark, Marked
from tfmtmd.errors import UserError
from tfmtmd.text import flattening
from tfmtmd.text.spaces import UNSPACED, trimmed
from tfmtmd.text.spans import UNKNOWN, WORD, Sentence, Span, Unknown

_Stretch = TypeVar("_Stretch", Span, Unknown)


def read(
    texts: Sequence[Marked],
    options: ReaderOptions,
    diagnostics: Diagnostics,
    usual: Counting = CODE_POINTS,
    *,
    like_doccano: bool = False,
    open_ends: bool = False,
) -> list[Sentence]:
    """Makes a file's sentences.

    The offsets count as the user says, or as their quotes show, or as the words show, or else in
    the `usual` way of their format. The keywords are those of `counting.by_words`.
    """
    if options.offsets:
        usual = likely = counting.NAMED[options.offsets]
    elif any(marked.is_quoted for marked in texts):
        likely = counting.by_quotes(texts, usual)
    elif options.format in ("json", "doccano") and not any(marked.tokens for marked in texts):
        likely = usual
    else:
        usual = likely = counting.by_words(texts, diagnostics, usual, like_doccano, open_ends)
    return [settle(marked, diagnostics, options.depth, (likely, usual)) for marked in texts]


def settle(
    marked: Marked,
    diagnostics: Diagnostics,
    depth: int = 1,
    countings: tuple[Counting, Counting] = (CODE_POINTS, CODE_POINTS),
) -> Sentence:
    """Makes a sentence of the spans at one `depth`.

    The first of the `countings` is tried first, and any but the second gets a notice. Where the
    marks quote the text, whichever counting fits them wins.
    """
    spans, unknown = [], []
    for mark in _found(marked, _locate(marked, diagnostics, *countings), diagnostics):
        fragments = _joined(marked.text, mark.fragments)
        if mark.label == UNKNOWN:
            unknown += fragments
            continue
        diagnostics.note(Notice.DISCONTINUOUS, mark.place, len(fragments) > 1)
        for start, end in fragments:
            covered = marked.text[start:end]
            if covered.strip():
                diagnostics.note(Notice.PADDED, mark.place, covered != covered.strip())
                start, end = trimmed(marked.text, start, end)
            elif not covered or mark.label != WORD:  # In segmentation white space is a word.
                diagnostics.note(Notice.BLANK_SPAN, mark.place)
                continue
            spans.append((Span(start, end, mark.label), mark.place))
    places = dict(spans)
    kept = flattening.at_depth(places, depth)
    if len(kept) < len(places):
        read = {span for level in flattening.levels(places)[:depth] for span in level}
        for place in (place for span, place in places.items() if span not in read):
            diagnostics.note(Notice.OVERLAP if depth == 1 else Notice.DEEPER, place)
    if unknown:  # It gives way to what is known, so it may be drawn around labelled spans.
        flat = flattening.outermost(kept)
        parts = (p for each in flattening.merged(unknown) for p in partial.outside(*each, flat))
        kept = tuple(sorted([*kept, *(Span(*part, UNKNOWN) for part in parts)]))
    are_words = len(marked.tokens) < len(marked.text)  # Characters are no tokens of a sentence.
    return Sentence(marked.text, kept, marked.tokens * are_words, marked.line)


def _locate(
    marked: Marked, diagnostics: Diagnostics, likely: Counting, usual: Counting
) -> list[Mark]:
    """Returns the marks in code points."""
    for tried in _countings(marked, likely):
        if (marks := tried.fit(marked)) is not None:
            if tried != usual and marks != usual.move(marked):
                is_inclusive = tried.inclusive > usual.inclusive
                diagnostics.note(
                    Notice.INCLUSIVE if is_inclusive else Notice.RECOUNTED, marked.place
                )
            return marks

    text, moved = marked.text, likely.move(marked)
    placed = [mark for mark in moved or marked.marks if mark.fragments]
    wrong = (mark for mark in placed if mark.misquotes(text))
    mark = next(wrong, max(placed, key=lambda mark: mark.fragments[-1][1]))
    start, end = mark.fragments[0][0], mark.fragments[-1][1]
    size = f"{len(marked.tokens)} tokens" if marked.tokens else f"{len(text)} characters"
    problem = f"ends at {end}, which is no place in a text of {size}"
    if mark.quote and end <= len(text) and (moved or not marked.tokens):
        problem = f"is {mark.quote[:40]!r}, but the text has {text[start:end][:40]!r} there"
    raise UserError(
        f"{diagnostics.source}, {mark.place}: the {mark.label} span from {start} {problem}. "
        f"Offsets count from 0, the end is {'inclusive' if likely.inclusive else 'exclusive'}, and "
        f"an edit to the text moves them. Correct the span{' or its quote' * bool(mark.quote)}."
    )


def _countings(marked: Marked, likely: Counting) -> Iterator[Counting]:
    yield likely
    if marked.is_quoted:
        yield from dict.fromkeys(each.for_text(marked) for each in counting.ALL)


def _found(marked: Marked, marks: Sequence[Mark], diagnostics: Diagnostics) -> Iterator[Mark]:
    """Finds the marks that have only a quote: in turn if it is listed as often as it occurs."""
    quoted = collections.defaultdict[str, list[Mark]](list)
    for mark in marks:
        if mark.fragments:
            yield mark
        else:
            quoted[str(mark.quote).strip()].append(mark)
    for quote, own in quoted.items():
        places = list(_occurrences(marked.text, quote))
        places = [p for p in places if not any(_cuts(marked.text, at) for at in p)] or places
        if not places:
            raise UserError(
                f"{diagnostics.source}, {own[0].place}: the {own[0].label} span {quote[:40]!r} has "
                f"no offsets, and the text {marked.text[:40]!r} lacks it. Copy it from the text."
            )
        if len(places) == len(own):
            yield from (m._replace(fragments=(at,)) for m, at in zip(own, places, strict=True))
        else:
            diagnostics.note(Notice.REPEATED, own[0].place, len(own) * (len(places) > 1))
            yield from (m._replace(fragments=(at,)) for m in own for at in places)


def _occurrences(text: str, quote: str) -> Iterator[tuple[int, int]]:
    end = 0
    while quote and (start := text.find(quote, end)) >= 0:
        yield start, (end := start + len(quote))


def _cuts(text: str, offset: int) -> bool:
    return flattening.cuts_word(text, offset) and not UNSPACED.search(text[offset - 1 : offset + 1])


def by_line(document: Sentence) -> Iterator[Sentence]:
    """Cuts at each line end that is not inside a span."""
    text, waiting = document.text, list(reversed(document.spans))
    spans: list[Span] = []
    start, reach, line = 0, 0, document.line
    for number, line_end in enumerate(re.finditer(r"\n|\Z", text), document.line):
        end = line_end.start()
        while waiting and waiting[-1].start < end:
            spans.append(waiting.pop())
            reach = max(reach, spans[-1].end)
        if reach > end:
            continue
        if text[start:end].strip():
            own = (Span(a - start, b - start, label) for a, b, label in spans if a >= start)
            yield Sentence(text[start:end], tuple(own), line=line)
        spans, start, line = [], end + 1, number + 1


def _joined(text: str, fragments: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Joins fragments with only white space between, as brat cuts a span at each line end."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(fragments):
        if joined and not text[joined[-1][1] : start].strip():
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def respaced(sentence: Sentence, text: str) -> Sentence:
    """Moves the spans onto a text that differs only in white space. Those of nothing else go."""
    old, new = ([i for i, c in enumerate(t) if not c.isspace()] for t in (sentence.text, text))

    def moved(stretches: Sequence[_Stretch]) -> Iterator[_Stretch]:
        for stretch in stretches:
            first, last = (bisect.bisect_left(old, edge) for edge in (stretch.start, stretch.end))
            if first < last:
                yield stretch._replace(start=new[first], end=new[last - 1] + 1)

    spans, unknown = tuple(moved(sentence.spans)), tuple(moved(sentence.unknown))
    return Sentence(text, spans, line=sentence.line, unknown=unknown)
