"""A study's labelled data, what in it would mislead, and the probe that learns from it."""

import dataclasses
import functools
import logging
import math
from collections.abc import Iterable

import numpy as np

from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.studies.columns import read_columns
from tfmtmd.studies.folder import StudyFolder, file_key, key
from tfmtmd.studies.methods import Candidate
from tfmtmd.studies.probes.documents import DocumentProbe
from tfmtmd.studies.probes.features import Tokens, encode, vectors_of
from tfmtmd.studies.probes.spans import SpanProbe, tag_parts_of_speech
from tfmtmd.studies.settings import StudySettings
from tfmtmd.text.spaces import squeezed
from tfmtmd.text.spans import Sentence, labels_of
from tfmtmd.training.prepare import open_corpus
from tfmtmd.vectors.files import read_vectors
from tfmtmd.vectors.settings import VectorSettings, resolve_unit
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)

_PROBE_VERSION = 1
"""Raise it when a probe changes, so that scores of two versions never share a table."""


class Task:
    """Scores candidates, and caches each score.

    Attributes:
        vector_settings: With `unit` resolved from the training text.
        splits: The sentences of `train`, `dev` and, if there are any, `test`.
        source: The labelled texts of the source domain.
    """

    def __init__(
        self,
        folder: StudyFolder,
        settings: StudySettings,
        vector_settings: VectorSettings,
        places: tuple[str | None, str | None],
    ) -> None:
        self._folder, self._settings = folder, settings
        whole = settings.task == "sentiment"
        corpora = {f: open_corpus(spec, *places, True, whole) for f, spec in settings.specs.items()}
        corpus = corpora["dataset"]
        self.splits = _read_splits(corpus)
        for flag, each in corpora.items():
            _check_fully_labelled(flag, self.splits.values() if each is corpus else [each.train])
        self._sentences = [sentence for split in self.splits.values() for sentence in split]
        if vector_settings.unit == "bigram":
            raise UserError("A probe reads a vector for each token. Give --unit=word or char.")
        sample = "".join(sentence.text for sentence in corpus.train[:1000])
        self.vector_settings = resolve_unit(vector_settings, sample)
        self.source, self._pos = (
            self._without_scored(corpora[flag].train, flag) if flag in corpora else []
            for flag in ("source_dataset", "pos_dataset")
        )
        self._columns = {} if whole else read_columns(corpus, settings.column_numbers)

        how = _PROBE_VERSION, self.vector_settings.unit, vector_settings.seed
        data = [
            [(s.text, s.spans, s.tokens) for s in each] for each in (self._sentences, self._pos)
        ]
        self._data_key = key(how, data)
        self._source_key = key([(s.text, s.spans) for s in self.source])
        sizes, folds = list(map(len, self.splits.values())), sorted(self.vector_settings.folds)
        self._key = key(
            self._data_key, sizes, folds, self._columns, settings.task, settings.penalty
        )

    @property
    def token_features(self) -> list[str]:
        """Says where parts of speech and the like come from."""
        tagger = f"parts of speech by a tagger trained on {self._settings.pos_dataset}"
        return [f"{name} from the data" for name in self._columns] + [tagger] * bool(self._pos)

    def coverage(self, vectors: Vectors) -> float:
        """Returns the share of the dev tokens that get a vector."""
        rules = self.vector_settings.rules
        tokens = Tokens.of(self.splits["dev"], rules)
        found = np.count_nonzero(vectors_of(tokens.words, [vectors], rules), axis=1)
        return float(np.mean(found[tokens.ids] > 0))

    def tally(self, candidate: Candidate, share: float, split: str) -> np.ndarray:
        """Learns from a share of each split before `split`, and scores all of that one."""
        edges = np.cumsum([0, *map(len, self.splits.values())])
        *before, scored = np.split(np.arange(edges[-1]), edges[1:-1])[: 2 + (split == "test")]
        random = np.random.default_rng(self.vector_settings.seed)
        shares = [random.permutation(each)[: math.ceil(share * len(each))] for each in before]
        trained = np.sort(np.concatenate(shares))

        def fit() -> np.ndarray:
            probe = self._probe
            if isinstance(probe, DocumentProbe) and candidate.correlation is not None:
                return probe.tally_with_source(trained, scored, candidate.correlation)
            return probe.tally(trained, scored, list(map(read_vectors, candidate.files)))

        coupling = candidate.correlation and (candidate.correlation, self._source_key)
        inputs = list(map(file_key, candidate.files))
        return self._folder.array(key(self._key, inputs, coupling, share, split), fit)

    @functools.cached_property
    def _probe(self) -> SpanProbe | DocumentProbe:
        sentences, task, l2 = self._sentences, self._settings.task, self._settings.penalty
        rules, seed = self.vector_settings.rules, self.vector_settings.seed
        if task == "sentiment":
            return DocumentProbe(sentences, self.source, rules, l2=l2, seed=seed)
        tokens = Tokens.of(sentences, rules)
        columns = [
            encode(tokens.labels(column[sentence.text] for sentence in sentences))
            for column in self._columns.values()
        ]
        if self._pos:
            tag = functools.partial(tag_parts_of_speech, self._pos, sentences, rules, seed)
            columns.append(self._folder.array(key(self._data_key, "pos"), tag))
        tokens = dataclasses.replace(tokens, columns=tuple(columns))
        return SpanProbe(sentences, tokens, rules, scopes=task == "targeted", l2=l2, seed=seed)

    def _without_scored(self, sentences: list[Sentence], flag: str) -> list[Sentence]:
        """Keeps dev and test sentences from being learnt by way of another corpus."""
        scored = {squeezed(s.text) for s in self._sentences[len(self.splits["train"]) :]}
        kept = [sentence for sentence in sentences if squeezed(sentence.text) not in scored]
        if not labels_of(kept):
            raise UserError(f"--{flag} has no labelled sentence that is not scored. Name another.")
        if lost := len(sentences) - len(kept):
            _log.info("--%s: %d sentence(s) left out, which are in dev or test.", flag, lost)
        return kept


