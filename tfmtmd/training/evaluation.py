"""Scores a run's model on whole datasets, by default its own, and against a baseline."""

import collections
import dataclasses
import logging
from collections.abc import Collection, Sequence

from tfmtmd.corpus.dataset import Dataset
from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.model.config import Route
from tfmtmd.model.stored import read_words
from tfmtmd.scoring.outcome import Outcome
from tfmtmd.scoring.significance import FEWEST_ITEMS
from tfmtmd.scoring.spans import score
from tfmtmd.tagging.evaluation import known_words, score_sentences, warn_of_new_labels
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text.spans import Sentence
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.prepare import open_corpus

_log = logging.getLogger(__name__)


class Evaluator:
    """A stored model, and perhaps a baseline that is scored on the same sentences."""

    def __init__(
        self, model_dir: str, baseline_dir: str | None = None, precision: str = "auto"
    ) -> None:
        self._predictor = Predictor.load(model_dir, precision=precision)
        self._folder = RunFolder(model_dir)
        self._words = read_words(self._folder.path)
        unrounded = "auto" if precision == "int8" else precision
        self._baseline = Evaluator(baseline_dir, None, unrounded) if baseline_dir else None

    def corpora(
        self, specs: Sequence[Dataset], split: str, manual_dir: str | None, data_dir: str | None
    ) -> list[Corpus]:
        """Opens these datasets; if there are none, those of the training that have the split."""
        if specs:
            corpora = [
                open_corpus(s, manual_dir, data_dir) for s in {s.name: s for s in specs}.values()
            ]
        elif self._folder.path.is_file():
            raise UserError(f"{self._folder.path} is a pack, which names no data. Give --dataset.")
        else:
            run = self._folder.read_settings().data
            places = (manual_dir or run.manual_dir, data_dir or run.data_dir)
            corpora = [
                open_corpus(spec, *places, has_teacher=bool(run.teacher)) for spec in run.dataset
            ]
            corpora = [corpus for corpus in corpora if corpus.labelled(split)] or corpora
        if self._baseline:
            for corpus in corpora:
                self._route(corpus.spec)  # What neither model has is no fault of the baseline.
                self._baseline._check_serves(corpus.spec)
        return corpora

    def outcome(
        self,
        corpus: Corpus,
        split: str,
        *,
        words: Collection[str] | None = None,
        unseen: bool = False,
        probabilities: bool = False,
    ) -> Outcome:
        """Tags and scores one split.

        Args:
            corpus: The dataset.
            split: "train", "dev" or "test".
            words: For OOV recall, in place of each model's training words.
            unseen: Leave out the sentences that also occur in the dataset's training set.
            probabilities: Keep that of each span.
        """
        spec, sentences = corpus.spec, _sentences(corpus, split, unseen)
        warn_of_new_labels(self._predictor.config, spec, split, sentences)
        outcome = self._tag(spec, sentences, words, probabilities)
        if baseline := self._baseline:
            warn_of_new_labels(baseline._predictor.config, spec, split, sentences, "the baseline")
            outcome.baseline = baseline._tag(spec, sentences, words, probabilities)
            if len(sentences) < FEWEST_ITEMS:
                _log.warning(
                    "%s: with %d sentence(s), the p-values cannot be trusted.",
                    *(spec.name, len(sentences)),
                )
        return outcome

    def nested_outcomes(
        self, corpora: Sequence[Corpus], split: str, unseen: bool = False
    ) -> dict[str, Outcome]:
        """Scores the tasks of datasets that have the same texts together, against all levels.

        Each outcome goes by the datasets' names, with `+` between them.
        """
        groups = collections.defaultdict[tuple[str, ...], list[Corpus]](list)
        for corpus in corpora:
            groups[tuple(s.text for s in _sentences(corpus, split, unseen))].append(corpus)
        outcomes = {}
        for group in groups.values():
            outer, specs = min(group, key=lambda c: c.depth), [corpus.spec for corpus in group]
            gold = _sentences(dataclasses.replace(outer, all_levels=True), split, unseen)
            outcomes["+".join(s.name for s in specs)] = outcome = self._tag_together(specs, gold)
            if self._baseline:
                outcome.baseline = self._baseline._tag_together(specs, gold)
        return outcomes

    def _tag_together(self, specs: Sequence[Dataset], sentences: Sequence[Sentence]) -> Outcome:
        by_task = [self._predictor.tag_sentences(sentences, self._route(spec)) for spec in specs]
        return Outcome(score(sentences, [set().union(*own) for own in zip(*by_task, strict=True)]))

    def _tag(
        self,
        spec: Dataset,
        sentences: Sequence[Sentence],
        words: Collection[str] | None,
        probabilities: bool,
    ) -> Outcome:
        config = self._predictor.config
        known = known_words(config, self._words, spec) if words is None else words
        if not probabilities:
            return Outcome(score_sentences(self._predictor, spec, sentences, known))
        weighed = self._predictor.weigh_sentences(sentences, self._route(spec))
        return Outcome(score(sentences, weighed, known), weighed)

    def _route(self, spec: Dataset) -> Route:
        return self._predictor.config.route(spec.task, spec.domain, spec.name)

    def _check_serves(self, spec: Dataset) -> None:
        try:
            self._route(spec)
        except UserError as error:
            raise UserError(
                f"The baseline {self._folder.path} cannot tag {spec.name}. {error} Name each "
                "--dataset with a task and a domain that both models have."
            ) from None


def _sentences(corpus: Corpus, split: str, unseen: bool) -> list[Sentence]:
    """A dataset that only a teacher labelled may lack any split."""
    if not (sentences := corpus.labelled(split) if corpus.has_teacher else getattr(corpus, split)):
        raise UserError(
            f"{corpus.spec.name} has no {split} split. Add {split}=FILE to its --dataset, or "
            "choose another with --split."
        )
    return _unseen(corpus, split) if unseen else sentences


def _unseen(corpus: Corpus, split: str) -> list[Sentence]:
    name, sentences = corpus.spec.name, getattr(corpus, split)
    if not corpus.has_labels:
        raise UserError(f"--unseen needs the training set of {name}. Add train= to its --dataset.")
    if not (unseen := corpus.unseen(sentences)):
        raise UserError(f"Every {split} sentence of {name} occurs in training. Drop --unseen.")
    _log.info("%s: training lacks %d of %d %s sentences.", name, len(unseen), len(sentences), split)
    return unseen
