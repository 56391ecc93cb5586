"""How the project's loops are compiled."""

import contextlib
import copy
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, codegen
from numba.core.runtime import rtsys

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compiles a function to run without the GIL, and keeps the result on disk.

    Numba caches beside the source, or in the user's cache folder if it cannot write there.
    """
    # Numba sees a change to the function's own file, but not to one that it calls into. It names
    # the cache after the function, so the name is made to change with its package and this one.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    with contextlib.suppress(RuntimeError):  # Neither place is writable.
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(caching.FunctionCache):
    """What `cache=True` sets, but it loads machine code without first importing the compiler.

    That import is a third of the time that `tag` takes for one line.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        context = copy.copy(target_context)
        context.refresh = functools.partial(rtsys.initialize, target_context)
        return super().load_overload(sig, context)


def has_feature(name: str) -> bool:
    """Tells whether the processor that Numba compiles for has a feature, by LLVM's name for it."""
    named = numba.config.CPU_FEATURES
    return f"+{name}" in (codegen.get_host_cpu_features() if named is None else named).split(",")


def inlined(function: _Function) -> _Function:
    """Compiles a function into the `compiled` ones that call it."""
    return numba.njit(function, error_model="numpy", forceinline=True, no_cpython_wrapper=True)


@functools.cache
def _checksum(package: Path) -> int:
    sources = {*package.glob("*.py"), *Path(__file__).parent.glob("*.py")}
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(sources)))
