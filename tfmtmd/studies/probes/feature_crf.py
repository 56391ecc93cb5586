"""A CRF whose scores are linear in features, on the tagger's own chain."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tfmtmd.kernels.crf import Chain
from tfmtmd.studies.probes.factors import Factor, Step, Weights
from tfmtmd.studies.probes.states import States
from tfmtmd.studies.probes.tokens import Tokens

_BATCH_SIZE = 8
_RATE = 0.2
_PASSES = 6
_LEAST_STEPS = 2000  # A small corpus gets more passes.


class FeatureCRF:
    """Learns from some sentences of `tokens`, and labels others."""

    def __init__(self, tokens: Tokens, states: States, factors: Sequence[Factor]) -> None:
        self._tokens, self._states, self._factors = tokens, states, factors
        count = len(states.roles)
        self.moves = Weights(count, count), Weights(count), Weights(count)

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
        steps = batches * max(passes, math.ceil(_LEAST_STEPS / batches))
        trained = self._tokens.positions(sentences)[0]
        path = None if allowed[trained].sum() > len(trained) else allowed.argmax(axis=1)
        for done, batch in zip(range(steps), _shuffled(sentences, batches, seed), strict=False):
            positions, lengths = self._tokens.positions(batch)
            chain, scores = self._chain(), self._scores(positions)
            _, d_scores, *d_moves = (
                chain.log_likelihood_within(scores, allowed[positions], lengths)
                if path is None
                else chain.log_likelihood(scores, path[positions], lengths)
            )
            step = Step(_RATE * (1 - done / steps), l2, len(positions) / len(trained))
            for factor in self._factors:
                factor.learn(positions, d_scores, step)
            for weights, gradient in zip(self.moves, d_moves, strict=True):
                weights.learn(gradient, step)

    def best_paths(self, sentences: np.ndarray) -> Iterator[np.ndarray]:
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
            states.transitions, states.starts, states.ends, *(w.values for w in self.moves)
        )

    def _scores(self, positions: np.ndarray) -> np.ndarray:
        return np.add.reduce([factor.scores(positions) for factor in self._factors])


def _shuffled(sentences: np.ndarray, batches: int, seed: int) -> Iterator[np.ndarray]:
    random = np.random.default_rng(seed)
    while True:
        yield from np.array_split(random.permutation(sentences), batches)
