"""WordPiece in core ops, as the package `tokenizers` does it for BERT."""

import functools
import json
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfmtmd.errors import UserError
from tfmtmd.model.inputs.pieces import MOST_PIECES
from tfmtmd.network.inputs.base import InputLayer
from tfmtmd.network.lookups import exact_lookup, floor_lookup
from tfmtmd.network.units import Units, count_by_row, places
from tfmtmd.text.rules import Kind

_DROPPED = len(Kind)  # Beside the kinds of character that separate words or make them.


class _Alphabet(NamedTuple):
    """What a tokenizer makes of each code point.

    Attributes:
        kinds: Sorted pairs of a code point and the `Kind` of all from it to the next pair.
        changed: Sorted pairs of a code point and its row of `spellings`.
        spellings: What normalisation turns those into, padded with zeros. Row 0 is empty.
    """

    kinds: np.ndarray
    changed: np.ndarray
    spellings: np.ndarray


class PiecesLayer(InputLayer):
    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.cast(ids, tf.float32)

    def keys(self) -> Sequence[str]:
        stored = json.loads(self.declared.tokenizer)
        parts = [
            (stored[key] or {}).get("type") for key in ("normalizer", "pre_tokenizer", "model")
        ]
        if parts != ["BertNormalizer", "BertPreTokenizer", "WordPiece"] or stored["added_tokens"]:
            kind = f"{parts[2]} with added tokens" if stored["added_tokens"] else parts[2]
            raise UserError(
                f"The model's tokenizer is {kind}, and only BERT's WordPiece can run in TF "
                "Serving. Export a model of the BERT or DistilBERT family, or teach a BiLSTM: "
                "train with this model as --teacher, and raw text as unlabelled= in --dataset."
            )
        pieces = {index: piece for piece, index in stored["model"]["vocab"].items()}
        return [pieces.get(index, f" {index}") for index in range(max(pieces) + 1)]

    def read(self, units: Units, table: tf.lookup.StaticHashTable) -> tf.Tensor:
        size, follows = tf.size(units.keys), places(units.counts)[1] > 0
        points, owners, opens = self._words(units, units.after_space | ~follows)
        pieces = self._pieces(points, opens, table)
        starts = tf.where(pieces > 0)
        owners, pieces = tf.gather_nd(owners, starts), tf.gather_nd(pieces, starts)
        counts = count_by_row(owners, size)
        place = tf.range(MOST_PIECES)
        index = tf.cumsum(counts, exclusive=True)[:, None] + place + 1
        ids = tf.gather(tf.pad(pieces, [[1, 0]]), tf.where(place < counts[:, None], index, 0))

        lacks = tf.equal(counts, 0)
        flags = [lacks, tf.roll(lacks & ~units.spaces & follows, -1, axis=0), units.spaces]
        roles = tf.reduce_sum(tf.cast(tf.stack(flags, axis=1), tf.int32) * [1, 2, 4], axis=1)
        return tf.concat([roles[:, None], ids], axis=1)

    def _words(self, units: Units, after_gap: tf.Tensor) -> list[tf.Tensor]:
        """Returns the words' normalised characters, the unit of each, and whether it opens one."""
        alphabet = _alphabet(json.dumps(json.loads(self.declared.tokenizer)["normalizer"]))
        written = units.spellings.flat_values
        rows = exact_lookup(alphabet.changed, written, 0)
        own = tf.pad(written[:, None], [[0, 0], [0, alphabet.spellings.shape[1] - 1]])
        spelt = tf.where(rows[:, None] > 0, tf.gather(alphabet.spellings, rows), own)
        kinds = tf.reshape(
            floor_lookup(alphabet.kinds, tf.reshape(spelt, [-1]))[1], tf.shape(spelt)
        )
        kept = tf.where(kinds < _DROPPED)
        points, kinds = tf.gather_nd(spelt, kept), tf.gather_nd(kinds, kept)
        owners = tf.gather(units.spellings.value_rowids(), kept[:, 0])

        stretches = tf.gather(tf.cumsum(tf.cast(after_gap, tf.int32)), owners)
        letters = tf.where(tf.equal(kinds, int(Kind.LETTER)), stretches, -1)
        opens = (letters < 0) | ~tf.equal(letters, tf.pad(letters, [[1, 0]])[:-1])
        in_words = tf.where(kinds > int(Kind.SPACE))
        return [tf.gather_nd(values, in_words) for values in (points, owners, opens)]

    def _pieces(
        self, points: tf.Tensor, opens: tf.Tensor, table: tf.lookup.StaticHashTable
    ) -> tf.Tensor:
        """Returns for each character the id, plus one, of any piece that starts there.

        Each step takes the longest known piece off every word. A word that gets stuck is unknown.
        """
        model, size = self.declared.parsed.model, tf.size(points)
        longest_piece = max(map(len, self.keys()))
        words = tf.cumsum(tf.cast(opens, tf.int32)) - 1
        firsts = tf.cast(tf.where(opens)[:, 0], tf.int32)
        ends = tf.concat([firsts, [size]], axis=0)[1:]

        def take(at: tf.Tensor, pieces: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            end = tf.gather(ends, tf.gather(words, at))
            row, extra = places(tf.minimum(end - at, longest_piece))
            start = tf.gather(at, row)
            spans = tf.ragged.range(start, start + extra + 1, row_splits_dtype=tf.int32)
            prefixes = tf.where(tf.gather(opens, start), "", model.continuing_subword_prefix)
            texts = tf.strings.unicode_encode(tf.gather(points, spans), "UTF-8")
            found = table.lookup(tf.strings.join([prefixes, texts]))
            longest = tf.math.unsorted_segment_max(
                tf.where(found > 0, tf.range(tf.size(found)), -1), row, tf.size(at)
            )
            piece, length = (
                tf.gather(tf.pad(x, [[1, 0]]), longest + 1) for x in (found, extra + 1)
            )
            pieces = tf.tensor_scatter_nd_update(
                pieces, at[:, None], tf.where(piece > 0, piece, -1)
            )
            return tf.gather_nd(at + length, tf.where((piece > 0) & (at + length < end))), pieces

        too_long = ends - firsts > model.max_input_chars_per_word
        _, pieces = tf.while_loop(
            lambda at, _: tf.size(at) > 0,
            take,
            (tf.gather_nd(firsts, tf.where(~too_long)), tf.zeros_like(points)),
            shape_invariants=(tf.TensorShape([None]),) * 2,
        )
        stuck = tf.math.unsorted_segment_sum(tf.cast(pieces < 0, tf.int32), words, tf.size(firsts))
        unknown = tf.gather(too_long | (stuck > 0), words)
        return tf.where(unknown, tf.where(opens, self.declared.unknown + 1, 0), pieces)


@functools.cache
def _alphabet(normalizer: str) -> _Alphabet:
    """Asks `tokenizers` about every character, since its Unicode tables are not Python's."""
    import tokenizers

    options: dict[str, Any] = json.loads(normalizer)
    del options["type"]
    codes = [c for c in range(sys.maxunicode + 1) if not 0xD800 <= c < 0xE000 and c != ord("|")]
    chars = list(map(chr, codes))
    normal = tokenizers.normalizers.BertNormalizer(**options).normalize_str("|".join(chars))
    spelt = dict(zip(chars, normal.split("|"), strict=True)) | {"|": "|"}

    words = tokenizers.pre_tokenizers.BertPreTokenizer().pre_tokenize_str("a".join(spelt) + "a")
    kinds = np.full(sys.maxunicode + 1, Kind.SPACE, np.int32)
    for word, _ in words:
        kinds[list(map(ord, word))] = Kind.SYMBOL if len(word) == 1 and word != "a" else Kind.LETTER
    changed: dict[int, str] = {}
    for char, text in spelt.items():
        if not text:
            kinds[ord(char)] = _DROPPED
        elif text != char:
            if text != " " and text[0] == " ":  # It sets a Chinese character apart by spaces.
                kinds[ord(text[1])], text = Kind.SYMBOL, text[1:-1]
            changed |= {ord(char): text} if text != char else {}
    kinds[0] = _DROPPED

    width, firsts = (
        max(map(len, [" ", *changed.values()])),
        np.flatnonzero(np.diff(kinds, prepend=-1)),
    )
    return _Alphabet(
        np.stack([firsts, kinds[firsts]], axis=1),
        np.array([(code, row) for row, code in enumerate(changed, 1)]),
        np.array(
            [[*map(ord, text.ljust(width, "\0"))] for text in ["", *changed.values()]], np.int32
        ),
    )
