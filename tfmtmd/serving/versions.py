"""The folder that a server polls: numbered versions, and its configuration."""

import contextlib
import logging
import os
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import tensorflow as tf

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.io.files import Place
from tfmtmd.serving import configs
from tfmtmd.serving.saved_graph import GRAPH_FILE

_log = logging.getLogger(__name__)

# A server ignores whatever is not a number. The name tells its age, since a bucket would not.
_STAGING = re.compile(r"\.partial-([0-9]+)-[0-9a-f]{32}")
_ABANDONED_AFTER_SECONDS = 24 * 3600
_VERSION = re.compile(r"([0-9]+)(\.off)?")
_MANY_VERSIONS = 5


class ExportFolder:
    """Creates the folder, on a disk or in a bucket, unless it is there and serves another use."""

    def __init__(self, path: str | os.PathLike[str], model_name: str = configs.MODEL_NAME) -> None:
        self._path, self._model_name = files.locate(path), model_name
        if self._path.exists() and not self._path.is_dir():
            raise UserError(f"{self._path} is a file. Name a folder as --export_dir.")
        if (self._path / GRAPH_FILE).exists():
            raise UserError(f"{self._path} is one version. Name the folder above as --export_dir.")
        models = self._path / configs.MODELS_FILE
        if models.exists() and not configs.names_model(models.read_bytes(), model_name):
            raise UserError(
                f"{models} does not name {model_name!r}, so a server would serve this model as "
                "another. Give the --model_name that it has, or another --export_dir."
            )
        self._path.mkdir(parents=True, exist_ok=True)

    def publish(self, built: Path) -> Place:
        """Copies a local folder in as the next version, and returns that."""
        names = [path.relative_to(built).as_posix() for path in built.rglob("*") if path.is_file()]
        with self._staging() as staging:
            self._remove_abandoned()
            staged = staging / "version"
            for name in names:
                tf.io.gfile.copy(built / name, _new_file(staged, name))
            self._configure(staging)
            version = (
                self._rename(staged) if isinstance(staged, Path) else self._move(staged, names)
            )
        if (count := sum(map(str.isdecimal, self._names()))) > _MANY_VERSIONS:
            _log.warning(
                "%s has %d versions, and a server may keep them all in memory. Delete those that "
                "no client names.",
                *(self._path, count),
            )
        return version

    def _configure(self, staging: Place) -> None:
        url = None if isinstance(self._path, Path) else str(self._path)
        texts = {
            configs.MODELS_FILE: configs.models(self._model_name, url),
            configs.BATCHING_FILE: configs.BATCHING,
        }
        for name, text in texts.items():
            if not (self._path / name).exists():
                # Staged, since another export may be writing the same file.
                files.write_text(staging / name, text)
                tf.io.gfile.rename(staging / name, self._path / name, overwrite=True)

    def _rename(self, staged: Path) -> Place:
        """No folder can be renamed onto one that holds files, so two exports get two numbers."""
        while True:
            version = self._next_version()
            try:
                return staged.rename(version)
            except OSError:
                if not version.exists():
                    raise

    def _move(self, staged: Place, names: Sequence[str]) -> Place:
        """A bucket renames only single files. Without the graph, no server loads the others."""
        version = self._next_version()
        try:
            for name in sorted(names, key=lambda name: name == GRAPH_FILE):
                tf.io.gfile.rename(staged / name, _new_file(version, name))
        except tf.errors.AlreadyExistsError:
            raise UserError(
                f"Another export is writing {version}. Delete that, and export one at a time."
            ) from None
        except BaseException:
            _remove(version)
            raise
        return version

    def _next_version(self) -> Place:
        """A client may still name a version that was rolled back, so no other gets its number."""
        numbers = [int(match[1]) for match in map(_VERSION.fullmatch, self._names()) if match]
        return self._path / str(max(numbers, default=0) + 1)

    @contextlib.contextmanager
    def _staging(self) -> Iterator[Place]:
        staging = self._path / f".partial-{int(time.time())}-{uuid.uuid4().hex}"
        try:
            yield staging
        except tf.errors.OpError as error:
            raise UserError(
                f"Cannot write to {self._path}: {error.message}. Correct that, or name another "
                "--export_dir."
            ) from None
        finally:
            _remove(staging)

    def _remove_abandoned(self) -> None:
        for match in filter(None, map(_STAGING.fullmatch, self._names())):
            if time.time() - int(match[1]) > _ABANDONED_AFTER_SECONDS:
                _log.info("Removing %s, which a killed export left.", self._path / match[0])
                _remove(self._path / match[0])

    def _names(self) -> list[str]:
        return [name.rstrip("/") for name in tf.io.gfile.listdir(self._path)]


def _new_file(folder: Place, name: str) -> Place:
    """Returns the path of a file, having made the folders above it."""
    (folder / name.rpartition("/")[0]).mkdir(parents=True, exist_ok=True)
    return folder / name


def _remove(folder: Place) -> None:
    """A failure to clean up must not hide an earlier one."""
    with contextlib.suppress(OSError):
        files.remove_folder(folder)
