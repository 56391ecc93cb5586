"""A table of scores, some of them beside the paper's."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from reproduction.runs import Run, Runs

STAND_IN = "† Trained on a stand-in for the paper's corpus."
LEGEND = (
    "Test F1, with the paper's in brackets; ± is the standard deviation of three seeds.\n"
    f"Unseen is without the test messages that occur in the training set.\n{STAND_IN}\n"
)


class Cell(NamedTuple):
    """Where a figure comes from.

    Attributes:
        flagfile: Its name below `configs/`.
        dataset: The dataset that is scored.
        seeds: How many runs are averaged.
        unseen: Score only the test sentences that training lacks.
        paper: The paper's F1.
    """

    flagfile: str
    dataset: str
    seeds: int = 1
    unseen: bool = False
    paper: float | None = None

    @property
    def runs(self) -> list[Run]:
        return [Run(self.flagfile, seed) for seed in range(1, self.seeds + 1)]

    def measure(self, runs: Runs) -> list[float]:
        """Returns the F1 of each seed."""
        return [runs.test_f1(run, self.dataset, self.unseen) for run in self.runs]


Scores = dict[Cell, list[float]]


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows of cells by their label. None leaves a place empty."""

    title: str
    columns: Sequence[str]
    rows: dict[str, Sequence[Cell | None]]

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows.values() for cell in row if cell]

    def to_markdown(self, scores: Scores) -> str:
        lines = [f"### {self.title}", "", _line("", *self.columns)]
        lines.append("|---|" + "--:|" * len(self.columns))
        for label, row in self.rows.items():
            lines.append(_line(label, *(_figure(c, scores[c]) if c else "" for c in row)))
        return "\n".join(lines) + "\n"


def _figure(cell: Cell, f1s: Sequence[float]) -> str:
    spread = f" ± {statistics.stdev(f1s):.1f}" if len(f1s) > 1 else ""
    paper = "" if cell.paper is None else f" ({cell.paper:.1f})"
    return f"{statistics.fmean(f1s):.1f}{spread}{paper}"


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |".replace("  ", " ")
