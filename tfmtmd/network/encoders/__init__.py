"""The Keras layer of each encoder in `model.encoders`."""

from tfmtmd.network.encoders.base import Encoder
from tfmtmd.network.encoders.bilstm import BiLSTMEncoder
from tfmtmd.network.encoders.transformer import TransformerEncoder

__all__ = ["LAYERS", "Encoder"]

LAYERS: dict[str, type[Encoder]] = {"bilstm": BiLSTMEncoder, "transformer": TransformerEncoder}
"""By the encoder's name. Code outside the package adds its own here."""
