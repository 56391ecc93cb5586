"""Trains the vectors of one corpus, an epoch at a time, on several threads."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent import futures

import numpy as np
import tqdm

from tfmtmd.errors import UserError
from tfmtmd.kernels import simd
from tfmtmd.kernels.threads import thread_count
from tfmtmd.vectors import kernel
from tfmtmd.vectors.sampling import CHUNK, Sampler
from tfmtmd.vectors.settings import VectorSettings
from tfmtmd.vectors.spool import Spool

_log = logging.getLogger(__name__)

_LAST_RATE_SHARE = 1e-4


class SkipGram:
    """Input and output vectors for the words of a spool, begun as word2vec begins them.

    Attributes:
        inputs: `[words, dim]`, the vectors that are wanted. A view, which may be written to.
        outputs: Likewise, the vectors that stand for a word as a centre or a negative.
    """

    def __init__(self, spool: Spool, settings: VectorSettings, dim: int) -> None:
        self._spool, self._settings = spool, settings
        self._sampler = Sampler(spool, settings)
        shape = (len(spool.words), dim)
        random = np.random.default_rng([settings.seed, 0])
        inputs = simd.padded((random.random(shape, np.float32) - 0.5) / dim)
        outputs = simd.padded(np.zeros(shape, np.float32))
        self.inputs, self.outputs = inputs[:, :dim], outputs[:, :dim]
        no_pulls = np.zeros(len(inputs), np.float32)
        self._parameters = kernel.Parameters(inputs, outputs, anchors=inputs, pulls=no_pulls)

    def pull_towards(self, anchors: np.ndarray, pulls: np.ndarray) -> None:
        """From now on, pulls each input vector towards its anchor, by its own weight."""
        self._parameters = self._parameters._replace(
            anchors=simd.padded(anchors), pulls=pulls.astype(np.float32)
        )

    def train_epoch(self, epoch: int) -> None:
        """Trains epoch number `epoch`, from 1.

        Chunks come in a random order, so that the last of several files does not get the last word.
        """
        random = np.random.default_rng([self._settings.seed, epoch])
        key = int(random.integers(1 << 62))
        chunks = random.permutation(math.ceil(self._spool.length / CHUNK))
        width = simd.width_of(self._parameters.inputs)

        def train_chunk(step: int) -> int:
            windows, units = self._sampler.draw(int(chunks[step]), key)
            first, last = (self._rate(epoch - 1 + at / len(chunks)) for at in (step, step + 1))
            kernel.learn(self._parameters, width, windows, first, last)
            return units

        title, total = f"Epoch {epoch}/{self._settings.epochs}", self._spool.total
        began = time.perf_counter()
        with tqdm.tqdm(
            desc=title, total=total, unit=" words", unit_scale=True, leave=False, disable=None
        ) as bar:
            _share_out(
                train_chunk, len(chunks), self._settings.threads or thread_count(), bar.update
            )
        seconds = time.perf_counter() - began
        if not np.isfinite(self.inputs).all():
            raise UserError(
                f"Training diverged in epoch {epoch} at --lr={self._settings.lr}. Lower it."
            )
        _log.info("%s: %.1f s, %s words/s", title, seconds, f"{total / seconds:,.0f}")

    def _rate(self, epochs_done: float) -> float:
        return self._settings.lr * max(1 - epochs_done / self._settings.epochs, _LAST_RATE_SHARE)


def _share_out(
    work: Callable[[int], int], steps: int, threads: int, report: Callable[[int], object]
) -> None:
    """Does the steps in order, each on the next free thread, and reports what each returns.

    After Ctrl-C or an error, threads only finish the step that they are in.
    """
    report(work(0))  # This one may compile, which only the main thread can be interrupted in.
    waiting = iter(range(1, steps))
    lock, stopped = threading.Lock(), threading.Event()

    def take_steps() -> None:
        while not stopped.is_set():
            with lock:
                step = next(waiting, None)
            if step is None:
                return
            result = work(step)
            with lock:
                report(result)

    with futures.ThreadPoolExecutor(threads) as pool:
        try:
            for thread in futures.as_completed([pool.submit(take_steps) for _ in range(threads)]):
                thread.result()
        finally:
            stopped.set()
