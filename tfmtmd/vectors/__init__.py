"""Word vectors: their files, skip-gram, and transfer between domains. No TensorFlow.

Each name is imported when it is first used, so reading a vector file does not load Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfmtmd.vectors.files import read_vectors, write_vectors
    from tfmtmd.vectors.run import Trained, train_vectors
    from tfmtmd.vectors.settings import VectorSettings
    from tfmtmd.vectors.table import Vectors
    from tfmtmd.vectors.transfer import dice

__all__ = [
    "Trained",
    "VectorSettings",
    "Vectors",
    "dice",
    "read_vectors",
    "train_vectors",
    "write_vectors",
]

_MODULES = {
    "Trained": "run",
    "VectorSettings": "settings",
    "Vectors": "table",
    "dice": "transfer",
    "read_vectors": "files",
    "train_vectors": "run",
    "write_vectors": "files",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
