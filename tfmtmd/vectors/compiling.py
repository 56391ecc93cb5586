"""How this package's loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compiles a function to run without the GIL, and keeps the result on disk.

    Numba caches beside the source, or in the user's cache folder if it cannot write there. It
    compiles anew when the function's own file changes, but not when a file that it calls does.
    """
    options = {"nogil": True, "error_model": "numpy", "forceinline": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither place is writable.
        return numba.njit(function, **options)
