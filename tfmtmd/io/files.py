"""Writes files so that a crash leaves the old content or the new, and reads them back safely."""

import contextlib
import errno
import io
import json
import math
import os
import re
import shutil
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io.buckets import BucketPath

Place = Path | BucketPath
Readable = Place | zipfile.Path

# Weights hardly shrink, and text by about five.
_MOST_EXPANSION, _ANY_EXPANSION_BYTES = 20, 1 << 26

_DEVICE_FOLDERS = (Path("/dev"), Path("/dev/fd"))
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")
# What JSON, a zip archive, an array's header and the code that unpacks them raise on damage.
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, EOFError, RuntimeError, SyntaxError),
    *(OverflowError, zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


def locate(path: str | os.PathLike[str]) -> Place:
    """Turns what a user names into a path. Unlike `Path`, it keeps a scheme such as `gs://`."""
    name = os.fspath(path).removeprefix("file://")
    return BucketPath(name) if _SCHEME.match(name) else Path(os.path.expanduser(name))


def in_bucket(path: str | os.PathLike[str]) -> bool:
    return isinstance(locate(path), BucketPath)


def replacing(path: Place) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Opens a file that takes the place of `path` once it is complete and stored.

    A symbolic link is itself replaced: what it points to may be shared, as in a copy made of links.
    """
    return path.replacing() if isinstance(path, BucketPath) else _replacing_on_disk(path)


@contextlib.contextmanager
def _replacing_on_disk(path: Path) -> Iterator[IO[bytes]]:
    # /dev/stdout is a link, and leads to an ordinary file if the output is redirected to one.
    if (path.exists() and not path.is_file()) or path.parent == Path("/dev"):
        raise UserError(f"{path} is not an ordinary file. Move it away, or name another place.")
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno == errno.ENOSPC:  # A failed write does not name its file.
            error.filename = error.filename or str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Makes the folder of a file that will be written, and tries it before any work is done.

    Args:
        path: The file.
        inputs: The files and folders that the run reads.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file to write.")
    # A finished file is renamed into place, which would remove a pipe, or /dev/stdout itself.
    if path.absolute().parent in _DEVICE_FOLDERS or (path.exists() and not path.is_file()):
        raise UserError(f"{path} is a device or a pipe. Name an ordinary file to write.")
    if path.exists() and any(map(path.samefile, inputs)):
        raise UserError(f"{path} is read by this run. Name another file to write.")
    for folder in filter(Path.is_dir, inputs):
        if path.resolve().is_relative_to(folder.resolve()):
            raise UserError(
                f"{path} lies in the corpus {folder}, so a resumed or later run would read it as "
                "text. Name a place outside that folder."
            )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Named as `embed`'s checkpoint is, which may be too long a name where the file's is not.
        tempfile.NamedTemporaryFile(prefix=f".{path.name}.checkpoint", dir=path.parent).close()
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Name another place.") from None


def remove_folder(path: Place) -> None:
    """Deletes a folder with all that it holds, if it is there."""
    if not isinstance(path, BucketPath):
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.rmtree()


def write_text(path: Place, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def write_json(path: Place, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=indent) + "\n")


def write_json_lines(path: Place, rows: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def write_arrays(path: Place, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_json(path: Readable) -> Any:
    with reading(path):
        return json.loads(read_bytes(path))


def read_arrays(path: Readable) -> dict[str, np.ndarray]:
    with reading(path), _seekable(path) as file, open_archive(file, path) as archive:
        return {
            entry.filename.removesuffix(".npy"): _read_array(archive, entry)
            for entry in archive.infolist()
        }


def open_archive(file: IO[bytes], name: object) -> zipfile.ZipFile:
    """Opens a zip archive whose entries cannot unpack to far more than its own size."""
    archive = zipfile.ZipFile(file)
    limit = max(_MOST_EXPANSION * file.seek(0, os.SEEK_END), _ANY_EXPANSION_BYTES)
    # Other methods unpack a whole read at once, whatever size an entry claims.
    methods = {entry.compress_type for entry in archive.infolist()}
    if not methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise UserError(f"{name} is compressed in a way that is not read. Use zip's default.")
    if sum(entry.file_size for entry in archive.infolist()) > limit:
        raise UserError(f"{name} would unpack to over {limit >> 20} MiB, which no model does.")
    return archive


def read_bytes(path: Readable) -> bytes:
    if not isinstance(path, zipfile.Path):
        return path.read_bytes()
    # Asked for all, `zipfile` would unpack all that is there before it cuts that to size.
    with path.root.open(entry := path.root.getinfo(path.at)) as file:
        return file.read(entry.file_size + 1)


def _seekable(path: Readable) -> IO[bytes]:
    """An archive is read in many small pieces, each of which would be a request to a bucket."""
    return path.open("rb") if isinstance(path, Path) else io.BytesIO(read_bytes(path))


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(entry) as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except MemoryError as error:  # NumPy believes the header, and makes room before it reads.
            if math.prod(getattr(error, "shape", ())) > entry.file_size:
                raise ValueError("The header is wrong.") from error
            raise


@contextlib.contextmanager
def reading(path: Readable) -> Iterator[None]:
    """Reports whatever goes wrong in making sense of a stored file as damage to that file."""
    damaged = f"{path} is damaged. Restore it from a copy, or train again."
    try:
        yield
    except UserError:
        raise
    except OSError as error:
        if error.errno in (None, errno.EINVAL):  # A bad stream or offset in an archive.
            raise UserError(damaged) from error
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except _DAMAGE as error:
        raise UserError(damaged) from error


def check_version(path: object, stored: int, supported: int) -> None:
    if stored > supported:
        raise UserError(
            f"{path} has format version {stored}, and this tfmtmd reads up to {supported}. "
            "Upgrade tfmtmd."
        )
