"""Dataclass fields that carry their own help text and limits, so that each can be a flag."""

import dataclasses
import math
import os
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from tfmtmd import errors
from tfmtmd.errors import UserError

Rule = tuple[Callable[[Any], bool], str]
"""A test of a value, and the words that complete "it must be"."""

POSITIVE: Rule = (lambda value: 0 < value < math.inf, "positive")
NOT_NEGATIVE: Rule = (lambda value: 0 <= value < math.inf, "0 or more, and finite")
RATE: Rule = (lambda value: 0 <= value < 1, "at least 0 and below 1")
FACTOR: Rule = (lambda value: 0 < value <= 1, "above 0 and at most 1")
SEED: Rule = (lambda value: 0 <= value < 2**32, "from 0 to 2**32 - 1")

_KINDS = {bool: "True or False", int: "a whole number", float: "a number", str: "a string"}


def between(least: int, most: int) -> Rule:
    return lambda value: least <= value <= most, f"from {least} to {most}"


def setting(default: Any, help: str, *choices: str, rule: Rule | None = None) -> Any:
    return dataclasses.field(
        default=default, metadata={"help": help, "choices": choices, "rule": rule}
    )


def converted(name: str, value: Any, kind: Any) -> Any:
    """Checks a Python argument against its annotation `kind`, and returns it in plain types."""
    if typing.get_origin(kind) is tuple:
        several = [] if value is None else value if isinstance(value, list | tuple) else [value]
        return tuple(converted(name, each, str) for each in several)
    kinds = typing.get_args(kind) or (kind,)
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    value = value.item() if isinstance(value, np.generic) else value
    value = float(value) if type(value) is int and float in kinds else value
    if type(value) not in kinds:
        wanted = " or ".join(_KINDS[each] for each in kinds if each in _KINDS)
        wanted += " or a path" * name.endswith(("_dir", "_from", "dictionary", "flagfile"))
        raise UserError(f"{name} must be {wanted}; received {value!r:.60}.")
    return value


def check(settings: Any) -> None:
    """Raises `UserError` for the first field that is outside its choices or breaks its rule."""
    for field in dataclasses.fields(settings):
        value, choices = getattr(settings, field.name), field.metadata["choices"]
        if choices and value not in choices:
            raise errors.unknown(f"--{field.name}", value, choices)
        if (rule := field.metadata["rule"]) and value is not None and not rule[0](value):
            raise UserError(f"--{field.name} must be {rule[1]}; received {value}.")
