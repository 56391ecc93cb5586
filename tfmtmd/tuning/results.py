"""Keeps a search's results up to date: best.flags, the table, the plot, and the runs on disk."""

import gc
import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfmtmd.corpus.dataset import MEAN
from tfmtmd.io import files, fonts, tables
from tfmtmd.tuning import trials
from tfmtmd.tuning.ranges import Choices, Range
from tfmtmd.tuning.space import SearchPlan
from tfmtmd.tuning.trials import Record

if TYPE_CHECKING:
    from tfmtmd.tuning.oracles import SearchOracle

_log = logging.getLogger(__name__)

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


class Results:
    """Writes the results of an oracle's trials into the search's folder."""

    def __init__(self, oracle: "SearchOracle") -> None:
        self._oracle = oracle
        self._logged = {record.number for record in oracle.records if record.outcome}
        self._written = 0

    def refresh(self) -> None:
        """Does nothing unless a trial has ended since the last call."""
        plan, folder = self._oracle.plan, self._oracle.folder
        ended = [record for record in self._oracle.records if record.outcome]
        if len(ended) == self._written:
            return
        if best := trials.best(ended):
            comment = f"# Trial {best.number} of a search; {_objective(plan)}: {best.score:.2f}.\n"
            files.write_text(folder.best_flags, comment + plan.settings(best.values).to_flags())
        files.write_text(folder.table, table(plan, ended) + "\n")
        write_plot(plan, ended, folder.plot)
        numbers = {record.number for record in ended}
        resumable = set(map(trials.number_of, self._oracle.resumable()))
        folder.prune(numbers - resumable, best.number if best else None)

        for record in ended:
            if record.number not in self._logged:
                log_trial(record, is_best=record is best)
        self._logged, self._written = numbers, len(ended)


def log_trial(record: Record, is_best: bool = False) -> None:
    if record.outcome and record.score is None:
        _log.warning("Trial %d failed. %s", record.number, record.outcome.cause)
    else:
        ending = ", the best so far" if is_best else ""
        _log.info("Trial %d scored %.2f%s.", record.number, record.score, ending)


def _objective(plan: SearchPlan) -> str:
    settings = plan.base.optimization
    names = [spec.name for spec in plan.base.dataset if settings.monitor in (MEAN, spec.name)]
    what = f"dev F1 of {names[0]}" if len(names) == 1 else "mean dev F1"
    return what + " on unseen sentences" * settings.unseen_dev


def table(plan: SearchPlan, records: list[Record]) -> str:
    """Lays out the trials that have ended, best first and failures last."""
    failed = [record for record in records if record.score is None]
    rows = [["rank", "trial", "dev F1", "epochs", *plan.ranges, ""]]
    for rank, record in enumerate(trials.ranked(records) + failed, 1):
        if not (outcome := record.outcome):
            continue
        if outcome.score is None:
            results = ["", str(record.number), "failed", ""]
        else:
            results = [str(rank), str(record.number), f"{outcome.score:.2f}", str(outcome.epochs)]
        notes = [
            f"Continues trial {record.parent}." if record.parent else "",
            outcome.cause or ("Cut short." if record.until else ""),
        ]
        values = (str(record.values[name]) for name in plan.ranges)
        rows.append([*results, *values, " ".join(filter(None, notes))])
    return tables.table(f"Trials by {_objective(plan)}", rows, ">" * (len(rows[0]) - 1) + "<")


@fonts.quietly()
def write_plot(plan: SearchPlan, records: list[Record], path: Path) -> None:
    """Writes a PNG of the trials that have ended."""
    with matplotlib.rc_context(_STYLE), files.replacing(path) as file:
        plot(plan, records).savefig(file, format="png", dpi=110)
    # A figure is full of cycles, and beside TensorFlow's many objects the collector seldom runs.
    gc.collect()


def plot(plan: SearchPlan, records: list[Record]) -> Figure:
    """Draws the score of each trial against each parameter."""
    rows = math.ceil(len(plan.ranges) / _COLUMNS)
    columns = math.ceil(len(plan.ranges) / rows)
    figure = Figure(figsize=(max(3 * columns, 5) + 0.5, 2.6 * rows + 0.7), layout="constrained")
    figure.supylabel(_objective(plan), fontsize="medium")
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    groups = _groups(records)
    for name, allowed in plan.ranges.items():
        _panel(panels.pop(0), name, allowed, groups)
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


def _panel(axes: Axes, name: str, allowed: Range, groups: dict[str, list[Record]]) -> None:
    for label, members in groups.items():
        places: list[Any] = [record.values[name] for record in members]
        if isinstance(allowed, Choices):
            places = list(map(allowed.texts.index, places))
        # Failures have no score, and lie on the axis.
        frame = axes.get_xaxis_transform() if label == "failed" else axes.transData
        heights = [record.score or 0 for record in members]
        axes.plot(places, heights, linestyle="", label=label, transform=frame, **_MARKS[label])

    if isinstance(allowed, Choices):
        axes.set_xticks(range(len(allowed.texts)), list(map(_shortened, allowed.texts)))
        axes.set_xlim(-0.5, len(allowed.texts) - 0.5)
        if sum(map(len, allowed.texts)) > 1.5 * _LONGEST_LABEL:
            axes.tick_params("x", labelrotation=30)
    else:
        axes.set_xscale("log" if allowed.log else "linear")
        axes.update_datalim([(allowed.low, 0), (allowed.high, 0)], updatey=False)
        ticks: list[Any] = allowed.grid(allowed.low)
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel(name)
    axes.margins(0.08)
    axes.grid(axis="y", color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)


def _shortened(text: str) -> str:
    """Keeps the end, where paths differ."""
    return f"…{text[-_LONGEST_LABEL:]}" if len(text) > _LONGEST_LABEL else text or "(none)"
