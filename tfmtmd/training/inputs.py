"""Prepares what a model reads at each unit: its vocabularies, and the weights that files give."""

import collections
import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfmtmd.model.config import Embedding, ModelConfig
from tfmtmd.model.features import UNKNOWN_CHARACTER, columns_of
from tfmtmd.text.rules import Pairs, TextRules, shapes
from tfmtmd.training.lexicon import make_lexicon
from tfmtmd.training.prepare.alignment import TokenCounts
from tfmtmd.training.pretrained import Table, VectorFile, make_table
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)


class Inputs:
    """The inputs that the resolved settings ask for.

    Attributes:
        shapes: Their fields of `ModelConfig`.
        arrays: The weights that do not start at random, by name.
        fingerprints: By flag, a hash of what its files gave.
    """

    def __init__(
        self, settings: Settings, rules: TextRules, census: TokenCounts, vectors: VectorFile | None
    ) -> None:
        self.shapes: dict[str, Any] = {}
        self.arrays: dict[str, np.ndarray] = {}
        self.fingerprints: dict[str, str] = {}
        self._covered: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {}
        self._prepare(settings, rules, census, vectors)

    def _prepare(
        self, settings: Settings, rules: TextRules, census: TokenCounts, vectors: VectorFile | None
    ) -> None:
        limit, seed = settings.unseen_vectors, settings.seed
        seen = tuple(key for key, _ in census.units.most_common())
        if vectors is None:
            self.shapes["embedding"] = Embedding(seen, int(settings.embedding_dim or 0))
        else:
            given = vectors.select(rules, census.units, 1, limit)
            table = make_table(given, seen, settings.freeze_embeddings, seed)
            self._add_table("--embeddings", "embedding", table)
        if settings.bigrams:
            given = VectorFile(settings.bigrams).select(rules, census.bigrams, 2, limit)
            seen = tuple(key for key in census.bigrams if key in given)
            table = make_table(given, seen, settings.freeze_bigrams, seed)
            self._add_table("--bigrams", "bigrams", table)
        if settings.lexicon:
            self._add("--lexicon", "lexicon", *make_lexicon(settings.lexicon, rules))
            self._covered["--lexicon"] = "lexicon", lambda ids: ids.max(axis=1) > 0
        if settings.char_encoder:
            self.shapes["alphabet"] = make_alphabet(census.points, settings.folds)
        if settings.word_shape:
            self.shapes["shapes"] = shapes()

    @property
    def has_files(self) -> bool:
        return bool(self._covered)

    def report_coverage(
        self, name: str, config: ModelConfig, train: np.ndarray, dev: np.ndarray
    ) -> None:
        """Logs the share of a dataset's units that each file knows, from their ids."""
        shares = [
            f"{flag} "
            + " / ".join(
                f"{_mean(covered(ids[:, columns_of(config)[layer]])):.1%}" for ids in (train, dev)
            )
            for flag, (layer, covered) in self._covered.items()
        ]
        _log.info("%s: units covered in training / dev: %s.", name, ", ".join(shares))

    def _add_table(self, flag: str | None, layer: str, table: Table) -> None:
        """Without a `flag`, no file has a part in the table."""
        learnt, frozen = np.split(table.matrix, [table.embedding.learnt + 1])
        arrays = {"embeddings": learnt, "frozen": frozen} if len(frozen) else {"embeddings": learnt}
        self._add(flag, layer, table.embedding, arrays)
        if flag:
            self._covered[flag] = layer, lambda ids: table.given[ids[:, 0]]

    def _add(
        self, flag: str | None, layer: str, shape: Any, arrays: Mapping[str, np.ndarray]
    ) -> None:
        self.shapes[layer] = shape
        self.arrays |= {f"{layer}/{name}": array for name, array in arrays.items()}
        if not flag:
            return
        digest = hashlib.sha256(json.dumps(vars(shape)).encode())
        for array in arrays.values():
            digest.update(array.tobytes())
        self.fingerprints[flag] = digest.hexdigest()


def _mean(flags: np.ndarray) -> float:
    return np.count_nonzero(flags) / max(len(flags), 1)


def make_alphabet(counts: Mapping[int, int], folds: Sequence[str]) -> Pairs:
    """Gives an id to each character that occurs twice, so that the rest train the unknown one.

    Characters that the model normalises alike share an id, but case is always told apart.
    """
    folded = dict(TextRules.create("char", set(folds) - {"case"}).folds)
    totals: collections.Counter[int] = collections.Counter()
    for point, count in counts.items():
        totals[folded.get(point, point)] += count
    common = sorted(point for point, total in totals.items() if total > 1)
    ids = {point: its_id for its_id, point in enumerate(common, UNKNOWN_CHARACTER + 1)}
    ids |= {point: ids[target] for point, target in folded.items() if target in ids}
    return tuple(sorted(ids.items()))
