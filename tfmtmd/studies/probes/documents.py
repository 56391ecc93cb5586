"""The probe that labels whole texts, such as reviews."""

import itertools
import math
import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler, normalize

from tfmtmd.scoring.significance import tally_classes
from tfmtmd.studies.probes.features import vectors_of
from tfmtmd.text.rules import FOLDS, TextRules
from tfmtmd.text.spans import Sentence
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.vectors.table import Vectors

_VECTOR_LENGTH = 0.1


class DocumentProbe:
    """Logistic regression on the tf-idf of words and word pairs, with all classes weighing alike.

    Args:
        documents: Those of all splits, each with one span that holds its label.
        source: Labelled documents of another domain.
        rules: How vectors spell a word.
        l2: The penalty on the weights.
        seed: Decides the order of training.
    """

    def __init__(
        self,
        documents: Sequence[Sentence],
        source: Sequence[Sentence],
        rules: TextRules,
        *,
        l2: float,
        seed: int,
    ) -> None:
        self._rules, self._l2, self._seed = rules, l2, seed
        self._tokenizer = Tokenizer(TextRules.create(rules.unit, FOLDS))
        everything = [*documents, *source]
        self._labels = np.array([document.spans[0].label for document in everything])
        self._source = np.arange(len(documents), len(everything))
        counter = CountVectorizer(analyzer=self._terms, binary=True, dtype=np.float32)
        self._counts = counter.fit_transform(document.text for document in everything)
        columns = {term: column for term, column in counter.vocabulary_.items() if " " not in term}
        self._words, self._word_counts = list(columns), self._counts[:, list(columns.values())]

    def tally(
        self, trained: np.ndarray, scored: np.ndarray, vectors: Sequence[Vectors] = ()
    ) -> np.ndarray:
        """Learns from some documents, and returns the tallies of others."""
        features = self._discrete(trained, scored)
        if vectors:
            features = sparse.hstack([features, self._continuous(trained, scored, vectors)], "csr")
        return self._classify(features, trained, scored)

    def tally_with_source(
        self, trained: np.ndarray, scored: np.ndarray, correlation: float
    ) -> np.ndarray:
        """Learns from the source's labels too, as Lu, Chieu and Löfgren (2016) do."""
        both = np.concatenate([self._source, trained])
        features = coupled(self._discrete(both, scored), len(self._source), correlation)
        return self._classify(features, both, scored)

    def _terms(self, text: str) -> list[str]:
        tokenized = self._tokenizer.tokenize([text])
        words = list(itertools.compress(tokenized.spell(), ~tokenized.spaces))
        return [*words, *map(" ".join, itertools.pairwise(words))]

    def _discrete(self, trained: np.ndarray, scored: np.ndarray) -> sparse.csr_matrix:
        """Takes the terms that two training documents have."""
        counts = self._counts[np.concatenate([trained, scored])]
        seen = counts[: len(trained)].getnnz(axis=0)
        counts = counts[:, seen >= min(2, seen.max())]
        return TfidfTransformer().fit(counts[: len(trained)]).transform(counts)

    def _continuous(
        self, trained: np.ndarray, scored: np.ndarray, vectors: Sequence[Vectors]
    ) -> np.ndarray:
        """The mean vector of each document's different words, standardised."""
        counts = normalize(self._word_counts[np.concatenate([trained, scored])], "l1")
        means = counts @ vectors_of(self._words, vectors, self._rules)
        scale = _VECTOR_LENGTH / math.sqrt(vectors[0].dim)
        return scale * StandardScaler().fit(means[: len(trained)]).transform(means)

    def _classify(
        self, features: sparse.csr_matrix, trained: np.ndarray, scored: np.ndarray
    ) -> np.ndarray:
        labels = self._labels[trained]
        found = np.full(len(scored), labels[0])
        if len(set(labels)) > 1:
            model = LogisticRegression(
                C=1 / self._l2,
                class_weight="balanced",
                solver="liblinear",
                dual=True,
                max_iter=1000,
                tol=1e-2,
                random_state=self._seed,
            )
            # scikit-learn 1.12 drops this solver, so setup.cfg stops short of it.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                fitted = OneVsRestClassifier(model).fit(features[: len(trained)], labels)
            found = fitted.predict(features[len(trained) :])
        return tally_classes(self._labels[scored], found)


def coupled(features: sparse.csr_matrix, sources: int, correlation: float) -> sparse.csr_matrix:
    """Maps the rows of two domains so that one L2 penalty is Lu et al.'s on two sets of weights.

    Theirs is `a |s|^2 + a |t|^2 + b |s - t|^2`. That is a Gaussian prior under which a feature's
    two weights have the correlation `b / (a + b)`, and the map is its Cholesky factor.

    Args:
        features: A row a document.
        sources: How many of the first rows are the source's.
        correlation: 0 learns the domains apart, 1 pools them, and 0.5 is Daumé's (2007) method.
    """
    source, target = features[:sources], features[sources:]
    blocks = [[correlation * source, math.sqrt(1 - correlation**2) * source], [target, None]]
    return sparse.bmat(blocks, "csr")
