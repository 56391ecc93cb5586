"""Text to units and ids, in core ops, for exports. `text.units` is its twin in NumPy."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import tensorflow as tf

from tfmtmd.model.inputs.base import UNKNOWN_ID
from tfmtmd.network import passages
from tfmtmd.network.lookups import exact_lookup, floor_lookup
from tfmtmd.text.passages import Break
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
    breaks: tf.Tensor  # The `Break` before it.
    punctuation: tf.Tensor  # Whether it is a mark that starts no entity.

    def by_passage(self) -> "Units":
        """Returns the same units with each passage as a text."""
        firsts = tf.cast(tf.where(self.breaks > 0)[:, 0], tf.int32)
        borders = tf.concat([firsts, tf.shape(self.breaks)], axis=0)
        return self._replace(counts=borders[1:] - borders[:-1])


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
    rows, spaces = tf.gather(rows, firsts), tf.gather(spaces, firsts)
    outline = passages.Outline(points, firsts, lasts + 1 - firsts, rows, spaces)
    return Units(
        counts=count_by_row(rows, tf.size(texts)),
        keys=tf.strings.unicode_encode(tf.gather(folded, spelt), "UTF-8"),
        spellings=tf.gather(points, spelt),
        starts=tf.gather(offsets, firsts),
        ends=tf.gather(offsets, lasts) + 1,
        spaces=spaces,
        after_space=tf.gather(after_space, firsts),
        glued=tf.zeros_like(firsts, tf.bool),
        breaks=passages.find_breaks(rules, outline),
        punctuation=passages.find_punctuation(rules, outline),
    )


def tokenize_words(rules: TextRules, tokens: tf.Tensor, counts: tf.Tensor) -> Units:
    """Cuts texts that come as tokens into units whose offsets count those tokens.

    A token that the model's rule would cut further, as it cuts `IL-2`, is cut here too, so that the
    network sees what it sees in raw text. Its units are glued: no span may part them. A text is one
    passage.

    Args:
        rules: The model's rules.
        tokens: The tokens of all texts, end to end.
        counts: How many tokens each text has.
    """
    units = tokenize(rules, tokens)
    token, place_in_token = places(units.counts)
    row, place_in_row = (tf.gather(values, token) for values in places(counts))
    counts = count_by_row(row, tf.size(counts))
    return units._replace(
        counts=counts,
        starts=place_in_row,
        ends=place_in_row + 1,
        after_space=tf.equal(place_in_token, 0),
        glued=place_in_token > 0,
        breaks=tf.where(places(counts)[1] > 0, 0, int(Break.PARAGRAPH)),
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
