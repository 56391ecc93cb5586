"""What the layers of all encoders have in common."""

import collections
import json
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfmtmd.errors import UserError
from tfmtmd.model.config import ModelConfig
from tfmtmd.network.inputs import LAYERS, InputLayer
from tfmtmd.text.units import places

PADDING = -1
"""The id that fills a row of a batch beyond its last unit."""


class Configured:
    """Saves a layer that is made from a `ModelConfig`, in the format of `model.json`."""

    config: ModelConfig

    def get_config(self) -> dict[str, Any]:
        # As a string, since Keras would walk through every entry of a vocabulary.
        stored = json.dumps(self.config.to_json())
        return {"config": stored, **{key: getattr(self, key) for key in ("name", "trainable")}}

    @classmethod
    def from_config(cls: Any, config: dict[str, Any]) -> Any:
        return cls(**config | {"config": ModelConfig.from_json(json.loads(config["config"]))})


class Encoder(Configured, keras.layers.Layer):
    """The part of a model that all tasks and domains share: ids in, a state for each unit out.

    Input `[batch, time, columns]`, from `TaggerModel.preprocess`; output `[batch, time, size]`,
    with a Keras mask that is false in the padding. It has dropout before and after `encode`.

    A subclass makes its layers in `__init__`, and implements `encode`. The other methods that it
    may override only make it faster.

    Args:
        config: The model's.
        precision: The dtype policy for the subclass's layers. The states are always float32.

    Attributes:
        has_kernels: Whether it implements `encode_packed`, and so serves `--engine=kernels`.
        skips_padding: Whether `encode` does. That gains a CPU more than XLA would, so `--xla=on`
            compiles the optimizer in its place.
        steps_per_batch: How many `on_arrays` takes at once.
        unscaled: The names of weights that learn at the CRFs' rate, not at `--encoder_lr`.
        compiled_by_xla: Set by training. No shape may then depend on a value, and each row of a
            batch is as long as `EncoderConfig.steps` asks.
    """

    has_kernels: ClassVar[bool] = False
    skips_padding: ClassVar[bool] = False
    steps_per_batch: ClassVar[int] = 1 << 14
    unscaled: ClassVar[tuple[str, ...]] = ()
    compiled_by_xla = False

    def __init__(self, config: ModelConfig, precision: str = "float32", **kwargs: Any) -> None:
        super().__init__(**{"name": "encoder", "dtype": "float32", **kwargs})
        self.config, self.precision = config, precision
        self.input_spec = keras.layers.InputSpec(shape=(None, None, config.column_count))
        self.input_layers = [LAYERS.get(each.name, InputLayer)(each) for each in config.inputs]
        self.embedding_dropout = keras.layers.Dropout(config.embedding_dropout, dtype="float32")
        self.state_dropout = keras.layers.Dropout(config.state_dropout, dtype="float32")

    def encode(self, vectors: tf.Tensor, mask: tf.Tensor, training: bool) -> tf.Tensor:
        """Returns the states of vectors `[batch, time, features]`. Padding must change none."""
        raise NotImplementedError

    def draw_noise(self) -> dict[str, tf.Tensor]:
        """Returns more arguments for `encode` in training: random draws, at which XLA is slow."""
        return {}

    def encode_packed(self, vectors: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Does what `encode` does in training, for sequences laid end to end."""
        raise NotImplementedError

    def projected_states(
        self, kernel: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor, accelerator: bool
    ) -> tf.Tensor:
        """Returns the states times `kernel`, in core ops, for a CPU server or an `accelerator`."""
        mask = tf.sequence_mask(lengths, tf.shape(ids)[1])
        return tf.matmul(self.encode(self.embed(ids, training=False), mask, False), kernel)

    def steps(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Does what `EncoderConfig.steps` does, for the longest row of a batch."""
        return tf.shape(ids)[1]

    def infer(self, ids: np.ndarray) -> tf.Tensor:
        """Calls it for `on_arrays`."""
        return self(ids)

    def embed(self, ids: tf.Tensor, training: bool) -> tf.Tensor:
        """Returns the vectors of all inputs side by side, for ids `[..., columns]`."""
        columns = self.config.columns
        vectors = [layer(ids[..., columns[layer.name]]) for layer in self.input_layers]
        return self.embedding_dropout(tf.concat(vectors, axis=-1), training=training)

    def build(self, ids_shape: tuple[int | None, ...]) -> None:
        size = sum(each.size for each in self.config.inputs)
        states = self.encode(tf.zeros([1, 1, size]), tf.ones([1, 1], tf.bool), False)
        if (own := self.config.encoder).size != states.shape[-1]:
            raise UserError(
                f"The encoder {own.name} gives states of size {states.shape[-1]}, but its config "
                f"has {own.directions} direction(s) of {own.hidden_dim}."
            )

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        vectors = self.embed(tf.maximum(tf.cast(ids, tf.int32), 0), training)
        noise = self.draw_noise() if training else {}
        states = self.encode(vectors, self.compute_mask(ids), training, **noise)
        return self.state_dropout(tf.cast(states, tf.float32), training=training)

    def compute_mask(self, ids: Any, previous_mask: Any = None) -> Any:
        return keras.ops.not_equal(ids[:, :, 0], PADDING)

    def compute_output_shape(self, ids_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*ids_shape[:-1], self.config.encoder.size)

    def input_weights(self) -> dict[str, keras.Variable]:
        """Returns the weights of the inputs, by the names that they are stored under."""
        return {f"{layer.name}/{w.name}": w for layer in self.input_layers for w in layer.weights}

    def own_weights(self) -> dict[str, keras.Variable]:
        """Returns the others likewise. Those that share a name are numbered."""
        below, named = set(map(id, self.input_weights().values())), {}
        seen: collections.Counter[str] = collections.Counter()
        for weight in (w for w in self.weights if id(w) not in below):
            number = f"_{seen[weight.name]}" if seen[weight.name] else ""
            named[f"{self.config.encoder.name}/{weight.name}{number}"] = weight
            seen[weight.name] += 1
        return named

    def state_weights(self) -> dict[str, keras.Variable]:
        """Returns those that training changes without a gradient, as in batch normalisation."""
        return {name: w for name, w in self.own_weights().items() if not w.trainable}

    def on_arrays(self, ids: np.ndarray, lengths: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        """Stands in for a NumPy twin; see `tagging.encoders.Encode`."""
        products = np.empty((len(ids), kernel.shape[1]), np.float32)
        firsts = lengths.cumsum() - lengths
        steps = np.array(list(map(self.config.encoder.steps, np.split(ids, firsts[1:]))))
        waiting = np.argsort(-steps[: len(lengths)], kind="stable")
        while len(waiting):
            rows, waiting = np.split(waiting, [max(self.steps_per_batch // steps[waiting[0]], 1)])
            row, place = places(lengths[rows])
            units = firsts[rows][row] + place
            states = self.infer(padded(ids[units], lengths[rows])).numpy()
            products[units] = states[row, place] @ kernel
        return products


def padded(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Turns the ids of sequences laid end to end into a batch, which has at least one step."""
    batch = np.full((len(lengths), lengths.max(initial=1), ids.shape[1]), PADDING, np.int32)
    batch[places(lengths)] = ids
    return batch
