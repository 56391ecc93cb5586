"""Shows what the vectors of one domain took from another."""

import os
from collections.abc import Sequence
from pathlib import Path

from tfmtmd.errors import UserError
from tfmtmd.io import tables
from tfmtmd.vectors.movement import Moved, Movement, Pulled

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class TransferReport(Movement):
    """Shows the `Movement` from a source to a target as text, or as a picture."""

    def text(self) -> str:
        """Lays the report out for a terminal or a file."""
        sections = ["\n".join(self.summary)]
        if self.most_pulled:
            sections.append(_pull_table("Pulled most", self.most_pulled))
            sections.append(_pull_table("Pulled least", self.least_pulled))
        if self.furthest:
            sections.append(_movement_table(self.furthest))
        return "\n\n".join(sections) + "\n"

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draws the report as PNG, SVG or PDF, as the name ends."""
        path = Path(os.path.expanduser(path))
        if path.suffix.lower() not in PLOT_SUFFIXES:
            raise UserError(f"Cannot draw {path}. End its name in {' or '.join(PLOT_SUFFIXES)}.")
        from tfmtmd.vectors import report_plot  # Matplotlib is slow to import.

        report_plot.draw(self, path)


def _pull_table(title: str, words: Sequence[Pulled]) -> str:
    rows = [["", "word", "pull", "in target", "in source"]]
    for number, (word, pull, in_target, in_source) in enumerate(words, 1):
        known = "" if in_source is None else f"{in_source:,}"
        rows.append([f"{number}.", word, f"{pull:.4g}", f"{in_target:,}", known])
    if words[0].source_count is None:
        rows[0][-1] = ""
    return tables.table(title, rows, "><>>>")


def _movement_table(words: Sequence[Moved]) -> str:
    rows = [["", "word", "distance", "pull", "neighbours"]]
    for number, (word, distance, pull, in_source, in_target) in enumerate(words, 1):
        figures = [f"{distance:.2f}", f"{pull:.4g}"]
        rows.append([f"{number}.", word, *figures, "source: " + "  ".join(in_source)])
        rows.append(["", "", "", "", "target: " + "  ".join(in_target)])
    return tables.table("Moved furthest", rows, "><>><")
