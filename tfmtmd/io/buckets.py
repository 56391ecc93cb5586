"""Paths with a scheme, such as `gs://`, on TensorFlow's file systems. `files.locate` makes them.

`etils.epath` knows four schemes only, and raises `KeyError` for TensorFlow's others, such as ram://.
"""

import contextlib
import dataclasses
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any, Literal

from tfmtmd.errors import UserError

_CHUNK_BYTES = 1 << 24


@dataclasses.dataclass(frozen=True)
class BucketPath:
    """As much of `pathlib.Path` as a run needs, failing with `OSError` as that does.

    TensorFlow is imported when the path is first used.
    """

    url: str

    def __str__(self) -> str:
        return self.url

    def __fspath__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "BucketPath":
        return BucketPath(f"{self.url.removesuffix('/')}/{name}")

    def exists(self) -> bool:
        with self._gfile() as gfile:
            return gfile.exists(self.url)

    def is_dir(self) -> bool:
        with self._gfile() as gfile:
            return gfile.isdir(self.url)

    def is_file(self) -> bool:
        return self.exists() and not self.is_dir()

    def mkdir(self, parents: Literal[True], exist_ok: Literal[True]) -> None:
        with self._gfile() as gfile:
            gfile.makedirs(self.url)

    def unlink(self, missing_ok: bool = False) -> None:
        if not missing_ok or self.exists():
            with self._gfile() as gfile:
                gfile.remove(self.url)

    def rmtree(self) -> None:
        with self._gfile() as gfile:
            gfile.rmtree(self.url)

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    @contextlib.contextmanager
    def open(self, mode: Literal["rb"]) -> Iterator[IO[bytes]]:
        with self._gfile() as gfile, gfile.GFile(self.url, mode) as file:
            yield file

    @contextlib.contextmanager
    def replacing(self) -> Iterator[IO[bytes]]:
        """Opens a local file, which is uploaded once it is complete and then takes this name."""
        folder, _, name = self.url.rpartition("/")
        partial = f"{folder}/.{name}.partial"
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            with self._gfile() as gfile:
                with gfile.GFile(partial, "wb") as upload:
                    upload.write(b"")  # Nothing is created before the first write.
                    shutil.copyfileobj(file, upload, _CHUNK_BYTES)
                gfile.rename(partial, self.url, overwrite=True)

    @contextlib.contextmanager
    def _gfile(self) -> Iterator[Any]:
        import tensorflow as tf

        scheme, known = self.url.partition("://")[0], tf.io.gfile.get_registered_schemes()
        if scheme not in known:
            listed = ", ".join(f"{name}://" for name in sorted(known) if name)
            raise UserError(
                f"Cannot open {self}: this TensorFlow has no driver for {scheme}://, only for "
                f"{listed}. Mount the storage as a folder, or copy the files."
            )
        with os_errors(self):
            yield tf.io.gfile


@contextlib.contextmanager
def os_errors(place: str | os.PathLike[str]) -> Iterator[None]:
    """Raises as `OSError` what goes wrong while TensorFlow reads or writes files in a place."""
    import tensorflow as tf

    name = os.fspath(place)
    try:
        yield
    except tf.errors.NotFoundError:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), name) from None
    except tf.errors.OpError as error:
        if (full := os.strerror(errno.ENOSPC)) in error.message:
            raise OSError(errno.ENOSPC, full, name) from None
        raise OSError(errno.EIO, error.message.partition("\n")[0], name) from None
