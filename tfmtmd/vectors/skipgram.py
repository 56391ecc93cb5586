"""Skip-gram with negative sampling and a pull towards anchors, by Hogwild SGD on several threads.

For a word of a window with input vector `w`, a step ascends

    log sigmoid(w . centre) + sum log sigmoid(-w . negative) - pull / 2 * |w - anchor|^2

in `w` and in the output vectors of the centre and the negatives. All words of a window meet the
same negatives, so those rows are fetched from memory once. Yet each word takes a step of its own:
one summed step would overshoot where a character fills a whole window.

gensim has no such pull, and is several times slower.
"""

import logging
import math
import time
from collections.abc import Callable
from concurrent import futures
from typing import NamedTuple

import numpy as np
import tqdm

from tfmtmd.errors import UserError
from tfmtmd.kernels.compiling import compiled
from tfmtmd.kernels.simd import ROW_LANES, Width, dot, load, padded, prefetch, store, width_of
from tfmtmd.kernels.threads import thread_count
from tfmtmd.vectors.sampling import CHUNK, Sampler, Windows
from tfmtmd.vectors.settings import VectorSettings
from tfmtmd.vectors.spool import Spool

_log = logging.getLogger(__name__)

_LAST_RATE_SHARE = 1e-4
_MAX_QUEUED = 4096  # Chunks; the queue's memory must not grow with the corpus.

_SCORE_LIMIT = np.float32(8)
_STEPS_PER_UNIT = np.float32(64)
# The sigmoid at the middle of each step, and exactly 0 and 1 beyond the limit.
_SIGMOID = 1 / (1 + np.exp(_SCORE_LIMIT - (np.arange(1025) + 0.5) / _STEPS_PER_UNIT))
_SIGMOID = np.concatenate([[0], _SIGMOID[1:-1], [1]]).astype(np.float32)


class Parameters(NamedTuple):
    """A row for each word. The matrices are `simd.padded`; threads share them without locks."""

    inputs: np.ndarray  # The vectors that are wanted.
    outputs: np.ndarray
    anchors: np.ndarray  # Where each input vector is pulled to.
    pulls: np.ndarray  # How strongly; an anchor is not read where this is 0.


class SkipGram:
    """Input and output vectors for the words of a spool, initialised as in word2vec.

    Attributes:
        inputs: `[words, dim]`, the vectors that are wanted. A view, which may be written to.
        outputs: Likewise, the vectors of a word as a centre or a negative.
    """

    def __init__(self, spool: Spool, settings: VectorSettings, dim: int) -> None:
        self._spool, self._settings = spool, settings
        self._sampler = Sampler(spool, settings)
        shape = (len(spool.words), dim)
        random = np.random.default_rng([settings.seed, 0])
        inputs = padded((random.random(shape, np.float32) - 0.5) / dim)
        outputs = padded(np.zeros(shape, np.float32))
        self.inputs, self.outputs = inputs[:, :dim], outputs[:, :dim]
        no_pulls = np.zeros(len(inputs), np.float32)
        self._parameters = Parameters(inputs, outputs, anchors=inputs, pulls=no_pulls)

    def pull_towards(self, anchors: np.ndarray, pulls: np.ndarray) -> None:
        """From now on, pulls each input vector towards its anchor, by its own weight."""
        self._parameters = self._parameters._replace(
            anchors=padded(anchors), pulls=pulls.astype(np.float32)
        )

    def train_epoch(self, epoch: int) -> None:
        """Trains epoch number `epoch`, from 1.

        Chunks come in a random order, so that the last of several files does not get the last word.
        """
        random = np.random.default_rng([self._settings.seed, epoch])
        key = int(random.integers(1 << 62))
        chunks = random.permutation(math.ceil(self._spool.length / CHUNK))
        width = width_of(self._parameters.inputs)

        def train_chunk(step: int) -> int:
            windows, units = self._sampler.draw(int(chunks[step]), key)
            first, last = (self._rate(epoch - 1 + at / len(chunks)) for at in (step, step + 1))
            learn(self._parameters, width, windows, first, last)
            return units

        title, total = f"Epoch {epoch}/{self._settings.epochs}", self._spool.total
        began = time.perf_counter()
        with tqdm.tqdm(
            desc=title, total=total, unit=" words", unit_scale=True, leave=False, disable=None
        ) as bar:
            _run_steps(train_chunk, len(chunks), self._settings.threads, bar.update)
        seconds = time.perf_counter() - began
        if not np.isfinite(self.inputs).all():
            raise UserError(
                f"Training diverged in epoch {epoch} at --lr={self._settings.lr}. Lower it."
            )
        _log.info("%s: %.1f s, %s words/s", title, seconds, f"{total / seconds:,.0f}")

    def _rate(self, epochs_done: float) -> float:
        return self._settings.lr * max(1 - epochs_done / self._settings.epochs, _LAST_RATE_SHARE)


