"""The folder of a search: what it holds, and who may write to it."""

import contextlib
import os
import shutil
import urllib.parse
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.io.locks import holding, is_held
from tfmtmd.training.folder import CHECKPOINT_FILE, identity
from tfmtmd.training.settings import Settings
from tfmtmd.tuning.space import SearchPlan

FORMAT_VERSION = 1


class SearchFolder:
    """Each file is replaced whole. All else can be rebuilt from the two JSON files."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(files.locate(path))
        if files.in_bucket(path) or self.path.is_file():
            raise UserError(f"{path} is not a local folder. Name one as --tune_dir.")
        self.best_flags = self.path / "best.flags"
        self.table = self.path / "trials.txt"
        self.plot = self.path / "trials.png"
        self.state = self.path / "trials.json"
        self._definition = self.path / "search.json"
        self._runs, self._logs = self.path / "runs", self.path / "logs"
        self._lock, self._workers = self.path / ".lock", self.path / ".workers"
        # The state is deleted first, so that a folder left half cleared is never resumed.
        self._results = (self.state, self.best_flags, self.table, self.plot, self._runs, self._logs)

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Keeps other searches out."""
        return holding(
            self._lock, f"Another search is running in {self.path}. Wait, or name another folder."
        )

    def is_locked(self) -> bool:
        return is_held(self._lock)

    def joined(self, worker: str) -> contextlib.AbstractContextManager[None]:
        """Shows for as long as it lasts that a worker is alive."""
        return holding(
            self._workers / urllib.parse.quote(worker, safe=""),
            f"A worker named {worker} is running already. Give each its own KERASTUNER_TUNER_ID.",
        )

    def workers(self) -> set[str]:
        """Returns the names of the workers that are alive."""
        return {urllib.parse.unquote(p.name) for p in self._workers.glob("*") if is_held(p)}

    def claim(self, plan: SearchPlan, overwrite: bool) -> None:
        """Makes the folder this search's own, unless that would lose the work of another.

        With `overwrite` it deletes whatever it cannot resume, and a search that has finished.
        """
        found = [path.name for path in self._results if path.exists()]
        if found and not self._definition.exists():
            raise UserError(
                f"{self.path} holds {', '.join(found)}, which no search wrote. Name another "
                "--tune_dir."
            )
        if overwrite and not self._can_resume(plan):
            for path in self._results:
                _delete(path)
        elif found and (conflict := self.conflict(plan)):
            raise UserError(
                f"{self.path} holds {conflict}. Name another --tune_dir, or add --overwrite to "
                "delete it and start again."
            )
        files.write_json(self._definition, _to_json(plan))

    def conflict(self, plan: SearchPlan) -> str | None:
        """Describes what the folder holds, unless it is this very search."""
        if not (self._definition.exists() and self.state.exists()):
            return f"no search that can be resumed, since it lacks {self.state.name}"
        with files.reading(self._definition):
            stored = files.read_json(self._definition)
            files.check_version(self.path, stored["format_version"], FORMAT_VERSION)
            differences = "; ".join(_differences(stored, _to_json(plan)))
        return f"a search that differs from this one: {differences}" if differences else None

    def predates_defaults(self, overwrite: bool) -> bool:
        """Tells whether a search that will be kept began before the defaults followed the data."""
        with contextlib.suppress(UserError, AttributeError):  # `claim` says what is wrong with it.
            is_kept = self.state.exists() and not (overwrite and self.finished_with())
            return is_kept and not files.read_json(self._definition).get("adapts")
        return False

    def read_state(self) -> dict[str, Any] | None:
        return files.read_json(self.state) if self.state.exists() else None

    def write_state(self, state: dict[str, Any], finished_with: int = 0) -> None:
        files.write_json(self.state, {"finished_with": finished_with, **state})

    def finished_with(self) -> int:
        """Returns the `--trials` that the search has run to its end with, or 0."""
        with files.reading(self.state):
            return int(state["finished_with"]) if (state := self.read_state()) else 0

    def run(self, number: int) -> Path:
        """Returns where a trial trains."""
        return self._runs / str(number)

    def log(self, number: int) -> Path:
        self._logs.mkdir(exist_ok=True)
        return self._logs / f"{number}.log"

    def hand_over(self, parent: int, number: int) -> None:
        """Gives a trial the run that it continues. Without one, it trains from the start."""
        if self.run(parent).exists() and not self.run(number).exists():
            self.run(parent).rename(self.run(number))

    def prune(self, ended: Collection[int], best: int | None) -> None:
        """Deletes the runs of trials that will never train again, but for the best one's model."""
        for number in ended:
            if number == best:
                (self.run(number) / CHECKPOINT_FILE).unlink(missing_ok=True)
            else:
                _delete(self.run(number))

    def _can_resume(self, plan: SearchPlan) -> bool:
        try:
            return not self.conflict(plan) and not self.finished_with()
        except UserError:
            return False


def _to_json(plan: SearchPlan) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "oracle": plan.search.oracle,
        "beam_width": plan.search.beam_width,
        "space": {name: str(allowed) for name, allowed in plan.ranges.items()},
        "settings": plan.base.to_json(),
        "fingerprints": plan.fingerprints,
        "adapts": plan.base.given is not None,
    }


def _differences(stored: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """Describes how two searches differ, in the names that a user knows."""
    old, new = _identity(stored), _identity(given)
    changed = [
        f"{key} was {old.get(key, 'absent')}, is {new.get(key, 'absent')}"
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    if not changed and list(stored["space"]) != list(given["space"]):
        return [f"the order of the space was {' '.join(stored['space'])}"]
    return changed or [
        f"the data of {name} has changed"
        for name, fingerprint in given["fingerprints"].items()
        if stored["fingerprints"].get(name) != fingerprint
    ]


def _identity(search: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{f"--{name}": search[name] for name in ("oracle", "beam_width") if search[name]},
        **{f"the range of {name}": text for name, text in search["space"].items()},
        # A setting that did not exist when a search was stored takes its default here.
        **identity(Settings.from_json(search["settings"])),
    }


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
