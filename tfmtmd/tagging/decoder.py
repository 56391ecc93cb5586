"""Tag scores to spans, as `model.inference` finds them."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from tfmtmd.kernels.crf import Chain
from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging.units import Units
from tfmtmd.tagging.windows import Windows

T = TypeVar("T")


class Found(NamedTuple):
    """The spans of some texts, end to end. All but `counts` have an entry a span."""

    counts: list[int]
    starts: list[int]
    ends: list[int]
    labels: list[str]
    probabilities: list[float] | list[None]

    def of_each_span(self, by_text: Iterable[T]) -> Iterable[T]:
        """Turns a value for each text into one for each span."""
        return itertools.chain.from_iterable(map(itertools.repeat, by_text, self.counts))

    def by_text(self, of_each_span: list[T]) -> list[list[T]]:
        """Groups a value for each span by text."""
        borders = itertools.pairwise(itertools.accumulate(self.counts, initial=0))
        return [of_each_span[first:last] for first, last in borders]


class Decoder:
    """One of a model's CRFs."""

    def __init__(self, model: StoredModel, head: str) -> None:
        tagset = model.config.heads[head]
        size = len(tagset.names)
        self._chain = Chain(
            *(tagset.legal_transitions(), tagset.legal_starts(), tagset.legal_ends()),
            model.weight(f"crf_{head}/transitions", size, size),
            model.weight(f"crf_{head}/starts", size),
            model.weight(f"crf_{head}/ends", size),
        )
        self._allowed = tagset.allowed_by_situation()
        self._opens, self._closes = tagset.has_role("BS"), tagset.has_role("ES")
        self._continues = tagset.has_role("IE")
        self._opening = tagset.with_roles({"I": "B", "E": "S"})
        self._closing = tagset.with_roles({"B": "S", "I": "E"})
        self._labels = np.array(tagset.labels, object)[tagset.label_indices()]

    def find(
        self, scores: np.ndarray, units: Units, windows: Windows, probabilities: bool
    ) -> Found:
        allowed = self._allowed.take(_situations(units, windows), axis=0)
        tags = self._chain.best_path(scores, allowed, windows.lengths)
        kept: slice | np.ndarray = slice(None)
        if windows.overlap:
            # A span that crosses a seam is cut there.
            kept, after, before = windows.join(self._continues[tags])
            tags[after] = self._opening[tags[after]]
            tags[before] = self._closing[tags[before]]

        by_unit = tags[kept]
        firsts, lasts = self._opens[by_unit].nonzero()[0], self._closes[by_unit].nonzero()[0]
        chances: list[float] | list[None] = [None] * len(firsts)
        if probabilities and len(firsts):
            first, onward = self._chain.path_log_probs(scores, allowed, tags, windows.lengths)
            terms = np.where(self._opens[tags], first, onward * self._continues[tags])
            chances = np.exp(np.add.reduceat(terms[kept], firsts)).tolist()
        return Found(
            counts=np.diff(firsts.searchsorted(units.counts.cumsum()), prepend=0).tolist(),
            starts=units.starts[firsts].tolist(),
            ends=units.ends[lasts].tolist(),
            labels=self._labels[by_unit[firsts]].tolist(),
            probabilities=chances,
        )


def _situations(units: Units, windows: Windows) -> np.ndarray:
    """Returns each slot's row of `Tagset.allowed_by_situation`."""
    # A window that starts or ends inside a token must still be able to start or end a span there.
    glued = np.append(units.glued[windows.units], False)
    glued[windows.firsts] = False
    others = 4 * units.parted[windows.units] + 8 * units.cut.spaces[windows.units]
    return glued[:-1] + 2 * glued[1:] + others
