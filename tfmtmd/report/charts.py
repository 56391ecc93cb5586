"""The learning curves and the calibration plot, which Matplotlib draws as inline SVG.

The SVG takes its fonts and its light or dark text from the page. Matplotlib sees no user's text:
the browser lays out the legend and the tooltips, in any script.
"""

import io
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfmtmd.io import markup
from tfmtmd.report.elements import count, name, note, side_by_side, table
from tfmtmd.scoring.analysis import Bin, calibration_bins, expected_calibration_error
from tfmtmd.scoring.epochs import Epoch, best_epoch
from tfmtmd.scoring.outcome import Outcome

# Each can be read on white and on black.
_COLOURS = ("#2b8cc9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#8f7ee6", "#888888")
_GREY = "#888888"
_STYLE = {
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.color": f"{_GREY}33",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


class _Point(NamedTuple):
    x: float
    y: float
    tooltip: str
    size: float = 3


class _Reference(NamedTuple):
    """A dashed line to read the series against, from the bottom of the chart to its top."""

    bottom: float  # Where it starts and ends along x. An int gives x whole ticks.
    top: float
    title: str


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
    series: dict[str, list[_Point]] = {}
    for number, values in epochs.items():
        for dataset, value in values.items():
            points = series.setdefault(dataset, [])
            if math.isfinite(value):
                points.append(_Point(number, value, f"{value:.2f} in epoch {number}"))
    reference = _Reference(kept, kept, f"kept: epoch {kept}")
    return _chart("epoch", title, series, reference, xlim=(min(epochs) - 0.5, max(epochs) + 0.5))


def calibration(outcome: Outcome) -> str:
    binned = {
        role: calibration_bins(its.score.sentences, its.probabilities)
        for role, its in (("model", outcome), ("baseline", outcome.baseline))
        if its and its.probabilities
    }
    if not binned["model"]:
        return note("The model found no spans.")
    errors = ", and ".join(
        f"<b>{expected_calibration_error(filled):.3f}</b>" + f" for the {role}" * (len(binned) > 1)
        for role, filled in binned.items()
        if filled
    )
    series = {role: _points(filled) for role, filled in binned.items()}
    titles = "probability of a span", "share that is correct"
    plot = _chart(*titles, series, _Reference(0.0, 1.0, "calibrated"), xlim=(0, 1), ylim=(0, 1))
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


def _points(filled: Sequence[Bin]) -> list[_Point]:
    total = sum(each.spans for each in filled)
    return [
        _Point(
            b.probability, b.accuracy, count(b.spans, "span"), 3 + 7 * math.sqrt(b.spans / total)
        )
        for b in filled
    ]


def _chart(
    x: str, y: str, series: Mapping[str, Sequence[_Point]], reference: _Reference, **axes: Any
) -> str:
    """Returns a figure with a line for each named series. `axes` go to Matplotlib's `Axes.set`."""
    colours = dict(zip(series, itertools.cycle(_COLOURS)))
    svg = _draw(series, colours, reference, {"xlabel": x, "ylabel": y, **axes})
    tooltips = (markup.escape(f"{title}: {p.tooltip}") for title in series for p in series[title])
    svg = svg.replace("<g id=", "<g class=")  # The ids of a page's charts would collide.
    svg = re.sub(
        '<g class="point">', lambda group: f"{group[0]}<title>{next(tooltips)}</title>", svg
    )
    legend = (f'<span style="--series:{colours[title]}">{name(title)}</span>' for title in series)
    return (
        f'<figure><div role="img" aria-label="{markup.escape(f"{y} by {x}")}">{svg}</div>'
        f"<figcaption>{' '.join(legend)}</figcaption></figure>\n"
    )


def _draw(
    series: Mapping[str, Sequence[_Point]],
    colours: Mapping[str, str],
    reference: _Reference,
    settings: dict[str, Any],
) -> str:
    import matplotlib.style  # Slow to import, and most runs of `evaluate` draw nothing.
    from matplotlib.figure import Figure

    from tfmtmd.io import figures

    # A user's matplotlibrc is ignored. Markers get random ids unless there is a salt.
    style = _STYLE | {"svg.hashsalt": ascii((series, settings))}
    with matplotlib.style.context("default"), figures.drawing(style):
        figure = Figure(figsize=(4, 2.9), layout="constrained")
        axes = figure.subplots()
        for title, points in series.items():
            look: dict[str, Any] = {"color": colours[title], "clip_on": False}
            axes.plot([p.x for p in points], [p.y for p in points], linewidth=1.2, **look)
            for x, y, _, size in points:
                axes.plot(x, y, "o", markersize=size, gid="point", in_layout=False, **look)
        frame = axes.get_xaxis_transform()
        axes.plot(reference[:2], (0, 1), "--", c=_GREY, lw=1, transform=frame, gid="reference")
        axes.set(**settings)
        axes.locator_params("x", integer=isinstance(reference.top, int), min_n_ticks=1)
        side = "right" if reference.top > sum(axes.get_xlim()) / 2 else "left"
        axes.text(reference.top, 1.04, reference.title, transform=frame, ha=side)
        file = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(file, format="svg", transparent=True, metadata=metadata)
    return "<svg" + file.getvalue().partition("<svg")[2]