def _run_steps(
    work: Callable[[int], int], steps: int, threads: int | None, report: Callable[[int], object]
) -> None:
    """Does the steps in order, each on the next free thread, and reports what each returns.

    After Ctrl-C or an error, the steps that have not begun are cancelled.
    """
    report(work(0))  # This one may compile, which only the main thread can be interrupted in.
    pool = futures.ThreadPoolExecutor(threads or thread_count())
    try:
        for first in range(1, steps, _MAX_QUEUED):
            for result in pool.map(work, range(first, min(first + _MAX_QUEUED, steps))):
                report(result)
    finally:
        pool.shutdown(cancel_futures=True)


@compiled
def learn(
    parameters: Parameters, width: Width, windows: Windows, first_rate: float, last_rate: float
) -> None:
    """Takes a step for each word of each window, at a rate that falls from window to window."""
    inputs, outputs, anchors, pulls = parameters
    words, centres, firsts, stops, targets = windows
    (count, columns), dim = targets.shape, ROW_LANES * len(width)
    gains = np.empty(columns, np.float32)
    for window in range(count):
        ahead = min(window + 1, count - 1)
        prefetch(inputs, words[stops[ahead] - 1], dim, True)
        for column in range(columns):
            prefetch(outputs, targets[ahead, column], dim, True)

        rate = np.float32(first_rate + (last_rate - first_rate) * window / count)
        centre = targets[window, 0]
        for place in range(firsts[window], stops[window]):
            if place == centres[window]:
                continue
            word = words[place]
            vector = load(inputs, word, 0, width)
            for column in range(columns):
                target = targets[window, column]
                probability = _sigmoid(dot(vector, load(outputs, target, 0, width)))
                # A negative that happens to be the centre is skipped, as in word2vec.
                weight = rate if column == 0 or target != centre else np.float32(0)
                gains[column] = weight * (np.float32(column == 0) - probability)

            moved = vector
            if pulls[word] > 0:
                pull = rate * pulls[word]
                moved = (np.float32(1) - pull) * vector + pull * load(anchors, word, 0, width)
            # Two loops, since the registers hold one row of 100 dimensions but not two.
            for column in range(columns):
                moved = moved + gains[column] * load(outputs, targets[window, column], 0, width)
            for column in range(columns):
                target = targets[window, column]
                store(outputs, target, 0, load(outputs, target, 0, width) + gains[column] * vector)
            store(inputs, word, 0, moved)


@compiled
def _sigmoid(score: np.float32) -> np.float32:
    # Written so that NaN, from a run that has diverged, also lands inside the table.
    score = score if score > -_SCORE_LIMIT else -_SCORE_LIMIT
    score = score if score < _SCORE_LIMIT else _SCORE_LIMIT
    return _SIGMOID[np.uint32((score + _SCORE_LIMIT) * _STEPS_PER_UNIT)]
