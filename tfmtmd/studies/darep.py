"""DARep (Bollegala, Maehara and Kawarabayashi 2015), a baseline for cross-domain vectors.

In each domain, pivots (units of both domains) learn to predict the non-pivots (units of that domain
alone) around them. A pivot has a vector in each domain, and the two are pulled together.

An example holds a pivot's vector `c` in its domain, the pivot's `twin` in the other domain, a
non-pivot `w` and some negatives. AdaGrad descends this loss, in which the twin is held still:

    sum max(0, 1 - c . w + c . negative) + pull / 2 * |c - twin|^2
"""

import dataclasses
import logging
import tempfile
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.kernels.compiling import compiled
from tfmtmd.kernels.simd import Width, dot, load, padded, store, width_of
from tfmtmd.vectors.settings import DEFAULT_DIM, VectorSettings
from tfmtmd.vectors.spool import LINE_END, Corpus, Spool, read_text, start_reading
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)

BATCH = 50
REACH = 5
NEGATIVES = 5
MAX_PAIRS = 100_000
LONGEST_DOCUMENT = 500  # Units. A document is a line, and a longer line is split.

_EPOCHS = 100
_RATE = 0.1
_MAX_CHOSEN = 500  # Of the pivots, and of each domain's non-pivots.
_MIN_COUNT_RANGE = 5, 50
_UNITS_PER_OCCURRENCE = 20_000
_MAX_STOP_WORDS = 100
_SHARED_PER_STOP_WORD = 10
_CHUNK = 1 << 18
_NOISE_POWER = 0.75
_MAX_DRAWS = 50
_OTHER = -1


class Pivots(NamedTuple):
    """The units that get a vector, the best first, and the stop words, which get none."""

    pivots: list[str]
    target_only: list[str]
    source_only: list[str]
    stop_words: frozenset[str]


class Pairs(NamedTuple):
    """A domain's examples.

    Attributes:
        examples: A row for each: an index into the pivots, then `1 + NEGATIVES` into the
            non-pivots. A uniform sample of at most `MAX_PAIRS`.
        found: How many pairs the domain has.
        without_negatives: How many were left out, as their documents hold nearly all non-pivots.
    """

    examples: np.ndarray
    found: int
    without_negatives: int


class State(NamedTuple):
    """`simd.padded` matrices of one shape."""

    vectors: np.ndarray
    squares: np.ndarray  # The sums of squared gradients.
    gradients: np.ndarray  # Zero between batches.

    @classmethod
    def starting_at(cls, vectors: np.ndarray) -> "State":
        zeros = np.zeros_like(vectors)
        return cls(padded(vectors), padded(zeros), padded(zeros))


def train_darep(
    target: Corpus, source: Corpus, settings: VectorSettings, pull: float = 1.0
) -> Vectors:
    """Returns the pivots' vectors in the target, then the target's and the source's non-pivots.

    Of `settings`, only `unit`, `normalize`, `encoding`, `dim` and `seed` count. `pull` weighs
    the distance between a pivot's two vectors.
    """
    settings, blocks = start_reading(target, dataclasses.replace(settings, min_count=1))
    random = np.random.default_rng(settings.seed)
    with tempfile.TemporaryFile() as one, tempfile.TemporaryFile() as another:
        source_blocks = read_text(source, settings.encoding)
        spools = Spool(blocks, settings, one), Spool(source_blocks, settings, another)
        for name, spool in zip(("target", "source"), spools, strict=True):
            if not spool.total:
                raise UserError(
                    f"DARep's {name} corpus has no {settings.unit}s. Give it some text."
                )
        choice = choose_pivots(*spools)
        examples = _examples(*spools, choice, random)

    words = choice.pivots + choice.target_only + choice.source_only
    if unmet := len(np.setdiff1d(np.arange(len(words)), np.delete(examples, 1, axis=1))):
        _log.info(f"DARep: {unmet:,} of {len(words):,} vectors are in no pair, and stay random.")
    dim = settings.dim or DEFAULT_DIM
    start = random.standard_normal((len(words) + len(choice.pivots), dim), np.float32)
    state = State.starting_at(start)
    for _ in range(_EPOCHS):
        shuffled = examples.take(random.permutation(len(examples)), axis=0)
        learn(state, width_of(state.vectors), shuffled, pull, _RATE)
    return Vectors(words, state.vectors[: len(words), :dim].copy())


