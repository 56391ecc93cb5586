"""Trains the runs behind docs/results.md, and prints its tables.

    python tools/reproduce.py --manual_dir=corpora [--study=paper] [--jobs=2]

Run it from the project's root, after `make vectors`. Finished runs are skipped and stopped ones
resumed. Each study writes STUDY.md into --runs_dir, and the paper's also paper.png.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags
from reproduction import best, paper, plot
from reproduction.runs import Runs
from reproduction.tables import LEGEND

from tfmtmd.cli import command, settings_flags
from tfmtmd.io import files

STUDIES = {"best": best.TABLES, "paper": paper.TABLES}


def _define_flags(values: flags.FlagValues) -> None:
    studies = list(STUDIES)
    flags.DEFINE_multi_enum("study", studies, studies, "What to run.", flag_values=values)
    flags.DEFINE_string("runs_dir", "runs/results", "The folder of the runs.", values)
    flags.DEFINE_integer(
        "jobs", os.cpu_count(), "Runs side by side, each on one core.", 1, flag_values=values
    )
    settings_flags.define(values, only=("manual_dir", "data_dir"))


def _reproduce(values: flags.FlagValues) -> None:
    runs = Runs(Path(values.runs_dir), values.manual_dir, values.data_dir)
    studies = {study: STUDIES[study] for study in values.study}
    cells = dict.fromkeys(c for tables in studies.values() for table in tables for c in table.cells)
    runs.train((run for cell in cells for run in cell.runs), values.jobs)
    scores = {cell: cell.measure(runs) for cell in cells}
    for study, tables in studies.items():
        text = "\n".join([*(table.to_markdown(scores) for table in tables), LEGEND])
        files.write_text(runs.path / f"{study}.md", text)
        if study == "paper":
            plot.draw(scores, runs.path / "paper.png")
        print(text)


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _reproduce, args)


if __name__ == "__main__":
    sys.exit(main())
