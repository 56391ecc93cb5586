"""Tables of scores and differences with their intervals, and of the kinds of error."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

from tfmtmd.io import markup
from tfmtmd.report.elements import count, name, note, table
from tfmtmd.scoring.analysis import Confusion, Verdict
from tfmtmd.scoring.outcome import Outcome
from tfmtmd.scoring.significance import FEWEST_ITEMS, RESAMPLES
from tfmtmd.scoring.spans import Score
from tfmtmd.scoring.tables import difference_cells

_MEASURES = ("precision", "recall", "f1")
_HEAD = ("", "precision", "recall", "F1", "F1, 0 to 100", "gold", "predicted", "correct")
_SIGNIFICANT = 0.05
_MAX_LABELS = 20
_SHARED = (Verdict.CORRECT, Verdict.LABEL, Verdict.BOUNDARY)


def overview(outcomes: Mapping[str, Outcome]) -> str:
    """Gives each row's name, which is HTML, the scores over all labels."""
    return table("scores", _HEAD, ([title, *_cells(its)] for title, its in outcomes.items()))


def by_label(outcome: Outcome) -> str:
    score, sentences = outcome.score.to_json(), len(outcome.score.sentences)
    rows = ([title, *_cells(outcome, label)] for label, title in _titles(outcome).items())
    parts = [
        table("scores totalled", _HEAD, rows),
        note(
            f"In percent, with 95% intervals from {RESAMPLES:,} resamples of "
            f"{count(sentences, 'sentence')}. A span is correct if its start, end and label are. "
            "The interval of a label with a handful of spans says little."
        ),
    ]
    if "oov_rate" in score:
        parts.append(
            f"<p>Training lacks {score['oov_rate']:.2f}% of the gold words, and their recall is "
            f"{score['oov_recall']:.2f}.</p>\n"
        )
    if "unscored" in score:
        parts.append(
            f"<p>The gold labels are partial. This page leaves out "
            f"{count(score['unscored'], 'predicted span')} that they show neither right nor wrong: "
            "in an unknown stretch, marked ? below, or of a label that is not annotated.</p>\n"
        )
    if sentences < FEWEST_ITEMS:
        parts.append("<p><b>With so few sentences, no interval or p-value can be trusted.</b></p>")
    return "".join(parts)


def comparison(outcome: Outcome, baseline: Outcome) -> str:
    titles = _titles(outcome)
    differences = {label: outcome.difference(baseline, label) for label in titles}
    reach = max(max(abs(d.low), abs(d.value), abs(d.high)) for d in differences.values()) or 1
    rows = (
        [
            titles[label],
            *(f"{its.counts(label).f1:.2f}" for its in (outcome, baseline)),
            *map(markup.escape, difference_cells(**dataclasses.asdict(d))),
            _bar([50 + 50 * x / reach for x in (d.low, d.value, d.high)], "centred"),
        ]
        for label, d in differences.items()
    )
    head = ("", "F1", "baseline F1", "difference", "95% interval", "p", "worse · better")
    overall = differences[None]
    verdict = "The test does not tell the model from the baseline"
    if overall.p < _SIGNIFICANT:
        verdict = f"The model is {'better' if overall.value > 0 else 'worse'} than the baseline"
    return (
        f"<p><b>{verdict}</b> at the {_SIGNIFICANT:.0%} level.</p>\n"
        + table("differences totalled", head, rows)
        + note(
            "A paired, two-sided bootstrap test. It allows for the choice of sentences, but not "
            "for the seed of training, nor for the number of labels tested."
        )
    )


def _titles(outcome: Outcome) -> dict[str | None, str]:
    """Names the rows. As in the printed table, a lone label gets none of its own."""
    labels = outcome.score.labels
    return {None: "all", **{label: name(label) for label in labels if len(labels) > 1}}


def _cells(outcome: Outcome, label: str | None = None) -> list[str]:
    counts = outcome.counts(label)
    intervals = {measure: outcome.interval(measure, label) for measure in _MEASURES}
    percents = (
        f"{getattr(counts, measure):.2f} <small>{low:.1f}–{high:.1f}</small>"
        for measure, (low, high) in intervals.items()
    )
    low, high = intervals["f1"]
    totals = (f"{total:,}" for total in dataclasses.astuple(counts))
    return [*percents, _bar([low, counts.f1, high]), *totals]


def _bar(percents: Sequence[float], kind: str = "") -> str:
    """Draws an interval on a track that runs from 0 to 100."""
    low, value, high = percents
    places = f"--low:{low:.1f}%;--value:{value:.1f}%;--high:{high:.1f}%"
    return f'<div class="bar {kind}" style="{places}"></div>'


def confusion(score: Score) -> str:
    if not score.labels:
        return note("There are no spans, gold or predicted.")
    counted = Confusion(score)
    return _kinds(score, counted) + _pairs(counted)


def _kinds(score: Score, confusion: Confusion) -> str:
    sides = (confusion.gold, Verdict.MISSED), (confusion.predicted, Verdict.SPURIOUS)

    def row(title: str, *labels: str) -> list[str]:
        cells = [title]
        for counter, alone in sides:
            counts = [sum(counter[label, kind] for label in labels) for kind in (*_SHARED, alone)]
            cells += [_shaded(n, sum(counts), i == 0) for i, n in enumerate(counts)]
            cells.append(f"{sum(counts):,}")
        return cells

    rows = [row("all", *score.labels)]
    rows += [row(name(label), label) for label in score.labels if len(score.labels) > 1]
    head = ["", *(title for _, alone in sides for title in (*_SHARED, alone, "sum"))]
    above = '<th></th><th colspan="5">gold spans</th><th colspan="5">predicted spans</th>'
    return table("kinds totalled", head, rows, above) + note(
        "Wrong label: the other side has a span with the same edges. Wrong boundary: it has only "
        "spans that overlap this one. Missed or spurious: it has none."
    )


def _pairs(confusion: Confusion) -> str:
    mixed = collections.Counter[str]()
    for (wanted, found), number in confusion.pairs.items():
        if wanted != found:
            mixed.update({wanted: number, found: number})
    if not mixed:
        return ""
    labels = sorted(label for label, _ in mixed.most_common(_MAX_LABELS))

    def row(wanted: str) -> list[str]:
        counts = {found: confusion.pairs[wanted, found] for found in labels}
        whole = sum(counts.values())
        return [name(wanted), *(_shaded(n, whole, found == wanted) for found, n in counts.items())]

    above = f'<th></th><th colspan="{len(labels)}">predicted</th>'
    caption = "The spans with the right edges, for the labels that are taken for one another."
    if len(mixed) > _MAX_LABELS:
        caption += f" Of {len(mixed)} such labels, the {_MAX_LABELS} most confused are shown."
    return table("pairs", ["gold", *map(name, labels)], map(row, labels), above) + note(caption)


def _shaded(number: int, whole: int, right: bool) -> str:
    if not number:
        return '<span class="none">0</span>'
    kind = "right" if right else "wrong"
    return f'<span class="heat {kind}" style="--share:{number / whole:.2f}">{number:,}</span>'
