"""The learning curves and the calibration plot."""

import math
from collections.abc import Mapping, Sequence

from tfmtmd.report.charts import Axis, Constraints, Point, chart
from tfmtmd.report.elements import count, note, side_by_side, table
from tfmtmd.scoring.calibration import Bin, bins, expected_error
from tfmtmd.scoring.epochs import Epoch, best_epoch
from tfmtmd.scoring.outcome import Outcome


def learning_curves(history: Sequence[Epoch]) -> str:
    if not history:
        return note("The folder holds no history of its training.")
    kept = best_epoch(history).number
    losses = {epoch.number: epoch.losses for epoch in history}
    scores = {epoch.number: epoch.dev_f1 for epoch in history}
    return side_by_side(
        _by_epoch("training loss of a sentence", losses, kept), _by_epoch("dev F1", scores, kept)
    )


def _by_epoch(title: str, epochs: Mapping[int, Mapping[str, float]], kept: int) -> str:
    series: dict[str, list[Point]] = {}
    for number, values in epochs.items():
        for dataset, value in values.items():
            points = series.setdefault(dataset, [])
            if math.isfinite(value):
                points.append(Point(number, value, f"{value:.2f} in epoch {number}"))
    x = Axis.around("epoch", list(epochs), least_step=1)
    y = Axis.around(title, [point.y for points in series.values() for point in points])
    guide = Constraints((kept, y.ticks[0]), (kept, y.ticks[-1]), f"kept: epoch {kept}")
    return chart(x, y, series, guide)


def calibration(outcome: Outcome) -> str:
    binned = {
        role: bins(its.score.sentences, its.probabilities)
        for role, its in (("model", outcome), ("baseline", outcome.baseline))
        if its and its.probabilities
    }
    if not binned["model"]:
        return note("The model found no spans.")
    errors = ", and ".join(
        f"<b>{expected_error(filled):.3f}</b>" + f" for the {role}" * (len(binned) > 1)
        for role, filled in binned.items()
        if filled
    )
    plot = chart(
        Axis.around("probability of a span", [0, 1]),
        Axis.around("share that is correct", [0, 1]),
        {role: _points(filled) for role, filled in binned.items()},
        Constraints((0, 0), (1, 1), "calibrated"),
    )
    rows = (
        [f"{b.low:.1f}–{b.high:.1f}", f"{b.spans:,}", f"{b.probability:.3f}", f"{b.accuracy:.3f}"]
        for b in binned["model"]
    )
    return (
        f"<p>The expected calibration error is {errors}.</p>\n"
        + side_by_side(plot, table("bins", ["model’s bin", "spans", "mean", "correct"], rows))
        + note(
            "Below the diagonal, the model is too sure. A larger dot holds more spans. The error "
            "is the mean gap from the diagonal over predicted spans, so missed ones play no part."
        )
    )


def _points(filled: Sequence[Bin]) -> list[Point]:
    total = sum(each.spans for each in filled)
    return [
        Point(b.probability, b.accuracy, count(b.spans, "span"), 2 + 5 * math.sqrt(b.spans / total))
        for b in filled
    ]
