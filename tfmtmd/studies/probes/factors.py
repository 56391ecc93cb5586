"""Weights that score a token's states, and learn by AdaGrad under an L2 penalty."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from tfmtmd.kernels.compiling import compiled


class Step(NamedTuple):
    """How a batch changes the weights.

    Attributes:
        rate: The learning rate.
        l2: The penalty is `l2 / 2` times the sum of the squared weights, once a pass.
        share: The batch's share of the pass.
    """

    rate: float
    l2: float
    share: float


class Factor(Protocol):
    """One term of the scores `[tokens, states]`."""

    def scores(self, positions: np.ndarray) -> np.ndarray: ...
    def learn(self, positions: np.ndarray, gradient: np.ndarray, step: Step) -> None: ...


class Weights:
    """An array that every batch changes."""

    def __init__(self, *shape: int) -> None:
        self.values, self._squares = np.zeros(shape, np.float32), np.ones(shape, np.float32)

    def learn(self, gradient: np.ndarray, step: Step) -> None:
        self._squares += gradient**2
        rates = step.rate / np.sqrt(self._squares)
        self.values += rates * gradient
        self.values /= 1 + rates * (step.l2 * step.share)


class Continuous:
    """The vectors of a token and its neighbours as features.

    Args:
        vectors: `[rows, dim]`.
        rows: `[tokens, places]`: the rows that each token reads.
        ties: `[classes, states]`; see `states.ties`.
    """

    def __init__(self, vectors: np.ndarray, rows: np.ndarray, ties: np.ndarray) -> None:
        self._vectors, self._rows, self._ties = vectors, rows, ties
        self.weights = Weights(rows.shape[1] * vectors.shape[1], len(ties))

    def scores(self, positions: np.ndarray) -> np.ndarray:
        return self._inputs(positions) @ self.weights.values @ self._ties

    def learn(self, positions: np.ndarray, gradient: np.ndarray, step: Step) -> None:
        self.weights.learn(self._inputs(positions).T @ (gradient @ self._ties.T), step)

    def _inputs(self, positions: np.ndarray) -> np.ndarray:
        return self._vectors.take(self._rows[positions], axis=0).reshape(len(positions), -1)


class Discrete:
    """Features that a token has or lacks. One that training never shows keeps a weight of 0.

    Args:
        features: `[tokens, templates]`; see `templates.number`.
        ties: `[classes, states]`.
        trained: The tokens of a pass. A feature pays its penalty in equal parts where it occurs.
    """

    def __init__(self, features: np.ndarray, ties: np.ndarray, trained: np.ndarray) -> None:
        self._features, self._ties = features, ties
        counts = np.bincount(features[trained].ravel(), minlength=features.max() + 1)
        self._parts = (1 / np.maximum(counts, 1)).astype(np.float32)
        self._squares = np.ones(len(counts), np.float32)
        self.weights = np.zeros((len(counts), len(ties)), np.float32)

    def scores(self, positions: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(positions), len(self._ties)), np.float32)
        _add_rows(self.weights, self._features[positions], sums)
        return sums @ self._ties

    def learn(self, positions: np.ndarray, gradient: np.ndarray, step: Step) -> None:
        state = self.weights, self._squares, self._parts
        _learn_rows(*state, self._features[positions], gradient @ self._ties.T, step.rate, step.l2)


@compiled
def _add_rows(weights: np.ndarray, features: np.ndarray, sums: np.ndarray) -> None:
    for token in range(len(features)):
        for feature in features[token]:
            row = np.uintp(feature)
            for column in range(weights.shape[1]):
                sums[token, column] += weights[row, column]


@compiled
def _learn_rows(
    weights: np.ndarray,
    squares: np.ndarray,
    parts: np.ndarray,
    features: np.ndarray,
    gradient: np.ndarray,
    rate: float,
    l2: float,
) -> None:
    """A feature's weights share one rate, which halves the memory and saves most square roots."""
    for token in range(len(features)):
        square = np.float32(0)
        for value in gradient[token]:
            square += value * value
        for feature in features[token]:
            row = np.uintp(feature)
            squares[row] += square
            own_rate = np.float32(rate) / math.sqrt(squares[row])
            kept = np.float32(1) / (np.float32(1) + own_rate * np.float32(l2) * parts[row])
            for column in range(weights.shape[1]):
                moved = weights[row, column] + own_rate * gradient[token, column]
                weights[row, column] = moved * kept
