"""The ways in which tools count offsets, and which of them a file has used."""

import bisect
import functools
import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.errors import UserError
from tfmtmd.text.spaces import squeezed

_SAMPLE = 300  # Texts.
_JOINS = regex.compile(r"[\r\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}\p{GCB=RI}\p{GCB=V}]")
_VIRAMA = regex.compile(r"\p{ccc=Virama}")


class Mark(NamedTuple):
    """A span as its file has it.

    Attributes:
        fragments: Start and end of each stretch, as the tool counts. Only brat has several. With
            none, the span is wherever the text has its quote.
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

    def misquotes(self, text: str) -> bool:
        def plain(quote: str) -> str:
            # Label Studio quotes a line end as a backslash and an n, and brat as a space.
            return squeezed(quote.replace("\\n", "")).casefold()

        covered = " ".join(text[start:end] for start, end in self.fragments)
        return bool(self.fragments and self.quote) and plain(str(self.quote)) != plain(covered)


class Marked(NamedTuple):
    """A text with its marks, the line on which it starts, and its place in words.

    Where it has `tokens`, which are their edges in the text, the marks count those.
    """

    text: str
    marks: list[Mark]
    line: int
    place: str
    tokens: tuple[tuple[int, int], ...] = ()

    @property
    def is_quoted(self) -> bool:
        return any(mark.quote and mark.fragments for mark in self.marks)


class Counting(NamedTuple):
    """A way to count a text. The default is by code points, with an exclusive end.

    Attributes:
        unit: Or "UTF-16 units", as in JavaScript and Java; "grapheme clusters"; or "UTF-8 bytes".
        line_end: What LF and CR LF count alike, where a copy has changed them; 0 if neither has.
        first: The first character's offset: 1 after a byte order mark that was counted.
        inclusive: Whether a span's end is the offset of its last character.
    """

    unit: str = "code points"
    line_end: int = 0
    first: int = 0
    inclusive: bool = False

    def move(self, marked: Marked) -> list[Mark] | None:
        """Returns the marks in code points; None if an offset falls between or beyond those."""
        text, marks = marked.text, marked.marks
        fragments = {pair for mark in marks for pair in mark.fragments}
        if self.for_text(marked) == CODE_POINTS and not marked.tokens:
            return marks if all(end <= len(text) for _, end in fragments) else None
        if marked.tokens:
            moved = self._over_tokens(fragments, marked.tokens)
        else:
            moved = self._over_text(fragments, text)
        if len(moved) < len(fragments):
            return None
        return [m._replace(fragments=tuple(map(moved.__getitem__, m.fragments))) for m in marks]

    def fit(self, marked: Marked) -> list[Mark] | None:
        """Like `move`, but also None if a mark then misses its quote."""
        marks = self.move(marked)
        return None if marks is None or any(m.misquotes(marked.text) for m in marks) else marks

    def for_text(self, marked: Marked) -> "Counting":
        """Returns the simplest counting that gives this text the same offsets."""
        if self == CODE_POINTS or marked.tokens:
            return (
                self if not marked.tokens else Counting(first=self.first, inclusive=self.inclusive)
            )
        text = marked.text
        if self.unit == UTF16.unit:
            differs = not text.isascii() and max(text) > "\uffff"
        else:
            differs = bool(_JOINS.search(text)) if self.unit == GRAPHEMES.unit else True
        line_end = self.line_end * ("\r\n" in text if self.line_end == 1 else "\n" in text)
        return self._replace(unit=self.unit if differs else CODE_POINTS.unit, line_end=line_end)

    def _over_tokens(
        self, fragments: set[tuple[int, int]], tokens: Sequence[tuple[int, int]]
    ) -> dict[tuple[int, int], tuple[int, int]]:
        own = {(a, b): (a - self.first, b - self.first + self.inclusive) for a, b in fragments}
        return {
            pair: (tokens[start][0], tokens[end - 1][1])
            for pair, (start, end) in own.items()
            if 0 <= start < end <= len(tokens)
        }

    def _over_text(
        self, fragments: set[tuple[int, int]], text: str
    ) -> dict[tuple[int, int], tuple[int, int]]:
        edges = list(itertools.accumulate(self._widths(text), initial=self.first))
        moved = {}
        for start, end in fragments:
            wanted = start, end + self.inclusive
            first, last = (bisect.bisect_right(edges, offset) - 1 for offset in wanted)
            if (edges[first], edges[last]) == wanted:
                moved[start, end] = first, last
        return moved

    def _widths(self, text: str) -> Iterator[int]:
        if self.unit == GRAPHEMES.unit:
            # doccano follows Unicode 10, in which a virama does not join the consonant after it.
            for cluster in regex.findall(r"\X", _VIRAMA.sub("\u0301", text)):
                yield from [1, *[0] * (len(cluster) - 1)]
            return
        astral, is_utf8 = 2 if self.unit == UTF16.unit else 1, self.unit == _BYTES.unit
        for before, char in itertools.pairwise(f" {text}"):
            if char == "\n" and self.line_end:
                yield self.line_end - (before == "\r")
            elif is_utf8:
                yield len(char.encode(errors="surrogatepass"))
            else:
                yield astral if char > "\uffff" else 1

    def __str__(self) -> str:
        return self.unit + f", with {self.line_end} for a line end" * bool(self.line_end)


CODE_POINTS = Counting()
INCLUSIVE = Counting(inclusive=True)
UTF16 = Counting("UTF-16 units")
GRAPHEMES = Counting("grapheme clusters")
_BYTES = Counting("UTF-8 bytes")
NAMED = {"exclusive": CODE_POINTS, "inclusive": INCLUSIVE, "utf16": UTF16, "graphemes": GRAPHEMES}
"""What `offsets=` may say."""

ALL = [
    Counting(unit, line_end, first, inclusive)
    for first in (0, 1)
    for inclusive in (False, True)
    for line_end in (0, 1, 2)
    for unit in (CODE_POINTS.unit, UTF16.unit, GRAPHEMES.unit, _BYTES.unit)
]
"""Those that a text's quotes may show, the likeliest first."""


