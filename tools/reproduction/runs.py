"""Trains what has not been trained yet, and reads the scores."""

import concurrent.futures
import dataclasses
import logging
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from absl import flags

from tfmtmd.cli import command, settings_flags
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.training.evaluation import Evaluator
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.settings import Settings

_log = logging.getLogger("tfmtmd.reproduce")

_STAMP = "reproduced.flags"
# Rounding depends on the number of threads, so with one a run the scores depend on no machine's
# cores. Runs side by side also get more out of those than threads do.
_ONE_THREAD = dict.fromkeys(
    ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
    "1",
)


@dataclasses.dataclass(frozen=True)
class Run:
    """The flagfile `configs/NAME.flags` with a seed."""

    name: str
    seed: int

    def __str__(self) -> str:
        return f"{self.name}/seed{self.seed}"

    @property
    def flags(self) -> list[str]:
        return [f"--flagfile=configs/{self.name}.flags", f"--seed={self.seed}"]

    def settings(self) -> Settings:
        values = flags.FlagValues()
        settings_flags.define(values)
        try:
            values(["train", *self.flags])
        except flags.Error as error:
            raise UserError(f"{error} Run this from the project's root.") from None
        return settings_flags.read(values)

    def stamp(self) -> str:
        """Returns a text that changes with the flags, and with any file that they name."""
        settings = self.settings()
        names = [path for _, path in settings.input_files()]
        names += [path for spec in settings.dataset for path in spec.files]
        changed = [os.path.getmtime(name) for name in names if os.path.exists(name)]
        return f"{settings.to_flags()}# Files last changed at {changed}\n"


@dataclasses.dataclass(frozen=True)
class Runs:
    """A folder of runs, and where their corpora are."""

    path: Path
    manual_dir: str | None
    data_dir: str | None

    def train(self, runs: Iterable[Run], jobs: int) -> None:
        """Finishes each run, `jobs` at a time. One that fails does not stop the others."""
        waiting = [run for run in dict.fromkeys(runs) if not self._is_finished(run)]
        _log.info("%d run(s) to train.", len(waiting))
        with concurrent.futures.ThreadPoolExecutor(jobs) as pool:
            failures = list(filter(None, pool.map(self._train, waiting)))
        if failures:
            advice = "To train one anew, delete its folder."
            raise UserError("\n".join([f"{len(failures)} run(s) failed. {advice}", *failures]))

    def test_f1(self, run: Run, dataset: str, unseen: bool) -> float:
        """Returns the F1 of a test set; if `unseen`, of the sentences that training lacks."""
        folder = self.path / str(run)
        if not unseen:
            return files.read_json(folder / "metrics.json")["datasets"][dataset]["test"]["f1"]
        command.start_tensorflow()
        specs = {spec.name: spec for spec in run.settings().dataset}
        corpus = open_corpus(specs[dataset], self.manual_dir, self.data_dir)
        return Evaluator(str(folder)).outcome(corpus, "test", unseen=True).score.overall.f1

    def _is_finished(self, run: Run) -> bool:
        """Where the stamp differs, `train` finds out from its hashes whether the run does."""
        stamp = self.path / str(run) / _STAMP
        return stamp.exists() and stamp.read_text("utf-8") == run.stamp()

    def _train(self, run: Run) -> str | None:
        """Returns what went wrong, if anything did."""
        folder = self.path / str(run)
        places = {"model_dir": folder, "manual_dir": self.manual_dir, "data_dir": self.data_dir}
        args = [*run.flags, *(f"--{name}={path}" for name, path in places.items() if path)]
        log = folder.with_suffix(".log")
        log.parent.mkdir(parents=True, exist_ok=True)
        stamp = run.stamp()
        _log.info("Training %s; see %s.", run, log)
        with log.open("ab") as output:
            status = subprocess.call(
                [sys.executable, "-m", "tfmtmd.train", *args],
                stdout=output,
                stderr=output,
                env=os.environ | _ONE_THREAD,
            )
        if not status:
            files.write_text(folder / _STAMP, stamp)
            return None
        last_line = "".join(log.read_text("utf-8", "replace").splitlines()[-1:])
        return f"{folder} ended with status {status}: {last_line}"
