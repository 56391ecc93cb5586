"""Vectors for a BiLSTM, composed from a transformer's embeddings of its subword pieces."""

import collections
import itertools
import logging
from collections.abc import Collection, Sequence

import numpy as np

from tfmtmd.corpus.raw.selection import words
from tfmtmd.errors import UserError
from tfmtmd.model.checkpoints import Checkpoint
from tfmtmd.model.encoders import TransformerConfig
from tfmtmd.model.inputs.pieces import Pieces
from tfmtmd.model.inputs.pretrained import VectorSource, lookup_keys
from tfmtmd.model.stored import is_model, opened
from tfmtmd.text.rules import TextRules
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import chunks

_log = logging.getLogger(__name__)

_DIM, _LENGTH = 200, 4.0
_MOST_NUMBERS = 11_000_000  # So that a whole model stays under 50 MB.
_WORD_STARTS = "Ġ▁"  # How RoBERTa's and XLM-RoBERTa's pieces mark one.


class PieceVectors(VectorSource):
    """A unit's vector is the sum of its pieces', in the table's main principal components.

    Args:
        name: A checkpoint, or the folder of a model on one.
        dim: The size of a vector; by default `_DIM`, or less if the `texts` have very many words.
        texts: The training text.
        spare: More text of its kind, whose most frequent words get a vector too.
    """

    def __init__(
        self, name: str, dim: int | None, texts: Sequence[str], spare: Sequence[str]
    ) -> None:
        self.path, self._pieces, table = _read(name)
        if (dim or 0) > table.shape[1]:
            raise UserError(f"{name} has vectors of size {table.shape[1]}. Lower --embedding_dim.")
        # With their case, and with those that only the transformer knows, there are more.
        distinct = 1.25 * len({word for text in texts for word in words(text)})
        self.dim = dim or int(min(_DIM, table.shape[1], _MOST_NUMBERS // max(distinct, 1)))
        normalizer = self._pieces.parsed.normalizer
        self.is_lower_case = bool(normalizer) and normalizer.normalize_str("A") == "a"
        self._table, self._spare = _components(table, self.dim), spare

    def select(
        self, rules: TextRules, seen: Collection[str], width: int, limit: int
    ) -> dict[str, np.ndarray]:
        """Others than the `seen` are words that are one piece, and then frequent spare ones."""
        by_id = sorted((its_id, piece) for piece, its_id in self._pieces.parsed.get_vocab().items())
        whole = lookup_keys([piece.lstrip(_WORD_STARTS) for _, piece in by_id], rules, width)
        counts, tokenizer = collections.Counter[str](), Tokenizer(rules)
        for chunk in chunks(self._spare, len):
            counts.update(tokenizer.tokenize(chunk).spell())
        counts.update(filter(None, whole))
        others = (key for key, _ in counts.most_common() if key not in seen)
        room = min(limit, max(_MOST_NUMBERS // self.dim - len(seen), 0))
        keys = [*seen, *itertools.islice(others, room)]

        # A word is spelt as it is after a space, as most are.
        spelt = [" " * (rules.unit == "word") + key for key in keys]
        found = self._pieces.parsed.encode_batch(spelt, add_special_tokens=False)
        unknown, kept = self._pieces.unknown, {}
        for key, pieces in zip(keys, (each.ids for each in found), strict=True):
            if pieces and unknown not in pieces:
                vector = self._table[pieces].sum(axis=0)
                kept[key] = vector * (_LENGTH / max(float(np.linalg.norm(vector)), 1e-12))
        if kept.keys().isdisjoint(seen):
            raise UserError(f"{self.path} can spell nothing in the training text.")
        _log.info(
            "%s: %d vectors of size %d are composed from its pieces, %d of them for what training "
            "lacks.",
            *(self.path, len(kept), self.dim, sum(key not in seen for key in kept)),
        )
        return kept


def _read(name: str) -> tuple[str, Pieces, np.ndarray]:
    """Returns the name that stays true, the tokenizer and the embeddings."""
    if not is_model(name):
        checkpoint = Checkpoint.open(name)
        table = checkpoint.weights(num_layers=1)["embeddings"]
        return checkpoint.hub_name or name, Pieces(*checkpoint.tokenizer()), table
    with opened(name) as model:
        if not isinstance(pieces := model.config.inputs[0], Pieces):
            raise UserError(
                f"--embeddings={name} is a model without a transformer. To continue from it, give "
                "it as --init_from."
            )
        return name, pieces, model.weights[f"{TransformerConfig.name}/embeddings"]


def _components(table: np.ndarray, dim: int) -> np.ndarray:
    """Projects a table on its main axes, so that a resumed run gets the same on any machine.

    Each axis points to where its largest entry lies, and rounding evens out the last bits.
    """
    centred = table - table.mean(axis=0, dtype=float)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :dim]
    axes = axes * np.sign(axes[abs(axes).argmax(axis=0), np.arange(dim)])
    return (centred @ axes).astype(np.float16).astype(np.float32)
