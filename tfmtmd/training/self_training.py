"""Turns raw text into examples, by the labels that the model itself gives it."""

import functools
import logging
from collections.abc import Sequence

import numpy as np

from tfmtmd.model.config import Route
from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text.spans import Sentence, Span
from tfmtmd.text.units import chunks
from tfmtmd.training.distribute.cluster import Cluster
from tfmtmd.training.prepare.alignment import align, read_ids
from tfmtmd.training.prepare.batches import TrainingSet
from tfmtmd.training.prepare.examples import make_examples
from tfmtmd.training.prepare.plan import Plan
from tfmtmd.training.settings import OptimizationSettings

_log = logging.getLogger(__name__)

_LINES_PER_EXAMPLE = 2
_LEAST_PROBABILITY = 0.5


def first_epoch(settings: OptimizationSettings) -> int:
    """Returns the first epoch of the second half, by when the model has something to teach."""
    return max(settings.epochs // 2, 1) + 1


def self_labelled(
    plan: Plan, model: StoredModel, cluster: Cluster, random: np.random.Generator
) -> list[TrainingSet]:
    """Returns an epoch's examples from each dataset's unlabelled text, if `model` is sure of any.

    Only the chief labels, so that rounding cannot give the workers different batches.
    """
    rules, drawn_sets = plan.config.rules, []
    for corpus, own in zip(plan.corpora, plan.training_sets, strict=True):
        if not (lines := corpus.unlabelled):
            continue
        drawn = random.choice(len(lines), _LINES_PER_EXAMPLE * own.epoch_size)
        texts = [lines[index] for index in drawn]
        sure = cluster.on_chief(functools.partial(confident_labels, model, texts, own.route))
        _log.info("%s: self-training on %d of %d raw lines.", own.name, len(sure), len(texts))
        if sentences := [Sentence(text, tuple(Span(*s) for s in spans)) for text, spans in sure]:
            aligned, ids = align(sentences, rules, own.name), read_ids(plan.read, sentences, rules)
            tagset = plan.config.heads[own.route.head]
            made = make_examples(own.name, aligned, ids, tagset, rules.window)
            drawn_sets.append(TrainingSet(own.name, *made, own.route, own.lr))
    return drawn_sets


def confident_labels(
    model: StoredModel, texts: Sequence[str], route: Route
) -> list[tuple[str, list[Span]]]:
    """Returns the texts that have spans, all of them likelier than not.

    A text without any is left out: a tagger that is short of labels misses far more than it
    invents, and would teach itself to miss more.
    """
    predictor, sure = Predictor(model), []
    for chunk in chunks(texts, len):
        (found,) = predictor.find(chunk, [route], probabilities=True)
        spans = found.by_text(list(map(Span, found.starts, found.ends, found.labels)))
        likely = found.by_text((np.array(found.probabilities) > _LEAST_PROBABILITY).tolist())
        sure += [(t, s) for t, s, p in zip(chunk, spans, likely, strict=True) if s and all(p)]
    return sure
