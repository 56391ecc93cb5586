"""Draws the words that a source pulled, and those that moved furthest from it."""

import logging
import string
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfmtmd.io import figures, fonts, tables
from tfmtmd.vectors.movement import Moved, Movement, Pulled

_log = logging.getLogger(__name__)

_BLUE, _ORANGE, _GREY = "#2a6f97", "#c8551b", "#555555"
_WORD_COLUMNS = 22
_NEIGHBOUR_COLUMNS = 56
_NO_FONT = "No installed font can draw the words shown as [?]: look them up in the text report."
_STYLE = {"font.size": 10, "axes.titlelocation": "left"}


def draw(report: Movement, path: Path) -> None:
    """Writes the plot, in the format that the name ends in."""
    families, missing = fonts.choose(string.ascii_letters + tables.printable(_words(report)))
    labels = _Labels(set() if path.suffix.lower() == ".svg" else missing)
    with figures.drawing(_STYLE | {"font.family": [*families, "sans-serif"]}):
        figures.save(_compose(report, labels), path, dpi=130)
    if labels.hid_some:
        _log.warning(
            "%s: no installed font has characters such as %r, so their words are shown as [?]. "
            "Draw an .svg instead, or install a font such as Noto Sans CJK and delete %s.",
            *(path, min(missing), Path(matplotlib.get_cachedir(), "fontlist-*.json")),
        )


class _Labels:
    """Fits words to the space and the fonts that there are."""

    def __init__(self, missing: set[str]) -> None:
        self._missing = missing
        self.hid_some = False

    def word(self, word: str) -> str:
        word = tables.printable(word)
        if not self._missing.isdisjoint(word):
            self.hid_some = True
            return "[?]"
        shown = word[:_WORD_COLUMNS]
        while tables.width(shown) > _WORD_COLUMNS:
            shown = shown[:-1]
        return word if shown == word else f"{shown}…"

    def rows(self, rows: Sequence[Pulled | Moved]) -> list[str]:
        """Numbered as in the text report, if that is where some must be looked up."""
        words = [self.word(row.word) for row in rows]
        if self._missing:
            return [f"{number}. {word}" for number, word in enumerate(words, 1)]
        return words

    def line(self, words: Sequence[str]) -> str:
        shown = list(map(self.word, words))
        while tables.width("   ".join(shown)) > _NEIGHBOUR_COLUMNS:
            shown.pop()
        return "   ".join(shown)


def _words(report: Movement) -> str:
    words = [row.word for row in report.most_pulled + report.least_pulled]
    for row in report.furthest:
        words += [row.word, *row.source_neighbours, *row.target_neighbours]
    return "".join(words)


def _compose(report: Movement, labels: _Labels) -> Figure:
    figure = Figure(figsize=(13, 9.5), layout="constrained")
    figure.suptitle("\n".join(report.summary), x=0.01, ha="left", fontsize=11)
    top, bottom = figure.subfigures(2, 1, squeeze=False).flat

    most, least, overview = top.subplots(1, 3, width_ratios=[1, 1, 1.4])
    for axes, title, rows in (
        (most, "Pulled most", report.most_pulled),
        (least, "Pulled least", report.least_pulled),
    ):
        _bars(axes, labels.rows(rows), [row.pull for row in rows], _BLUE)
        axes.set(title=title, xlabel="pull")
    if report.most_pulled:
        least.set_xlim(most.get_xlim())
    _overview(overview, report)

    moved, source, target = bottom.subplots(1, 3, width_ratios=[1, 2.3, 2.3])
    furthest = report.furthest
    _bars(moved, labels.rows(furthest), [row.distance for row in furthest], _ORANGE)
    moved.set(title="Moved furthest", xlabel="cosine distance")
    _lines(source, moved, [labels.line(row.source_neighbours) for row in furthest])
    _lines(target, moved, [labels.line(row.target_neighbours) for row in furthest])
    source.set_title("Neighbours in the source")
    target.set_title("Neighbours in the target")
    if labels.hid_some:
        figure.supxlabel(_NO_FONT, fontsize=10, color=_GREY)
    return figure


def _bars(axes: Axes, words: Sequence[str], values: Sequence[float], colour: str) -> None:
    bars = axes.barh(range(len(words)), values, color=colour, height=0.7)
    axes.bar_label(bars, fmt="%.3g", padding=3, fontsize=8, color=_GREY)
    axes.set_yticks(range(len(words)), words)
    axes.set(xlim=(0, 1.25 * max(values, default=0) or 1), ylim=(max(len(words), 1) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)


def _overview(axes: Axes, report: Movement) -> None:
    axes.scatter(report.pulls, report.distances, s=8, color=_BLUE, alpha=0.35, linewidths=0)
    pulls = [row.pull for row in report.furthest]
    distances = [row.distance for row in report.furthest]
    axes.scatter(pulls, distances, s=16, color=_ORANGE, linewidths=0)
    axes.set(title="Words frequent in both domains", xlabel="pull", ylabel="cosine distance")


def _lines(axes: Axes, beside: Axes, lines: Sequence[str]) -> None:
    """Writes a line level with each bar, on stripes that lead the eye across."""
    axes.set(xlim=(0, 1), ylim=beside.get_ylim())
    axes.set_axis_off()
    for row, line in enumerate(lines):
        if row % 2 == 0:
            axes.axhspan(row - 0.5, row + 0.5, color="#f1f1f1", linewidth=0)
        axes.text(0.01, row, line, va="center", clip_on=True)
