"""The folder of a search: what it holds, and who may write to it."""

import contextlib
import dataclasses
import os
import shutil
import urllib.parse
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.io.locks import holding, is_held
from tfmtmd.training.folder import CHECKPOINT_FILE
from tfmtmd.training.folder import identity as run_identity
from tfmtmd.training.settings import Settings
from tfmtmd.tuning.space import SearchSettings, Space

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Definition:
    """What must be equal for two starts to be the same search.

    Attributes:
        search: How it is run.
        space: What it may try.
        fingerprints: Those of its `DataSummary`.
    """

    search: SearchSettings
    space: Space
    fingerprints: dict[str, str]

    def to_json(self) -> dict[str, Any]:
        return {
            "oracle": self.search.oracle,
            "beam_width": self.search.beam_width,
            "space": {name: str(allowed) for name, allowed in self.space.ranges.items()},
            "settings": self.space.base.to_json(),
            "fingerprints": self.fingerprints,
        }

    def differences(self, stored: Mapping[str, Any]) -> list[str]:
        """Describes how a stored search differs from this one, in the names that a user knows."""
        old, new = _identity(stored), _identity(self.to_json())
        changed = [
            f"{key} was {old.get(key, 'absent')}, is {new.get(key, 'absent')}"
            for key in old | new
            if old.get(key) != new.get(key)
        ]
        if not changed and list(stored["space"]) != list(self.space.ranges):
            return [f"the order of the space was {' '.join(stored['space'])}"]
        return changed or [
            f"the data of {name} has changed"
            for name, fingerprint in self.fingerprints.items()
            if stored["fingerprints"].get(name) != fingerprint
        ]


def _identity(definition: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{f"--{name}": definition[name] for name in ("oracle", "beam_width") if definition[name]},
        **{f"the range of {name}": text for name, text in definition["space"].items()},
        # A setting that did not exist when a search was stored takes its default here.
        **run_identity(Settings.from_json(definition["settings"])),
    }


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

    def claim(self, definition: Definition, overwrite: bool) -> None:
        """Makes the folder this search's own, unless that would lose the work of another.

        With `overwrite` it deletes whatever it cannot resume, and a search that has finished.
        """
        found = [path.name for path in self._results if path.exists()]
        if found and not self._definition.exists():
            raise UserError(
                f"{self.path} holds {', '.join(found)}, which no search wrote. Name another "
                "--tune_dir."
            )
        if overwrite and not self._can_resume(definition):
            self._clear()
        elif found and (conflict := self.conflict(definition)):
            raise UserError(
                f"{self.path} holds {conflict}. Name another --tune_dir, or add --overwrite to "
                "delete it and start again."
            )
        stored = {"format_version": FORMAT_VERSION, **definition.to_json()}
        files.write_json(self._definition, stored)

    def conflict(self, definition: Definition) -> str | None:
        """Describes what the folder holds, unless it is this very search."""
        if not (self._definition.exists() and self.state.exists()):
            return f"no search that can be resumed, since it lacks {self.state.name}"
        with files.reading(self._definition):
            stored = files.read_json(self._definition)
            files.check_version(self.path, stored["format_version"], FORMAT_VERSION)
            differences = "; ".join(definition.differences(stored))
        return f"a search that differs from this one: {differences}" if differences else None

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

    def _can_resume(self, definition: Definition) -> bool:
        try:
            return not self.conflict(definition) and not self.finished_with()
        except UserError:
            return False

    def _clear(self) -> None:
        for path in self._results:
            _delete(path)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
