"""Tag scores to spans, as `serving.graph.decoder` finds them."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from tfmtmd.dictionary.tables import Dictionary
from tfmtmd.dictionary.tracking import Tags
from tfmtmd.kernels.crf import Chain
from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging.constraints import Constraints, Marks
from tfmtmd.tagging.ranking import Ranker
from tfmtmd.text.tagset import CLOSING, OPENING
from tfmtmd.text.units import Units, places
from tfmtmd.text.windows import Windows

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


class _Slots(NamedTuple):
    """Some chains end to end, as the CRF is to see them."""

    scores: np.ndarray
    allowed: np.ndarray
    lengths: np.ndarray
    marks: Marks | None


class Decoder:
    """One of a model's CRFs, with what a dictionary asks of it."""

    def __init__(self, model: StoredModel, head: str, dictionary: Dictionary | None = None) -> None:
        tagset: Tags = model.config.heads[head]
        size = len(model.config.heads[head].names)
        weights = [
            model.weight(f"crf_{head}/transitions", size, size),
            model.weight(f"crf_{head}/starts", size),
            model.weight(f"crf_{head}/ends", size),
        ]
        self._constraints = None
        if dictionary and head in dictionary.heads:
            self._constraints = Constraints(dictionary.alphabet, dictionary.heads[head])
            tagset, weights = (
                self._constraints.tags,
                list(map(self._constraints.tags.widen, weights)),
            )
        legal = tagset.legal_transitions(), tagset.legal_starts(), tagset.legal_ends()
        self._chain = Chain(*legal, *weights)
        self._moves = legal[0]
        self._ranker = Ranker(*map(_barred, legal, weights))
        self._allowed = tagset.allowed_by_situation()
        self._opens, self._closes = tagset.has_role("BS"), tagset.has_role("ES")
        self._continues, self._inside = tagset.has_role("IE"), tagset.has_role("BIES")
        self._opening = tagset.with_roles(OPENING)
        self._closing = tagset.with_roles(CLOSING)
        self._labels = np.array(tagset.labels, object)[tagset.label_indices()]

    def find(
        self, scores: np.ndarray, units: Units, windows: Windows, probabilities: bool
    ) -> Found:
        slots, tags, kept = self._best_path(scores, units, windows, self._mark(units))
        by_unit, terms = tags[kept], None
        if probabilities and self._opens[by_unit].any():
            terms = self._weigh(slots, tags)[0][kept]
        return self._spans(by_unit, terms, units.counts, units.starts, units.ends)

    def confidences(self, scores: np.ndarray, units: Units, windows: Windows) -> np.ndarray:
        """Returns for each text the least probability of a span, or of a unit outside all spans."""
        least = np.ones(len(units.counts))
        slots, tags, kept = self._best_path(scores, units, windows, self._mark(units))
        firsts = np.flatnonzero(~self._continues[tags[kept]])
        chances = np.exp(np.add.reduceat(self._weigh(slots, tags)[0][kept], firsts))
        np.minimum.at(least, places(units.counts)[0][firsts], chances)
        return least

    def readings(
        self, scores: np.ndarray, units: Units, windows: Windows, count: int
    ) -> Iterator[list[tuple[Found, float]]]:
        """Yields for each text the spans of its best paths, and the probability of each path.

        A text is one chain however long it is. Each unit has the scores of the window that
        speaks for it in `find`.
        """
        marks = self._mark(units)
        kept = self._best_path(scores, units, windows, marks)[2]
        scores, situations = scores[kept], _situations(units, windows)[kept]
        for first, last in itertools.pairwise([0, *units.counts.cumsum()]):
            own, lengths = slice(first, last), np.array([last - first])
            slots = self._slots(scores[own], situations[own], lengths, marks and marks.at(own))
            yield list(self._readings(count, slots, units.starts[own], units.ends[own]))

    def marginals(self, scores: np.ndarray, units: Units, windows: Windows, least: float) -> Found:
        """Returns every span with a probability of at least `least`, so some may overlap.

        A text is one chain, as in `readings`. A dictionary has no say.
        """
        kept = self._best_path(scores, units, windows, None)[2]
        allowed = self._allowed.take(_situations(units, windows)[kept], axis=0)
        alone, onward = self._chain.marginals(scores[kept], allowed, units.counts)
        firsts, tags = np.nonzero((alone >= least) & self._opens)
        lasts, chances, done = firsts, alone[firsts, tags], []
        while True:  # Each open span grows by a unit, to each tag that may follow.
            closed = self._closes[tags]
            done.append([each[closed] for each in (firsts, lasts, tags, chances)])
            row, following = np.nonzero(self._moves[tags] & ~closed[:, None])
            if not len(row):
                break
            chances = chances[row] * onward(lasts[row] + 1, tags[row], following)
            grown = firsts[row], lasts[row] + 1, following, chances
            firsts, lasts, tags, chances = (each[chances >= least] for each in grown)
        found = list(map(np.concatenate, zip(*done, strict=True)))
        firsts, lasts, tags, chances = (each[found[0].argsort(kind="stable")] for each in found)
        return self._found(
            firsts, lasts, tags, chances.tolist(), units.counts, units.starts, units.ends
        )

    def _readings(
        self, count: int, slots: _Slots, starts: np.ndarray, ends: np.ndarray
    ) -> Iterator[tuple[Found, float]]:
        best = None
        for tags, loss in self._ranker.best_paths(_barred(slots.allowed, slots.scores), count):
            terms, onward = self._weigh(slots, tags)
            # Counted from the best path, rounding cannot put the probabilities out of order.
            best = onward.sum(dtype=float) if best is None else best
            yield self._spans(tags, terms, slots.lengths, starts, ends), math.exp(best - loss)

    def _mark(self, units: Units) -> Marks | None:
        return self._constraints.mark(units) if self._constraints else None

    def _slots(
        self, scores: np.ndarray, situations: np.ndarray, lengths: np.ndarray, marks: Marks | None
    ) -> _Slots:
        if self._constraints and marks:
            scores, situations = self._constraints.steer(scores, situations, lengths, marks)
        return _Slots(scores, self._allowed.take(situations, axis=0), lengths, marks)

    def _best_path(
        self, scores: np.ndarray, units: Units, windows: Windows, marks: Marks | None
    ) -> tuple[_Slots, np.ndarray, slice | np.ndarray]:
        """Returns the windows' slots, each one's best tag, and whether it speaks for its unit."""
        marks = marks and marks.at(windows.units)
        slots = self._slots(scores, _situations(units, windows), windows.lengths, marks)
        tags = self._chain.best_path(slots.scores, slots.allowed, slots.lengths)
        if not windows.overlap:
            return slots, tags, slice(None)
        # A span that crosses a seam is cut there.
        kept, after, before = windows.join(self._continues[tags])
        tags[after] = self._opening[tags[after]]
        tags[before] = self._closing[tags[before]]
        return (
            slots,
            self._constraints.mend(tags, marks) if self._constraints and marks else tags,
            kept,
        )

    def _weigh(self, slots: _Slots, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns what adds up to the log-probability of a span or a unit outside, and of all."""
        first, onward = self._chain.path_log_probs(slots.scores, slots.allowed, tags, slots.lengths)
        terms = np.where(self._continues[tags], onward, first)
        if slots.marks:
            terms[slots.marks.forced >= 0] = 0
        return terms, onward

    def _spans(
        self,
        tags: np.ndarray,
        terms: np.ndarray | None,
        counts: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
    ) -> Found:
        firsts, lasts = self._opens[tags].nonzero()[0], self._closes[tags].nonzero()[0]
        chances: list[float] | list[None] = [None] * len(firsts)
        if terms is not None:
            chances = np.exp(np.add.reduceat(terms * self._inside[tags], firsts)).tolist()
        return self._found(firsts, lasts, tags[firsts], chances, counts, starts, ends)

    def _found(
        self,
        firsts: np.ndarray,
        lasts: np.ndarray,
        tags: np.ndarray,
        chances: list[float] | list[None],
        counts: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
    ) -> Found:
        """Takes each span's first and last unit and one of its tags, and then what `Units` has."""
        return Found(
            counts=np.diff(firsts.searchsorted(counts.cumsum()), prepend=0).tolist(),
            starts=starts[firsts].tolist(),
            ends=ends[lasts].tolist(),
            labels=self._labels[tags].tolist(),
            probabilities=chances,
        )


def _barred(legal: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.where(legal, scores, -np.inf)


def _situations(units: Units, windows: Windows) -> np.ndarray:
    """Returns each slot's row of `Tagset.allowed_by_situation`."""
    # A window that starts or ends inside a token must still be able to start or end a span there.
    glued = np.append(units.glued[windows.units], False)
    glued[windows.firsts] = False
    others = 4 * units.after_space[windows.units] + 8 * units.text.spaces[windows.units]
    return glued[:-1] + 2 * glued[1:] + others
