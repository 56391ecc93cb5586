"""Sentences with their gold and predicted spans, stacked where the two differ."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tfmtmd.io import markup
from tfmtmd.io.markup import Mark
from tfmtmd.report.elements import count, note
from tfmtmd.scoring.analysis import Verdict, verdicts_of
from tfmtmd.scoring.comparison import Difference
from tfmtmd.scoring.outcome import Outcome
from tfmtmd.scoring.spans import score
from tfmtmd.text.spans import UNKNOWN, WORD, Sentence, Span

_MAX_PLACES = 500
_CONTEXT = 40  # Characters on each side of a place.
_UNFOLDED = 8  # Sentences.
_GAP = '<span class="gap"> … </span>'


class _Place(NamedTuple):
    """A stretch that no span crosses, and each side's spans in it. The first side is the gold."""

    start: int
    end: int
    sides: list[list[Span]]


def errors(outcome: Outcome) -> str:
    """Shows where the predictions differ from the gold."""
    return _listing({"P": outcome}, "G is the gold and P the prediction", "There are no errors.")


def disagreements(outcome: Outcome, baseline: Outcome) -> str:
    """Shows where two models differ from each other."""
    key = "G is the gold, M the model and B the baseline"
    return _listing({"M": outcome, "B": baseline}, key, "Both models find the same spans.")


def disputes(differences: Sequence[Difference]) -> str:
    """Shows raw sentences with the spans of a teacher, in the gold's place, and of its student."""
    sentences = [Sentence(each.text, tuple(each.teacher)) for each in differences]
    outcome = Outcome(score(sentences, [each.student for each in differences]))
    key = "T is the teacher and S the student, and either may be wrong"
    return _listing({"S": outcome}, key, "The two find the same spans.", gold="T")


def _listing(outcomes: Mapping[str, Outcome], key: str, if_empty: str, gold: str = "G") -> str:
    """Lists the places where the last two sides differ. `gold` is the letter of the first."""
    scores = [outcome.score for outcome in outcomes.values()]
    items, sentences, places = [], 0, 0
    for index, sentence in enumerate(scores[0].sentences):
        sides = [sentence.spans, *(its.found[index] for its in scores)]
        if set(sides[-2]) == set(sides[-1]):
            continue
        grouped = list(_group(sides))
        differing = [place for place in grouped if place.sides[-2] != place.sides[-1]]
        if places < _MAX_PLACES:
            by_model = {
                letter: outcome.probabilities[index] if outcome.probabilities else {}
                for letter, outcome in outcomes.items()
            }
            shown = _excerpt(sentence, grouped, differing[: _MAX_PLACES - places], by_model, gold)
            items.append(f"<li><small>{_where(sentence, index)}</small>{shown}</li>\n")
        sentences, places = sentences + 1, places + len(differing)
    if not items:
        return note(if_empty)
    cap = f" <b>Only the first {_MAX_PLACES} places are shown.</b>" * (places > _MAX_PLACES)
    legend = "a number is a span’s probability. Grey spans are correct"
    legend = legend if gold == "G" else "they agree on the grey spans"
    parts = [
        f"<p>{count(places, 'place')}, in {sentences:,} of "
        f"{count(len(scores[0].sentences), 'sentence')}.{cap}</p>\n",
        note(f"{key}; {legend}."),
        f'<ol class="excerpts">\n{"".join(items[:_UNFOLDED])}</ol>\n',
    ]
    if folded := items[_UNFOLDED:]:
        parts.append(
            f"<details><summary>{count(len(folded), 'more sentence')}</summary>\n"
            f'<ol class="excerpts">\n{"".join(folded)}</ol></details>\n'
        )
    return "".join(parts)


def _where(sentence: Sentence, index: int) -> str:
    return f"sentence {index + 1}" + f", line {sentence.line}" * bool(sentence.line)


def _group(sides: Sequence[Collection[Span]]) -> Iterator[_Place]:
    """Gathers the spans that overlap, directly or through others."""
    place = None
    for span, side in sorted({(span, n) for n, spans in enumerate(sides) for span in spans}):
        if place and span.start >= place.end:
            yield place
            place = None
        place = place or _Place(span.start, span.end, [[] for _ in sides])
        place.sides[side].append(span)
        place = place._replace(end=max(place.end, span.end))
    if place:
        yield place


def _excerpt(
    sentence: Sentence,
    grouped: Sequence[_Place],
    shown: Sequence[_Place],
    by_model: Mapping[str, Mapping[Span, float]],
    gold: str,
) -> str:
    """Returns the `shown` places with some text around them."""
    agreed = [
        Mark(*span, _label(span), "agreed")
        for place in grouped
        if all(side == place.sides[0] for side in place.sides)
        for span in place.sides[0]
    ]
    unknown = (Mark(start, end, UNKNOWN, UNKNOWN, "agreed") for start, end, *_ in sentence.unknown)
    text, agreed = sentence.text, sorted([*agreed, *unknown])

    def context(start: int, end: int, after_place: bool, before_place: bool) -> str:
        head, tail = start + _CONTEXT * after_place, end - _CONTEXT * before_place
        if tail - head < _CONTEXT / 2:
            return _stretch(text, start, end, agreed)
        return _stretch(text, start, head, agreed) + _GAP + _stretch(text, tail, end, agreed)

    parts, done = [], 0
    for place in shown:
        parts += [context(done, place.start, done > 0, True), _stack(text, place, by_model, gold)]
        done = place.end
    return markup.paragraph("".join(parts) + context(done, len(text), True, False))


def _stack(
    text: str, place: _Place, by_model: Mapping[str, Mapping[Span, float]], first: str
) -> str:
    gold, *others = place.sides
    rows = {first: [Mark(*span, _label(span), "right") for span in gold]}
    for (letter, probabilities), found in zip(by_model.items(), others, strict=True):
        verdicts = verdicts_of(found, gold, Verdict.SPURIOUS)
        marks = [
            _mark(span, verdict, probabilities.get(span)) for span, verdict in verdicts.items()
        ]
        for span, verdict in verdicts_of(gold, found, Verdict.MISSED).items():
            if verdict is Verdict.MISSED:
                marks.append(Mark(*span, verdict, "missed"))
        rows[letter] = sorted(marks)
    lines = (
        f'<span data-side="{letter}">{_stretch(text, place.start, place.end, marks)}</span>'
        for letter, marks in rows.items()
    )
    return f'<span class="stack">{"".join(lines)}</span>'


def _mark(span: Span, verdict: Verdict, probability: float | None) -> Mark:
    notes = [_label(span), "" if probability is None else f"{probability:.2f}"]
    kind = "right" if verdict is Verdict.CORRECT else "wrong"
    return Mark(*span, " ".join(filter(None, notes)), kind)


def _label(span: Span) -> str:
    return "" if span.label == WORD else span.label


def _stretch(text: str, start: int, end: int, marks: Iterable[Mark]) -> str:
    """Returns a part of the text with the marks that lie wholly in it."""
    inside = (
        mark._replace(start=mark.start - start, end=mark.end - start)
        for mark in marks
        if start <= mark.start and mark.end <= end
    )
    return markup.marked(text[start:end], inside)
