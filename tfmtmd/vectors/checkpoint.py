"""The state of an unfinished run, in one file that is replaced after every epoch."""

import json
from pathlib import Path
from typing import Any

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.vectors.skipgram import SkipGram

FORMAT_VERSION = 1


class Checkpoint:
    """Keeps the last epoch of each stage of a run: of each source corpus, and of the target."""

    def __init__(self, path: Path | None, identity: dict[str, Any]) -> None:
        """Takes up the run in `path`, if there is one.

        Args:
            path: The file; None keeps nothing.
            identity: What must be equal for two starts to be one run, by the names a user knows.
        """
        self._path, self._identity = path, identity
        self._arrays: dict[str, Any] = {}
        if path and path.exists():
            try:
                self._arrays = _read(path, identity)
            except UserError as error:
                raise UserError(f"{error} To start again, delete {path}.") from None

    def restore(self, stage: str, model: SkipGram) -> int:
        """Puts a stage's vectors into `model`, and returns how many epochs they have had."""
        if f"{stage}/epochs" not in self._arrays:
            return 0
        model.inputs[:] = self._arrays[f"{stage}/inputs"]
        model.outputs[:] = self._arrays.get(f"{stage}/outputs", 0)
        return int(self._arrays[f"{stage}/epochs"])

    def save(self, stage: str, model: SkipGram, epochs: int, finished: bool) -> None:
        if not self._path:
            return
        self._arrays[f"{stage}/epochs"] = epochs
        self._arrays[f"{stage}/inputs"] = model.inputs
        self._arrays[f"{stage}/outputs"] = model.outputs
        if finished:
            del self._arrays[f"{stage}/outputs"]
        head = {"format_version": FORMAT_VERSION, "identity": json.dumps(self._identity)}
        files.write_arrays(self._path, head | self._arrays)

    def remove(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


def _read(path: Path, identity: dict[str, Any]) -> dict[str, Any]:
    with files.reading(path):
        arrays = files.read_arrays(path)
        files.check_version(path, int(arrays.pop("format_version")), FORMAT_VERSION)
        stored = json.loads(arrays.pop("identity").item())
        changed = [key for key in stored | identity if stored.get(key) != identity.get(key)]
    # Other flags may change what is read from the same data, so they are named first and alone.
    flags = [f"{k} was {stored.get(k)}, is {identity.get(k)}" for k in changed if k[:2] == "--"]
    if differences := flags or [f"{key} has changed" for key in changed[:1]]:
        raise UserError(f"{path} holds an unfinished run that differs: {'; '.join(differences)}.")
    return arrays
