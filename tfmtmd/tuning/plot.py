"""Draws the score of each trial against each parameter."""

import gc
import math
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfmtmd.io import files, fonts
from tfmtmd.tuning import trials
from tfmtmd.tuning.ranges import Range, ReaderOptions
from tfmtmd.tuning.space import Space
from tfmtmd.tuning.trials import Record

_COLUMNS = 4
_LONGEST_LABEL = 18
_STYLE: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False, "font.size": 9}
_MARKS: dict[str, dict[str, Any]] = {
    "cut short": {"marker": "o", "color": "#2a6f97", "markerfacecolor": "none", "alpha": 0.6},
    "trained in full": {"marker": "o", "color": "#2a6f97", "alpha": 0.8},
    "first": {"marker": "s", "color": "black", "markerfacecolor": "none", "markersize": 11},
    "best": {"marker": "*", "color": "#c8551b", "markersize": 13},
    "failed": {"marker": "x", "color": "#555555", "clip_on": False},
}


@fonts.quietly()
def draw(space: Space, records: list[Record], objective: str, path: Path) -> None:
    """Writes a PNG of the trials that have ended."""
    with matplotlib.rc_context(_STYLE), files.replacing(path) as file:
        compose(space, records, objective).savefig(file, format="png", dpi=110)
    # A figure is full of cycles, and beside TensorFlow's many objects the collector seldom runs.
    gc.collect()


def compose(space: Space, records: list[Record], objective: str) -> Figure:
    rows = math.ceil(len(space.ranges) / _COLUMNS)
    columns = math.ceil(len(space.ranges) / rows)
    figure = Figure(figsize=(max(3 * columns, 5) + 0.5, 2.6 * rows + 0.7), layout="constrained")
    figure.supylabel(objective, fontsize="medium")
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    groups = _groups(records)
    for name, its_range in space.ranges.items():
        _panel(panels.pop(0), name, its_range, groups)
    for unused in panels:
        unused.remove()
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=len(groups), frameon=False)
    return figure


def _groups(records: list[Record]) -> dict[str, list[Record]]:
    scored, best = trials.ranked(records), trials.best(records)
    groups = {
        "cut short": [record for record in scored if record.until],
        "trained in full": [record for record in scored if not record.until],
        "first": [record for record in scored if record.number == 1],
        "best": [best] if best else [],
        "failed": [record for record in records if record.score is None],
    }
    return {label: members for label, members in groups.items() if members}


def _panel(axes: Axes, name: str, its_range: Range, groups: dict[str, list[Record]]) -> None:
    for label, members in groups.items():
        places: list[Any] = [record.values[name] for record in members]
        if isinstance(its_range, ReaderOptions):
            places = list(map(its_range.texts.index, places))
        # Failures have no score, and stand on the axis.
        frame = axes.get_xaxis_transform() if label == "failed" else axes.transData
        heights = [record.score or 0 for record in members]
        axes.plot(places, heights, linestyle="", label=label, transform=frame, **_MARKS[label])

    if isinstance(its_range, ReaderOptions):
        axes.set_xticks(range(len(its_range.texts)), list(map(_shortened, its_range.texts)))
        axes.set_xlim(-0.5, len(its_range.texts) - 0.5)
        if sum(map(len, its_range.texts)) > 1.5 * _LONGEST_LABEL:
            axes.tick_params("x", labelrotation=30)
    else:
        axes.set_xscale("log" if its_range.log else "linear")
        axes.update_datalim([(its_range.low, 0), (its_range.high, 0)], updatey=False)
        ticks: list[Any] = its_range.grid(its_range.low)
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel(name)
    axes.margins(0.08)
    axes.grid(axis="y", color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)


def _shortened(text: str) -> str:
    """Keeps the end, where paths differ."""
    return f"…{text[-_LONGEST_LABEL:]}" if len(text) > _LONGEST_LABEL else text or "(none)"
