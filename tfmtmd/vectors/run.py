"""A whole run: from text, through the source domains, to the target's vectors."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfmtmd.corpus.raw import texts
from tfmtmd.errors import UserError
from tfmtmd.io.files import check_writable
from tfmtmd.vectors import streaming, transfer
from tfmtmd.vectors.checkpoint import Checkpoint
from tfmtmd.vectors.files import write_vectors
from tfmtmd.vectors.plan import Plan, planned
from tfmtmd.vectors.report import TransferReport
from tfmtmd.vectors.settings import VectorSettings
from tfmtmd.vectors.skipgram import SkipGram
from tfmtmd.vectors.spool import Spool
from tfmtmd.vectors.streaming import Corpus
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    """What a run gives.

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
        significance: Scores each shared word; see `transfer.Significance`.
        output: The vector file to write. Until it is written, a checkpoint beside it lets the same
            call resume.
    """
    if isinstance(sources, Vectors | str | Path):
        raise UserError("sources must be a list. Write sources=[source].")
    corpora = [corpus, *(source for source in sources if not isinstance(source, Vectors))]
    inputs = [path for each in corpora for path in streaming.paths_of(each)]
    inputs += [file for path in inputs for file in texts.list_files(path)]
    if output:
        output = Path(output).expanduser()
        check_writable(output, inputs)
    with planned(corpus, settings or VectorSettings(), sources, significance) as plan:
        checkpoint = Checkpoint(checkpoint_path(output) if output else None, plan.identity())
        trained = _train(plan, checkpoint)
    if output:
        write_vectors(trained.vectors, output)
        checkpoint.remove()
    return trained


def checkpoint_path(output: str | Path) -> Path:
    return Path(f"{output}.checkpoint")


def _train(plan: Plan, checkpoint: Checkpoint) -> Trained:
    settings = plan.settings

    def finish(stage: str, spool: Spool, model: SkipGram) -> Vectors:
        done = checkpoint.restore(stage, model)
        _log.info(f"Resuming the {stage} after epoch {done}." if done else f"Training the {stage}.")
        for epoch in range(done + 1, settings.epochs + 1):
            model.train_epoch(epoch)
            checkpoint.save(stage, model, epoch, finished=epoch == settings.epochs)
        return Vectors(spool.words, np.ascontiguousarray(model.inputs), spool.counts)

    sources = []
    for number, source in enumerate(plan.sources, 1):
        if isinstance(source, Spool):
            stage = f"source (number {number})" if len(plan.sources) > 1 else "source"
            source = finish(stage, source, SkipGram(source, settings, plan.dim))
        sources.append(source)
    vectors = finish("target", plan.target, _target_model(plan, sources))

    weights = [np.zeros(len(vectors.words)) for _ in sources]
    for source, link, pulls in zip(sources, plan.links, weights, strict=True):
        pulls[link.target_rows] = link.weights
        if settings.keep_source_words:
            vectors = transfer.with_words_of(source, vectors)
    return Trained(vectors, sources, weights)


def _target_model(plan: Plan, sources: Sequence[Vectors]) -> SkipGram:
    model = SkipGram(plan.target, plan.settings, plan.dim)
    if sources:
        model.pull_towards(*transfer.anchors(len(plan.target.words), sources, plan.links))
    if plan.settings.start_from_source:
        # Backwards, so that the first source that has a word wins.
        for source, link in zip(reversed(sources), reversed(plan.links), strict=True):
            model.inputs[link.target_rows] = source.matrix[link.source_rows]
    return model
