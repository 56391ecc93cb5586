"""Chooses the units that DARep gives a vector: pivots, and each domain's non-pivots."""

from typing import NamedTuple

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.vectors.spool import Spool

MOST_CHOSEN = 500
"""Of the pivots, and of each domain's non-pivots."""

_LOWEST_FLOOR, _HIGHEST_FLOOR = 5, 50
_UNITS_PER_OCCURRENCE = 20_000
_MOST_STOP_WORDS = 100
_SHARED_PER_STOP_WORD = 10


class Choice(NamedTuple):
    """Each list has its best unit first."""

    pivots: list[str]
    target_only: list[str]
    source_only: list[str]
    stop_words: frozenset[str]


def floor(spool: Spool) -> int:
    """How often a unit must occur to be in a domain: once in 20,000 units, from 5 to 50 times."""
    return min(max(spool.total // _UNITS_PER_OCCURRENCE, _LOWEST_FLOOR), _HIGHEST_FLOOR)


def choose(target: Spool, source: Spool) -> Choice:
    """Ranks units by their NPMI with the domains. The spools hold every unit, however rare.

    Stop words are the units without a letter, and the most frequent tenth of the other shared
    ones, 100 at most. A shared unit is as frequent as in the domain where it is rarer.
    """
    spools = (target, source)
    frequent = [spool.words[: np.count_nonzero(spool.counts >= floor(spool))] for spool in spools]
    words = list(dict.fromkeys(frequent[0] + frequent[1]))
    counts = np.array([_counts(words, spool) for spool in spools])
    shares = counts / [[spool.total] for spool in spools]
    in_target, in_source = counts >= [[floor(spool)] for spool in spools]

    def best(eligible: np.ndarray, scores: np.ndarray, most: int = MOST_CHOSEN) -> np.ndarray:
        found = np.flatnonzero(eligible & ~stops)
        return found[np.argsort(-scores[found], kind="stable")[:most]]

    stops = np.array([not any(map(str.isalpha, word)) for word in words], bool)
    shared = in_target & in_source & ~stops
    common = min(int(shared.sum()) // _SHARED_PER_STOP_WORD, _MOST_STOP_WORDS)
    stops[best(shared, shares.min(axis=0), common)] = True

    scores = npmi(shares)
    ranked = (
        best(shared, scores.min(axis=0)),
        best(~in_source & (scores[0] > 0), scores[0]),
        best(~in_target & (scores[1] > 0), scores[1]),
    )
    pivots, target_only, source_only = ([words[index] for index in part] for part in ranked)
    if not pivots:
        raise UserError(
            f"DARep finds no pivots: nothing with a letter occurs both {floor(target)} times in "
            f"the target and {floor(source)} times in the source. Give more text, in one language."
        )
    stop_words = frozenset(words[index] for index in np.flatnonzero(stops))
    return Choice(pivots, target_only, source_only, stop_words)


def npmi(shares: np.ndarray) -> np.ndarray:
    """Turns each unit's share of each domain, `[domains, units]`, into its NPMI with that domain.

    The domains count as equally likely, whatever their sizes.
    """
    joint = np.maximum(shares / len(shares), np.finfo(float).tiny)
    return np.log(joint * len(shares) / joint.sum(axis=0)) / -np.log(joint)


def _counts(words: list[str], spool: Spool) -> list[int]:
    known = dict(zip(spool.words, spool.counts.tolist(), strict=True))
    return [known.get(word, 0) for word in words]
