"""The values that one parameter may take, and how --space writes them."""

import dataclasses
import math
from typing import Any

import numpy as np

from tfmtmd.errors import UserError

Value = int | float | str
"""What an oracle chooses. A choice is its text, since keras-tuner would turn True into 1."""

_GRID_POINTS = 5
_DIGITS = 3
_BOOLEANS = {"true": True, "false": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


@dataclasses.dataclass(frozen=True)
class Interval:
    """The numbers from `low` to `high`; only the whole ones if those two are `int`s."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise UserError("A range is two finite numbers, the lower first.")
        if self.log and self.low <= 0:
            raise UserError("A log range must start above 0.")

    def __str__(self) -> str:
        return f"{self.low}:{self.high}" + ":log" * self.log

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def extremes(self) -> tuple[Value, ...]:
        return self.low, self.high

    def contains(self, setting: Any) -> bool:
        return setting is not None and self.low <= setting <= self.high

    def nearest(self, setting: Any) -> Value:
        return self.low if setting is None else min(max(setting, self.low), self.high)

    def rounded(self, value: Any) -> Value:
        """Drops the digits that mean nothing, so that a table can show exactly what was trained."""
        if self.is_whole:
            return self.nearest(round(value))
        narrowness = max(abs(self.low), abs(self.high)) / (self.high - self.low)
        return self.nearest(significant(value, _DIGITS + int(math.log10(narrowness))))

    def grid(self, start: Any) -> list[Value]:
        """Returns evenly spaced values, with `start` in place of the one nearest to it."""
        spaced = (np.geomspace if self.log else np.linspace)(self.low, self.high, _GRID_POINTS)
        distances = np.abs(np.log(spaced / start) if self.log else spaced - start)
        points = list(map(self.rounded, spaced.tolist()))
        points[distances.argmin()] = start
        return list(dict.fromkeys(points))


@dataclasses.dataclass(frozen=True)
class Choices:
    """A few values, each as the text of a flag."""

    texts: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(set(self.texts)) < len(self.texts):
            raise UserError("There is a duplicate choice. Give each once.")

    def __str__(self) -> str:
        return ("|" if "," in "".join(self.texts) else ",").join(self.texts)

    @property
    def extremes(self) -> tuple[Value, ...]:
        return self.texts

    def contains(self, setting: Any) -> bool:
        return to_text(setting) in self.texts

    def nearest(self, setting: Any) -> Value:
        return to_text(setting) if self.contains(setting) else self.texts[0]

    def rounded(self, value: Any) -> Value:
        return str(value)

    def grid(self, start: Any) -> list[Value]:
        return list(self.texts)


Range = Interval | Choices


def parse(text: str, kind: type) -> Range:
    """Reads `LOW:HIGH`, `LOW:HIGH:log`, `A,B,C` or `A|B|C`, for a setting of type `kind`."""
    if kind in (int, float) and ":" in text:
        low, high, *scale = text.split(":")
        if scale not in ([], ["log"]):
            raise UserError("Write a range as LOW:HIGH or LOW:HIGH:log.")
        return Interval(from_text(low, kind), from_text(high, kind), log=bool(scale))
    choices = text.split("|" if "|" in text else ",")
    return Choices(tuple(to_text(from_text(choice.strip(), kind)) for choice in choices))


def from_text(value: Value, kind: type) -> Any:
    """Returns the setting that a value stands for."""
    try:
        return _BOOLEANS[str(value).lower()] if kind is bool else kind(value)
    except (KeyError, ValueError):
        raise UserError(f"{value!r} is not {_KINDS[kind]}.") from None


def to_text(setting: Any) -> str:
    """Returns the choice that stands for a setting."""
    if isinstance(setting, tuple):
        return " ".join(map(to_text, setting))
    if isinstance(setting, bool):
        return str(setting).lower()
    return "" if setting is None else str(setting)


def significant(number: float, digits: int = _DIGITS) -> float:
    return float(f"{number:.{digits}g}")
