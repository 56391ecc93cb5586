"""The tags that agree with partial labels."""

from collections.abc import Collection, Sequence

import numpy as np

from tfmtmd.text.spans import Span, Unknown
from tfmtmd.text.tagset import Tagset
from tfmtmd.training.targets import AllowedTags, Tags, Target


class TagSets:
    """Numbers the sets of tags that a unit may take, so that an example keeps an integer a unit.

    Args:
        tagset: That of the CRF.
        annotates: The labels that the corpus looked for; None for all.

    Attributes:
        sets: Booleans `[numbers, tags]`. First comes each tag alone, under its own index; then
            each for a span that may start earlier, that may end later, and that may do both.
    """

    def __init__(self, tagset: Tagset, annotates: Collection[str] | None) -> None:
        self._tagset, self._count = tagset, len(tagset.names)
        alone = np.eye(self._count, dtype=bool)
        earlier = alone | alone[tagset.with_roles({"B": "I", "S": "E"})]
        later = alone | alone[tagset.with_roles({"E": "I", "S": "B"})]
        free = [
            index
            for index, label in enumerate(tagset.labels)
            if annotates is not None and label not in annotates
        ]
        unlabelled = np.isin(tagset.label_indices(), [-1, *free])
        self.sets = np.vstack(
            [alone, earlier, later, earlier @ later, np.ones_like(unlabelled), unlabelled]
        )
        self._unknown, self._unlabelled = 4 * self._count, 4 * self._count + 1 if free else 0

    def encode(self, spans: Sequence[Span], unknown: Sequence[Unknown], length: int) -> np.ndarray:
        """Returns the number of each unit's set. The spans as they stand are an agreeing path."""
        numbers = self._tagset.encode(spans, length)
        if self._unlabelled and not self._tagset.tiles:
            numbers[numbers == 0] = self._unlabelled
        starts, ends = {span.start for span in spans}, {span.end for span in spans}
        for start, end, joins_before, joins_after in unknown:
            numbers[start:end] = self._unknown
            if joins_after and end in starts:
                numbers[end] += self._count
            if joins_before and start in ends:
                numbers[start - 1] += 2 * self._count
        return numbers

    def target(self, numbers: np.ndarray) -> Target:
        """A batch whose labels happen to be whole takes the cheaper loss."""
        return Tags(numbers) if numbers.max() < self._count else AllowedTags(self.sets[numbers])
