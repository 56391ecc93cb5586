"""Keeps Python's garbage collector out of work that makes many objects and no cycles."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Every so many new objects, the collector would walk all that the program holds."""
    # Only a thread that finds it running may touch it, or two could leave it off between them.
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
