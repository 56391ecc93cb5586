"""Measures how differently two domains use the words that they share."""

import numpy as np

from tfmtmd.vectors.table import Vectors

# A rare word's vector is mostly noise, and would always seem to have moved furthest.
RELIABLE_COUNT = 50
_FEWEST_COMPARED = 100
_MOST_COMPARED = 5_000
_NEIGHBOUR_COUNT = 10
_MOST_NEIGHBOURS = 50_000


def choose_reliable(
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
            enough &= vectors.counts[rows] >= RELIABLE_COUNT
    size = np.clip(enough.sum(), _FEWEST_COMPARED, _MOST_COMPARED)
    chosen = np.lexsort((worse_rank, ~enough))[:size]
    return chosen, bool(enough[chosen].all())


def distances(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Returns the cosine distance of each pair of rows, once the spaces are turned to agree.

    Two trainings agree only as far as the pull made them, so the target is first given the rotation
    that brings it closest to the source (orthogonal Procrustes).
    """
    target, source = _centred(target), _centred(source)
    left, _, right = np.linalg.svd(target.T @ source, full_matrices=False)
    return np.clip(1 - np.sum(_unit(target @ left @ right) * source, axis=1), 0, 2)


def neighbours(vectors: Vectors, rows: np.ndarray, size: int) -> list[list[str]]:
    """Returns the `size` words nearest to each row by cosine, among the domain's frequent ones."""
    pool = _by_frequency(vectors)[:_MOST_NEIGHBOURS]
    if vectors.counts is not None:
        pool = pool[: max(_FEWEST_COMPARED, np.sum(vectors.counts >= _NEIGHBOUR_COUNT))]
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
