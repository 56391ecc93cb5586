"""Reads what a corpus comes as: a file, a tar or zip archive, or an unpacked folder."""

import contextlib
import gzip
import hashlib
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from importlib.resources.abc import Traversable
from typing import NamedTuple

from tfmtmd.errors import UserError
from tfmtmd.io import compression

_TAR = re.compile(r".*\.(tar|tgz|tar\.\w+)")
_DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
_CHUNK_BYTES = 1 << 20


class Member(NamedTuple):
    """A file of a source.

    Attributes:
        path: Its place in the archive or folder, with `/` between names.
        name: What messages call it.
        data: Its content.
    """

    path: str
    name: str
    data: bytes

    def text(self, decode: Callable[[bytes], str] = bytes.decode) -> str:
        """Returns the content, by default as UTF-8, with its line ends as they are."""
        try:
            return decode(self.data)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise UserError(
                f"{self.name}, line {line}: not valid {error.encoding}. "
                "Replace it with the file as it is distributed."
            ) from None


def read_members(source: Traversable, pattern: str) -> list[Member]:
    """Returns the files whose path ends in a match of `pattern`, sorted by path.

    A match starts at a folder's or a file's name. Nothing is unpacked to disk, and hidden files
    are skipped. An archive's are bounded as in `compression.check_expansion`. A source that is
    neither an archive nor a folder is its own only member.
    """
    wanted = re.compile(f"(?:.*/)?(?:{pattern})")

    def is_wanted(path: str) -> bool:
        return bool(wanted.fullmatch(path)) and not path.rpartition("/")[2].startswith(".")

    with _reading(source):
        if source.is_dir():
            found = {p: (source / p).read_bytes() for p in _paths(str(source)) if is_wanted(p)}
        elif source.name.endswith(".zip"):
            found = _from_zip(source, is_wanted)
        elif _TAR.fullmatch(source.name):
            found = _from_tar(source, is_wanted)
        else:
            return [Member(source.name, str(source), source.read_bytes())]
    return [Member(path, f"{source}/{path}", found[path]) for path in sorted(found)]


def _from_zip(source: Traversable, is_wanted: Callable[[str], bool]) -> dict[str, bytes]:
    with source.open("rb") as file, zipfile.ZipFile(file) as zipped:
        entries = [entry for entry in zipped.infolist() if is_wanted(entry.filename)]
        unpacked = sum(entry.file_size for entry in entries)
        compression.check_expansion(file.seek(0, os.SEEK_END), unpacked, str(source))
        # Asked for all, `zipfile` would unpack all that is there before it cuts that to size.
        return {entry.filename: zipped.open(entry).read(entry.file_size + 1) for entry in entries}


def _from_tar(source: Traversable, is_wanted: Callable[[str], bool]) -> dict[str, bytes]:
    found, unpacked = {}, 0
    with source.open("rb") as file:
        packed = file.seek(0, os.SEEK_END)
        file.seek(0)
        with tarfile.open(fileobj=file) as tar:
            for entry in tar:
                if entry.isfile() and is_wanted(entry.name) and (content := tar.extractfile(entry)):
                    unpacked += entry.size
                    compression.check_expansion(packed, unpacked, str(source))
                    found[entry.name.removeprefix("./")] = content.read()
            while tar.fileobj.read(_CHUNK_BYTES):  # The checksum of gzip comes at the very end.
                pass
    return found


def only_member(source: Traversable, pattern: str = ".*") -> Member:
    """Returns the one file that `read_members` finds."""
    members = read_members(source, pattern)
    if len(members) != 1:
        raise UserError(
            f"{source} holds {len(members)} files that match {pattern}, not one. "
            "Replace it with the corpus as it is distributed."
        )
    return members[0]


def checksum(source: Traversable) -> str:
    """Hashes a file's content, or the names, sizes and times of a folder's files."""
    digest = hashlib.sha256()
    with _reading(source):
        if source.is_dir():
            for path in sorted(_paths(str(source))):
                status = os.stat(f"{source}/{path}")
                digest.update(os.fsencode(f"{path} {status.st_size} {status.st_mtime_ns}\n"))
        else:
            with source.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    digest.update(chunk)
    return digest.hexdigest()


def _paths(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from (f"{entry.name}/{path}" for path in _paths(entry.path))
            elif entry.is_file():
                yield entry.name


@contextlib.contextmanager
def _reading(source: Traversable) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise UserError(f"{source} is damaged. Download the archive again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or source}: {error.strerror}.") from None
