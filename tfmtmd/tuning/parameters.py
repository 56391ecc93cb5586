"""Reads and sets training settings by name: `FLAG`, or `DATASET.KEY`."""

import collections
import dataclasses
import typing
from collections.abc import Mapping
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.errors import UserError
from tfmtmd.training.settings import Settings
from tfmtmd.tuning.ranges import Value, typed

# Trials that differed in these would not be scored on the same sentences.
_FIXED = {
    *("dataset", "manual_dir", "data_dir", "monitor", "unseen_dev"),
    *("name", "tfds", "test_tfds", "train", "dev", "test", "split"),
    *("format", "encoding", "token_column", "tag_column", "relabel", "annotates"),
}


def kind_of(settings: Settings, name: str) -> type:
    """Returns the type of a parameter's values; `UserError` if there is no such parameter."""
    declared = _declared(settings)
    if name not in declared:
        raise errors.unknown("parameter", name, filter(_is_free, declared))
    if not _is_free(name):
        raise UserError(
            f"{name} decides which data is scored, so trials that differ in it could not be "
            "compared. Run a search for each value."
        )
    return (typing.get_args(declared[name]) or [declared[name]])[0]


def read(settings: Settings, name: str) -> Any:
    """Returns a parameter's setting. A dataset without a rate of its own has that of `--lr`."""
    owner, _, key = name.rpartition(".")
    holders = {"": settings.values()} | {spec.name: vars(spec) for spec in settings.dataset}
    setting = holders[owner][key]
    return holders[""]["lr"] if key == "lr" and setting is None else setting


def assign(settings: Settings, values: Mapping[str, Value]) -> Settings:
    """Returns the settings with these values; `UserError` if that breaks one of their rules."""
    declared = _declared(settings)
    changes: dict[str, dict[str, Any]] = collections.defaultdict(dict)
    for name, value in values.items():
        owner, _, key = name.rpartition(".")
        setting = typed(value, kind_of(settings, name))
        changes[owner][key] = (setting,) if typing.get_origin(declared[name]) is tuple else setting
    datasets = tuple(dataclasses.replace(spec, **changes[spec.name]) for spec in settings.dataset)
    return settings.replace(dataset=datasets, **changes[""])


def _declared(settings: Settings) -> dict[str, Any]:
    """Returns the annotation of everything that has a name."""
    return {name: field.type for name, field in Settings.fields().items()} | {
        f"{spec.name}.{field.name}": field.type
        for spec in settings.dataset
        for field in dataclasses.fields(Dataset)
    }


def _is_free(name: str) -> bool:
    return name.rpartition(".")[2] not in _FIXED
