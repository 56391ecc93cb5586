"""The tags of a CRF that a dictionary steers. No TensorFlow.

A weight is for one whole span, but a chain sees two tags at a time: the E at the end of a match
cannot tell where its span began. So each label that has weights gets copies of B, I and E, which
are taken by just the spans that begin where a weighted match does. Each set of spans still has
exactly one legal sequence, so whatever is exact for a chain stays exact.
"""

import enum
from collections.abc import Sequence

import numpy as np

from tfmtmd.text.tagset import SITUATIONS, Tagset


class Place(enum.IntEnum):
    """Where a unit stands in a weighted match of several units."""

    NONE = 0
    FIRST = 1
    INSIDE = 2
    LAST = 3


PLACES = np.array([Place.INSIDE, Place.FIRST, Place.LAST, Place.NONE], np.int32)
"""By a unit's edges: 1 if it opens its match, plus 2 if it closes it."""

FORCING = SITUATIONS * len(Place)
"""A unit's row is `situation + SITUATIONS * place`, or `FORCING + tag` where a tag is forced."""

# A label's copies, each of the role above it. The last is the I by which a span outgrows its match.
_ROLES = "BIEI"
_COPIES = "biex"
_PLAIN = "-"
_COPIES_BY_PLACE = ("", "b", "ie", "ex")


class TrackingTags:
    """A tagset followed by its copies for some labels. Methods answer as those of `Tagset` do.

    Attributes:
        origins: For each tag, the plain one whose scores it has.
        forced: `[codes, edges]`: the tags of a forced match; see `code_of`. Code 0 has -1.
        tracked: `[places, plain tags]`: what each tag is in a span that began with the match.
        gains: `[rows, tags]`: 1 for the tag that ends exactly a weighted match, and else 0.
    """

    def __init__(self, tagset: Tagset, weighted_labels: Sequence[str]) -> None:
        self._plain, self.labels = tagset, tagset.labels
        index = {name: tag for tag, name in enumerate(tagset.names)}
        copied = [index[f"{role}-{label}"] for label in weighted_labels for role in _ROLES]
        self.origins = np.array([*index.values(), *copied], np.int32)
        self._kinds = np.array([*_PLAIN * len(index), *_COPIES * len(weighted_labels)])

        by_label = ([index[f"{role}-{label}"] for role in "IBES"] for label in self.labels)
        self.forced = np.array([[-1] * 4, [index.get("O", -1)] * 4, *by_label], np.int32)
        self.tracked = np.tile(self.origins[: len(index)], (len(Place), 1))
        for row, kinds in zip(self.tracked, _COPIES_BY_PLACE, strict=True):
            row[self.origins[self._are(kinds)]] = np.flatnonzero(self._are(kinds))
        by_place = np.zeros((len(Place), len(self.origins)), np.float32)
        by_place[Place.NONE], by_place[Place.LAST] = self.has_role("S"), self._are("e")
        self.gains = np.pad(by_place.repeat(SITUATIONS, axis=0), [(0, len(index)), (0, 0)])

    def code_of(self, label: str) -> int:
        """Returns the row of `forced` for a label, or for O."""
        return self.labels.index(label) + 2 if label in self.labels else 1

    def has_role(self, roles: str) -> np.ndarray:
        return self._plain.has_role(roles)[self.origins]

    def with_roles(self, changes: dict[str, str]) -> np.ndarray:
        """Gives plain tags only."""
        return self._plain.with_roles(changes)[self.origins]

    def label_indices(self) -> np.ndarray:
        return self._plain.label_indices()[self.origins]

    def legal_starts(self) -> np.ndarray:
        return self._plain.legal_starts()[self.origins]

    def legal_ends(self) -> np.ndarray:
        return self._plain.legal_ends()[self.origins]

    def legal_transitions(self) -> np.ndarray:
        legal = self._plain.legal_transitions()[np.ix_(self.origins, self.origins)]
        return legal & (self._are("bi")[:, None] == self._are("iex"))

    def allowed_by_situation(self) -> np.ndarray:
        """Returns booleans `[rows, tags]`; see `FORCING`. A forced tag overrules a situation."""
        by_place = np.array([self._are(_PLAIN + kinds) for kinds in _COPIES_BY_PLACE])
        by_place[Place.FIRST, self.origins[self._are("b")]] = False
        free = by_place[:, None] & self._plain.allowed_by_situation()[:, self.origins]
        return np.vstack([*free, np.eye(len(self._plain.names), len(self.origins), dtype=bool)])

    def widen(self, weight: np.ndarray) -> np.ndarray:
        """Gives the copies their share of a CRF's transitions, starts or ends."""
        return weight[np.ix_(*[self.origins] * weight.ndim)]

    def _are(self, kinds: str) -> np.ndarray:
        return np.isin(self._kinds, list(kinds))


Tags = Tagset | TrackingTags
