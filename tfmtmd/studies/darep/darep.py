"""DARep (Bollegala, Maehara and Kawarabayashi 2015), a baseline for cross-domain vectors.

In each domain, pivots (units of both domains) learn to predict the non-pivots (units of that domain
alone) around them. A pivot has a vector in each domain, and the two are pulled together.
"""

import dataclasses
import logging
import tempfile
from collections.abc import Iterable
from typing import IO

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.kernels import simd
from tfmtmd.studies.darep import darep_kernel
from tfmtmd.studies.darep.darep_pairs import REACH, find_pairs
from tfmtmd.studies.darep.darep_pivots import Choice, choose
from tfmtmd.vectors import plan, streaming
from tfmtmd.vectors.settings import DEFAULT_DIM, VectorSettings
from tfmtmd.vectors.spool import Spool
from tfmtmd.vectors.streaming import Corpus
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)

_EPOCHS = 100
_PULL = 1.0
_RATE = 0.1


def train_darep(target: Corpus, source: Corpus, settings: VectorSettings) -> Vectors:
    """Returns the pivots' vectors in the target, then the target's and the source's non-pivots.

    Of `settings`, only `unit`, `normalize`, `encoding`, `dim` and `seed` count.
    """
    settings, blocks = plan.start_reading(target, dataclasses.replace(settings, min_count=1))
    random = np.random.default_rng(settings.seed)
    with tempfile.TemporaryFile() as one, tempfile.TemporaryFile() as another:
        source_blocks = streaming.read_blocks(source, settings.encoding)
        spools = (
            _spool("target", blocks, settings, one),
            _spool("source", source_blocks, settings, another),
        )
        choice = choose(*spools)
        examples = _examples(*spools, choice, random)

    words = choice.pivots + choice.target_only + choice.source_only
    if unmet := len(np.setdiff1d(np.arange(len(words)), np.delete(examples, 1, axis=1))):
        _log.info(f"DARep: {unmet:,} of {len(words):,} vectors are in no pair, and stay random.")
    dim = settings.dim or DEFAULT_DIM
    start = random.standard_normal((len(words) + len(choice.pivots), dim), np.float32)
    state = darep_kernel.State.starting_at(start)
    for _ in range(_EPOCHS):
        shuffled = examples.take(random.permutation(len(examples)), axis=0)
        darep_kernel.learn(state, simd.width_of(state.vectors), shuffled, _PULL, _RATE)
    return Vectors(words, state.vectors[: len(words), :dim].copy())


def _spool(name: str, blocks: Iterable[str], settings: VectorSettings, file: IO[bytes]) -> Spool:
    spool = Spool(blocks, settings, file)
    if not spool.total:
        raise UserError(f"DARep's {name} corpus has no {settings.unit}s. Give it some text.")
    return spool


def _examples(
    target: Spool, source: Spool, choice: Choice, random: np.random.Generator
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
