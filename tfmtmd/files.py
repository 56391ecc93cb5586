"""Writes files so that a crash leaves the old content or the new, and reads them back safely."""

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from tfmtmd.errors import UserError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file that takes the place of `path` once it is complete and on disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=indent) + "\n")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports whatever goes wrong in making sense of a stored file as damage to that file."""
    try:
        yield
    except UserError:
        raise
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError, AttributeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is damaged. Restore it from a copy, or train again.") from error


def check_version(path: Path, stored: int, supported: int) -> None:
    if stored > supported:
        raise UserError(
            f"{path} has format version {stored}, and this tfmtmd reads up to {supported}. "
            "Upgrade tfmtmd."
        )
