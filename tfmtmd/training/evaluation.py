"""Scores a model on labelled sentences."""

import logging
from collections.abc import Collection, Mapping, Sequence

from tfmtmd.corpus.dataset import Dataset
from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.model.config import ModelConfig, Route
from tfmtmd.scoring.outcome import Outcome
from tfmtmd.scoring.partial import certain
from tfmtmd.scoring.significance import FEWEST_ITEMS
from tfmtmd.scoring.spans import Score, score
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text.spans import Sentence, labels_of
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.prepare import open_corpus

_log = logging.getLogger(__name__)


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


class Evaluator:
    """A stored model, and perhaps a baseline that is scored on the same sentences."""

    def __init__(self, model_dir: str, baseline_dir: str | None = None) -> None:
        self._predictor, self._folder = Predictor.load(model_dir), RunFolder(model_dir)
        self._words = self._folder.read_words()
        self._baseline = Evaluator(baseline_dir) if baseline_dir else None

    def corpora(
        self, specs: Sequence[Dataset], split: str, manual_dir: str | None, data_dir: str | None
    ) -> list[Corpus]:
        """Opens these datasets; if there are none, those of the training that have the split."""
        if specs:
            corpora = [
                open_corpus(s, manual_dir, data_dir) for s in {s.name: s for s in specs}.values()
            ]
        else:
            run = self._folder.read_settings()
            places = (manual_dir or run.manual_dir, data_dir or run.data_dir)
            corpora = [open_corpus(spec, *places) for spec in run.dataset]
            corpora = [corpus for corpus in corpora if getattr(corpus, split)] or corpora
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
            unseen: Leave out the sentences that also stand in the dataset's training set.
            probabilities: Keep that of each span.
        """
        spec = corpus.spec
        if not (sentences := getattr(corpus, split)):
            raise UserError(
                f"{spec.name} has no {split} split. Add {split}=FILE to its --dataset, or choose "
                "another with --split."
            )
        if unseen:
            sentences = _unseen(corpus, split)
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


def _unseen(corpus: Corpus, split: str) -> list[Sentence]:
    name, sentences = corpus.spec.name, getattr(corpus, split)
    if not (corpus.spec.train or corpus.spec.tfds):
        raise UserError(f"--unseen needs the training set of {name}. Add train= to its --dataset.")
    if not (unseen := corpus.unseen(sentences)):
        raise UserError(f"Every {split} sentence of {name} stands in training. Drop --unseen.")
    _log.info("%s: training lacks %d of %d %s sentences.", name, len(unseen), len(sentences), split)
    return unseen
