"""Turns spans as annotation tools give them into a sentence's: checked, trimmed and flat."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from tfmtmd.corpus import partial
from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.errors import UserError
from tfmtmd.text import flattening
from tfmtmd.text.spaces import squeezed, trimmed
from tfmtmd.text.spans import UNKNOWN, WORD, Sentence, Span, Unknown

_TAG = re.compile("O|[BI]-[A-Z]+")
_Stretch = TypeVar("_Stretch", Span, Unknown)


class Mark(NamedTuple):
    """A span as its file has it.

    Attributes:
        fragments: Start and end of each stretch, as the tool counts. Only brat has several.
        label: Its type.
        place: Where the file has it, such as "line 7".
        quote: The text that it covers, if the file repeats that.
        task: The task that it names, if any.
    """

    fragments: tuple[tuple[int, int], ...]
    label: str
    place: str
    quote: str | None = None
    task: str | None = None


class Marked(NamedTuple):
    """A text with its marks, the line on which it starts, and its place in words."""

    text: str
    marks: list[Mark]
    line: int
    place: str


class Counting(NamedTuple):
    """A way to count a text. The default is by code points.

    Attributes:
        astral: What a character past U+FFFF counts: 2 in JavaScript and Java, which count UTF-16.
        line_end: What LF and CR LF count alike, where a copy has changed them; 0 if neither has.
        first: The first character's offset: 1 after a byte order mark that was counted.
    """

    astral: int = 1
    line_end: int = 0
    first: int = 0

    def move(self, marked: Marked) -> list[Mark] | None:
        """Returns the marks in code points; None if an offset falls between or beyond those."""
        text, marks = marked.text, marked.marks
        edges: Sequence[int] = range(len(text) + 1)
        if self != CODE_POINTS:
            edges = list(itertools.accumulate(self._widths(text), initial=self.first))
        moved = {}
        for offset in {offset for mark in marks for pair in mark.fragments for offset in pair}:
            moved[offset] = bisect.bisect_right(edges, offset) - 1
            if edges[moved[offset]] != offset:
                return None
        return [
            mark._replace(fragments=tuple((moved[a], moved[b]) for a, b in mark.fragments))
            for mark in marks
        ]

    def _widths(self, text: str) -> Iterator[int]:
        for before, char in itertools.pairwise(f" {text}"):
            if char == "\n" and self.line_end:
                yield self.line_end - (before == "\r")
            else:
                yield self.astral if char > "\uffff" else 1


CODE_POINTS = Counting()
UTF16 = Counting(astral=2)
_COUNTINGS = [Counting(a, n, f) for f in (0, 1) for n in (0, 1, 2) for a in (1, 2)]


def settle(marked: Marked, diagnostics: Diagnostics, counting: Counting = CODE_POINTS) -> Sentence:
    """Makes a sentence. Where its marks quote the text, another counting that fits them wins."""
    spans, unknown = [], []
    for mark in _locate(marked, diagnostics, counting):
        fragments = _joined(marked.text, mark.fragments)
        diagnostics.note(Notice.TAG_AS_LABEL, mark.place, bool(_TAG.fullmatch(mark.label)))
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
    kept = flattening.outermost(places)
    for span in kept:
        del places[span]
    for place in places.values():
        diagnostics.note(Notice.OVERLAP, place)
    if unknown:  # It gives way to what is known, so it may be drawn around labelled spans.
        parts = (
            part for each in flattening.merged(unknown) for part in partial.outside(*each, kept)
        )
        kept = tuple(sorted([*kept, *(Span(*part, UNKNOWN) for part in parts)]))
    return Sentence(marked.text, kept, line=marked.line)


def likelier_counting(
    texts: Sequence[Marked], diagnostics: Diagnostics, usual: Counting
) -> Counting:
    """Tells UTF-16 from code points without quotes, by which puts the spans on whole words."""
    lead = 0  # How many fewer flaws UTF-16 leaves.
    doubted = []
    for marked in texts:
        if marked.marks and max(marked.text) > "\uffff":
            as_points, as_units = CODE_POINTS.move(marked), UTF16.move(marked)
            if as_points != as_units:
                doubted.append(marked.place)
                lead += _flaws(marked, as_points) - _flaws(marked, as_units)
    # In Chinese nearly every edge cuts a run of letters, so a small lead is chance.
    is_clear = lead and lead**2 >= 4 * len(doubted)
    counting = (UTF16 if lead > 0 else CODE_POINTS) if is_clear else usual
    for place in doubted:
        diagnostics.note(Notice.AS_UTF16 if counting == UTF16 else Notice.AS_CODE_POINTS, place)
    return counting


def _flaws(marked: Marked, marks: list[Mark] | None) -> int:
    """Counts edges inside a word or on a symbol. Marks that fit nowhere weigh far more."""
    if marks is None:
        return 1000 * len(marked.marks)
    text = marked.text
    return sum(
        flattening.cuts_word(text, start)
        + flattening.cuts_word(text, end)
        + _is_stray(text[start : start + 1], "Ps", "Pi")
        + _is_stray(text[end - 1 : end], "Pe", "Pf")
        for mark in marks
        for start, end in mark.fragments
    )


def _is_stray(edge: str, *brackets: str) -> bool:
    """A span may well take in the brackets or quotes around a title."""
    return not (edge.isalnum() or (edge and unicodedata.category(edge) in brackets))


def _locate(marked: Marked, diagnostics: Diagnostics, counting: Counting) -> list[Mark]:
    quoted = any(mark.quote for mark in marked.marks)
    for tried in [counting, *(_COUNTINGS if quoted else ())]:
        marks = tried.move(marked)
        if marks is not None and not any(_misquotes(marked.text, mark) for mark in marks):
            diagnostics.note(Notice.RECOUNTED, marked.place, tried != counting)
            return marks

    text, moved = marked.text, counting.move(marked)
    wrong = (mark for mark in moved or marked.marks if _misquotes(text, mark))
    mark = next(wrong, max(marked.marks, key=lambda mark: mark.fragments[-1][1]))
    start, end = mark.fragments[0][0], mark.fragments[-1][1]
    problem = f"ends at {end}, which is no place in a text of {len(text)} characters"
    if mark.quote and end <= len(text):
        problem = f"is {mark.quote[:40]!r}, but the text has {text[start:end][:40]!r} there"
    raise UserError(
        f"{diagnostics.source}, {mark.place}: the {mark.label} span from {start} {problem}. "
        "Offsets count from 0, the end is exclusive, and an edit to the text moves them. "
        "Correct the span."
    )


def _misquotes(text: str, mark: Mark) -> bool:
    def plain(quote: str) -> str:
        # Label Studio quotes a line end as a backslash and an n, and brat as a space.
        return squeezed(quote.replace("\\n", ""))

    covered = (text[start:end] for start, end in mark.fragments)
    return mark.quote is not None and plain(mark.quote) != plain(" ".join(covered))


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
