"""A dataclass of settings as flags; by default the training settings."""

import dataclasses
import typing
from collections.abc import Callable, Collection, Iterable
from typing import Any

from absl import flags

from tfmtmd.cli import command
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.io import files
from tfmtmd.training.continuing.origin import settings_from
from tfmtmd.training.settings import Settings

_DEFINERS: dict[object, Callable[..., object]] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    int | None: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    float | None: flags.DEFINE_float,
    str: flags.DEFINE_string,
    str | None: flags.DEFINE_string,
}


def define(
    values: flags.FlagValues, only: Collection[str] | None = None, of: type = Settings
) -> None:
    """Defines a flag for each field `of` a dataclass, or for `only` those. A tuple's repeats."""
    for field in Settings.fields().values() if of is Settings else dataclasses.fields(of):
        if only is not None and field.name not in only:
            continue
        text, choices = field.metadata["help"], field.metadata["choices"]
        text += f" One of: {', '.join(choices)}." if choices else ""
        if typing.get_origin(field.type) is tuple:
            flags.DEFINE_multi_string(field.name, field.default, text, flag_values=values)
        else:
            _DEFINERS[field.type](field.name, field.default, text, flag_values=values)


def given(values: flags.FlagValues, of: type) -> dict[str, Any]:
    """Returns the value of each field `of` a dataclass; a tuple where its flag repeats."""
    found = {field.name: values[field.name].value for field in dataclasses.fields(of)}
    return {name: tuple(v) if isinstance(v, list) else v for name, v in found.items()}


def define_training(values: flags.FlagValues) -> None:
    """Defines every flag of `tfmtmd.train`."""
    flags.DEFINE_string("model_dir", None, "The folder to train the model in.", values)
    flags.DEFINE_boolean(
        "overwrite", False, "Delete a finished model or another run in --model_dir.", values
    )
    flags.DEFINE_boolean(
        "dry_run", False, "Only read the data and report on it; --model_dir is not used.", values
    )
    define(values)


def read(values: flags.FlagValues) -> Settings:
    """Returns the training settings."""
    if files.in_bucket(values.init_from or ""):
        command.start_tensorflow()
    return settings_from(_present(values, Settings.fields()))


def read_flagfile(path: str) -> dict[str, Any]:
    """Returns the flags of `tfmtmd.train` that a file gives, by name."""
    values = flags.FlagValues()
    define_training(values)
    command.parse(values, [f"--flagfile={path}"])
    return _present(values, values)


def _present(values: flags.FlagValues, names: Iterable[str]) -> dict[str, Any]:
    present = {name: values[name].value for name in names if values[name].present}
    return present | {"dataset": tuple(map(Dataset.parse, values.dataset))}
