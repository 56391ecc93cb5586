"""Cuts long texts into overlapping windows and joins them again, like `serving.graph.windows`."""

import numpy as np

from tfmtmd.text.rules import TextRules
from tfmtmd.text.units import places


class Windows:
    """The windows over some passages, laid end to end. A place in that layout is a slot.

    Attributes:
        lengths: How many slots each window has.
        firsts: The first slot of each window.
        units: Indexes the units by slot.
        overlap: Whether any passage has more than one window.
    """

    def __init__(self, rules: TextRules, counts: np.ndarray) -> None:
        self._shared, self._stride = rules.overlap, rules.window - rules.overlap
        self.overlap = bool(counts.max(initial=0) > rules.window)
        self.lengths = counts[counts > 0]
        self.units: slice | np.ndarray = slice(None)
        if self.overlap:
            needed = np.maximum(-(-(counts - rules.overlap) // self._stride), 1)
            text, rank = places(np.where(counts > 0, needed, 0))
            self._later = rank.nonzero()[0]
            self.lengths = np.minimum(counts[text] - rank * self._stride, rules.window)
            first_units = (counts.cumsum() - counts)[text] + rank * self._stride
            self.units = first_units.repeat(self.lengths) + places(self.lengths)[1]
        self.firsts = self.lengths.cumsum() - self.lengths

    def join(self, tags: np.ndarray, continues: np.ndarray) -> tuple[np.ndarray, ...]:
        """Chooses where each window that overlaps the next hands over to it.

        Args:
            tags: The best tag of each slot.
            continues: For each slot, whether its tag continues a span.

        Returns:
            For each slot whether it speaks for its unit; and at each seam where spans must be cut,
            the first such slot after it, and the last before it.
        """
        shared = np.arange(self._shared)
        ours = self.firsts[self._later, None] + shared
        theirs = self.firsts[self._later - 1, None] + self._stride + shared
        alike = (tags[ours - 1] == tags[theirs - 1]) & (shared > 0)
        harm = (continues[ours] | continues[theirs]) * (2 - alike)
        seams = (harm * self._shared + abs(shared - self._shared // 2)).argmin(axis=1)
        kept = np.ones(len(continues), bool)
        kept[ours], kept[theirs] = shared >= seams[:, None], shared < seams[:, None]
        cuts = harm.min(axis=1) > 1
        return kept, (ours[:, 0] + seams)[cuts], (theirs[:, 0] + seams - 1)[cuts]
