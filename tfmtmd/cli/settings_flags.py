"""A dataclass of settings as flags; by default the training settings."""

import dataclasses
import typing
from collections.abc import Callable, Collection
from typing import Any

from absl import flags

from tfmtmd.cli import command
from tfmtmd.io import files
from tfmtmd.training.continuing.flags import defaults
from tfmtmd.training.continuing.origin import Origin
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
    for field in dataclasses.fields(of):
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


def read(values: flags.FlagValues) -> Settings:
    """Under `--init_from`, its model supplies the defaults."""
    found = given(values, Settings)
    if values.init_from:
        if files.in_bucket(values.init_from):
            command.start_tensorflow()
        inherited = defaults(Origin.load(values.init_from))
        found |= {name: value for name, value in inherited.items() if not values[name].present}
    return Settings.from_json(found)
