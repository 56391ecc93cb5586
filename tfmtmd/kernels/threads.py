"""Shares work between the cores. Compiled code holds no GIL, so threads do."""

import concurrent.futures
import functools
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

import numba
import numpy as np

T = TypeVar("T")


def in_parallel(jobs: Sequence[Callable[[], T]], worth_it: bool = True) -> list[T]:
    """Runs the first job in this thread and the others beside it, and returns their results."""
    if len(jobs) < 2 or not worth_it:
        return [job() for job in jobs]
    others = list(map(_start, jobs[1:]))
    return [jobs[0](), *(finish() for finish in others)]


def runs(lengths: np.ndarray, size: int) -> list[tuple[slice, np.ndarray]]:
    """Returns the positions and lengths of runs of sequences, each of about `size` positions."""
    ends, found = np.cumsum(lengths), []
    first = start = 0
    while first < len(lengths):
        stop = min(int(ends.searchsorted(start + size, "right")) + 1, len(lengths))
        found.append((slice(start, ends[stop - 1]), lengths[first:stop]))
        first, start = stop, ends[stop - 1]
    return found


def thread_count() -> int:
    """Returns one thread for each core that this process may use, or `NUMBA_NUM_THREADS`."""
    return int(numba.config.NUMBA_NUM_THREADS)


def _start(job: Callable[[], T]) -> Callable[[], T]:
    """Returns what gives the job's result."""
    try:
        return _pool().submit(job).result
    except RuntimeError:  # Python lets a pool take no more work once the main thread has ended.
        return job


@functools.cache
def _pool() -> concurrent.futures.Executor:
    # A thread is started only when none is idle.
    return concurrent.futures.ThreadPoolExecutor(256, thread_name_prefix="tfmtmd")


# A forked process inherits the pool, but none of its threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