def _examples(
    target: Spool, source: Spool, choice: Pivots, random: np.random.Generator
) -> np.ndarray:
    """Returns both domains' examples for the kernel. The source's pivots are its last rows."""
    pivots, target_only, source_only, stop_words = choice
    first_target, first_source, twins = np.cumsum([len(part) for part in choice[:3]])
    _log.info(f"DARep: {len(pivots):,} pivots, {len(stop_words):,} stop words.")
    parts = []
    for name, spool, non_pivots, first_rows in (
        ("target", target, target_only, (0, twins, first_target)),
        ("source", source, source_only, (twins, 0, first_source)),
    ):
        examples, found, without_negatives = find_pairs(
            spool, pivots, non_pivots, stop_words, random
        )
        if not len(examples):
            raise UserError(
                f"DARep finds no pairs in the {name}: it needs a shared unit within {REACH} of one "
                f"that only the {name} has, and others of that kind on other lines. The {name} has "
                f"{len(non_pivots):,} of that kind. Give more text, from two different domains."
            )
        _log.info(
            f"DARep: the {name} has {len(non_pivots):,} non-pivots and {found:,} pairs. "
            f"{len(examples):,} are trained on; for {without_negatives:,} no negatives were found."
        )
        own, twin, first = first_rows
        pivot, others = examples[:, :1], examples[:, 1:]
        parts.append(np.hstack([own + pivot, twin + pivot, first + others]))
    return np.concatenate(parts).astype(np.int32)


@compiled
def learn(state: State, width: Width, examples: np.ndarray, pull: float, rate: float) -> None:
    """Takes a step for each batch of `examples`: rows of pivot, twin, non-pivot and negatives."""
    vectors, squares, gradients = state
    touched = np.zeros(len(vectors), np.bool_)
    for first in range(0, len(examples), BATCH):
        batch = examples[first : first + BATCH]
        for example in batch:
            pivot, twin, word = example[0], example[1], example[2]
            centre, near = load(vectors, pivot, 0, width), load(vectors, word, 0, width)
            slope = pull * (centre - load(vectors, twin, 0, width))
            margin = np.float32(1) - dot(centre, near)
            for negative in example[3:]:
                far = load(vectors, negative, 0, width)
                if margin + dot(centre, far) > 0:
                    slope = slope + far - near
                    store(gradients, word, 0, load(gradients, word, 0, width) - centre)
                    store(gradients, negative, 0, load(gradients, negative, 0, width) + centre)
                    touched[word] = touched[negative] = True
            store(gradients, pivot, 0, load(gradients, pivot, 0, width) + slope)
            touched[pivot] = True
        for row in batch.flat:
            if touched[row]:
                touched[row] = False
                _step(vectors[row], squares[row], gradients[row], np.float32(rate))


@compiled
def _step(vector: np.ndarray, squares: np.ndarray, gradient: np.ndarray, rate: np.float32) -> None:
    for column in range(len(vector)):
        squares[column] += gradient[column] * gradient[column]
        vector[column] -= rate * gradient[column] / np.sqrt(np.float32(1) + squares[column])
        gradient[column] = 0


