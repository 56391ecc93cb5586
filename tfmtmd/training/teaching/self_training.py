"""The case in which a model is its own teacher, and labels raw text anew for each epoch."""

import functools
import logging
from collections.abc import Sequence

import numpy as np

from tfmtmd.corpus.splits import held_out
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

_log = logging.getLogger(__name__)

_LINES_PER_EXAMPLE = 2
_LEAST_PROBABILITY = 0.5


class SelfTraining:
    """Draws examples from the unlabelled text of those datasets that have no other teacher.

    Attributes:
        is_used: Whether there are any.
        first_epoch: That of the second half, by when the model has something to teach.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.is_used = any(corpus.unlabelled for corpus in plan.corpora)
        self.first_epoch = max(plan.settings.optimization.epochs // 2, 1) + 1
        self._barred = held_out(plan.corpora if self.is_used else [], "dev", "test")

    def draw(
        self, model: StoredModel, cluster: Cluster, random: np.random.Generator
    ) -> list[TrainingSet]:
        """Returns an epoch's examples, if `model` is sure of any.

        Only the chief labels, so that rounding cannot give the workers different batches.
        """
        plan, drawn_sets = self._plan, []
        for corpus, own in zip(plan.corpora, plan.training_sets, strict=True):
            if not (lines := corpus.unlabelled):
                continue
            drawn = random.choice(len(lines), _LINES_PER_EXAMPLE * own.epoch_size)
            texts = [lines[index] for index in drawn if not self._barred.occurs_in(lines[index])]
            sure = cluster.on_chief(functools.partial(confident_labels, model, texts, own.route))
            barred = f"; {len(drawn) - len(texts)} that repeat dev or test sentences are left out"
            _log.info(
                "%s: self-training on %d of %d raw lines%s.",
                *(own.name, len(sure), len(drawn), barred * (len(texts) < len(drawn))),
            )
            if sure:
                sentences = [Sentence(text, tuple(Span(*s) for s in spans)) for text, spans in sure]
                drawn_sets.append(self._training_set(own, sentences))
        return drawn_sets

    def _training_set(self, own: TrainingSet, sentences: Sequence[Sentence]) -> TrainingSet:
        config, rules = self._plan.config, self._plan.config.rules
        aligned, ids = (
            align(sentences, rules, own.name),
            read_ids(self._plan.read, sentences, rules),
        )
        made = make_examples(own.name, aligned, ids, config.heads[own.route.head], rules.window)
        return TrainingSet(own.name, *made, own.route, own.lr)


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
