"""Plots a student's F1 against its teacher's budget.

    python tools/budgets.py --recipe=configs/taught/music.flags --model_dir=runs/music

The teacher is fine-tuned once, and labels each sentence once: a smaller budget is the start of a
larger one. The folder ends with the student of the largest.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags
from matplotlib.figure import Figure

import tfmtmd
from tfmtmd.cli import command
from tfmtmd.io import figures
from tfmtmd.scoring.comparison import Comparison
from tfmtmd.training.folder import RunFolder


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("recipe", None, "A flagfile with a --teacher and a test split.", values)
    flags.DEFINE_string("model_dir", None, "The run's folder. Its student is replaced.", values)
    flags.DEFINE_list("budgets", "25000,50000,100000,200000,400000", "In units.", values)
    flags.DEFINE_string("output", "docs/budgets.png", "The figure.", values)


def _run(values: flags.FlagValues) -> None:
    command.require(values, "recipe", "model_dir")
    by_budget = {}
    for budget in sorted(map(int, values.budgets)):
        settings = {"flagfile": values.recipe, "teacher_budget": budget, "overwrite": True}
        tfmtmd.fit([], values.model_dir, verbose=False, **settings)
        comparison = RunFolder(values.model_dir).read_comparison()
        assert comparison, "The recipe has a teacher."
        by_budget[budget] = comparison
        print(budget, *(f"{key} {f1:.1f}" for key, f1 in comparison.student.f1.items()), flush=True)
    draw(by_budget, Path(values.output))


def draw(by_budget: dict[int, Comparison], path: Path) -> None:
    last = by_budget[max(by_budget)]
    split = list(last.student.f1)[-1]
    with figures.drawing({}):
        figure = Figure((4.8, 3), layout="constrained")
        axes = figure.subplots()
        if last.teacher:
            axes.axhline(last.teacher.f1[split], color="grey", linestyle="--", label="teacher")
        scores = [each.student.f1[split] for each in by_budget.values()]
        axes.plot(list(by_budget), scores, marker="o", label="student")
        axes.set(xscale="log", xlabel="units that the teacher labels", ylabel=f"F1, {split}")
        axes.set_xticks(list(by_budget), [f"{budget:,}" for budget in by_budget])
        axes.minorticks_off()
        axes.legend(frameon=False, loc="lower right")
        figures.save(figure, path)


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _run, args)


if __name__ == "__main__":
    sys.exit(main())
