"""The folder of a study: its results, and a cache of all that took time to make."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.io.locks import holding

FORMAT_VERSION = 1


def key(*parts: object) -> str:
    """Returns a short hash of whatever JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_key(path: Path) -> str:
    """Hashes a file's content. A study reads its files many times, so a pipe will not do."""
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not an ordinary file. Name one that can be read twice.")
    with files.reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class StudyFolder:
    """Each cached file is named by a `key` of all that decides it, so none is ever out of date."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(files.locate(path))
        if files.in_bucket(path) or self.path.is_file():
            raise UserError(f"{path} is not a local folder. Name one as --study_dir.")
        self.vectors, self._arrays = self.path / "vectors", self.path / "arrays"

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        marker = self.path / "study.json"
        if marker.exists():
            with files.reading(marker):
                stored = files.read_json(marker)["format_version"]
                files.check_version(self.path, stored, FORMAT_VERSION)
        elif any(self.path.glob("[!.]*")):
            raise UserError(f"{self.path} holds files, but no study. Name another --study_dir.")
        refusal = f"Another study is running in {self.path}. Wait, or name another --study_dir."
        with holding(self.path / ".lock", refusal):
            files.write_json(marker, {"format_version": FORMAT_VERSION})
            self._arrays.mkdir(exist_ok=True)
            yield

    def array(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        """Returns the array that is cached under a `key`, after making it if need be."""
        path = self._arrays / f"{name}.npz"
        with contextlib.suppress(UserError, KeyError):  # Missing or damaged, it is made again.
            return files.read_arrays(path)["values"]
        values = make()
        files.write_arrays(path, {"values": values})
        return values
