"""A whole run: from text, through the source domains, to the target's vectors.

All data is read and all settings are resolved first, so that every mistake shows before training.
"""

import contextlib
import dataclasses
import hashlib
import json
import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from tfmtmd.corpus.raw import texts
from tfmtmd.errors import UserError
from tfmtmd.io.files import check_writable
from tfmtmd.io.locks import holding
from tfmtmd.vectors import transfer
from tfmtmd.vectors.checkpoint import Checkpoint
from tfmtmd.vectors.files import write_vectors
from tfmtmd.vectors.report import TransferReport
from tfmtmd.vectors.settings import DEFAULT_DIM, MAX_DIM, VectorSettings
from tfmtmd.vectors.skipgram import SkipGram
from tfmtmd.vectors.spool import Corpus, Spool, paths_of, read_text, start_reading
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    """The result of `train_vectors`.

    Attributes:
        vectors: The corpus's words by falling count, then any that were kept from the sources.
        sources: The vectors of each source, with normalised words.
        weights: For each source, its pull on each of the corpus's words; 0 if it lacks the word.
    """

    vectors: Vectors
    sources: list[Vectors]
    weights: list[np.ndarray]

    def report(self, source: int = 0) -> TransferReport:
        """Shows what was transferred from one of the sources."""
        own = slice(len(self.weights[source]))
        words, matrix, counts = self.vectors.words, self.vectors.matrix, self.vectors.counts
        target = Vectors(words[own], matrix[own], None if counts is None else counts[own])
        return TransferReport(target, self.sources[source], self.weights[source])


def train_vectors(
    corpus: Corpus,
    settings: VectorSettings | None = None,
    *,
    sources: Sequence[Vectors | Corpus] = (),
    significance: transfer.Significance = transfer.dice,
    output: str | Path | None = None,
) -> Trained:
    """Trains skip-gram on a corpus, and pulls the words that it shares with sources towards those.

    Args:
        corpus: A path, or any number of lines of text (`str`) and files or folders (`Path`). It is
            read once, so a generator will do.
        settings: By default `VectorSettings()`.
        sources: Each is `Vectors`, or a corpus that is trained first with the same settings.
        significance: Scores the shared words from their frequencies in both domains, like `dice`.
        output: The vector file to write. Until it is written, a checkpoint beside it lets the same
            call resume.
    """
    if isinstance(sources, Vectors | str | Path):
        raise UserError("sources must be a list. Write sources=[source].")
    corpora = [corpus, *(source for source in sources if not isinstance(source, Vectors))]
    inputs = [path for each in corpora for path in paths_of(each)]
    inputs += [file for path in inputs for file in texts.list_files(path)]
    if output:
        output = Path(output).expanduser()
        check_writable(output, inputs)
    with contextlib.ExitStack() as stack:
        if output:
            stack.enter_context(_locked(Path(output)))

        def new_file() -> IO[bytes]:
            return stack.enter_context(tempfile.TemporaryFile())

        run = _Run(corpus, settings or VectorSettings(), sources, significance, new_file)
        checkpoint = Checkpoint(checkpoint_path(output) if output else None, run.identity())
        trained = run.train(checkpoint)
        if output:
            write_vectors(trained.vectors, output)
            checkpoint.remove()
    return trained


def checkpoint_path(output: str | Path) -> Path:
    return Path(f"{output}.checkpoint")


def _locked(output: Path) -> contextlib.AbstractContextManager[None]:
    refusal = f"Another run is writing {output}. Wait, or name another --output."
    return holding(output.with_name(f".{output.name}.lock"), refusal)


