"""Tag scores to spans, as `serving.graph.decoder` finds them."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from tfmtmd.dictionary.tables import Dictionary
from tfmtmd.dictionary.tracking import Tags
from tfmtmd.kernels.crf import Chain
from tfmtmd.kernels.threads import runs
from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging.constraints import Constraints, Marks
from tfmtmd.tagging.network import MOST_SCORES, Scores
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

    def find(self, scores: Scores, units: Units, windows: Windows, probabilities: bool) -> Found:
        tags, terms, kept = self._decode(scores, units, windows, self._mark(units), probabilities)
        own = terms[kept] if probabilities else None
        return self._spans(tags[kept], own, units.counts, units.starts, units.ends)

    def confidences(self, scores: Scores, units: Units, windows: Windows) -> np.ndarray:
        """Returns for each text the least probability of a span, or of a unit outside all spans."""
        least = np.ones(len(units.counts))
        tags, terms, kept = self._decode(scores, units, windows, self._mark(units), weighs=True)
        firsts = np.flatnonzero(~self._continues[tags[kept]])
        chances = np.exp(np.add.reduceat(terms[kept], firsts))
        np.minimum.at(least, places(units.counts)[0][firsts], chances)
        return least

    def readings(
        self, scores: Scores, units: Units, windows: Windows, count: int
    ) -> Iterator[list[tuple[Found, float]]]:
        """Yields for each text the spans of its best paths, and the probability of each path.

        A passage is one chain however long it is. Each unit has the scores of the window that
        speaks for it in `find`.
        """
        marks, whole = self._mark(units), scores[:]
        kept = self._decode(whole, units, windows, marks, weighs=False)[2]
        whole, situations = whole[kept], _situations(units, windows)[kept]
        for first, last in itertools.pairwise([0, *units.counts.cumsum()]):
            own = slice(first, last)
            lengths = np.diff(np.flatnonzero(units.breaks[own]), append=last - first)
            slots = self._slots(whole[own], situations[own], lengths, marks and marks.at(own))
            yield list(self._readings(count, slots, units.starts[own], units.ends[own]))

    def marginals(self, scores: Scores, units: Units, windows: Windows, least: float) -> Found:
        """Returns every span with a probability of at least `least`, so some may overlap.

        Each text must be one passage. A dictionary has no say.
        """
        scores = scores[:]
        kept = self._decode(scores, units, windows, None, weighs=False)[2]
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
        best, counts = None, np.array([len(starts)])
        barred = _barred(slots.allowed, slots.scores)
        for tags, loss in self._ranker.best_paths(barred, slots.lengths, count):
            terms, onward = self._weigh(slots, tags)
            # Counted from the best path, rounding cannot put the probabilities out of order.
            best = onward.sum(dtype=float) if best is None else best
            tags = self._mended(tags, slots.marks) if len(slots.lengths) > 1 else tags
            yield self._spans(tags, terms, counts, starts, ends), math.exp(best - loss)

    def _mark(self, units: Units) -> Marks | None:
        return self._constraints.mark(units) if self._constraints else None

    def _slots(
        self, scores: np.ndarray, situations: np.ndarray, lengths: np.ndarray, marks: Marks | None
    ) -> _Slots:
        if self._constraints and marks:
            scores, situations = self._constraints.steer(scores, situations, lengths, marks)
        return _Slots(scores, self._allowed.take(situations, axis=0), lengths, marks)

    def _decode(
        self, scores: Scores, units: Units, windows: Windows, marks: Marks | None, weighs: bool
    ) -> tuple[np.ndarray, np.ndarray, slice | np.ndarray]:
        """Returns each slot's best tag, its term if it `weighs`, and which speak for their units.

        Only a run of windows at a time has a number for every tag.
        """
        marks, situations = marks and marks.at(windows.units), _situations(units, windows)
        tags, terms = np.empty(len(situations), np.int32), np.zeros(len(situations), np.float32)

        def slots_of(run: slice, lengths: np.ndarray) -> _Slots:
            return self._slots(scores[run], situations[run], lengths, marks and marks.at(run))

        parts = runs(windows.lengths, MOST_SCORES // len(self._opens))
        for run, lengths in parts:
            slots = slots_of(run, lengths)
            tags[run] = self._chain.best_path(slots.scores, slots.allowed, lengths)
            if weighs:
                terms[run] = self._weigh(slots, tags[run])[0]
        if not windows.overlap:
            # A forced phrase may go on into the next sentence.
            is_broken = len(windows.lengths) > np.count_nonzero(units.counts)
            return self._mended(tags, marks) if is_broken else tags, terms, slice(None)

        kept, after, before = windows.join(tags, self._continues[tags])
        tags[after], tags[before] = self._opening[tags[after]], self._closing[tags[before]]
        tags[kept] = self._mended(tags[kept], marks and marks.at(kept))
        cut = np.unique(windows.firsts.searchsorted(np.append(after, before), "right") - 1)
        for window in cut if weighs else ():
            run = slice(first := windows.firsts[window], first + windows.lengths[window])
            terms[run] = self._weigh(slots_of(run, windows.lengths[[window]]), tags[run])[0]
        return tags, terms, kept

    def _mended(self, tags: np.ndarray, marks: Marks | None) -> np.ndarray:
        return self._constraints.mend(tags, marks) if self._constraints and marks else tags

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
        if terms is not None and len(firsts):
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
    return glued[:-1] + 2 * glued[1:] + others + 16 * units.punctuation[windows.units]
