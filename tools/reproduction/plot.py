"""Draws the paper's tables: a panel for each dataset, and in it a line for each row."""

import statistics
from pathlib import Path

from matplotlib.figure import Figure

from reproduction import paper
from reproduction.tables import STAND_IN, Scores
from tfmtmd.io import files

_OURS, _PAPERS = "#2a6f97", "#c8551b"


def draw(scores: Scores, path: Path) -> None:
    rows = {
        label if label == "separate" else f"{table.title.partition(':')[0]}: {label}": row
        for table in paper.TABLES
        for label, row in table.rows.items()
    }
    figure = Figure((11, 3.6), layout="constrained")
    panels = figure.subplots(1, len(paper.DATASETS), sharey=True)
    for column, (panel, title) in enumerate(zip(panels, paper.DATASETS.values(), strict=True)):
        cells = [cell for row in rows.values() if (cell := row[column])]
        means = [statistics.fmean(scores[cell]) for cell in cells]
        published = [cell.paper for cell in cells]
        for place, cell in enumerate(cells):
            panel.hlines(place, min(scores[cell]), max(scores[cell]), _OURS)
        for f1s, color, marker, label in (
            (means, _OURS, "o", "tfmtmd, with the range of its seeds"),
            (published, _PAPERS, "x", "Peng and Dredze (2016)"),
        ):
            panel.axvline(f1s[0], color=color, linestyle=":", linewidth=1)
            panel.plot(f1s, range(len(cells)), marker, color=color, label=label)
        panel.set(title=title, xlabel="test F1")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), rows)
    panels[0].invert_yaxis()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    figure.text(0.005, 0.03, STAND_IN, fontsize="small")
    with files.replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)
