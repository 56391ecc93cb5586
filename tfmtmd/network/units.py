"""Text to units and ids, in core ops, for exports. `text.units` is its twin in NumPy."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfmtmd.model.inputs.base import UNKNOWN_ID
from tfmtmd.text.rules import Kind, TextRules, to_utf8


class Units(NamedTuple):
    """The units of a batch of texts, laid end to end. All but `counts` have an entry a unit."""

    counts: tf.Tensor  # How many units each text has.
    keys: tf.Tensor  # The normalised string.
    spellings: tf.RaggedTensor  # Its code points as they were written.
    starts: tf.Tensor  # Its offset in its text.
    ends: tf.Tensor
    spaces: tf.Tensor  # Whether it is white space.
    after_space: tf.Tensor  # Whether it is a word after white space, or begins a given token.
    glued: tf.Tensor  # Whether it lies in the same given token as the unit before.


def to_tensor(texts: Iterable[str]) -> tf.Tensor:
    return tf.constant(list(map(to_utf8, texts)), tf.string)


def tokenize(rules: TextRules, texts: tf.Tensor) -> Units:
    """Cuts strings `[batch]` into units whose offsets count code points."""
    decoded = tf.strings.unicode_decode(texts, "UTF-8", errors="replace")
    points = decoded.flat_values
    rows = tf.cast(decoded.value_rowids(), tf.int32)
    positions = tf.range(tf.size(points))
    offsets = positions - tf.gather(tf.cast(decoded.row_starts(), tf.int32), rows)

    kinds = floor_lookup(rules.kinds, points)[1]
    spaces = tf.equal(kinds, int(Kind.SPACE))
    folded = exact_lookup(rules.folds, points, default=points)

    if rules.unit == "char":
        firsts = lasts = positions
        after_space = tf.zeros_like(spaces)
    else:
        letters = tf.equal(kinds, int(Kind.LETTER))
        continues = letters & tf.roll(letters, 1, axis=0) & (offsets > 0)
        after_space = tf.roll(spaces, 1, axis=0)
        firsts = tf.boolean_mask(positions, ~spaces & ~continues)
        lasts = tf.boolean_mask(positions, ~spaces & ~tf.roll(continues, -1, axis=0))
    spelt = tf.ragged.range(firsts, lasts + 1, row_splits_dtype=tf.int32)
    return Units(
        counts=count_by_row(tf.gather(rows, firsts), tf.size(texts)),
        keys=tf.strings.unicode_encode(tf.gather(folded, spelt), "UTF-8"),
        spellings=tf.gather(points, spelt),
        starts=tf.gather(offsets, firsts),
        ends=tf.gather(offsets, lasts) + 1,
        spaces=tf.gather(spaces, firsts),
        after_space=tf.gather(after_space, firsts),
        glued=tf.zeros_like(firsts, tf.bool),
    )


def tokenize_words(rules: TextRules, tokens: tf.Tensor, counts: tf.Tensor) -> Units:
    """Cuts texts that come as tokens into units whose offsets count those tokens.

    A token that the model's rule would cut further, as it cuts `IL-2`, is cut here too, so that the
    network sees what it sees in raw text. Its units are glued: no span may part them.

    Args:
        rules: The model's rules.
        tokens: The tokens of all texts, end to end.
        counts: How many tokens each text has.
    """
    units = tokenize(rules, tokens)
    token, place_in_token = places(units.counts)
    row, place_in_row = (tf.gather(values, token) for values in places(counts))
    return units._replace(
        counts=count_by_row(row, tf.size(counts)),
        starts=place_in_row,
        ends=place_in_row + 1,
        after_space=tf.equal(place_in_token, 0),
        glued=place_in_token > 0,
    )


def id_table(vocabulary: Sequence[str]) -> tf.lookup.StaticHashTable:
    """Returns the table from a unit's key to its id."""
    ids = tf.range(1, len(vocabulary) + 1)
    initializer = tf.lookup.KeyValueTensorInitializer(to_tensor(vocabulary), ids)
    return tf.lookup.StaticHashTable(initializer, UNKNOWN_ID)


def places(counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For rows of these lengths laid end to end, returns each entry's row and its place in it."""
    ranges = tf.ragged.range(counts, row_splits_dtype=tf.int32)
    return ranges.value_rowids(), ranges.flat_values


def following(counts: tf.Tensor) -> tf.Tensor:
    """For rows of these lengths laid end to end, returns how many follow each entry in its row."""
    row, place = places(counts)
    return tf.gather(counts, row) - place - 1


def count_by_row(rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns how often each of `size` rows is named in `rows`."""
    return tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, size)


def exact_lookup(pairs: ArrayLike, keys: tf.Tensor, default: tf.Tensor | int) -> tf.Tensor:
    """Returns for each key its partner in the sorted pairs, or `default`."""
    firsts, seconds = floor_lookup(np.vstack([(-1, -1), np.reshape(pairs, (-1, 2))]), keys)
    return tf.where(tf.equal(firsts, keys), seconds, default)


def floor_lookup(pairs: ArrayLike, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns for each key the last of the sorted pairs that does not start above it."""
    firsts, seconds = (tf.constant(column) for column in np.array(pairs, np.int32).T)
    found = tf.raw_ops.UpperBound(sorted_inputs=firsts[None], values=keys[None])[0] - 1
    return tf.gather(firsts, found), tf.gather(seconds, found)
