"""The training settings as flags."""

import dataclasses
from collections.abc import Callable, Collection

from absl import flags

from tfmtmd.training.settings import Settings

_DEFINERS: dict[object, Callable[..., object]] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    float | None: flags.DEFINE_float,
    str: flags.DEFINE_string,
    str | None: flags.DEFINE_string,
}


def define(values: flags.FlagValues, only: Collection[str] | None = None) -> None:
    """Defines a flag for each field of `Settings`, or for `only` those."""
    for field in dataclasses.fields(Settings):
        if only is not None and field.name not in only:
            continue
        text, choices = field.metadata["help"], field.metadata["choices"]
        text += f" One of: {', '.join(choices)}." if choices else ""
        if field.name == "dataset":
            flags.DEFINE_multi_string(field.name, [], text, flag_values=values)
        else:
            _DEFINERS[field.type](field.name, field.default, text, flag_values=values)


def read(values: flags.FlagValues) -> Settings:
    return Settings.from_json({f.name: values[f.name].value for f in dataclasses.fields(Settings)})
