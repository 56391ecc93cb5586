"""Measures how differently two domains use the words that they share."""

from typing import NamedTuple

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.vectors.table import Vectors

_ROWS = 15
_NEIGHBOURS = 5
# A rare word's vector is mostly noise, and would always seem to have moved furthest.
_RELIABLE_COUNT = 50
_MIN_COMPARED = 100
_MAX_COMPARED = 5_000
_NEIGHBOUR_COUNT = 10
_MAX_NEIGHBOURS = 50_000


class Pulled(NamedTuple):
    word: str
    pull: float
    target_count: int
    source_count: int | None


class Moved(NamedTuple):
    word: str
    distance: float
    pull: float
    source_neighbours: list[str]
    target_neighbours: list[str]


class Movement:
    """The words that a source pulled most and least, and those whose use differs most from it.

    Args:
        target: The trained vectors, with counts.
        source: Without counts, its words are taken to be sorted by falling frequency.
        weights: Each target word's pull towards the source, 0 if it had none.

    Attributes:
        summary: A few sentences on how much the domains share.
        most_pulled, least_pulled: Among the words with any pull. Ties go to the more frequent.
        furthest: The compared words that moved furthest.
        pulls, distances: Of all the compared words, which are those frequent in both domains.
    """

    def __init__(self, target: Vectors, source: Vectors, weights: np.ndarray) -> None:
        weights = np.asarray(weights, np.float64)
        if target.counts is None:
            raise UserError("The target vectors have no counts. Read them with their counts file.")
        if weights.shape != (len(target.words),):
            raise UserError(
                f"The weights have shape {weights.shape}. Give one for each of the target's "
                f"{len(target.words)} words, 0 for a word that is not pulled."
            )
        self._target, self._source, self._weights = target, source, weights
        self._counts = target.counts.astype(np.float64)
        known = {word: row for row, word in enumerate(source.words)}
        self._source_rows = np.array([known.get(word, -1) for word in target.words], np.int64)
        # A word that was only copied from the source has no count, and nothing to compare.
        shared = np.flatnonzero((self._source_rows >= 0) & (self._counts > 0))
        pulled = shared[weights[shared] > 0]
        self.most_pulled = self._first(pulled, -weights[pulled])
        self.least_pulled = self._first(pulled, weights[pulled])

        chosen, reliable = _choose_reliable(target, source, shared, self._source_rows[shared])
        compared = shared[chosen]
        self.pulls = weights[compared]
        self.distances = _distances(
            target.matrix[compared], source.matrix[self._source_rows[compared]]
        )
        self.furthest = self._furthest(compared)
        self.summary = self._summarise(shared, pulled, reliable)

    def _first(self, rows: np.ndarray, keys: np.ndarray) -> list[Pulled]:
        counts = self._source.counts
        return [
            Pulled(
                self._target.words[row],
                float(self._weights[row]),
                int(self._counts[row]),
                None if counts is None else int(counts[self._source_rows[row]]),
            )
            for row in rows[np.lexsort((-self._counts[rows], keys))[:_ROWS]]
        ]

    def _furthest(self, compared: np.ndarray) -> list[Moved]:
        order = np.argsort(-self.distances, kind="stable")[:_ROWS]
        rows = compared[order]
        return list(
            map(
                Moved,
                [self._target.words[row] for row in rows],
                self.distances[order].tolist(),
                self.pulls[order].tolist(),
                _neighbours(self._source, self._source_rows[rows], _NEIGHBOURS),
                _neighbours(self._target, rows, _NEIGHBOURS),
            )
        )

    def _summarise(self, shared: np.ndarray, pulled: np.ndarray, reliable: bool) -> list[str]:
        sizes = (
            f"The target has {np.count_nonzero(self._counts):,} words and the source "
            f"{len(self._source.words):,}."
        )
        if not len(shared):
            return [f"{sizes} They share none: check that both have the same units and case."]
        coverage = self._counts[shared].sum() / self._counts.sum()
        lines = [
            f"{sizes} They share {len(shared):,}, which cover {coverage:.1%} of the target's text.",
            f"{len(pulled):,} were pulled towards the source, with a median weight of "
            f"{np.median(self._weights[pulled]):.3g}."
            if len(pulled)
            else "None was pulled towards the source.",
            f"The {len(self.distances):,} most frequent in both domains moved a median cosine "
            f"distance of {np.median(self.distances):.2f}, once the spaces are rotated to agree.",
        ]
        if not reliable:
            lines.append(
                f"Some of these occur fewer than {_RELIABLE_COUNT} times in a domain, so "
                "their movement may be noise."
            )
        if len(self.distances) < 2 * self._target.dim:
            lines.append("So few words let the rotation hide much of their movement.")
        return lines


def _choose_reliable(
    target: Vectors, source: Vectors, target_rows: np.ndarray, source_rows: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Chooses among the shared words, given by their rows, those frequent in both domains.

    Returns:
        Their positions in the two arrays of rows, and whether there were enough. If not, the most
        frequent of the rest fill the gap.
    """
    enough = np.ones(len(target_rows), bool)
    worse_rank = np.zeros(len(target_rows), np.int64)
    for vectors, rows in ((target, target_rows), (source, source_rows)):
        worse_rank = np.maximum(worse_rank, np.argsort(_by_frequency(vectors))[rows])
        if vectors.counts is not None:
            enough &= vectors.counts[rows] >= _RELIABLE_COUNT
    size = np.clip(enough.sum(), _MIN_COMPARED, _MAX_COMPARED)
    chosen = np.lexsort((worse_rank, ~enough))[:size]
    return chosen, bool(enough[chosen].all())


def _distances(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Returns the cosine distance of each pair of rows, once the two spaces are aligned.

    Two trainings agree only as far as the pull made them, so the target is first given the rotation
    that brings it closest to the source (orthogonal Procrustes).
    """
    target, source = _centred(target), _centred(source)
    left, _, right = np.linalg.svd(target.T @ source, full_matrices=False)
    return np.clip(1 - np.sum(_unit(target @ left @ right) * source, axis=1), 0, 2)


def _neighbours(vectors: Vectors, rows: np.ndarray, size: int) -> list[list[str]]:
    """Returns the `size` words nearest to each row by cosine, among the domain's frequent ones."""
    pool = _by_frequency(vectors)[:_MAX_NEIGHBOURS]
    if vectors.counts is not None:
        pool = pool[: max(_MIN_COMPARED, np.sum(vectors.counts >= _NEIGHBOUR_COUNT))]
    similarities = _unit(vectors.matrix[rows]) @ _unit(vectors.matrix[pool]).T
    nearest = pool[np.argsort(-similarities, axis=1, kind="stable")[:, : size + 1]]
    return [
        [vectors.words[other] for other in others if other != row][:size]
        for row, others in zip(rows, nearest, strict=True)
    ]


def _by_frequency(vectors: Vectors) -> np.ndarray:
    if vectors.counts is None:
        return np.arange(len(vectors.words))
    return np.argsort(-vectors.counts.astype(np.float64), kind="stable")


def _centred(matrix: np.ndarray) -> np.ndarray:
    """Skip-gram's vectors share a large common direction, which says nothing about any one word."""
    matrix = _unit(matrix.astype(np.float64))
    return _unit(matrix - matrix.sum(axis=0) / max(len(matrix), 1))


def _unit(matrix: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix / np.where(lengths > 0, lengths, 1)
