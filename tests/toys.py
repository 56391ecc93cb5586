"""An encoder, an input and a target that the package knows nothing of. See docs/extending.md."""

import contextlib
import dataclasses
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from tfmtmd.model.encoders import ENCODERS, EncoderConfig
from tfmtmd.model.inputs import INPUTS, Table
from tfmtmd.network import encoders, inputs
from tfmtmd.training.targets import Target


@dataclasses.dataclass(frozen=True)
class ConvolutionConfig(EncoderConfig):
    width: int = 5

    name = "convolution"


@keras.saving.register_keras_serializable(package="toys")
class Convolution(encoders.Encoder):
    def __init__(self, config, **kwargs):
        super().__init__(config, **kwargs)
        shape = config.encoder.hidden_dim, config.encoder.width
        self.convolution = keras.layers.Conv1D(*shape, padding="same", dtype=self.precision)

    def encode(self, vectors, mask, training):
        return tf.tanh(self.convolution(tf.where(mask[..., None], vectors, 0.0)))


@dataclasses.dataclass(frozen=True)
class Length(Table):
    """How many characters a unit has."""

    name, rows, dim = "length", 8, 4

    def reader(self, rules, weights):
        return lambda units: np.minimum(units.ends - units.starts, 7)[:, None]


class LengthLayer(inputs.InputLayer):
    def read(self, units, table):
        return tf.minimum(tf.cast(units.spellings.row_lengths(), tf.int32), 7)[:, None]


class Distribution(Target):
    """A teacher's probability of each tag, `[rows, time, tags]`, against each unit's own scores."""

    @staticmethod
    def log_likelihood(crf, scores, labels, lengths):
        by_unit = -tf.nn.softmax_cross_entropy_with_logits(labels, scores)
        mask = tf.sequence_mask(lengths, tf.shape(scores)[1])
        return tf.reduce_sum(tf.where(mask, by_unit, 0.0), axis=1)


@contextlib.contextmanager
def registered():
    """A program would just set these four entries."""
    with (
        mock.patch.dict(ENCODERS, convolution=ConvolutionConfig),
        mock.patch.dict(encoders.LAYERS, convolution=Convolution),
        mock.patch.dict(INPUTS, length=Length),
        mock.patch.dict(inputs.LAYERS, length=LengthLayer),
    ):
        yield