def min_count(spool: Spool) -> int:
    """How often a unit must occur to be in a domain: once in 20,000 units, from 5 to 50 times."""
    return int(np.clip(spool.total // _UNITS_PER_OCCURRENCE, *_MIN_COUNT_RANGE))


def choose_pivots(target: Spool, source: Spool) -> Pivots:
    """Ranks units by their NPMI with the domains. The spools hold every unit, however rare.

    Stop words are the units without a letter, and the most frequent tenth of the other shared
    ones, 100 at most. A shared unit is as frequent as in the domain where it is rarer.
    """
    spools = (target, source)
    words = list(dict.fromkeys(_frequent(target) + _frequent(source)))
    counts = np.array([_counts(words, spool) for spool in spools])
    shares = counts / [[spool.total] for spool in spools]
    in_target, in_source = counts >= [[min_count(spool)] for spool in spools]

    def best(eligible: np.ndarray, scores: np.ndarray, most: int = _MAX_CHOSEN) -> np.ndarray:
        found = np.flatnonzero(eligible & ~stops)
        return found[np.argsort(-scores[found], kind="stable")[:most]]

    stops = np.array([not any(map(str.isalpha, word)) for word in words], bool)
    shared = in_target & in_source & ~stops
    common = min(int(shared.sum()) // _SHARED_PER_STOP_WORD, _MAX_STOP_WORDS)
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
            f"DARep finds no pivots: nothing with a letter occurs both {min_count(target)} times "
            f"in the target and {min_count(source)} times in the source. Give more text, in one "
            "language."
        )
    stop_words = frozenset(words[index] for index in np.flatnonzero(stops))
    return Pivots(pivots, target_only, source_only, stop_words)


def npmi(shares: np.ndarray) -> np.ndarray:
    """Turns each unit's share of each domain, `[domains, units]`, into its NPMI with that domain.

    The domains count as equally likely, whatever their sizes.
    """
    joint = np.maximum(shares / len(shares), np.finfo(float).tiny)
    return np.log(joint * len(shares) / joint.sum(axis=0)) / -np.log(joint)


def _frequent(spool: Spool) -> list[str]:
    return spool.words[: np.count_nonzero(spool.counts >= min_count(spool))]


def _counts(words: list[str], spool: Spool) -> list[int]:
    known = dict(zip(spool.words, spool.counts.tolist(), strict=True))
    return [known.get(word, 0) for word in words]


def find_pairs(
    spool: Spool,
    pivots: Sequence[str],
    non_pivots: Sequence[str],
    stop_words: Collection[str],
    random: np.random.Generator,
) -> Pairs:
    """Pairs pivots with non-pivots within `REACH`; stop words and rare units take no room."""
    examples, priorities = np.empty((0, 2 + NEGATIVES), np.int32), np.empty(0)
    if not non_pivots:
        return Pairs(examples, 0, 0)
    rows = {word: row for row, word in enumerate(_frequent(spool))}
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
        # Reservoir sampling keeps the pairs with the lowest priorities, so most need no negatives.
        drawn = random.random(len(here))
        chosen = drawn < (priorities[-1] if len(priorities) == MAX_PAIRS else 1)
        here, near, drawn = here[chosen], near[chosen], drawn[chosen]
        negatives = _negatives(documents[here], others, documents, noise, random)
        whole = (negatives != _OTHER).all(axis=1)
        without_negatives += int(np.count_nonzero(~whole))
        new = np.column_stack([centres[here], others[near], negatives])[whole]
        priorities = np.concatenate([priorities, drawn[whole]])
        lowest = np.argsort(priorities, kind="stable")[:MAX_PAIRS]
        examples, priorities = np.concatenate([examples, new])[lowest], priorities[lowest]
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
    own: np.ndarray,
    others: np.ndarray,
    documents: np.ndarray,
    noise: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Draws non-pivots that are not in the documents `own`; `_OTHER` where none turns up."""
    present = np.unique((documents * len(noise) + others)[others != _OTHER])
    keys = own.repeat(NEGATIVES) * len(noise)
    negatives = np.full(len(keys), _OTHER, np.int32)
    waiting = np.arange(len(keys))
    for _ in range(_MAX_DRAWS):
        if not len(waiting):
            break
        drawn = random.choice(len(noise), len(waiting), p=noise / noise.sum())
        absent = ~np.isin(keys[waiting] + drawn, present)
        negatives[waiting[absent]] = drawn[absent]
        waiting = waiting[~absent]
    return negatives.reshape(-1, NEGATIVES)