def by_quotes(texts: Sequence[Marked], usual: Counting) -> Counting:
    """Returns the counting that fits the most quotes. Of equals, it is the `usual` one."""
    quoted = [marked for marked in texts if marked.is_quoted]
    sample = quoted[:: len(quoted) // _SAMPLE + 1]
    if all(usual.fit(marked) is not None for marked in sample):
        return usual
    fits = functools.cache(lambda index, counting: counting.fit(sample[index]) is not None)
    return max(
        [usual, *ALL],
        key=lambda each: sum(fits(i, each.for_text(marked)) for i, marked in enumerate(sample)),
    )


def by_words(
    texts: Sequence[Marked],
    diagnostics: Diagnostics,
    usual: Counting,
    like_doccano: bool,
    open_ends: bool,
) -> Counting:
    """Without quotes, returns the `usual` counting unless another clearly fits the words better.

    Spans `like_doccano`'s may be that tool's, which counts UTF-16 or, by an option that its files
    do not show, grapheme clusters. Or they are a script's, which counts code points. Where a
    format has `open_ends`, its files differ in whether they are inclusive.
    """
    texts = [marked for marked in texts if any(mark.fragments for mark in marked.marks)]
    other = usual._replace(unit=(CODE_POINTS if usual.unit == UTF16.unit else UTF16).unit)
    astral = _Contest(texts, usual, other)
    best = astral.winner or usual
    noted = best if like_doccano else usual
    for line_end in (1, 2):
        best = _Contest(texts, best, best._replace(line_end=line_end)).winner or best
    clusters = _Contest(texts, best, GRAPHEMES._replace(inclusive=best.inclusive))
    if not (winner := clusters.winner or clusters.flawless) and like_doccano and usual == UTF16:
        _ask(clusters, diagnostics)
    best = winner or best
    ends = _Contest(texts[:_SAMPLE], best, best._replace(inclusive=not best.inclusive))
    best = ends.winner or best

    if like_doccano and best.unit != GRAPHEMES.unit:
        notice = Notice.AS_UTF16 if best.unit == UTF16.unit else Notice.AS_CODE_POINTS
        for marked in astral.doubted:
            diagnostics.note(notice, marked.place)
    if best.inclusive > usual.inclusive:
        diagnostics.counting = "their ends inclusively"
        diagnostics.note(Notice.BY_WORDS, texts[0].place, len(texts))
    elif best != noted:
        diagnostics.counting = str(best)
        for marked in _Contest(texts, noted, best).doubted:
            diagnostics.note(Notice.BY_WORDS, marked.place)
    elif (
        texts
        and open_ends
        and not (ends.winner or usual.inclusive)
        and (texts[0].tokens or ends.flawless != best)
    ):
        diagnostics.note(Notice.OPEN_ENDS, texts[0].place, len(texts))
    return best


class _Contest:
    """Two countings, and how many flaws each leaves in the texts that they read differently."""

    def __init__(self, texts: Sequence[Marked], first: Counting, second: Counting) -> None:
        self.countings, self.flaws = (first, second), [0, 0]
        self.doubted: list[Marked] = []
        for marked in texts:
            if first.for_text(marked) == second.for_text(marked):
                continue
            if (readings := (first.move(marked), second.move(marked)))[0] != readings[1]:
                self.doubted.append(marked)
                self.flaws = [
                    n + _flaws(marked, r) for n, r in zip(self.flaws, readings, strict=True)
                ]

    @property
    def winner(self) -> Counting | None:
        """In Chinese nearly every edge cuts a run of letters, so a small lead is chance."""
        lead = self.flaws[0] - self.flaws[1]
        return self.countings[lead > 0] if lead and lead**2 >= 4 * len(self.doubted) else None

    @property
    def flawless(self) -> Counting | None:
        return self.countings[self.flaws.index(0)] if self.flaws.count(0) == 1 else None


def _ask(contest: _Contest, diagnostics: Diagnostics) -> None:
    """Refuses where grapheme clusters give a third reading, of which no notice has told."""
    for marked in contest.doubted:
        usual, clusters = (counting.move(marked) for counting in contest.countings)
        if usual and clusters and clusters != CODE_POINTS.move(marked):
            pairs = (
                (a.fragments[0], b.fragments[0])
                for a, b in zip(usual, clusters, strict=True)
                if a != b
            )
            one, other = (marked.text[start:end][:40] for start, end in next(pairs))
            raise UserError(
                f"{diagnostics.source}, {marked.place}: a span is {one!r} as doccano counts by "
                f"default, and {other!r} if the project counts grapheme clusters as one character. "
                "Add offsets=utf16 for the first, or offsets=graphemes for the second."
            )


def _flaws(marked: Marked, marks: list[Mark] | None) -> int:
    """Counts edges inside a word or on a symbol. Marks that fit nowhere weigh far more."""
    if marks is None:
        return 1000 * len(marked.marks)
    text = marked.text
    return sum(
        _cuts_word(text, start)
        + _cuts_word(text, end)
        + _is_stray(text[start : start + 1], "Ps", "Pi")
        + _is_stray(text[end - 1 : end], "Pe", "Pf", "Mn", "Mc")
        for mark in marks
        for start, end in mark.fragments
    )


def _cuts_word(text: str, offset: int) -> bool:
    """Vowel signs, as in Hindi, belong to a word though they are not letters."""
    sides = text[max(offset - 1, 0) : offset + 1]
    return len(sides) == 2 and all(unicodedata.category(char)[0] in "LNM" for char in sides)


def _is_stray(edge: str, *fitting: str) -> bool:
    """A span may well take in the brackets or quotes around a title."""
    return not (edge.isalnum() or (edge and unicodedata.category(edge) in fitting))
