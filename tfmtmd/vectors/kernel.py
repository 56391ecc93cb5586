"""The steps of stochastic gradient ascent: skip-gram with negative sampling, and the pull.

For a word of a window with input vector `w`, a step ascends

    log sigmoid(w . centre) + sum log sigmoid(-w . negative) - pull / 2 * |w - anchor|^2

in `w` and in the output vectors of the centre and the negatives. All words of a window meet the
same negatives, so those rows are fetched from memory once. Yet each word takes a step of its own:
one summed step would overshoot where a character fills a whole window.
"""

from typing import NamedTuple

import numpy as np

from tfmtmd.kernels.compiling import compiled
from tfmtmd.kernels.simd import LANES, Width, dot, load, prefetch, store
from tfmtmd.vectors.sampling import Windows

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


@compiled
def learn(
    parameters: Parameters, width: Width, windows: Windows, first_rate: float, last_rate: float
) -> None:
    """Takes a step for each word of each window, at a rate that falls from window to window."""
    inputs, outputs, anchors, pulls = parameters
    words, centres, firsts, stops, targets = windows
    (count, columns), dim = targets.shape, LANES * len(width)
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
                chance = _sigmoid(dot(vector, load(outputs, target, 0, width)))
                # A negative that happens to be the centre is passed over, as in word2vec.
                weight = rate if column == 0 or target != centre else np.float32(0)
                gains[column] = weight * (np.float32(column == 0) - chance)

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
