"""Scores a run's model: after each epoch to steer it, and at its end."""

import collections
import logging
from collections.abc import Iterator
from typing import Any

from tfmtmd.corpus.splits import Corpus
from tfmtmd.tagging import evaluation
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text.spans import WORD, Sentence, labels_of
from tfmtmd.training.prepare.plan import Plan

_log = logging.getLogger(__name__)

STEADY_SPANS = 500
"""With fewer in its dev set, which epoch scores best is much a matter of chance."""


class DevEvaluator:
    """Holds a run's dev and test sentences.

    Attributes:
        words: The training words of each segmentation dataset, for OOV recall.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        only_unseen = plan.settings.optimization.unseen_dev
        self._dev = [_steadied(c, _monitored_dev(c, only_unseen)) for c in plan.corpora]
        self.words = {
            corpus.spec.name: sorted({word for s in corpus.train for word in s.mentions()})
            for corpus in plan.corpora
            if labels_of(corpus.train) == {WORD}
        }
        for corpus in plan.corpora:
            for split in ("dev", "test"):
                evaluation.warn_of_new_labels(
                    plan.config, corpus.spec, split, getattr(corpus, split)
                )
        for task in dict.fromkeys(spec.task for spec in plan.settings.dataset):
            for warning in unchecked_labels(plan, task):
                _log.warning("%s", warning)

    def dev_f1(self, predictor: Predictor) -> dict[str, float]:
        return {
            spec.name: evaluation.score_sentences(predictor, spec, dev).overall.f1
            for spec, dev in zip(self._plan.settings.dataset, self._dev, strict=True)
        }

    def final_scores(self, predictor: Predictor) -> dict[str, dict[str, Any]]:
        scores: dict[str, dict[str, Any]] = collections.defaultdict(dict)
        for corpus in self._plan.corpora:
            known = evaluation.known_words(self._plan.config, self.words, corpus.spec)
            for split in ("dev", "test"):
                if sentences := getattr(corpus, split):
                    score = evaluation.score_sentences(predictor, corpus.spec, sentences, known)
                    scores[corpus.spec.name][split] = score.to_json()
        return dict(scores)


def unchecked_labels(plan: Plan, task: str) -> Iterator[str]:
    """Warns of labels that a domain may give to anything, with no loss and no dev score to tell."""
    corpora = [corpus for corpus in plan.corpora if corpus.spec.task == task]
    domains = dict.fromkeys(corpus.spec.domain for corpus in corpora)
    joining = ", or give the datasets one domain" * (len(domains) > 1)
    for domain in domains:
        named = [each.annotated_labels for each in corpora if each.spec.domain == domain]
        learnt = plan.config.heads[plan.config.route(task, domain).head].labels
        if all(named) and (free := set(learnt).difference(*filter(None, named))):
            yield (
                f"No dataset of domain {domain} annotates {', '.join(sorted(free))} for {task}, so "
                "that domain may find far too many of them, and no score shows it. To tag them "
                f"there, give it a dataset that annotates them{joining}."
            )


def _steadied(corpus: Corpus, dev: list[Sentence]) -> list[Sentence]:
    """Adds a teacher's held-out sentences to a tiny dev set."""
    name, taught = corpus.spec.name, corpus.pseudo_labels
    if taught and not corpus.labelled("dev"):
        _log.info("%s has no dev data, so its dev F1 is against the teacher's labels.", name)
    elif taught and taught.dev and (spans := sum(len(s.spans) for s in dev)) < STEADY_SPANS:
        _log.info(
            "%s: dev has only %d spans, so the best epoch is picked on %d of the teacher's "
            "sentences too, which are held out.",
            *(name, spans, len(taught.dev)),
        )
        return [*dev, *taught.dev]
    return dev


def _monitored_dev(corpus: Corpus, only_unseen: bool) -> list[Sentence]:
    """Returns the dev sentences that pick the best epoch."""
    unseen = corpus.unseen(corpus.dev)
    if len(unseen) == len(corpus.dev):
        return corpus.dev
    only_unseen = only_unseen and bool(unseen)
    _log.info(
        "%s: %d of %d dev sentences also occur in the training set; the best epoch is picked %s.",
        *(corpus.spec.name, len(corpus.dev) - len(unseen), len(corpus.dev)),
        "without them" if only_unseen else "with them (see --unseen_dev)",
    )
    return unseen if only_unseen else corpus.dev
