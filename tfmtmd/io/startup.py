"""What must be arranged before TensorFlow is first imported."""

import contextlib
import os
import tempfile
from collections.abc import Iterator


def prefer_onednn() -> None:
    """TensorFlow asks for oneDNN only on newer CPUs, but a transformer gains on older ones too."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


@contextlib.contextmanager
def stderr_held() -> Iterator[None]:
    """Holds back what even native code writes to stderr, and shows it only if the block fails.

    Some of TensorFlow's start-up messages come before it reads any setting.
    """
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            stderr.write(held.read())
            raise
        finally:
            os.dup2(stderr.fileno(), 2)
