"""Lists the best paths through a chain of tags, in order.

One Viterbi pass finds the best way to each tag at each position. Any path is then a better one
with one tag changed and the best way to that tag in front of it, so no second pass is needed.
"""

import heapq
import itertools
import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

MOST_READINGS = 1000


class _Branch(NamedTuple):
    """The best path that has `tag` at `position`, and the tags of `parent` after it."""

    loss: float
    parent: np.ndarray
    position: int
    tag: int


class Ranker:
    """A CRF's weights, with minus infinity for each illegal transition, start and end."""

    def __init__(self, transitions: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
        self._starts = starts.astype(float)
        # Within a chain and from one to the next; then by target, of which the end is one more.
        between = self._starts[:, None] + ends
        self._into = np.array([np.vstack([moves, ends]) for moves in (transitions.T, between)])

    def best_paths(
        self, scores: np.ndarray, lengths: np.ndarray, count: int
    ) -> Iterator[tuple[np.ndarray, float]]:
        """Yields up to `count` paths, each with how far its score falls short of the first's.

        Args:
            scores: `[length, tags]`, minus infinity for a barred tag. Some path must be left.
            lengths: Of the chains that it is made of. A path goes through all of them.
            count: How many paths are wanted.
        """
        is_last = np.zeros(len(scores), int)
        is_last[lengths[lengths > 0].cumsum() - 1] = 1
        best, came_from = self._viterbi(scores, is_last)
        length, end = scores.shape
        branches = [_Branch(0.0, np.empty(length + 1, np.int32), length, end)]
        while branches:
            (loss, parent, position, tag), *others = branches
            path = parent.copy()
            path[position] = tag
            for earlier in reversed(range(position)):
                path[earlier] = tag = came_from[earlier, tag]
            yield path[:-1], loss

            count -= 1
            # Changes from `position` on belong to the branches of better paths.
            changes = self._changes(best[:position], path[: position + 1], is_last, count)
            new = (_Branch(loss + more, path, at, other) for more, at, other in changes)
            merged = heapq.merge(others, new, key=operator.attrgetter("loss"))
            branches = list(itertools.islice(merged, count))

    def _viterbi(self, scores: np.ndarray, is_last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the score of the best way to each tag, and each position's best tag by target."""
        best = scores.astype(float)
        came_from = np.empty((len(scores), len(self._starts) + 1), np.int16)
        entering, targets = self._starts, np.arange(len(self._starts))
        for here, sources, last in zip(best, came_from, is_last.tolist(), strict=True):
            here += entering
            ways = self._into[last] + here
            sources[:] = ways.argmax(axis=1)
            entering = ways[targets, sources[:-1]]
        return best, came_from

    def _changes(
        self, best: np.ndarray, path: np.ndarray, is_last: np.ndarray, most: int
    ) -> list[tuple[float, int, int]]:
        """Returns the cheapest changes of one tag before the last: their loss, position and tag."""
        ways = best + self._into[is_last[: len(best)], path[1:]]
        taken = np.arange(len(best)), path[:-1]
        losses = ways[taken][:, None] - ways
        losses[taken] = np.inf
        cells = np.flatnonzero(np.isfinite(losses))
        if len(cells) > most:
            cells = cells[losses.take(cells).argpartition(most)[:most]]
        columns = losses.take(cells), *np.divmod(cells, best.shape[1])
        return sorted(zip(*(column.tolist() for column in columns), strict=True))
