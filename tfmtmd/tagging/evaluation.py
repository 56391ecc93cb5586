"""Scores a model on the labelled sentences of a dataset."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from tfmtmd.corpus.dataset import Dataset
from tfmtmd.corpus.examples import Data
from tfmtmd.corpus.splits import corpus_of
from tfmtmd.model.config import ModelConfig, Source
from tfmtmd.scoring.partial import certain
from tfmtmd.scoring.spans import Score, score
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text.spans import Sentence, labels_of

_log = logging.getLogger(__name__)


def evaluate(
    predictor: Predictor,
    source: Source,
    data: Data,
    words: Mapping[str, Sequence[str]],
    keys: Mapping[str, Any],
) -> Score:
    """Scores `data` as a test split of the dataset `source`. `keys` say how to read it."""
    corpus = corpus_of(data, keys, task=source.task, domain=source.domain, name=source.name)
    config, spec = predictor.config, corpus.spec
    warn_of_new_labels(config, spec, "test", corpus.test)
    return score_sentences(predictor, spec, corpus.test, known_words(config, words, spec))


def score_sentences(
    predictor: Predictor,
    spec: Dataset,
    sentences: Sequence[Sentence],
    known_words: Collection[str] | None = None,
) -> Score:
    """Tags sentences of the dataset `spec` and scores the result."""
    route = predictor.config.route(spec.task, spec.domain, spec.name)
    return score(sentences, predictor.tag_sentences(sentences, route), known_words)


def known_words(
    config: ModelConfig, words: Mapping[str, Sequence[str]], spec: Dataset
) -> set[str] | None:
    """Returns the training words of the dataset, or of its task if the model never saw it.

    `words` has an entry for each segmentation dataset, so any other task gets None.
    """
    names = [s.name for s in config.sources if s.task == spec.task and s.name in words]
    names = [spec.name] if spec.name in names else names
    return {word for name in names for word in words[name]} if names else None


def warn_of_new_labels(
    config: ModelConfig,
    spec: Dataset,
    split: str,
    sentences: Sequence[Sentence],
    lacking: str = "training",
) -> None:
    head = config.route(spec.task, spec.domain, spec.name).head
    if new := sorted(labels_of(sentences) - set(config.heads[head].labels)):
        _log.warning(
            "%s: the %s split has labels that %s lacks, which count as missed: %s.",
            *(spec.name, split, lacking, ", ".join(new)),
        )
    named = spec.annotated_labels or frozenset()
    if sentences and (idle := named - labels_of(sentences) - set(config.heads[head].labels)):
        _log.warning(
            "%s: annotates= names labels that both %s and the %s split lack: %s.",
            *(spec.name, lacking, split, ", ".join(sorted(idle))),
        )
    if any(s.unknown for s in sentences) and not any(certain(s).spans for s in sentences):
        _log.warning(
            "%s: the %s split has no span with both edges known, so its F1 is 0 whatever the "
            "model finds. Give %s= a file with full labels.",
            *(spec.name, split, split),
        )
