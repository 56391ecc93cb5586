"""Finds DARep's examples in a domain: a pivot, a non-pivot near it, and non-pivots that are not."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfmtmd.studies.darep.darep_pivots import floor
from tfmtmd.vectors.spool import LINE_END, Spool

REACH = 5
NEGATIVES = 5
MOST_PAIRS = 100_000
LONGEST_DOCUMENT = 500
"""A document is a line. A longer one, such as a corpus on one line, is cut after so many units."""

_CHUNK = 1 << 18
_NOISE_POWER = 0.75
_MOST_DRAWS = 50
_OTHER = -1


class Pairs(NamedTuple):
    """A domain's examples.

    Attributes:
        examples: A row for each: an index into the pivots, then `1 + NEGATIVES` into the
            non-pivots. An even sample of at most `MOST_PAIRS`.
        found: How many pairs the domain has.
        without_negatives: How many were left out, as their documents hold nearly all non-pivots.
    """

    examples: np.ndarray
    found: int
    without_negatives: int


def find_pairs(
    spool: Spool,
    pivots: Sequence[str],
    non_pivots: Sequence[str],
    stop_words: Collection[str],
    random: np.random.Generator,
) -> Pairs:
    """Pairs pivots with non-pivots within `REACH`; stop words and rare units take no room."""
    examples, lots = np.empty((0, 2 + NEGATIVES), np.int32), np.empty(0)
    if not non_pivots:
        return Pairs(examples, 0, 0)
    rows = {word: row for row, word in enumerate(spool.words) if spool.counts[row] >= floor(spool)}
    counted = np.zeros(len(spool.words), bool)
    counted[[row for word, row in rows.items() if word not in stop_words]] = True
    as_pivot, as_non_pivot = np.full((2, len(spool.words)), _OTHER, np.int32)
    for indices, words in ((as_pivot, pivots), (as_non_pivot, non_pivots)):
        indices[[rows[word] for word in words]] = np.arange(len(words))
    noise = spool.counts[[rows[word] for word in non_pivots]] ** _NOISE_POWER

    found = without_negatives = 0
    for units, documents in _documents(spool, counted):
        centres, others = as_pivot[units], as_non_pivot[units]
        here, near = _neighbours(centres, others, documents)
        found += len(here)
        # The pairs with the lowest lots are the sample, so most need no negatives.
        drawn = random.random(len(here))
        chosen = drawn < (lots[-1] if len(lots) == MOST_PAIRS else 1)
        here, near, drawn = here[chosen], near[chosen], drawn[chosen]
        negatives = _negatives(documents[here], others, documents, noise, random)
        whole = (negatives != _OTHER).all(axis=1)
        without_negatives += int(np.count_nonzero(~whole))
        new = np.column_stack([centres[here], others[near], negatives])[whole]
        lots = np.concatenate([lots, drawn[whole]])
        lowest = np.argsort(lots, kind="stable")[:MOST_PAIRS]
        examples, lots = np.concatenate([examples, new])[lowest], lots[lowest]
    return Pairs(examples, found, without_negatives)


def _documents(spool: Spool, counted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the counted units of some whole documents, and a number for each unit's document."""
    start = 0
    while start < spool.length:
        entries = spool.read(start, start + _CHUNK)
        places, is_end = np.arange(len(entries)), entries == LINE_END
        line_starts = np.maximum.accumulate(np.where(is_end, places + 1, 0))
        documents = places - (places - line_starts) % LONGEST_DOCUMENT
        # The last document may go on, so it is read again with the next chunk.
        stop = len(entries) if is_end[-1] else int(documents[-1])
        kept = ~is_end & counted[entries] & (places < stop)
        yield entries[kept], documents[kept]
        start += stop


def _neighbours(
    centres: np.ndarray, others: np.ndarray, documents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places of each pair's pivot and non-pivot."""
    steps = np.arange(-REACH, REACH + 1)
    here = np.flatnonzero(centres != _OTHER).repeat(len(steps))
    near = here + np.resize(steps, len(here))
    inside = (near >= 0) & (near < len(centres))
    here, near = here[inside], near[inside]
    paired = (others[near] != _OTHER) & (documents[here] == documents[near])
    return here[paired], near[paired]


def _negatives(
    homes: np.ndarray,
    others: np.ndarray,
    documents: np.ndarray,
    noise: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Draws non-pivots that are not in the documents `homes`; `_OTHER` where none turns up."""
    present = np.unique((documents * len(noise) + others)[others != _OTHER])
    keys = homes.repeat(NEGATIVES) * len(noise)
    negatives = np.full(len(keys), _OTHER, np.int32)
    waiting = np.arange(len(keys))
    for _ in range(_MOST_DRAWS):
        if not len(waiting):
            break
        drawn = random.choice(len(noise), len(waiting), p=noise / noise.sum())
        absent = ~np.isin(keys[waiting] + drawn, present)
        negatives[waiting[absent]] = drawn[absent]
        waiting = waiting[~absent]
    return negatives.reshape(-1, NEGATIVES)
