"""What a model stores of its encoder, which turns the inputs' vectors into a state for each unit.

Its Keras layer is in `network.encoders`, and its NumPy twin, if any, in `tagging.encoders`.
"""

import dataclasses
import math
from typing import Any, ClassVar, Self

import numpy as np

from tfmtmd import errors
from tfmtmd.errors import UserError
from tfmtmd.model.checkpoints import Architecture, Checkpoint, is_checkpoint
from tfmtmd.model.inputs import INPUTS, Input
from tfmtmd.model.inputs.base import Arrays
from tfmtmd.model.inputs.pieces import Pieces
from tfmtmd.model.settings import ModelSettings

_BILSTM_SETTINGS = ("extra_input", "embedding_dim", "embedding_dropout", "recurrent_dropout")
_LEAST_SENTENCES, _MOST_PASSES, _EPOCHS = 2000, 32, 4


@dataclasses.dataclass(frozen=True)
class EncoderConfig:
    """The shape of an encoder. The fields of a subclass are stored in `model.json`.

    Attributes:
        hidden_dim: The size of a state in each direction.
        name: Its value of `--encoder`, and the prefix of its weights.
        directions: How many equal parts a state has. A mask gives each domain a share of each.
        defaults: Training settings that replace the BiLSTM's, unless the user gives them.
        bfloat16_from: The least `hidden_dim` whose products gain more than the casts cost.
    """

    hidden_dim: int

    name: ClassVar[str]
    directions: ClassVar[int] = 1
    defaults: ClassVar[dict[str, Any]] = {}
    bfloat16_from: ClassVar[float] = math.inf

    @classmethod
    def resolve(cls, settings: ModelSettings) -> ModelSettings:
        """Fills in the settings that it decides, and refuses those that it cannot serve."""
        for name in ("encoder_layers", "frozen_layers"):
            if getattr(settings, name):
                raise UserError(f"--{name} is for a pretrained transformer. Name one as --encoder.")
        return settings

    @classmethod
    def schedule(cls, sentences: float) -> dict[str, int]:
        """Returns those `defaults` that follow how many sentences one pass over the data has."""
        return {}

    @classmethod
    def create(cls, settings: ModelSettings) -> Self:
        return cls(settings.hidden_dim)

    def continued(self, settings: ModelSettings) -> Self:
        """Returns the encoder of a model that continues from this one's."""
        return self.create(settings)

    def first_weights(self, settings: ModelSettings) -> Arrays:
        """Returns those weights of a new model that do not start at random."""
        return {}

    def steps(self, ids: np.ndarray) -> int:
        """Returns how long a row of a batch must be to hold a sequence with these ids."""
        return len(ids)

    @classmethod
    def inputs(cls, settings: ModelSettings) -> list[type[Input]]:
        """Returns what a new model reads; by default all that the settings ask for."""
        return [kind for kind in INPUTS.values() if kind.is_wanted(settings)]

    @property
    def size(self) -> int:
        """How many floats a unit's state has."""
        return self.directions * self.hidden_dim

    @property
    def pretrained(self) -> str:
        """The `Checkpoint.source` that its weights started from; empty if they were random."""
        return ""

    def fixed_settings(self) -> dict[str, Any]:
        """Returns the settings that its weights depend on, which a continued run must keep."""
        return {"hidden_dim": self.hidden_dim}

    def check(self) -> None:
        """Raises `ValueError` if fields from a file are wrong in a way that nothing else shows."""


@dataclasses.dataclass(frozen=True)
class BiLSTMConfig(EncoderConfig):
    """The encoder of Peng and Dredze (2016)."""

    recurrent_dropout: float = 0.0

    name, directions = "bilstm", 2

    @classmethod
    def create(cls, settings: ModelSettings) -> Self:
        return cls(settings.hidden_dim, settings.recurrent_dropout)

    def widen(self, weights: Arrays, states: np.ndarray) -> Arrays:
        """Returns its weights with more states: those with these indices in each direction.

        A new state has the inputs of the one that it copies, and as yet no state reads it.
        """
        gates = (self.hidden_dim * np.arange(4)[:, None] + states).ravel()
        wide = {name: array[..., gates] for name, array in weights.items()}
        for name in ("forward_recurrent", "backward_recurrent"):
            wide[name] = np.pad(wide[name], [(0, len(states) - self.hidden_dim), (0, 0)])
        return wide


