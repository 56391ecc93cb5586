"""Which abstracts each split holds. GENIA and JNLPBA share them, and know them by MEDLINE id."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow_datasets as tfds

from tfmtmd.errors import UserError
from tfmtmd.text.spans import split_by_position
from tfmtmd_datasets.span_builder import Annotated

_log = logging.getLogger(__name__)

_SHARES = {"train": 81, "dev": 9, "test": 10}
IN_JNLPBA_TEST = frozenset(
    {"98230439", "98282480", "98295832", "98305722", "98322350"}
    | {"98325368", "98339383", "98349401", "98362153", "98374270"}
)
"""The abstracts of GENIA that are also in JNLPBA's test set."""


class Abstract(NamedTuple):
    """A MEDLINE id, and the sentences of the title and the abstract."""

    id: str
    sentences: list[Annotated]


def document_feature() -> dict[str, Any]:
    """Returns the feature that `sentences_of` fills."""
    return {"document": tfds.features.Text()}


def genia_splits(ids: Sequence[str], source: str) -> dict[str, list[str]]:
    """Cuts GENIA's ids by position, then drops repeats, and JNLPBA's test from train and dev."""
    if len(set(ids)) < len(_SHARES):
        raise UserError(f"{source} is too short to split. Get the whole file.")
    splits: dict[str, list[str]] = {}
    earlier: set[str] = set()
    for split, part in zip(_SHARES, split_by_position(ids, list(_SHARES.values())), strict=True):
        new = [id for id in dict.fromkeys(part) if id not in earlier]
        splits[split] = new if split == "test" else without(new, IN_JNLPBA_TEST, source)
        earlier.update(part)
    return splits


def without(ids: Sequence[str], tested: Collection[str], source: str) -> list[str]:
    """Drops the ids of JNLPBA's test abstracts."""
    kept = [id for id in ids if id not in tested]
    if dropped := len(ids) - len(kept):
        _log.info("%s: %d abstract(s) of JNLPBA's test set are left out.", source, dropped)
    return kept


def by_splits(
    abstracts: Sequence[Abstract], splits: Mapping[str, Sequence[str]], source: str
) -> dict[str, list[Annotated]]:
    """Returns the sentences for each split's ids. Of a repeated abstract, the first copy counts."""
    first = {abstract.id: abstract for abstract in reversed(abstracts)}
    if repeats := len(abstracts) - len(first):
        _log.info("%s: %d repeat(s) of an abstract are left out.", source, repeats)
    if missing := [id for ids in splits.values() for id in ids if id not in first]:
        raise UserError(
            f"{source}: {len(missing)} of GENIA's abstracts are missing, first {missing[0]}. "
            "Get the whole corpus."
        )
    return {split: sentences_of(first[id] for id in ids) for split, ids in splits.items()}


def sentences_of(abstracts: Iterable[Abstract]) -> list[Annotated]:
    """Returns their sentences, each with its `document`."""
    return [
        Annotated(sentence, {**extras, "document": abstract.id})
        for abstract in abstracts
        for sentence, extras in abstract.sentences
    ]
