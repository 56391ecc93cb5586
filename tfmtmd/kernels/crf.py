"""Viterbi and forward-backward for a linear-chain CRF, over the legal transitions only.

Sums over paths are kept as logarithms, but added up as float64 weights, so that a transition costs
one product and no exponential. A sum too small for that is taken again in log space.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfmtmd.kernels.compiling import compiled
from tfmtmd.kernels.threads import in_parallel, runs, thread_count

_ILLEGAL = np.float32(-1e30)
_FORBIDDEN = np.float32(-1e20)  # So a mask that leaves no path still gives a legal one.
_LOG_RANGE = 230
_TINY = math.exp(-_LOG_RANGE)
_SCORES_PER_RUN, _SCORES_WORTH_A_THREAD = 1 << 17, 1 << 13


class _Transitions(NamedTuple):
    """The legal transitions, sorted by target and then by source."""

    sources: np.ndarray
    targets: np.ndarray
    scores: np.ndarray


class Chain:
    """A CRF's weights, and the constraints that `layers.CRF` takes."""

    def __init__(
        self,
        legal_transitions: np.ndarray,
        legal_starts: np.ndarray,
        legal_ends: np.ndarray,
        transitions: np.ndarray,
        starts: np.ndarray,
        ends: np.ndarray,
    ) -> None:
        targets, sources = np.array(legal_transitions.T.nonzero(), np.uint32)
        self._legal = _Transitions(sources, targets, transitions[sources, targets])
        self._transitions = np.where(legal_transitions, transitions, _ILLEGAL).astype(float)
        self._starts = np.where(legal_starts, starts, _ILLEGAL)
        self._ends = np.where(legal_ends, ends, _ILLEGAL)

    def best_path(self, scores: np.ndarray, allowed: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Returns the most probable tag of each position (Viterbi); of equals, the first."""
        count = scores.shape[1]
        tags = np.empty(len(scores), np.int32)
        firsts = np.searchsorted(self._legal.targets, np.arange(count + 1)).astype(np.uint32)

        def decode(own: slice, lengths: np.ndarray) -> None:
            came_from = np.empty((lengths.max(initial=0), count), np.uint32)
            arguments = (self._starts, self._ends, scores[own], allowed[own], lengths, tags[own])
            _viterbi(self._legal, firsts, *arguments, came_from, np.empty((2, count), np.float32))

        halves = runs(lengths, max(len(scores) // 2, _SCORES_WORTH_A_THREAD // count))
        in_parallel([functools.partial(decode, *run) for run in halves], thread_count() > 1)
        return tags

    def path_log_probs(
        self, scores: np.ndarray, allowed: np.ndarray, tags: np.ndarray, lengths: np.ndarray
    ) -> list[np.ndarray]:
        """Returns log P(tag) and log P(tag | tag before) along `tags`."""
        first, onward = np.empty(len(tags), np.float32), np.empty(len(tags), np.float32)
        for run, its_lengths in runs(lengths[lengths > 0], _SCORES_PER_RUN // scores.shape[1]):
            masked = np.where(allowed[run], scores[run], _FORBIDDEN)
            *sums, totals = self._forward_backward(masked, its_lengths)
            path = tags[run]
            own, before, after = (values[np.arange(len(path)), path] for values in sums)
            first[run] = before + own + after - np.repeat(totals, its_lengths)
            onward[run][1:] = (
                self._transitions[path[:-1], path[1:]] + (own + after)[1:] - after[:-1]
            )
            firsts = _ends_of(its_lengths)[0]
            onward[run][firsts] = first[run][firsts]
        return [np.minimum(first, 0), np.minimum(onward, 0)]

    def marginals(
        self, scores: np.ndarray, allowed: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]]:
        """Returns each tag's probability, and the function for that of a tag given the one before.

        That takes positions, the tags before them, and the tags at them.
        """
        lengths = lengths[lengths > 0]
        masked = np.where(allowed, scores, _FORBIDDEN)
        own, before, after, totals = self._forward_backward(masked, lengths)

        def onward(at: np.ndarray, last: np.ndarray, tag: np.ndarray) -> np.ndarray:
            ahead = own[at, tag] + after[at, tag] - after[at - 1, last]
            return np.exp(self._transitions[last, tag] + ahead)

        return np.exp(before + own + after - np.repeat(totals, lengths)[:, None]), onward

    @np.errstate(all="ignore")  # A run that diverges is told by its loss.
    def log_likelihood(
        self, scores: np.ndarray, tags: np.ndarray, lengths: np.ndarray
    ) -> list[np.ndarray]:
        """Returns the summed log-probability of `tags`.

        Its gradients follow, for the scores, the transitions, the starts and the ends: each is how
        often `tags` uses a weight, less how often the model expects to.
        """
        lengths, positions = lengths[lengths > 0].astype(int), np.arange(len(tags))
        own, total, marginals, moves = self._expectations(scores, lengths)
        followed = np.delete(positions, _ends_of(lengths)[1])
        taken = tags[followed], tags[followed + 1]
        value = own[positions, tags].sum() + self._transitions[taken].sum() - total

        d_scores, d_transitions = -marginals, -moves
        d_scores[positions, tags] += 1
        np.add.at(d_transitions, taken, 1)
        return _with_edges(value, d_scores, d_transitions, lengths)

    @np.errstate(all="ignore")
    def log_likelihood_within(
        self, scores: np.ndarray, allowed: np.ndarray, lengths: np.ndarray
    ) -> list[np.ndarray]:
        """Like `log_likelihood`, for all paths together that take only `allowed` tags."""
        lengths = lengths[lengths > 0].astype(int)
        _, *within = self._expectations(np.where(allowed, scores, _FORBIDDEN), lengths)
        _, *overall = self._expectations(scores, lengths)
        value, d_scores, d_transitions = (a - b for a, b in zip(within, overall, strict=True))
        return _with_edges(value, d_scores, d_transitions, lengths)

    @np.errstate(all="ignore")
    def expected_log_likelihood(
        self, scores: np.ndarray, marginals: np.ndarray, lengths: np.ndarray
    ) -> list[np.ndarray]:
        """Like `log_likelihood`, on average over paths that have these `marginals`.

        See `layers.chain.expected_score` for the moves between them.
        """
        lengths, marginals = lengths[lengths > 0].astype(int), marginals.astype(np.float32)
        own, total, expected, moves = self._expectations(scores, lengths)
        followed = np.delete(np.arange(len(own)), _ends_of(lengths)[1])
        leaving, arriving = marginals[followed], marginals[followed + 1]
        legal = (self._transitions > _FORBIDDEN).astype(np.float32)
        leaving /= np.maximum(np.einsum("nt,st->ns", arriving, legal), 1e-9)
        taken = legal * np.einsum("ns,nt->st", leaving, arriving)
        value = (marginals * own).sum() + (taken * self._transitions).sum() - total
        return _with_edges(value, marginals - expected, taken - moves, lengths)

    def _expectations(self, scores: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        """Returns the scores with starts and ends, log Z, and the expected tags and transitions."""
        own, before, after, totals = self._forward_backward(scores, lengths)
        after = after - np.repeat(totals, lengths)[:, None]
        followed = np.delete(np.arange(len(own)), _ends_of(lengths)[1])
        moves = self._expected_transitions((before + own)[followed], (own + after)[followed + 1])
        return own, totals.sum(), np.exp(before + own + after), moves

    def _forward_backward(self, scores: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        """Runs forward-backward over sequences that are not empty.

        Returns:
            As logarithms: for each position and tag its own weight, that of all paths that lead to
            it and that of all that go on from it; and for each sequence the weight of all paths.
        """
        own, (firsts, lasts) = scores.astype(float), _ends_of(lengths)
        own[firsts] += self._starts
        own[lasts] += self._ends
        sources, targets, moves = self._legal
        best = float(moves.max())
        weights, (before, after) = np.exp(moves.astype(float) - best), np.zeros((2, *own.shape))

        def accumulate(
            moves: _Transitions, starts: np.ndarray, step: int, sums: np.ndarray
        ) -> None:
            _accumulate(
                moves, weights, best, own, starts, lengths, step, sums, np.empty((2, own.shape[1]))
            )

        jobs = [
            functools.partial(accumulate, self._legal, firsts, 1, before),
            functools.partial(accumulate, _Transitions(targets, sources, moves), lasts, -1, after),
        ]
        in_parallel(jobs, worth_it=own.size > _SCORES_WORTH_A_THREAD and thread_count() > 1)
        return own, before, after, np.logaddexp.reduce(before[lasts] + own[lasts], axis=1)

    def _expected_transitions(self, leaving: np.ndarray, arriving: np.ndarray) -> np.ndarray:
        """Sums `exp(leaving[n, source] + transition + arriving[n, target])` over `n`."""
        top, best = leaving.max(axis=1, keepdims=True), self._transitions.max()
        leaving, arriving, moves = leaving - top, arriving + top + best, self._transitions - best
        safe = arriving.max(axis=1) < _LOG_RANGE
        # Not a matrix product, which would wake the threads of NumPy's library.
        pairs = np.einsum("ns,nt->st", np.exp(leaving[safe]), np.exp(arriving[safe]))
        others = zip(leaving[~safe], arriving[~safe], strict=True)
        return sum((np.exp(a[:, None] + moves + b) for a, b in others), pairs * np.exp(moves))


def _ends_of(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the first and the last position of each sequence."""
    ends = np.cumsum(lengths)
    return ends - lengths, ends - 1


def _with_edges(
    value: np.ndarray, d_scores: np.ndarray, d_transitions: np.ndarray, lengths: np.ndarray
) -> list[np.ndarray]:
    """Adds the gradients of the starts and the ends."""
    edges = (d_scores[positions].sum(0) for positions in _ends_of(lengths))
    return [np.asarray(each, np.float32) for each in (value, d_scores, d_transitions, *edges)]


@compiled
def _viterbi(
    moves: _Transitions,
    firsts: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    scores: np.ndarray,
    allowed: np.ndarray,
    lengths: np.ndarray,
    tags: np.ndarray,
    came_from: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Writes `tags`. The transitions into tag `t` are those from `firsts[t]` to `firsts[t + 1]`."""
    sources, _, weights = moves
    best, entering = scratch[0], scratch[1]
    start = 0
    for length in lengths:
        for step in range(length):
            top = np.float32(-np.inf)
            for tag in range(len(best)):
                value, source = (_ILLEGAL if step else starts[tag]), np.uint32(0)
                for move in range(firsts[tag], firsts[tag + 1] if step else firsts[tag]):
                    other = best[sources[move]] + weights[move]
                    source = sources[move] if other > value else source
                    value = other if other > value else value
                value += scores[start + step, tag] if allowed[start + step, tag] else _FORBIDDEN
                value += ends[tag] if step == length - 1 else np.float32(0)
                entering[tag], came_from[step, tag] = value, source
                top = value if value > top else top
            for tag in range(len(best)):
                best[tag] = entering[tag] - top
        last = 0
        for tag in range(len(best)):
            last = tag if best[tag] > best[last] else last
        for step in range(length - 1, -1, -1):
            tags[start + step] = last
            last = came_from[step, last]
        start += length


@compiled
def _accumulate(
    moves: _Transitions,
    weights: np.ndarray,
    best_score: float,
    own: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    step: int,
    sums: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Writes the log weight of all paths that lead to each tag, from `starts` on by `step`.

    `weights` are those of the transitions, relative to the best one.
    """
    sources, targets, scores = moves
    relative, totals = scratch[0], scratch[1]
    for sequence in range(len(lengths)):
        for done in range(lengths[sequence] - 1):
            last = np.uintp(starts[sequence] + done * step)
            at = np.uintp(starts[sequence] + (done + 1) * step)
            top = -np.inf
            for tag in range(len(totals)):
                relative[tag], totals[tag] = sums[last, tag] + own[last, tag], 0.0
                top = relative[tag] if relative[tag] > top else top
            for tag in range(len(totals)):
                relative[tag] = math.exp(relative[tag] - top)
            for move in range(len(weights)):
                totals[targets[move]] += relative[sources[move]] * weights[move]
            any_tiny = False
            for tag in range(len(totals)):
                if totals[tag] > _TINY:
                    sums[at, tag] = math.log(totals[tag]) + top + best_score
                else:
                    sums[at, tag], any_tiny = _ILLEGAL, True
            # Partial labels put most tags out of reach, so one pass serves them all.
            for move in range(len(weights) if any_tiny else 0):
                if not totals[targets[move]] > _TINY:
                    way = sums[last, sources[move]] + own[last, sources[move]] + scores[move]
                    sums[at, targets[move]] = np.logaddexp(sums[at, targets[move]], way)
