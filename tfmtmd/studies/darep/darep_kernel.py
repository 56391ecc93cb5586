"""DARep's steps of AdaGrad.

An example holds a pivot's vector `c` in its domain, the pivot's `twin` in the other domain, a
non-pivot `w` and some negatives. Its loss, in which the twin is held still, is

    sum max(0, 1 - c . w + c . negative) + pull / 2 * |c - twin|^2
"""

from typing import NamedTuple

import numpy as np

from tfmtmd.kernels import simd
from tfmtmd.kernels.compiling import compiled
from tfmtmd.kernels.simd import Width, dot, load, store

BATCH = 50
_ONE = np.float32(1)


class State(NamedTuple):
    """`simd.padded` matrices of one shape."""

    vectors: np.ndarray
    squares: np.ndarray  # The sums of squared gradients.
    gradients: np.ndarray  # Zero between batches.

    @classmethod
    def starting_at(cls, vectors: np.ndarray) -> "State":
        zeros = np.zeros_like(vectors)
        return cls(simd.padded(vectors), simd.padded(zeros), simd.padded(zeros))


@compiled
def learn(state: State, width: Width, examples: np.ndarray, pull: float, rate: float) -> None:
    """Takes a step for each batch of `examples`: rows of pivot, twin, non-pivot and negatives."""
    vectors, squares, gradients = state
    touched = np.zeros(len(vectors), np.bool_)
    for first in range(0, len(examples), BATCH):
        batch = examples[first : first + BATCH]
        for example in batch:
            pivot, twin, word = example[0], example[1], example[2]
            centre, near = load(vectors, pivot, 0, width), load(vectors, word, 0, width)
            slope = pull * (centre - load(vectors, twin, 0, width))
            margin = _ONE - dot(centre, near)
            for negative in example[3:]:
                far = load(vectors, negative, 0, width)
                if margin + dot(centre, far) > 0:
                    slope = slope + far - near
                    store(gradients, word, 0, load(gradients, word, 0, width) - centre)
                    store(gradients, negative, 0, load(gradients, negative, 0, width) + centre)
                    touched[word] = touched[negative] = True
            store(gradients, pivot, 0, load(gradients, pivot, 0, width) + slope)
            touched[pivot] = True
        for row in batch.flat:
            if touched[row]:
                touched[row] = False
                _step(vectors[row], squares[row], gradients[row], np.float32(rate))


@compiled
def _step(vector: np.ndarray, squares: np.ndarray, gradient: np.ndarray, rate: np.float32) -> None:
    for column in range(len(vector)):
        squares[column] += gradient[column] * gradient[column]
        vector[column] -= rate * gradient[column] / np.sqrt(_ONE + squares[column])
        gradient[column] = 0