def _read_splits(corpus: Corpus) -> dict[str, list[Sentence]]:
    """Returns `train`, `dev` and, if there is one, `test`."""
    if corpus.dev is corpus.train:
        raise UserError("The dataset has no dev sentences to choose on. Add dev= or split=8:1:1.")
    if len(labels_of(corpus.train)) < 1 + bool(corpus.labels_texts):
        raise UserError("The training set has too few labels to learn from. Check --dataset.")
    splits = {"train": corpus.train, "dev": corpus.dev, "test": corpus.test}
    _log.info("Labelled: %s.", ", ".join(f"{len(s):,} {name}" for name, s in splits.items()))
    splits = {name: sentences for name, sentences in splits.items() if sentences}
    for name in list(splits)[1:]:
        _check_scored(corpus, name, splits[name])
    return splits


def _check_fully_labelled(flag: str, splits: Iterable[list[Sentence]]) -> None:
    if partial := [sentence for split in splits for sentence in split if sentence.unknown]:
        raise UserError(
            f"--{flag} has unknown stretches in {len(partial)} sentence(s), such as "
            f"{partial[0].text[:40]!r}, and a study needs full labels. Remove those sentences, or "
            "take the stretches as outside any span: relabel=?:O, and no rule that ends in :?."
        )


def _check_scored(corpus: Corpus, name: str, sentences: list[Sentence]) -> None:
    known, its = labels_of(corpus.train), labels_of(sentences)
    if unknown := sorted(its - known):
        _log.warning("Labels that %s has and training lacks: %s.", name, ", ".join(unknown))
    if (absent := sorted(known - its)) and (corpus.labels_texts or not its):
        _log.warning(
            "Labels that training has and %s lacks: %s. Its scores will mislead; if the data is "
            "sorted by label, shuffle it.",
            *(name, ", ".join(absent)),
        )
    if seen := len(sentences) - len(corpus.unseen(sentences)):
        _log.warning(
            "%d of the %d %s examples are also in training, which flatters every method.",
            *(seen, len(sentences), name),
        )