@dataclasses.dataclass(frozen=True)
class TransformerConfig(EncoderConfig):
    """A pretrained transformer, which `--encoder` names by its folder or its name on the hub.

    Attributes:
        architecture: The fields of an `Architecture`.
        source: As `pretrained` gives it.
        frozen_layers: How many of the lowest layers training leaves as they are.
        pooling: Whether a unit's state is the "mean" of its pieces', or that of the "first".
    """

    architecture: dict[str, Any]
    source: str
    frozen_layers: int = 0
    pooling: str = "mean"

    name, bfloat16_from = "transformer", 256
    defaults: ClassVar[dict[str, Any]] = {
        "optimizer": "adamw",
        "encoder_lr": 5e-5,
        "warmup": 0.1,
        "embedding_dropout": 0.0,
        "state_dropout": 0.1,
        "precision": "auto",
    }

    @classmethod
    def resolve(cls, settings: ModelSettings) -> ModelSettings:
        for name in (*_BILSTM_SETTINGS, *(each.flag for each in INPUTS.values())):
            if name not in (None, "encoder") and getattr(settings, str(name)):
                raise UserError(f"--{name} does not go with a pretrained --encoder. Leave it out.")
        if settings.init_from:
            return settings
        checkpoint = Checkpoint.open(settings.encoder)
        shape = checkpoint.architecture()
        if settings.hidden_dim not in (ModelSettings.hidden_dim, shape.hidden_dim):
            raise UserError(f"{checkpoint} has {shape.hidden_dim} states. Leave --hidden_dim out.")
        if (settings.encoder_layers or 0) > shape.num_layers:
            raise UserError(f"{checkpoint} has {shape.num_layers} layers. Lower --encoder_layers.")
        return dataclasses.replace(
            settings,
            encoder=checkpoint.hub_name or settings.encoder,
            hidden_dim=shape.hidden_dim,
            encoder_layers=settings.encoder_layers or shape.num_layers,
        )

    @classmethod
    def schedule(cls, sentences: float) -> dict[str, int]:
        """Few sentences need some hundred steps, and many need three passes (Devlin et al. 2019).

        Scoring the dev data and writing a checkpoint cost as much as a pass over a small corpus,
        so an epoch has several passes.
        """
        total = min(max(_LEAST_SENTENCES / sentences, 3), _MOST_PASSES)
        passes = max(round(total / _EPOCHS), 1)
        batch_size = 8 if sentences < 2000 else 16 if sentences < 10_000 else 32
        return {"epochs": round(total / passes), "passes": passes, "batch_size": batch_size}

    @classmethod
    def create(cls, settings: ModelSettings) -> Self:
        checkpoint = Checkpoint.open(settings.encoder)
        shape = checkpoint.architecture()._asdict()
        shape["num_layers"] = settings.encoder_layers or shape["num_layers"]
        return cls(shape["hidden_dim"], shape, checkpoint.source()).continued(settings)

    @classmethod
    def inputs(cls, settings: ModelSettings) -> list[type[Input]]:
        return [Pieces]

    def continued(self, settings: ModelSettings) -> Self:
        if settings.frozen_layers > (count := self.architecture["num_layers"]):
            raise UserError(f"The encoder has {count} layers. Lower --frozen_layers.")
        return dataclasses.replace(self, frozen_layers=settings.frozen_layers)

    def first_weights(self, settings: ModelSettings) -> Arrays:
        return Checkpoint.open(settings.encoder).weights(self.architecture["num_layers"])

    def steps(self, ids: np.ndarray) -> int:
        return max(len(ids), int(np.count_nonzero(ids[:, 1:])))

    @property
    def pretrained(self) -> str:
        return self.source

    def fixed_settings(self) -> dict[str, Any]:
        return {"hidden_dim": self.hidden_dim, "encoder_layers": self.architecture["num_layers"]}

    def check(self) -> None:
        Architecture(**self.architecture).check()
        if (
            self.hidden_dim != self.architecture["hidden_dim"]
            or type(self.frozen_layers) is not int
            or self.pooling not in ("mean", "first")
        ):
            raise ValueError("A size is wrong.")


ENCODERS: dict[str, type[EncoderConfig]] = {
    kind.name: kind for kind in (BiLSTMConfig, TransformerConfig)
}
"""Every encoder by its name. Code outside the package adds its own here."""


def encoder_class(name: str) -> type[EncoderConfig]:
    """Returns the kind of encoder that a value of `--encoder` stands for."""
    if name in ENCODERS:
        return ENCODERS[name]
    if not is_checkpoint(name):
        known = [each for each in ENCODERS if each != TransformerConfig.name]
        raise UserError(
            f"{errors.unknown('--encoder', name, known)} Or name a pretrained transformer, by its "
            "folder or as owner/model, such as google-bert/bert-base-cased."
        )
    return TransformerConfig
