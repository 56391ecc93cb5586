"""What a model stores of its encoder, which turns the inputs' vectors into a state for each unit.

Its Keras layer is in `network.encoders`, and its NumPy twin, if any, in `tagging.encoders`.
"""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.model.inputs import INPUTS, Input
from tfmtmd.model.inputs.base import Arrays
from tfmtmd.model.settings import ModelSettings


@dataclasses.dataclass(frozen=True)
class EncoderConfig:
    """The shape of an encoder. The fields of a subclass are stored in `model.json`.

    Attributes:
        hidden_dim: The size of a state in each direction.
        name: Its value of `--encoder`, and the prefix of its weights.
        directions: How many equal parts a state has. A mask gives each domain a share of each.
    """

    hidden_dim: int

    name: ClassVar[str]
    directions: ClassVar[int] = 1

    @classmethod
    def create(cls, settings: ModelSettings) -> Self:
        return cls(settings.hidden_dim)

    @classmethod
    def inputs(cls, settings: ModelSettings) -> list[type[Input]]:
        """Returns what a new model reads; by default all that the settings ask for."""
        return [kind for kind in INPUTS.values() if kind.is_wanted(settings)]

    @property
    def size(self) -> int:
        """How many floats a unit's state has."""
        return self.directions * self.hidden_dim

    def fixed_settings(self) -> dict[str, Any]:
        """Returns the settings that its weights depend on, which a continued run must keep."""
        return {"hidden_dim": self.hidden_dim}

    def widen(self, weights: Arrays, states: np.ndarray) -> Arrays:
        """Returns its weights with more states: those with these indices in each direction."""
        raise UserError(
            f"The encoder {self.name} cannot gain the states that a new domain needs under a mask. "
            "Train anew without --init_from."
        )


@dataclasses.dataclass(frozen=True)
class BiLSTMConfig(EncoderConfig):
    """The encoder of Peng and Dredze (2016)."""

    recurrent_dropout: float = 0.0

    name, directions = "bilstm", 2

    @classmethod
    def create(cls, settings: ModelSettings) -> Self:
        return cls(settings.hidden_dim, settings.recurrent_dropout)

    def widen(self, weights: Arrays, states: np.ndarray) -> Arrays:
        """A new state has the inputs of the one that it copies, and as yet no state reads it."""
        gates = (self.hidden_dim * np.arange(4)[:, None] + states).ravel()
        wide = {name: array[..., gates] for name, array in weights.items()}
        for name in ("forward_recurrent", "backward_recurrent"):
            wide[name] = np.pad(wide[name], [(0, len(states) - self.hidden_dim), (0, 0)])
        return wide


ENCODERS: dict[str, type[EncoderConfig]] = {BiLSTMConfig.name: BiLSTMConfig}
"""Every encoder by its name. Code outside the package adds its own here."""
