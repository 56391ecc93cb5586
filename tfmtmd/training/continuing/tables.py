"""Grows a model's vocabularies. What is new starts as the unknown entry that stood in for it."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.model.config import Embedding
from tfmtmd.model.features import UNKNOWN_CHARACTER, UNKNOWN_ID, alphabet_size
from tfmtmd.model.stored import StoredModel
from tfmtmd.text.rules import Pairs
from tfmtmd.training.pretrained import Table, VectorFile, make_table

_log = logging.getLogger(__name__)

# Below this mean cosine, two sets of vectors for the same keys have nothing to do with each other.
_LEAST_AGREEMENT = 0.2


def check_size(vectors: VectorFile, embedding: Embedding) -> None:
    if vectors.dim != embedding.dim:
        raise UserError(
            f"{vectors.path} has vectors of size {vectors.dim}, and the model of --init_from reads "
            f"{embedding.dim}. Leave the file out: the model has its own vectors."
        )


def grown_table(
    model: StoredModel,
    layer: str,
    offered: Mapping[str, np.ndarray],
    seen: Sequence[str],
    freeze: bool,
) -> Table:
    """Lays out a table as `make_table` does, with the model's own vectors before a file's.

    Args:
        model: The model that is continued.
        layer: "embedding" or "bigrams".
        offered: The vectors of a file, if one is given.
        seen: The keys in the training text that are to have a vector.
        freeze: Learn only the vectors that neither the model nor the file has.
    """
    old: Embedding = getattr(model.config, layer)
    parts = ("embeddings", "frozen") if old.frozen else ("embeddings",)
    matrix = np.vstack([model.weights[f"{layer}/{part}"] for part in parts])
    own = dict(zip(old.vocabulary, matrix[1:], strict=True))
    added = {key: vector for key, vector in offered.items() if key not in own}
    if added and (both := [key for key in offered if key in own]):
        _check_agreement(layer, *(np.stack([each[k] for k in both]) for each in (own, offered)))
    table = make_table(own | added, seen, freeze, seed=0)
    table.matrix[~table.given] = matrix[UNKNOWN_ID]
    if gained := len(table.embedding.vocabulary) - len(own):
        kind = "bigrams" if layer == "bigrams" else "units"
        _log.info("--init_from: %d %s join the %d that the model has.", gained, kind, len(own))
    return table


def grown_alphabet(model: StoredModel, wanted: Pairs) -> tuple[Pairs, np.ndarray]:
    """Adds the characters of the alphabet `wanted`, and returns the result with its vectors."""
    old = model.config.alphabet or ()
    ids, size = dict(old), alphabet_size(old)
    renumbered = {its_id: ids[point] for point, its_id in wanted if point in ids}
    added = sorted({its_id for _, its_id in wanted} - set(renumbered))
    renumbered |= {its_id: number for number, its_id in enumerate(added, size)}
    ids = {point: renumbered[its_id] for point, its_id in wanted} | ids
    rows = [*range(size), *[UNKNOWN_CHARACTER] * len(added)]
    return tuple(sorted(ids.items())), model.weights["characters/embeddings"][rows]


def _check_agreement(layer: str, own: np.ndarray, offered: np.ndarray) -> None:
    lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(offered, axis=1)
    cosine = np.mean((own * offered).sum(axis=1) / np.maximum(lengths, 1e-12))
    if cosine < _LEAST_AGREEMENT:
        _log.warning(
            "The vectors of --%s are unlike those that the model has for the same keys (mean "
            "cosine %.2f), so it will misread the new ones. Give the file that it was trained "
            "with, or none.",
            *("bigrams" if layer == "bigrams" else "embeddings", cosine),
        )