class _Run:
    """Reads each corpus into a `new_file`, resolves the settings, and then trains."""

    def __init__(
        self,
        corpus: Corpus,
        settings: VectorSettings,
        sources: Sequence[Vectors | Corpus],
        significance: transfer.Significance,
        new_file: Callable[[], IO[bytes]],
    ) -> None:
        self._dim = _dim(settings, [source for source in sources if isinstance(source, Vectors)])
        if not sources and (settings.start_from_source or settings.keep_source_words):
            raise UserError(
                "--start_from_source and --keep_source_words need a source. Add --source_corpus or "
                "--source_vectors."
            )
        settings, blocks = start_reading(corpus, settings)

        def spool(name: str, blocks: Iterable[str]) -> Spool:
            made = Spool(blocks, settings, new_file())
            _check_and_describe(name, made, settings)
            return made

        self._settings, self._target = settings, spool("The corpus", blocks)
        self._sources: list[Vectors | Spool] = [
            transfer.normalized(source, settings)
            if isinstance(source, Vectors)
            else spool("The source corpus", read_text(source, settings.encoding))
            for source in sources
        ]
        self._links = [
            transfer.link(self._target, source, settings, significance) for source in self._sources
        ]

    def identity(self) -> dict[str, Any]:
        """Returns all that decides the trained vectors, by the names a user knows."""
        settings = dataclasses.asdict(self._settings) | {"dim": self._dim}
        free = ("threads", "encoding", "keep_source_words")
        return {f"--{name}": value for name, value in settings.items() if name not in free} | {
            "the corpus": self._target.fingerprint,
            "the source": [_fingerprint(source) for source in self._sources],
            "the significance of words": [_hash(link.weights) for link in self._links],
        }

    def train(self, checkpoint: Checkpoint) -> Trained:
        sources = []
        for number, source in enumerate(self._sources, 1):
            if isinstance(source, Spool):
                stage = f"source (number {number})" if len(self._sources) > 1 else "source"
                source = self._stage(stage, source, [], checkpoint)
            sources.append(source)
        vectors = self._stage("target", self._target, sources, checkpoint)

        weights = [np.zeros(len(vectors.words)) for _ in sources]
        for source, link, pulls in zip(sources, self._links, weights, strict=True):
            pulls[link.target_rows] = link.weights
            if self._settings.keep_source_words:
                vectors = transfer.with_words_of(source, vectors)
        return Trained(vectors, sources, weights)

    def _stage(
        self, stage: str, spool: Spool, sources: Sequence[Vectors], checkpoint: Checkpoint
    ) -> Vectors:
        """Trains on one corpus, from the epoch that the checkpoint has reached."""
        model, epochs = SkipGram(spool, self._settings, self._dim), self._settings.epochs
        if sources:
            model.pull_towards(*transfer.anchors(len(spool.words), sources, self._links))
        if sources and self._settings.start_from_source:
            # Backwards, so that the first source that has a word wins.
            for source, link in zip(reversed(sources), reversed(self._links), strict=True):
                model.inputs[link.target_rows] = source.matrix[link.source_rows]
        done = checkpoint.restore(stage, model)
        _log.info(f"Resuming the {stage} after epoch {done}." if done else f"Training the {stage}.")
        for epoch in range(done + 1, epochs + 1):
            model.train_epoch(epoch)
            checkpoint.save(stage, model, epoch, finished=epoch == epochs)
        return Vectors(spool.words, np.ascontiguousarray(model.inputs), spool.counts)


def _dim(settings: VectorSettings, sources: Sequence[Vectors]) -> int:
    dims = list(dict.fromkeys(source.dim for source in sources))
    if len(dims) > 1:
        raise UserError(f"The sources have {dims} dimensions. Give sources of one size.")
    if dims and settings.dim not in (None, dims[0]):
        raise UserError(
            f"The source vectors have {dims[0]} dimensions, and --dim is {settings.dim}. Leave "
            "--dim out, or give vectors of that size."
        )
    if dims and dims[0] > MAX_DIM:
        raise UserError(f"The source vectors have {dims[0]} dimensions; the limit is {MAX_DIM}.")
    return dims[0] if dims else settings.dim or DEFAULT_DIM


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
