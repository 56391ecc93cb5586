"""A vector for each unit, and for each pair of neighbouring characters."""

import dataclasses
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from tfmtmd.model.inputs.base import (
    UNKNOWN_ID,
    Arrays,
    Context,
    Embedder,
    Input,
    Prepared,
    Reader,
    Weight,
    lookup,
    spread,
)
from tfmtmd.model.inputs.pretrained import VectorFile
from tfmtmd.model.settings import ModelSettings
from tfmtmd.text.rules import TextRules
from tfmtmd.text.tokenizer import code_points
from tfmtmd.text.trie import search
from tfmtmd.text.units import Units

_log = logging.getLogger(__name__)

_POINTS = sys.maxunicode + 1
# Below this mean cosine, two sets of vectors for the same keys have nothing to do with each other.
_LEAST_AGREEMENT = 0.2


@dataclasses.dataclass(frozen=True)
class Vectors(Input):
    """A table of vectors by string.

    Frozen vectors are stored apart, so that neither the optimizer nor a checkpoint pays for the
    many that training never changes.

    Attributes:
        vocabulary: The normalised strings that have a vector. Entry `i` has id `i + 1`; all other
            strings have `UNKNOWN_ID`.
        dim: The size of a vector.
        frozen: How many of the last entries have vectors that training does not change.
    """

    vocabulary: tuple[str, ...]
    dim: int
    frozen: int = 0

    may_be_unknown = True
    _keys_are: ClassVar[str]

    @property
    def size(self) -> int:
        return self.dim

    def weights(self) -> dict[str, Weight]:
        weights = {"embeddings": Weight((len(self.vocabulary) - self.frozen + 1, self.dim))}
        if self.frozen:
            weights["frozen"] = Weight((self.frozen, self.dim), "zeros", trainable=False)
        return weights

    def embedder(self, weights: Arrays) -> Embedder:
        return lookup(self._matrix(weights))

    def samples(self, weights: Arrays, most: int) -> Iterable[tuple[str, ...]]:
        return [(key,) for key in spread(self.vocabulary, most) if key.strip()]

    def _matrix(self, weights: Arrays) -> np.ndarray:
        return np.vstack([weights[name] for name in self.weights()])

    @classmethod
    def _from_vectors(
        cls, vectors: Arrays, seen: Iterable[str], freeze: bool, rest: np.ndarray | int
    ) -> Prepared:
        """Lays out a table for `seen` and `vectors`. Only what training sees can be learnt.

        What `vectors` lacks is learnt even under `freeze`. It starts as the vector `rest`, or at
        random by the seed `rest`, spread like the others.
        """
        learnt = dict.fromkeys(key for key in seen if not (freeze and key in vectors))
        vocabulary = (*learnt, *(key for key in vectors if key not in learnt))
        given = np.array([False, *(key in vectors for key in vocabulary)])
        known = np.stack([vectors[key] for key in vocabulary if key in vectors])
        matrix = np.empty((len(given), known.shape[1]), np.float32)
        if isinstance(rest, int):
            rest = np.random.default_rng(rest).normal(0, known.std(), matrix[~given].shape)
        matrix[given], matrix[~given] = known, rest
        table = cls(vocabulary, known.shape[1], len(vocabulary) - len(learnt))
        parts = zip(table.weights(), np.split(matrix, [len(learnt) + 1]), strict=False)
        return Prepared(table, dict(parts), covered=lambda ids: given[ids[:, 0]])

    def _extended(
        self, weights: Arrays, offered: Arrays, seen: Iterable[str], freeze: bool
    ) -> Prepared:
        """Adds a file's `offered` vectors to its own. Other new keys start as the unknown one."""
        matrix = self._matrix(weights)
        own = dict(zip(self.vocabulary, matrix[1:], strict=True))
        added = {key: vector for key, vector in offered.items() if key not in own}
        if added and (both := [key for key in offered if key in own]):
            self._check_agreement(*(np.stack([each[k] for k in both]) for each in (own, offered)))
        grown = self._from_vectors(own | added, seen, freeze, matrix[UNKNOWN_ID])
        if gained := sum(map(len, grown.weights.values())) - len(matrix):
            _log.info(
                "--init_from: %d %s join the %d that the model has.",
                *(gained, self._keys_are, len(own)),
            )
        return grown if offered else grown._replace(covered=None)

    def _check_agreement(self, own: np.ndarray, offered: np.ndarray) -> None:
        lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(offered, axis=1)
        cosine = np.mean((own * offered).sum(axis=1) / np.maximum(lengths, 1e-12))
        if cosine < _LEAST_AGREEMENT:
            _log.warning(
                "The vectors of --%s are unlike those that the model has for the same keys (mean "
                "cosine %.2f), so it will misread the new ones. Give the file that it was trained "
                "with, or none.",
                *(self.flag, cosine),
            )


