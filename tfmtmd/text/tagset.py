"""The tags that a CRF uses for a set of labels, and the moves between them that are legal."""

import dataclasses
import functools
from collections.abc import Iterable

import numpy as np

from tfmtmd.text.spans import Span

# What becomes of a role where a span is cut, and must open or close there.
OPENING = {"I": "B", "E": "S"}
CLOSING = {"B": "S", "I": "E"}
SITUATIONS = 32


@dataclasses.dataclass(frozen=True)
class Tagset:
    """B, I, E and S for each label, after O. Each set of spans has exactly one legal sequence.

    Attributes:
        labels: The span labels.
        tiles: Spans cover the whole text, as in segmentation, so there is no O.
        space_rule: Where spans tile, none crosses white space or the edge of a given word; where
            they do not, none starts or ends on white space. Most corpora have no white space to
            learn this from. It is off for one that shows the opposite.
    """

    labels: tuple[str, ...]
    tiles: bool = False
    space_rule: bool = True

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        typed = tuple(f"{role}-{label}" for label in self.labels for role in "BIES")
        return typed if self.tiles else ("O", *typed)

    @functools.cached_property
    def _index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @functools.cached_property
    def _begins(self) -> dict[str, int]:
        return {label: self._index[f"B-{label}"] for label in self.labels}

    def has_role(self, roles: str) -> np.ndarray:
        """Tells for each tag whether its role is among `roles`, such as "BS"."""
        return np.array([name[0] in roles for name in self.names])

    def with_roles(self, changes: dict[str, str]) -> np.ndarray:
        """Returns for each tag the index of the tag with the same label and the changed role."""
        changed = (changes.get(name[0], name[0]) + name[1:] for name in self.names)
        return np.array([self._index[name] for name in changed], np.int32)

    def label_indices(self) -> np.ndarray:
        """Returns each tag's index in `labels`; -1 for O."""
        return (np.arange(len(self.names), dtype=np.int32) - (not self.tiles)) // 4

    def legal_starts(self) -> np.ndarray:
        return self.has_role("OBS")

    def legal_ends(self) -> np.ndarray:
        return self.has_role("OES")

    def legal_transitions(self) -> np.ndarray:
        """Returns booleans `[from, to]`: a span goes on with its label, or a new one may start."""
        labels = self.label_indices()
        inside = np.outer(self.has_role("BI"), self.has_role("IE")) & (labels[:, None] == labels)
        return inside | np.outer(self.legal_ends(), self.legal_starts())

    def legal_on_space(self) -> np.ndarray:
        """Tells for each tag whether white space may take it."""
        if not self.space_rule:
            return self.has_role("OBIES")
        return self.has_role("S" if self.tiles else "OI")

    def allowed_by_situation(self) -> np.ndarray:
        """Returns booleans `[SITUATIONS, tags]`: those that a unit may take.

        Its row is the sum of 1 if it is glued to the unit before, 2 if to the next, 4 if it is
        separated from the one before, 8 if it is white space, and 16 if it is punctuation.
        """
        joining = self.has_role("IE") & (self.tiles and self.space_rule)
        barred = [self.has_role("BS"), self.has_role("ES"), joining, ~self.legal_on_space()]
        barred.append(self.has_role("BS") & (not self.tiles))
        holds = np.arange(SITUATIONS)[:, None] >> np.arange(len(barred)) & 1
        return holds @ barred == 0

    def encode(self, spans: Iterable[Span], length: int) -> np.ndarray:
        """Returns the tag indices of a sequence with these spans."""
        tags, begins = [0] * length, self._begins
        for start, end, label in spans:
            begin = begins[label]
            if end - start == 1:
                tags[start] = begin + 3
                continue
            tags[start], tags[end - 1] = begin, begin + 2
            if end - start > 2:
                tags[start + 1 : end - 1] = [begin + 1] * (end - start - 2)
        return np.array(tags, np.int32)
