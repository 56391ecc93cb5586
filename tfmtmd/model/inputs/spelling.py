"""What a word looks like, which is all that is known of one that training never saw."""

import collections
import dataclasses
import functools
import itertools
import operator
import sys

import numpy as np

from tfmtmd.model.inputs.base import (
    Arrays,
    Context,
    Embedder,
    Input,
    Prepared,
    Reader,
    Table,
    Weight,
)
from tfmtmd.text.rules import Pairs, Shape, TextRules, check_pairs, shapes
from tfmtmd.text.units import Units, places

PADDING, UNKNOWN_CHARACTER = 0, 1
SHAPE_LENGTHS = 5
_POINTS = sys.maxunicode + 1
_CHARACTER_DIM, _FILTERS, _FILTER_WIDTH = 32, 64, 3


@dataclasses.dataclass(frozen=True)
class Characters(Input):
    """Convolves a word's characters and keeps each filter's maximum: a character CNN.

    Of a word with more than 20 characters it reads the first ten and the last ten. Padding has a
    vector too, by which a filter tells the word's two ends.

    Attributes:
        alphabet: Sorted pairs of a code point and its id, which is above `UNKNOWN_CHARACTER`.
    """

    alphabet: Pairs

    name, flag, unit, columns = "characters", "char_encoder", "word", 20

    @classmethod
    def prepare(cls, context: Context) -> Prepared:
        return Prepared(cls(_alphabet(context)))

    def grow(self, weights: Arrays, context: Context) -> Prepared:
        """A new character starts as the unknown one, which stood in for it."""
        ids, wanted, count = dict(self.alphabet), _alphabet(context), len(weights["embeddings"])
        renumbered = {its_id: ids[point] for point, its_id in wanted if point in ids}
        added = sorted({its_id for _, its_id in wanted} - set(renumbered))
        renumbered |= {its_id: number for number, its_id in enumerate(added, count)}
        ids = {point: renumbered[its_id] for point, its_id in wanted} | ids
        rows = weights["embeddings"][[*range(count), *[UNKNOWN_CHARACTER] * len(added)]]
        return Prepared(Characters(tuple(sorted(ids.items()))), {**weights, "embeddings": rows})

    @property
    def size(self) -> int:
        return _FILTERS

    def weights(self) -> dict[str, Weight]:
        rows = max((its_id for _, its_id in self.alphabet), default=UNKNOWN_CHARACTER) + 1
        return {
            "embeddings": Weight((rows, _CHARACTER_DIM)),
            "kernel": Weight((_FILTER_WIDTH, _CHARACTER_DIM, _FILTERS), "glorot_uniform"),
            "bias": Weight((_FILTERS,), "zeros"),
        }

    def reader(self, rules: TextRules, weights: Arrays) -> Reader:
        points, ids = np.array(self.alphabet, int).reshape(-1, 2).T
        table = np.full(_POINTS, UNKNOWN_CHARACTER, np.int32)
        table[points] = ids

        def read(units: Units) -> np.ndarray:
            tokenized, place = units.text, np.arange(self.columns)
            lengths = (tokenized.ends - tokenized.starts)[:, None]
            skipped = np.where(place < len(place) // 2, 0, np.maximum(lengths - len(place), 0))
            written = tokenized.written.take(
                tokenized.starts[:, None] + place + skipped, mode="clip"
            )
            return np.where(place < lengths, table[written], PADDING)

        return read

    def embedder(self, weights: Arrays) -> Embedder:
        """A convolution over looked-up vectors is a sum of look-ups, one a place of a filter."""
        tables = np.einsum("cd,wdf->wcf", weights["embeddings"], weights["kernel"])

        def embed(ids: np.ndarray) -> np.ndarray:
            # Longest first. Past a word's end, every place gives what the first of them does.
            order = np.argsort(-(lengths := np.count_nonzero(ids, axis=1)))
            padded = np.pad(ids[order], [(0, 0), (_FILTER_WIDTH // 2,) * 2]).T
            best = np.full((len(ids), _FILTERS), -np.inf, np.float32)
            for place in range(min(ids.shape[1], lengths.max(initial=0) + 2)):
                count = np.count_nonzero(lengths >= place - 1)
                parts = map(np.take, tables, padded[place:, :count], itertools.repeat(0))
                np.maximum(best[:count], functools.reduce(operator.iadd, parts), out=best[:count])
            return np.tanh(best + weights["bias"])[np.argsort(order)]

        return embed

    def check(self) -> None:
        check_pairs(self.alphabet, most=len(self.alphabet) + 1)


@dataclasses.dataclass(frozen=True)
class WordShape(Table):
    """Embeds the `Shape` of a word's first character, those among the rest, and its length to 5.

    Attributes:
        shapes: Sorted pairs of a code point and the `Shape` of all from it to the next pair.
    """

    shapes: Pairs = dataclasses.field(default_factory=shapes)

    name, flag, unit = "shape", "word_shape", "word"
    rows, dim = len(Shape) * 2 ** len(Shape) * SHAPE_LENGTHS, 16
    initializer = "zeros"  # A shape that training never saw says nothing.

    def reader(self, rules: TextRules, weights: Arrays) -> Reader:
        firsts, its_shapes = np.array(self.shapes).T
        table = its_shapes.astype(np.uint8).repeat(np.diff(firsts, append=_POINTS))

        def read(units: Units) -> np.ndarray:
            written, starts = units.text.written, units.text.starts
            lengths = units.text.ends - starts
            word, place = places(lengths - 1)
            rest = np.zeros(len(lengths), int)
            np.bitwise_or.at(rest, word, 1 << table[written[starts[word] + place + 1]].astype(int))
            both = table[written[starts]].astype(int) * 2 ** len(Shape) + rest
            return (both * SHAPE_LENGTHS + np.minimum(lengths, SHAPE_LENGTHS) - 1)[:, None]

        return read

    def check(self) -> None:
        check_pairs(self.shapes, most=max(Shape))


def _alphabet(context: Context) -> Pairs:
    """Gives an id to each character that occurs twice, so that the rest train the unknown one.

    Characters that the model normalises alike share an id, but case is always told apart.
    """
    folded = dict(TextRules.create("char", set(context.settings.folds) - {"case"}).folds)
    totals: collections.Counter[int] = collections.Counter()
    for units in context.chunks():
        points, counts = np.unique(units.text.written, return_counts=True)
        for point, count in zip(points.tolist(), counts.tolist(), strict=True):
            totals[folded.get(point, point)] += count
    common = sorted(point for point, total in totals.items() if total > 1)
    ids = {point: its_id for its_id, point in enumerate(common, UNKNOWN_CHARACTER + 1)}
    ids |= {point: ids[target] for point, target in folded.items() if target in ids}
    return tuple(sorted(ids.items()))
