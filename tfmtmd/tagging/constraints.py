"""Turns a dictionary's matches into a CRF's constraints and scores. `serving.graph` has a twin."""

from typing import NamedTuple

import numpy as np

from tfmtmd.dictionary.phrases import Alphabet
from tfmtmd.dictionary.tables import Tables
from tfmtmd.dictionary.tracking import FORCING, PLACES, Place
from tfmtmd.tagging.matching import Matcher
from tfmtmd.text.tagset import CLOSING, OPENING, SITUATIONS
from tfmtmd.text.units import Units


class Marks(NamedTuple):
    """What a dictionary says of each unit, or of each slot."""

    forced: np.ndarray  # Its tag, or -1.
    places: np.ndarray  # Its `Place` in a weighted match.
    weights: np.ndarray  # The row of weights of a match that ends with it, or 0.

    def at(self, index: slice | np.ndarray) -> "Marks":
        return Marks(*(column[index] for column in self))


class Constraints:
    """A dictionary at work on one CRF."""

    def __init__(self, alphabet: Alphabet, tables: Tables) -> None:
        self._alphabet, self._tables, self.tags = alphabet, tables, tables.tags
        self._continues, self._labels = self.tags.has_role("IE"), self.tags.label_indices()
        self._opening = self.tags.with_roles(OPENING)
        self._closing = self.tags.with_roles(CLOSING)

    def mark(self, units: Units) -> Marks:
        matcher = Matcher(self._alphabet, units)
        forced = matcher.match(self._tables.forced)
        weighted = matcher.match(self._tables.weighted, taken=forced)
        return Marks(
            forced=self.tags.forced[forced.codes, forced.opens + 2 * forced.closes],
            places=PLACES[weighted.opens + 2 * weighted.closes] * (weighted.codes > 0),
            weights=weighted.codes * weighted.closes,
        )

    def steer(
        self, scores: np.ndarray, situations: np.ndarray, lengths: np.ndarray, marks: Marks
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the scores of `tags`, and each slot's row of their `allowed_by_situation`.

        Where a chain holds only a part of a forced match, that part is forced as a span.
        """
        tags, firsts = marks.forced.copy(), (lengths.cumsum() - lengths)[lengths > 0]
        tags[firsts] = self._opening[tags[firsts]]
        tags[firsts - 1] = self._closing[tags[firsts - 1]]
        rows = np.where(marks.forced < 0, situations + SITUATIONS * marks.places, FORCING + tags)
        scores, ends = scores.take(self.tags.origins, axis=1), np.flatnonzero(marks.weights)
        weights = self._tables.weights[marks.weights[ends]][:, self._labels]
        scores[ends] += weights * self.tags.gains[rows[ends]]
        return scores, rows

    def mend(self, tags: np.ndarray, marks: Marks) -> np.ndarray:
        """After the cuts at seams, makes forced spans whole and gives others their right copies."""
        tags = np.where(marks.forced < 0, self.tags.origins[tags], marks.forced)
        openers = np.maximum.accumulate(np.arange(len(tags)) * ~self._continues[tags])
        firsts = marks.places == Place.FIRST
        match = firsts.cumsum()
        tracked = firsts[openers] & (match[openers] == match)
        return self.tags.tracked[marks.places * tracked, tags]
