"""Word vectors: their files, skip-gram, and transfer between domains. No TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

from tfmtmd.vectors.files import read_vectors, write_vectors
from tfmtmd.vectors.settings import VectorSettings
from tfmtmd.vectors.table import Vectors
from tfmtmd.vectors.transfer import dice

if TYPE_CHECKING:
    from tfmtmd.vectors.run import Trained, train_vectors

__all__ = [
    "Trained",
    "VectorSettings",
    "Vectors",
    "dice",
    "read_vectors",
    "train_vectors",
    "write_vectors",
]


def __getattr__(name: str) -> Any:
    """Imports the training code on first use, so that reading a file does not load Numba."""
    if name in ("Trained", "train_vectors"):
        return getattr(importlib.import_module(f"{__name__}.run"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
