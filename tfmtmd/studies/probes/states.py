"""The states of a chain, and how their paths encode spans."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from tfmtmd.text.spans import Span
from tfmtmd.text.tagset import Tagset

_BEFORE, _AFTER, _NO_SCOPE = "<", ">", "O"


@dataclasses.dataclass(frozen=True, eq=False)
class States:
    """Each state has a role and a label. B, I, E and S lie in a span; any other role is outside.

    Attributes:
        roles: For each state, a character.
        labels: For each state, the label of its span or scope; "" if it has none.
        transitions: Booleans `[from, to]`: the legal transitions.
        starts: The states in which a path may start.
        ends: Those in which it may end.
    """

    roles: np.ndarray
    labels: np.ndarray
    transitions: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of_spans(cls, labels: Sequence[str]) -> "States":
        """The tagger's own tags."""
        tags = Tagset(tuple(labels))
        roles, names = zip(*((name[0], name[2:]) for name in tags.names), strict=True)
        legal = tags.legal_transitions(), tags.legal_starts(), tags.legal_ends()
        return cls(np.array(roles), np.array(names), *legal)

    @classmethod
    def of_tokens(cls, labels: Sequence[str]) -> "States":
        """A label for each token, as in part-of-speech tagging."""
        free = np.ones(len(labels), bool)
        return cls(np.full(len(labels), "S"), np.array(labels), np.outer(free, free), free, free)

    @classmethod
    def of_scopes(cls, polarities: Sequence[str], may_be_empty: bool) -> "States":
        """Li and Lu's (2017) sentiment scopes, which tile a sentence and hold one target each.

        A scope is any words before its target, the target, and any words after it, all of one
        polarity. Where one scope gives way to the next is latent.

        Args:
            polarities: The targets' labels.
            may_be_empty: Adds a state for all tokens of a sentence that has no target.
        """
        pairs = list(itertools.product(polarities, f"{_BEFORE}BIES{_AFTER}"))
        labels, roles = map(np.array, zip(*pairs + [("", _NO_SCOPE)] * may_be_empty, strict=True))

        def moves(sources: str, targets: str) -> np.ndarray:
            return np.outer(np.isin(roles, list(sources)), np.isin(roles, list(targets)))

        opening, closing = f"{_BEFORE}BS", f"ES{_AFTER}"
        within = moves(_BEFORE, opening) | moves("BI", "IE") | moves(closing, _AFTER)
        within = (within | moves(_NO_SCOPE, _NO_SCOPE)) & (labels[:, None] == labels)
        edges = (np.isin(roles, [*each, _NO_SCOPE]) for each in (opening, closing))
        return cls(roles, labels, within | moves(closing, opening), *edges)

    @property
    def outside(self) -> np.ndarray:
        return ~np.isin(self.roles, list("BIES"))

    def agreeing(self, spans: Sequence[Iterable[Span]], edges: np.ndarray) -> np.ndarray:
        """Returns booleans `[tokens, states]`: the states that agree with each sentence's spans."""
        allowed = np.tile(self.outside, (edges[-1], 1))
        index = {pair: n for n, pair in enumerate(zip(self.roles, self.labels, strict=True))}
        for first, its_spans in zip(edges, spans, strict=False):
            for start, end, label in its_spans:
                roles = "S" if end - start == 1 else "B" + "I" * (end - start - 2) + "E"
                allowed[first + start : first + end] = False
                for position, role in enumerate(roles, first + start):
                    allowed[position, index[role, label]] = True
        return allowed

    def spans(self, path: np.ndarray) -> list[Span]:
        """Returns the spans of one sentence's path."""
        roles = self.roles[path]
        firsts, lasts = (np.flatnonzero((roles == role) | (roles == "S")) for role in "BE")
        return [
            Span(int(first), int(last) + 1, str(self.labels[path[first]]))
            for first, last in zip(firsts, lasts, strict=True)
        ]


def ties(*kinds: np.ndarray) -> np.ndarray:
    """Returns `[classes, states]`: a class for each value but "" in each array, and who is in it.

    A feature has a weight for each class, and gives a state the sum of those of its classes.
    """
    rows = [kind == value for kind in kinds for value in np.unique(kind) if value]
    return np.array(rows, np.float32)
