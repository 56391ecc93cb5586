"""Shows a study's results as tables and plots."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfmtmd.io import figures, tables
from tfmtmd.scoring.significance import FEWEST_ITEMS
from tfmtmd.studies.settings import BASELINE, METHODS, OURS

Json = Mapping[str, Any]

_PARAMETERS = {"transfer_lambda": "lambda", "correlation": "correlation"}
_STYLE = {"axes.grid": True, "grid.color": "#e6e6e6", "axes.axisbelow": True}
_COLOURS = ("#000000", "#56b4e9", "#0072b2", "#009e73", "#cc79a7", "#999999", "#d55e00", "#e69f00")
_MARKERS = "xv^sDPo*"
_AXES = {"share": "share of the labels", "corpus_size": "{unit}s of target text"}


def as_text(results: Json) -> str:
    """Gives a table for each amount of text and labels, and names the best method of the last."""
    split = _scored_split(results)
    notes = [
        "Test scores are of models trained again on train and dev."
        if split == "test"
        else "There is no test set, so all scores are on dev, which flatters a tuned method.",
        f"Differences are in {split} F1, with the p-value of a paired bootstrap test.",
    ]
    if (scored := results["sizes"][split]) < FEWEST_ITEMS:
        notes.append(f"With {scored} {split} example(s), the p-values cannot be trusted.")
    if results["task"] != "sentiment":
        notes.append(
            f"Features beside the words: {', '.join(results['token_features']) or 'none'}."
        )
    parts = [_table(table, results["unit"], split) for table in results["tables"]]
    return "\n\n".join([*parts, "\n".join([*notes, _verdict(results["tables"][-1])])]) + "\n"


def _scored_split(results: Json) -> str:
    return "test" if "test" in results["sizes"] else "dev"


def _table(table: Json, unit: str, split: str) -> str:
    methods = table["methods"]
    versus = [name for name in (BASELINE, OURS) if name in methods and len(methods) > 1]
    scores = {"dev F1": ("dev", "f1")} if split == "test" else {}
    scores |= {key: (split, key) for key in ("precision", "recall")}
    scores[f"{split} F1"] = split, "f1"
    rows = [["", *scores, *(f"less {other}" for other in versus)]]
    for name, row in methods.items():
        values = (row[part][key] for part, key in scores.values())
        differences = (_difference(row["against"].get(other)) for other in versus)
        rows.append([_title(name, row), *(f"{value:.2f}" for value in values), *differences])
    share = f"{100 * table['share']:g}%"
    title = f"{table['corpus_size']:,} {unit}s of target text, {share} of the labels"
    return tables.table(title, rows)


def _title(name: str, row: Json) -> str:
    chosen = (f"{word} {row[key]:g}" for key, word in _PARAMETERS.items() if key in row)
    return ", ".join([name, *chosen])


def _difference(difference: Json | None) -> str:
    return f"{difference['value']:+.2f} (p {max(difference['p'], 0.001):.3f})" if difference else ""


def _verdict(table: Json) -> str:
    row = table["methods"][table["best"]]
    close = [other for other, its in row["against"].items() if its["p"] >= 0.05 or its["value"] < 0]
    lines = [f"Best on dev: {_title(table['best'], row)}."]
    lines += [f"Not shown to be better than: {', '.join(close)}."] * bool(close)
    lines += [f"Its vectors: {' and '.join(row['files'])}"] * bool(row["files"])
    return "\n".join(lines)


@figures.drawing(_STYLE)
def draw(results: Json, folder: Path) -> None:
    """Writes `methods.png`, and a curve over each of the two amounts that the study varies."""
    figures.save(_methods(results), folder / "methods.png")
    for varied, fixed in itertools.permutations(_AXES):
        path = folder / f"{varied}s.png"
        if figure := _curves(results, varied, fixed):
            figures.save(figure, path)
        else:
            path.unlink(missing_ok=True)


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
    gains.set_xlabel(f"{_scored_split(results)} F1 less {BASELINE}, with its 95% interval")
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
    split, labels = _scored_split(results), {k: v.format(**results) for k, v in _AXES.items()}
    figure = Figure(figsize=(1.5 + 4 * len(columns), 6), layout="constrained")
    panels = figure.subplots(2, len(columns), sharex=True, squeeze=False)
    methods = {name: None for table in reversed(ordered) for name in table["methods"]}
    for column, (above, below) in zip(columns, panels.T, strict=True):
        places = [table[varied] for table in column]
        for name in methods:
            rows, look = [table["methods"].get(name) for table in column], _look(name, methods)
            above.plot(places, [row[split]["f1"] if row else math.nan for row in rows], **look)
            below.plot(places, [_gain(row)["value"] if row else math.nan for row in rows], **look)
        above.set_title(f"{labels[fixed]}: {column[0][fixed]:,}", fontsize="medium")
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
