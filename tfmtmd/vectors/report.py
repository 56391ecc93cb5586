"""Shows what the vectors of one domain took from another."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import tables
from tfmtmd.vectors import movement
from tfmtmd.vectors.table import Vectors

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_ROWS = 15
_NEIGHBOURS = 5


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


class TransferReport:
    """The words that a source pulled most and least, and those whose use differs most from it.

    Args:
        target: The trained vectors, with counts.
        source: Without counts, its words are taken to stand by falling frequency.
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

        chosen, reliable = movement.choose_reliable(
            target, source, shared, self._source_rows[shared]
        )
        compared = shared[chosen]
        self.pulls = weights[compared]
        self.distances = movement.distances(
            target.matrix[compared], source.matrix[self._source_rows[compared]]
        )
        self.furthest = self._furthest(compared)
        self.summary = self._summarise(shared, pulled, reliable)

    def text(self) -> str:
        """Lays the report out for a terminal or a file."""
        sections = ["\n".join(self.summary)]
        if self.most_pulled:
            sections.append(_pull_table("Pulled most", self.most_pulled))
            sections.append(_pull_table("Pulled least", self.least_pulled))
        if self.furthest:
            sections.append(_movement_table(self.furthest))
        return "\n\n".join(sections) + "\n"

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draws the report as PNG, SVG or PDF, as the name ends."""
        path = Path(os.path.expanduser(path))
        if path.suffix.lower() not in PLOT_SUFFIXES:
            raise UserError(f"Cannot draw {path}. End its name in {' or '.join(PLOT_SUFFIXES)}.")
        from tfmtmd.vectors import report_plot  # Matplotlib is slow to import.

        report_plot.draw(self, path)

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
                movement.neighbours(self._source, self._source_rows[rows], _NEIGHBOURS),
                movement.neighbours(self._target, rows, _NEIGHBOURS),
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
                f"Some of these occur fewer than {movement.RELIABLE_COUNT} times in a domain, so "
                "their movement may be noise."
            )
        if len(self.distances) < 2 * self._target.dim:
            lines.append("So few words let the rotation hide much of their movement.")
        return lines


def _pull_table(title: str, words: Sequence[Pulled]) -> str:
    rows = [["", "word", "pull", "in target", "in source"]]
    for number, (word, pull, in_target, in_source) in enumerate(words, 1):
        known = "" if in_source is None else f"{in_source:,}"
        rows.append([f"{number}.", word, f"{pull:.4g}", f"{in_target:,}", known])
    if words[0].source_count is None:
        rows[0][-1] = ""
    return tables.table(title, rows, "><>>>")


def _movement_table(words: Sequence[Moved]) -> str:
    rows = [["", "word", "distance", "pull", "neighbours"]]
    for number, (word, distance, pull, in_source, in_target) in enumerate(words, 1):
        figures = [f"{distance:.2f}", f"{pull:.4g}"]
        rows.append([f"{number}.", word, *figures, "source: " + "  ".join(in_source)])
        rows.append(["", "", "", "", "target: " + "  ".join(in_target)])
    return tables.table("Moved furthest", rows, "><>><")