@dataclasses.dataclass(frozen=True)
class Embedding(Vectors):
    """Looks a unit up."""

    name, flag, file = "embedding", "embeddings", "vectors"
    _keys_are = "units"

    @classmethod
    def is_wanted(cls, settings: ModelSettings) -> bool:
        return True

    @classmethod
    def prepare(cls, context: Context) -> Prepared:
        settings, seen = context.settings, _by_frequency(context)
        if context.vectors is None:
            return _with_rare(Prepared(cls(seen, settings.embedding_dim or 0)), context)
        table = cls._from_vectors(_offered(context), seen, settings.freeze_embeddings, context.seed)
        return _with_rare(table, context)

    def grow(self, weights: Arrays, context: Context) -> Prepared:
        freeze = context.settings.freeze_embeddings
        table = self._extended(weights, _offered(context), _by_frequency(context), freeze)
        return _with_rare(table, context, known=self.vocabulary)

    def reader(self, rules: TextRules, weights: Arrays) -> Reader:
        read = key_reader(self.vocabulary, rules)
        return lambda units: read(units)[:, None]

    def fixed_settings(self) -> dict[str, Any]:
        return {"embedding_dim": self.dim}


@dataclasses.dataclass(frozen=True)
class Bigrams(Vectors):
    """Looks a character up together with the next. The last of a text is unknown."""

    name, flag, file, unit = "bigrams", "bigrams", "bigram vectors", "char"
    _keys_are = "bigrams"

    @classmethod
    def prepare(cls, context: Context) -> Prepared:
        settings, seen = context.settings, _bigrams_in(context)
        file = VectorFile(str(settings.bigrams))
        offered = file.select(context.rules, seen, 2, settings.unseen_vectors)
        known = filter(offered.__contains__, seen)
        return cls._from_vectors(offered, known, settings.freeze_bigrams, context.seed)

    def grow(self, weights: Arrays, context: Context) -> Prepared:
        settings, seen, offered = context.settings, _bigrams_in(context), {}
        if settings.bigrams:
            (file := VectorFile(settings.bigrams)).check_size(self.dim)
            offered = file.select(context.rules, seen, 2, settings.unseen_vectors)
        known = filter({*self.vocabulary, *offered}.__contains__, seen)
        return self._extended(weights, offered, known, settings.freeze_bigrams)

    def reader(self, rules: TextRules, weights: Arrays) -> Reader:
        pairs = code_points("".join(self.vocabulary)).reshape(len(self.vocabulary), 2)
        numbers = pairs @ [_POINTS, 1]
        order = np.argsort(numbers)
        ranked = numbers[order]

        def read(units: Units) -> np.ndarray:
            place, found = search(ranked, _bigram_numbers(units))
            return np.where(found, order[place] + 1, UNKNOWN_ID)[:, None]

        return read


def key_reader(vocabulary: Sequence[str], rules: TextRules) -> Reader:
    """Returns the function that gives each unit its place in a vocabulary, counted from 1."""
    if rules.unit == "word":
        ids = {key: its_id for its_id, key in enumerate(vocabulary, 1)}
        return lambda units: np.array([ids.get(key, UNKNOWN_ID) for key in units.text.spell()], int)
    table = np.full(_POINTS, UNKNOWN_ID, np.int32)
    table[list(map(ord, vocabulary))] = np.arange(len(vocabulary)) + 1
    return lambda units: table.take(units.text.points)


def _by_frequency(context: Context) -> tuple[str, ...]:
    return tuple(key for key, _ in context.counts.most_common())


def _offered(context: Context) -> Arrays:
    if context.vectors is None:
        return {}
    return context.vectors.select(context.rules, context.counts, 1, context.settings.unseen_vectors)


def _with_rare(table: Prepared, context: Context, known: Iterable[str] = ()) -> Prepared:
    """Marks the units that occur only once in training, and are new to the model."""
    assert isinstance(table.input, Vectors)
    once = {key for key, count in context.counts.items() if count == 1}.difference(known)
    return table._replace(rare=np.array([False, *(key in once for key in table.input.vocabulary)]))


def _bigram_numbers(units: Units) -> np.ndarray:
    """Returns each character and the next as one number; -1 for the last of a text."""
    points = units.text.points.astype(np.int64)
    numbers = points * _POINTS + np.concatenate([points[1:], points[:1]])
    numbers[units.counts.cumsum()[units.counts > 0] - 1] = -1
    return numbers


def _bigrams_in(context: Context) -> dict[str, None]:
    numbers = (n for units in context.chunks() for n in np.unique(_bigram_numbers(units)).tolist())
    return {"".join(map(chr, divmod(n, _POINTS))): None for n in dict.fromkeys(numbers) if n >= 0}
