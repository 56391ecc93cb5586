"""The transformer encoder of BERT and its kin."""

import functools
import os
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfmtmd.model.checkpoints import ACTIVATIONS, Architecture, Checkpoint


def _gelu(values: tf.Tensor) -> tf.Tensor:
    """`tf.nn.gelu` takes erfc, which is slower."""
    return 0.5 * values * (1 + tf.math.erf(values * 0.5**0.5))


_ACTIVATIONS = _gelu, functools.partial(tf.nn.gelu, approximate=True), tf.nn.relu
_MASKED = -3e4  # Within the range of float16.
_TRAINING_ROWS = 32  # oneDNN compiles a kernel for each number of rows, and keeps them all.

Reshape = Callable[[tf.Tensor], tf.Tensor]


@keras.saving.register_keras_serializable(package="tfmtmd")
class Transformer(keras.layers.Layer):
    """BERT's encoder (Devlin et al. 2019), which DistilBERT, RoBERTa and XLM-RoBERTa share.

    Input `[batch, time]`: the ids of a sequence's pieces, its special ones included, with any
    padding at the end. Output `[batch, time, hidden_dim]`. The call's `mask` is false in the
    padding, whose states mean nothing. With `packed=True` no product but attention's is spent on
    padding; that is faster, but XLA cannot compile it. It uses core ops only. Under a mixed
    dtype policy the states between its blocks, and their norms, stay float32. The policy
    "bfloat16" also stores the kernels in 16 bits, for inference.

        bert = Transformer.from_pretrained("google-bert/bert-base-cased")
        states = bert(ids, mask=attention_mask)

    Args:
        vocabulary_size: How many pieces there are.
        hidden_dim: The size of a state.
        num_layers: How many blocks of attention and feed-forward network it has.
        num_heads: The attention heads of a block.
        intermediate_dim: The width of its feed-forward network.
        max_length: The most pieces in a sequence.
        activation: "gelu", "gelu_new" (its approximation by tanh) or "relu".
        epsilon: That of the layer normalisations.
        dropout: The rate on the states.
        attention_dropout: The rate on the attention weights.
    """

    def __init__(
        self,
        vocabulary_size: int,
        hidden_dim: int,
        num_layers: int,
        num_heads: int,
        intermediate_dim: int,
        max_length: int = 512,
        activation: str = "gelu",
        epsilon: float = 1e-12,
        dropout: float = 0.1,
        attention_dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        sizes = vocabulary_size, hidden_dim, num_layers, num_heads, intermediate_dim, max_length
        self._options = Architecture(*sizes, activation, epsilon, dropout, attention_dropout)
        self._options.check()
        self._dropout, self._attention_dropout = (
            keras.layers.Dropout(rate, dtype="float32") for rate in (dropout, attention_dropout)
        )
        self.supports_masking = True
        self.input_spec = keras.layers.InputSpec(ndim=2)

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **kwargs: Any) -> "Transformer":
        """Loads a checkpoint's folder, or `owner/model[@revision]` from the Hugging Face hub.

        Raises:
            UserError: It cannot be had, is of another architecture, or lacks a weight.
        """
        checkpoint = Checkpoint.open(name)
        layer, arrays = cls(*checkpoint.architecture(), **kwargs), checkpoint.weights()
        layer.build((None, None))
        for weight in layer.weights:
            weight.assign(arrays[weight.name])
        return layer

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        options = self._options
        size, wide = options.hidden_dim, options.intermediate_dim

        def add(name: str, *shape: int) -> keras.Variable:
            start = keras.initializers.RandomUniform(-0.035, 0.035)  # A deviation of 0.02.
            start = start if shape[1:] else "ones" if name.endswith("kernel") else "zeros"
            dtype = None if shape[1:] and name.endswith("kernel") else "float32"
            return self.add_weight(shape, start, dtype, autocast=False, name=name)

        def part(name: str, *shape: int) -> list[keras.Variable]:
            return [add(f"{name}_kernel", *shape), add(f"{name}_bias", shape[-1])]

        self.embeddings = add("embeddings", options.vocabulary_size, size)
        self.positions = add("positions", options.max_length, size)
        self.embedding_norm = part("embedding_norm", size)
        shapes = {
            "attention": (size, 3 * size),
            "attention_output": (size, size),
            "attention_norm": (size,),
            "intermediate": (size, wide),
            "output": (wide, size),
            "output_norm": (size,),
        }
        self.blocks = [
            [part(f"layer_{index}_{name}", *shape) for name, shape in shapes.items()]
            for index in range(options.num_layers)
        ]

    def call(
        self,
        ids: tf.Tensor,
        mask: tf.Tensor | None = None,
        training: bool = False,
        packed: bool = False,
    ) -> tf.Tensor:
        if (ids.shape[1] or 0) > (most := self._options.max_length):
            raise ValueError(f"A sequence may have {most} pieces; received {ids.shape[1]}.")
        mask = tf.ones_like(ids, tf.bool) if mask is None else tf.cast(mask, tf.bool)
        to_rows, to_batch = _layouts(mask, packed, _TRAINING_ROWS if training else 1)
        places = tf.zeros_like(ids, tf.int32) + tf.range(tf.shape(ids)[1])
        pieces, places = tf.unstack(to_rows(tf.stack([tf.cast(ids, tf.int32), places], 2)), axis=1)
        states = tf.gather(self.embeddings.value, pieces) + tf.gather(self.positions.value, places)
        # oneDNN fuses what follows a product into it, unless a gradient needs the values between.
        # Left unfused, those steps are faster in float32.
        between = "float32" if training else self.compute_dtype
        norm = self._norm if between == "float32" else self._fused_norm
        drop = functools.partial(self._dropout, training=training)
        states = drop(norm(states, self.embedding_norm))

        barred = tf.cast(tf.where(mask, 0.0, _MASKED)[:, None, None], between)
        activation = _ACTIVATIONS[ACTIVATIONS.index(self._options.activation)]
        for attention, merge, first_norm, intermediate, output, second_norm in self.blocks:
            heads = self._attend(to_batch(self._dense(states, attention)), barred, training)
            merged = self._dense(to_rows(heads), merge, "float32")
            states = norm(states + drop(merged), first_norm)
            hidden = activation(self._dense(states, intermediate, between))
            states = norm(states + drop(self._dense(hidden, output, "float32")), second_norm)
        states = tf.ensure_shape(to_batch(states), self.compute_output_shape(ids.shape))
        return tf.cast(states, self.compute_dtype)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*input_shape, self._options.hidden_dim)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._options._asdict()}

    def _attend(self, projected: tf.Tensor, barred: tf.Tensor, training: bool) -> tf.Tensor:
        """Takes the queries, keys and values side by side, and returns the heads side by side."""
        size, heads = self._options.hidden_dim, self._options.num_heads
        batch, time = tf.shape(projected)[0], tf.shape(projected)[1]
        split = tf.reshape(projected, [batch, time, 3, heads, size // heads])
        queries, keys, values = tf.unstack(tf.transpose(split, [2, 0, 3, 1, 4]))
        scores = tf.cast(tf.matmul(queries, keys, transpose_b=True), barred.dtype)
        weights = tf.nn.softmax(scores * (size // heads) ** -0.5 + barred)
        weights = self._attention_dropout(weights, training=True) if training else weights
        mixed = tf.matmul(tf.cast(weights, values.dtype), values)
        return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [batch, time, size])

    def _norm(self, states: tf.Tensor, weights: list[keras.Variable]) -> tf.Tensor:
        scale, shift = weights
        centred = states - tf.reduce_mean(states, axis=1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), axis=1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self._options.epsilon) * scale.value + shift.value

    def _fused_norm(self, states: tf.Tensor, weights: list[keras.Variable]) -> tf.Tensor:
        """Does the same, spelt so that oneDNN makes one op of it. Other CPU kernels are slower."""
        scale, shift = weights
        rows = tf.shape(states)[0]
        normal, _, _ = tf.compat.v1.nn.fused_batch_norm(
            tf.reshape(states, [1, rows, self._options.hidden_dim, 1]),
            *(tf.fill([rows], value) for value in (1.0, 0.0)),
            epsilon=self._options.epsilon,
            data_format="NCHW",
        )
        return tf.reshape(normal, tf.shape(states)) * scale.value + shift.value

    def _dense(
        self, rows: tf.Tensor, weights: list[keras.Variable], result: str | None = None
    ) -> tf.Tensor:
        """Computes in the policy's dtype, and returns that or the dtype `result`."""
        dtype = self.compute_dtype
        rows, kernel, bias = (tf.cast(each, dtype) for each in (rows, *(w.value for w in weights)))
        product = tf.matmul(rows, kernel)
        if dtype == "float32":  # Keeps oneDNN from fusing, which would copy the kernel each time.
            product = tf.ensure_shape(product, [None, bias.shape[0]])
        return tf.cast(tf.nn.bias_add(product, bias), result or dtype)


def _layouts(mask: tf.Tensor, packed: bool, multiple: int) -> tuple[Reshape, Reshape]:
    """Returns the ways from `[batch, time, features]` to the rows that are computed, and back.

    Packed rows are filled up to a `multiple` by some that are never read.
    """
    batch, time = tf.shape(mask)[0], tf.shape(mask)[1]
    if not packed:
        return (
            lambda values: tf.reshape(values, [-1, values.shape[2]]),
            lambda rows: tf.reshape(rows, [batch, time, rows.shape[1]]),
        )
    # Padding repeats the row before it, as a gather is faster than a scatter. So one must exist.
    kept = mask | (tf.range(time) < 1)
    live, counts = tf.where(kept), tf.cumsum(tf.reshape(tf.cast(kept, tf.int32), [-1]))
    live = tf.pad(live, [[0, -tf.shape(live)[0] % multiple], [0, 0]])
    latest = tf.reshape(counts - 1, [batch, time])
    return lambda values: tf.gather_nd(values, live), lambda rows: tf.gather(rows, latest)
