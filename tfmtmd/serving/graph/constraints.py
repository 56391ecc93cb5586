"""A dictionary's hold on a CRF, in core ops, for exports. `tagging.constraints` is its twin."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmtmd.dictionary.phrases import Alphabet
from tfmtmd.dictionary.tables import Tables, Trie
from tfmtmd.dictionary.tracking import FORCING, PLACES, Place
from tfmtmd.layers.crf import CRF
from tfmtmd.network.units import Units
from tfmtmd.serving.graph.matching import Matcher, TrieVariables
from tfmtmd.serving.graph.windows import Windows, cut_spans
from tfmtmd.text.tagset import SITUATIONS


class Marks(NamedTuple):
    """What a dictionary says of each unit."""

    forced: tf.Tensor  # Its tag, or -1.
    places: tf.Tensor  # Its `Place` in a weighted match.
    weights: tf.Tensor  # The row of weights of a match that ends with it, or 0.


class Constraints:
    """A dictionary at work on one CRF.

    Attributes:
        tags: The tags to decode by.
        crf: The model's CRF, widened to those.
        variables: What an export must store. As constants, each signature would have a copy.
    """

    def __init__(self, alphabet: Alphabet, tables: Tables, plain: CRF) -> None:
        self._alphabet, self.tags = alphabet, tables.tags
        legal = self.tags.legal_transitions(), self.tags.legal_starts(), self.tags.legal_ends()
        self.crf = CRF(len(self.tags.origins), *legal, backend="native")
        self.crf.build((None, None, 1))
        for name in ("transitions", "starts", "ends"):
            getattr(self.crf, name).assign(self.tags.widen(getattr(plain, name).numpy()))
        self._weights = tf.Variable(tables.weights, trainable=False)
        self._forced, self._weighted = _stored(tables.forced), _stored(tables.weighted)
        self.variables = [weight.value for weight in self.crf.weights]
        self.variables += [self._weights, *(self._forced or ()), *(self._weighted or ())]

    def mark(self, units: Units) -> Marks:
        matcher = Matcher(self._alphabet, units)
        forced = matcher.match(self._forced)
        weighted = matcher.match(self._weighted, taken=forced)
        return Marks(
            forced=tf.gather_nd(self.tags.forced, tf.stack(forced, axis=1)),
            places=tf.where(weighted.codes > 0, tf.gather(PLACES, weighted.edges), 0),
            weights=tf.where(weighted.edges >= 2, weighted.codes, 0),
        )

    def orders(self, marks: Marks, situations: tf.Tensor, windows: Windows) -> list[tf.Tensor]:
        """Returns each slot's row of `tags.allowed_by_situation`, and its row of weights.

        Where a window holds only a part of a forced match, that part is forced as a span.
        """
        forced, places, weights = (tf.gather(column, windows.units) for column in marks)
        first = tf.equal(windows.offsets, 0)
        tags = cut_spans(self.tags, tf.maximum(forced, 0), first, tf.roll(first, -1, axis=0))
        return [tf.where(forced < 0, situations + SITUATIONS * places, FORCING + tags), weights]

    def steer(self, scores: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """Returns the scores of `tags`, from the plain ones and a batch of `orders`."""
        labels = np.maximum(self.tags.label_indices(), 0)
        by_tag = tf.gather(tf.gather(self._weights, weights), labels, axis=2)
        widened = tf.gather(scores, self.tags.origins, axis=2)
        return widened + by_tag * tf.gather(self.tags.gains, rows)

    def mend(self, tags: tf.Tensor, marks: Marks) -> tf.Tensor:
        """After the cuts at seams, makes forced spans whole and gives others their right copies."""
        tags = tf.where(marks.forced < 0, tf.gather(self.tags.origins, tags), marks.forced)
        opens = tf.gather(~self.tags.has_role("IE"), tags)
        openers = tf.gather(tf.where(opens)[:, 0], tf.cumsum(tf.cast(opens, tf.int32)) - 1)
        firsts = tf.equal(marks.places, int(Place.FIRST))
        match = tf.cumsum(tf.cast(firsts, tf.int32))
        tracked = tf.gather(firsts, openers) & tf.equal(tf.gather(match, openers), match)
        cells = tf.stack([tf.where(tracked, marks.places, 0), tags], axis=1)
        return tf.gather_nd(self.tags.tracked, cells)


def _stored(trie: Trie | None) -> TrieVariables | None:
    if trie is None:
        return None
    return tf.Variable(trie.edges, trainable=False), tf.Variable(trie.codes, trainable=False)
