"""A CRF whose scores are linear in features, learnt by AdaGrad under an L2 penalty.

CRFsuite cannot sum over latent paths, which sentiment scopes need.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfmtmd.kernels.compiling import compiled
from tfmtmd.kernels.crf import Chain
from tfmtmd.studies.probes.features import Tokens
from tfmtmd.studies.probes.states import States

_BATCH_SIZE = 8
_RATE = 0.2
_PASSES = 6
MIN_STEPS = 2000
"""A corpus too small to give this many steps gets more passes."""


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
        features: `[tokens, templates]`; see `features.number`.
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


Factor = Continuous | Discrete
"""One term of the scores `[tokens, states]`."""


class FeatureCRF:
    """Learns from some sentences of `tokens`, and labels others."""

    def __init__(self, tokens: Tokens, states: States, factors: Sequence[Factor]) -> None:
        self._tokens, self._states, self._factors = tokens, states, factors
        count = len(states.roles)
        self.transitions = Weights(count, count), Weights(count), Weights(count)

    def fit(
        self,
        sentences: np.ndarray,
        allowed: np.ndarray,
        l2: float,
        seed: int,
        passes: int = _PASSES,
    ) -> None:
        """Maximises the probability of the paths that take only `allowed` `[tokens, states]`.

        The rate falls to zero, so the weights end near the optimum whatever the order.
        """
        sentences = sentences[self._tokens.lengths[sentences] > 0]
        if not len(sentences):
            return
        batches = math.ceil(len(sentences) / _BATCH_SIZE)
        steps = batches * max(passes, math.ceil(MIN_STEPS / batches))
        trained = self._tokens.positions(sentences)[0]
        path = None if allowed[trained].sum() > len(trained) else allowed.argmax(axis=1)
        for done, batch in zip(range(steps), _shuffled(sentences, batches, seed), strict=False):
            positions, lengths = self._tokens.positions(batch)
            chain, scores = self._chain(), self._scores(positions)
            _, d_scores, *d_transitions = (
                chain.log_likelihood_within(scores, allowed[positions], lengths)
                if path is None
                else chain.log_likelihood(scores, path[positions], lengths)
            )
            step = Step(_RATE * (1 - done / steps), l2, len(positions) / len(trained))
            for factor in self._factors:
                factor.learn(positions, d_scores, step)
            for weights, gradient in zip(self.transitions, d_transitions, strict=True):
                weights.learn(gradient, step)

    def viterbi(self, sentences: np.ndarray) -> Iterator[np.ndarray]:
        """Yields the most probable states of each sentence."""
        chain = self._chain()
        for start in range(0, len(sentences), 1000):
            positions, lengths = self._tokens.positions(sentences[start : start + 1000])
            path = np.zeros(0, np.int32)
            if len(positions):
                scores = self._scores(positions)
                path = chain.best_path(scores, np.ones(scores.shape, bool), lengths)
            yield from np.split(path, np.cumsum(lengths)[:-1])

    def _chain(self) -> Chain:
        states = self._states
        return Chain(
            states.transitions, states.starts, states.ends, *(w.values for w in self.transitions)
        )

    def _scores(self, positions: np.ndarray) -> np.ndarray:
        return np.add.reduce([factor.scores(positions) for factor in self._factors])


def _shuffled(sentences: np.ndarray, batches: int, seed: int) -> Iterator[np.ndarray]:
    random = np.random.default_rng(seed)
    while True:
        yield from np.array_split(random.permutation(sentences), batches)
