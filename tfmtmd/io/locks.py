"""Keeps two processes from working in one folder."""

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from tfmtmd.errors import UserError
from tfmtmd.io import files

# Whoever tests a lock holds it for a moment, so a real holder must be ready to wait.
_LOCK_SECONDS = 2.0


class DiskLock:
    """Refuses the second run. The system frees the lock however its process ends."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def held(self) -> contextlib.AbstractContextManager[object]:
        try:
            return filelock.FileLock(self._folder / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"Another run is training in {self._folder}. Wait, or name another --model_dir."
            ) from None

    def take_over(self) -> None:
        """Has nothing to do: no other run got past `held`."""

    def check(self) -> None:
        """Has nothing to do: the lock cannot be lost."""


class BucketLock:
    """Stops the first run, since a bucket cannot tell whether its process is still alive.

    Each run leaves a token of its own, and looks for it before it saves.
    """

    def __init__(self, folder: files.Place) -> None:
        self._folder, self._token = folder, uuid.uuid4().hex

    def held(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def take_over(self) -> None:
        files.write_json(self._folder / ".owner", self._token)

    def check(self) -> None:
        if files.read_json(self._folder / ".owner") != self._token:
            raise UserError(
                f"A later run has taken over {self._folder}, so this one stops. Give each run a "
                "--model_dir of its own."
            )


def lock_for(folder: files.Place) -> DiskLock | BucketLock:
    return DiskLock(folder) if isinstance(folder, Path) else BucketLock(folder)


@contextlib.contextmanager
def holding(lock: Path, refusal: str) -> Iterator[None]:
    """Holds a lock, which the system frees however the process ends."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(lock).acquire(_LOCK_SECONDS)
    except filelock.Timeout:
        raise UserError(refusal) from None
    with held:
        yield


def is_held(lock: Path) -> bool:
    try:
        with filelock.FileLock(lock).acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True
