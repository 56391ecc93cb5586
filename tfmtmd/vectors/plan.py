"""Reads a run's data and resolves its settings, so that every mistake shows before training."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.text.spaces import is_spaced
from tfmtmd.vectors import streaming, transfer
from tfmtmd.vectors.settings import DEFAULT_DIM, MOST_DIM, VectorSettings
from tfmtmd.vectors.spool import Spool
from tfmtmd.vectors.streaming import Corpus
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)

_SAMPLE_LENGTH = 1 << 17


@dataclasses.dataclass(frozen=True)
class Plan:
    """A run that is ready to start.

    Attributes:
        settings: With `unit` and `normalize` resolved.
        dim: The size of a vector.
        target: The corpus.
        sources: Vectors with normalised words, or a corpus that is trained first.
        links: For each source, what it shares with the target.
    """

    settings: VectorSettings
    dim: int
    target: Spool
    sources: list[Vectors | Spool]
    links: list[transfer.Link]

    def identity(self) -> dict[str, Any]:
        """Returns all that decides the trained vectors, by the names a user knows."""
        settings = dataclasses.asdict(self.settings) | {"dim": self.dim}
        free = ("threads", "encoding", "keep_source_words")
        return {f"--{name}": value for name, value in settings.items() if name not in free} | {
            "the corpus": self.target.fingerprint,
            "the source": [_fingerprint(source) for source in self.sources],
            "the significance of words": [_hash(link.weights) for link in self.links],
        }


@contextlib.contextmanager
def planned(
    corpus: Corpus,
    settings: VectorSettings,
    sources: Sequence[Vectors | Corpus],
    significance: transfer.Significance,
) -> Iterator[Plan]:
    """Gives the plan. Its spools last until the block ends."""
    dim = _dim(settings, [source for source in sources if isinstance(source, Vectors)])
    if not sources and (settings.start_from_source or settings.keep_source_words):
        raise UserError(
            "--start_from_source and --keep_source_words need a source. Add --source_corpus or "
            "--source_vectors."
        )
    settings, blocks = start_reading(corpus, settings)
    with contextlib.ExitStack() as stack:

        def spool(name: str, blocks: Iterable[str]) -> Spool:
            made = Spool(blocks, settings, stack.enter_context(tempfile.TemporaryFile()))
            _check_and_describe(name, made, settings)
            return made

        target = spool("The corpus", blocks)
        ready: list[Vectors | Spool] = [
            transfer.normalized(source, settings)
            if isinstance(source, Vectors)
            else spool("The source corpus", streaming.read_blocks(source, settings.encoding))
            for source in sources
        ]
        links = [transfer.link(target, source, settings, significance) for source in ready]
        yield Plan(settings, dim, target, ready, links)


def start_reading(corpus: Corpus, settings: VectorSettings) -> tuple[VectorSettings, Iterator[str]]:
    """Resolves `unit` and `normalize` from the start of a corpus, and returns all its blocks."""
    blocks = streaming.read_blocks(corpus, settings.encoding)
    first = next(blocks)
    return _resolve(settings, first[:_SAMPLE_LENGTH]), itertools.chain([first], blocks)


def _dim(settings: VectorSettings, sources: Sequence[Vectors]) -> int:
    dims = list(dict.fromkeys(source.dim for source in sources))
    if len(dims) > 1:
        raise UserError(f"The sources have {dims} dimensions. Give sources of one size.")
    if dims and settings.dim not in (None, dims[0]):
        raise UserError(
            f"The source vectors have {dims[0]} dimensions, and --dim is {settings.dim}. Leave "
            "--dim out, or give vectors of that size."
        )
    if dims and dims[0] > MOST_DIM:
        raise UserError(f"The source vectors have {dims[0]} dimensions; the limit is {MOST_DIM}.")
    return dims[0] if dims else settings.dim or DEFAULT_DIM


def _resolve(settings: VectorSettings, sample: str) -> VectorSettings:
    if settings.unit == "auto":
        settings = dataclasses.replace(settings, unit="word" if is_spaced(sample) else "char")
    return dataclasses.replace(settings, normalize=",".join(sorted(settings.folds)) or "none")


def _check_and_describe(name: str, spool: Spool, settings: VectorSettings) -> None:
    units = f"{settings.unit}s"
    if not spool.total:
        raise UserError(f"{name} has no {units}. Give it some text.")
    if len(spool.words) < 2:
        raise UserError(
            f"{name} has {spool.total:,} {units}, but no two different ones that occur "
            f"{settings.min_count} times. Add text, or lower --min_count."
        )
    _log.info(
        f"{name} has {spool.total:,} {units}. {len(spool.words):,} different ones occur "
        f"{settings.min_count} times or more and get a vector; they cover "
        f"{spool.counts.sum() / spool.total:.1%} of it."
    )


def _fingerprint(source: Vectors | Spool) -> str:
    if isinstance(source, Spool):
        return source.fingerprint
    return _hash(np.frombuffer(json.dumps(source.words).encode(), np.uint8), source.matrix)


def _hash(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
