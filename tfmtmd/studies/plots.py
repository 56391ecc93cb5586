"""Draws a study's results."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfmtmd.io import files, fonts
from tfmtmd.studies.settings import BASELINE, METHODS, OURS
from tfmtmd.studies.tables import Json, scored_split

_STYLE: dict[Any, Any] = {
    **{"text.parse_math": False, "text.usetex": False, "font.size": 9},
    **{"axes.spines.top": False, "axes.spines.right": False},
    **{"axes.grid": True, "grid.color": "#e6e6e6", "axes.axisbelow": True},
}
_COLOURS = ("#000000", "#56b4e9", "#0072b2", "#009e73", "#cc79a7", "#999999", "#d55e00", "#e69f00")
_MARKERS = "xv^sDPo*"
_AXES = {"share": "share of the labels", "corpus_size": "{unit}s of target text"}


@fonts.quietly()
def draw(results: Json, folder: Path) -> None:
    """Writes `methods.png`, and a curve over each of the two amounts that the study varies."""
    with matplotlib.rc_context(_STYLE):
        figures = {
            "methods.png": _methods(results),
            "shares.png": _curves(results, "share", "corpus_size"),
            "corpus_sizes.png": _curves(results, "corpus_size", "share"),
        }
        for name, figure in figures.items():
            if figure is None:
                (folder / name).unlink(missing_ok=True)
                continue
            with files.replacing(folder / name) as file:
                figure.savefig(file, format="png", dpi=110)


def _methods(results: Json) -> Figure:
    """With the most data: each method's gain with its interval, and dev F1 by lambda."""
    methods = results["tables"][-1]["methods"]
    figure = Figure(figsize=(9, 1.2 + 0.3 * max(len(methods), 5)), layout="constrained")
    gains, *others = figure.subplots(1, 1 + (OURS in methods), squeeze=False).flat
    for place, (name, row) in enumerate(methods.items()):
        gain = _gain(row)
        gains.hlines(place, gain["low"], gain["high"], _look(name, methods)["color"])
        gains.plot(gain["value"], place, **_look(name, methods))
    gains.axvline(0, color="black", linewidth=0.6)
    gains.set_yticks(range(len(methods)), list(methods))
    gains.invert_yaxis()
    gains.set_xlabel(f"{scored_split(results)} F1 less {BASELINE}, with its 95% interval")
    for axes in others:
        tried = methods[OURS]["tried"]
        axes.plot([row["dev"]["f1"] for row in tried], **_look(OURS, methods))
        axes.set_xticks(range(len(tried)), [f"{row['transfer_lambda']:g}" for row in tried])
        axes.set(xlabel="lambda", ylabel=f"dev F1 of {OURS}")
    return figure


def _curves(results: Json, varied: str, fixed: str) -> Figure | None:
    """F1 above and the gain below, in a column for each value of `fixed`."""
    ordered = sorted(results["tables"], key=lambda table: (table[fixed], table[varied]))
    columns = [list(group) for _, group in itertools.groupby(ordered, lambda table: table[fixed])]
    if len(columns[0]) < 2:
        return None
    split, labels = scored_split(results), {k: v.format(**results) for k, v in _AXES.items()}
    figure = Figure(figsize=(1.5 + 4 * len(columns), 6), layout="constrained")
    panels = figure.subplots(2, len(columns), sharex=True, squeeze=False)
    methods = {name: None for table in reversed(ordered) for name in table["methods"]}
    for tables, (above, below) in zip(columns, panels.T, strict=True):
        places = [table[varied] for table in tables]
        for name in methods:
            rows, look = [table["methods"].get(name) for table in tables], _look(name, methods)
            above.plot(places, [row[split]["f1"] if row else math.nan for row in rows], **look)
            below.plot(places, [_gain(row)["value"] if row else math.nan for row in rows], **look)
        above.set_title(f"{labels[fixed]}: {tables[0][fixed]:,}", fontsize="medium")
        _mark(below, places, labels[varied])
    panels[0, 0].set_ylabel(f"{split} F1")
    panels[1, 0].set_ylabel(f"{split} F1 less {BASELINE}")
    lines = panels[0, 0].lines
    figure.legend(lines, list(methods), loc="outside right upper", frameon=False)
    return figure


def _mark(axes: Axes, places: Sequence[float], label: str) -> None:
    axes.set(xlabel=label, xscale="log" if places[-1] >= 10 * places[0] else "linear")
    short = ticker.EngFormatter(sep="")
    axes.set_xticks(places, [short(float(f"{x:.2g}")) if x > 1 else f"{x:g}" for x in places])
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def _gain(row: Json) -> Json:
    return row["against"].get(BASELINE, {"value": 0, "low": 0, "high": 0})


def _look(name: str, methods: Json) -> dict[str, Any]:
    """A method looks the same in every study. The user's files are dashed."""
    number = list(dict.fromkeys([*METHODS, *methods])).index(name) % len(_COLOURS)
    return {
        **{"color": _COLOURS[number], "marker": _MARKERS[number], "markersize": 4},
        **{"linestyle": "-" if name in METHODS else "--", "linewidth": 2 if name == OURS else 1},
    }
