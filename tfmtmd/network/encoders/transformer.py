"""A pretrained transformer as an encoder: units to pieces, pieces in windows, and back to units."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfmtmd import layers
from tfmtmd.model.config import ModelConfig
from tfmtmd.model.inputs.pieces import MOST_PIECES, ROLES
from tfmtmd.network.encoders.base import Encoder


@keras.saving.register_keras_serializable(package="tfmtmd")
class TransformerEncoder(Encoder):
    """A unit's state is the mean of its pieces' states, plus a learnt vector for its role.

    A unit without a piece takes the state of the piece before it. A row with more pieces than the
    transformer has positions is read in windows that overlap by a quarter, and each piece has its
    state from the window where it is furthest from an edge.

    The pieces' embeddings are frozen: a small corpus would move only the few that it has, and
    their optimizer state would be a large part of every checkpoint.
    """

    skips_padding, steps_per_batch, unscaled = True, 4096, ("roles",)

    def __init__(self, config: ModelConfig, **kwargs: Any) -> None:
        super().__init__(config, **kwargs)
        self.supports_jit = False  # Its shapes depend on the ids, unless it is `compiled_by_xla`.
        own, pieces = vars(config.encoder), vars(config.inputs[0])
        self.transformer = layers.Transformer(
            **own["architecture"], name="transformer", dtype=self.precision
        )
        self._frozen_layers, self._specials = (
            own["frozen_layers"],
            (pieces["first"], pieces["last"]),
        )
        self._reads_first = own["pooling"] == "first"
        self._room = own["architecture"]["max_length"] - len(self._specials)
        self._overlap = self._room // 4
        self._stride = self._room - self._overlap

    def build(self, ids_shape: tuple[int | None, ...]) -> None:
        transformer = self.transformer
        transformer.build((None, None))
        frozen = [transformer.embeddings, *transformer.blocks[: self._frozen_layers]]
        frozen += [transformer.positions, transformer.embedding_norm] if self._frozen_layers else []
        for weight in keras.tree.flatten(frozen):
            weight.trainable = False
        self.roles = self.add_weight((ROLES, self.config.encoder.size), "zeros", name="roles")

    def encode(self, vectors: tf.Tensor, mask: tf.Tensor, training: bool) -> tf.Tensor:
        ids = tf.where(mask[..., None], tf.cast(vectors, tf.int32), 0)
        most = tf.shape(ids)[1] if self.compiled_by_xla else tf.reduce_max(_pieces_by_row(ids))
        return self._states(ids, most, training, packed=not self.compiled_by_xla)

    def state_weights(self) -> dict[str, keras.Variable]:
        return {}  # Its frozen weights stay as the checkpoint has them.

    def steps(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.shape(ids)[1], tf.reduce_max(_pieces_by_row(_masked(ids, lengths))))

    def projected_states(
        self, kernel: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor, accelerator: bool
    ) -> tf.Tensor:
        """A static shape shorter than a window must hold the `steps`. The longest need not."""
        ids, time = _masked(ids, lengths), ids.shape[1]
        most = tf.reduce_max(_pieces_by_row(ids))
        if time is None or time < self.config.rules.window:
            states = self._states(ids, time or most, False, packed=not accelerator)
            return tf.matmul(states, kernel)

        def add_window(index: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            pooled = self._pooled(ids, index[None], self._room, False, packed=False)
            return index + 1, states + tf.ensure_shape(pooled, states.shape)

        count, start = self._window_count(most), tf.gather(self.roles.value, ids[..., 0])
        states = tf.while_loop(lambda index, _: index < count, add_window, (0, start))[1]
        return tf.matmul(states, kernel)

    def embed(self, ids: tf.Tensor, training: bool) -> tf.Tensor:
        """Passes the ids on, without dropout. Float32 holds those of any vocabulary exactly."""
        return self.input_layers[0](ids)

    def infer(self, ids: np.ndarray) -> tf.Tensor:
        return self._graph(ids)

    @functools.cached_property
    def _graph(self) -> Any:
        spec = tf.TensorSpec([None, None, self.config.column_count], tf.int32)
        return tf.function(self.call, [spec], autograph=False)

    def _states(self, ids: tf.Tensor, most: Any, training: bool, packed: bool) -> tf.Tensor:
        """Reads all windows at once. No row has more than `most` pieces."""
        width = tf.clip_by_value(most, 1, self._room)
        pooled = self._pooled(ids, tf.range(self._window_count(most)), width, training, packed)
        return pooled + tf.gather(self.roles.value, ids[..., 0])

    def _window_count(self, pieces: Any) -> tf.Tensor:
        return tf.maximum((pieces - self._overlap + self._stride - 1) // self._stride, 1)

    def _pooled(
        self, ids: tf.Tensor, windows: tf.Tensor, width: Any, training: bool, packed: bool
    ) -> tf.Tensor:
        """Returns what the windows with these indices add to the state of each unit."""
        batch, count = tf.shape(ids)[0], tf.size(windows)
        counts = _pieces_by_unit(ids)
        ends = tf.cumsum(counts, axis=1)[:, None, :]
        firsts, totals = ends - counts[:, None, :], tf.reduce_sum(counts, axis=1)[:, None, None]

        # A slot is a place in a window, and `slots` has the number of the piece there in its row.
        slots = windows[:, None] * self._stride + tf.range(width)
        flat = tf.reshape(slots, [1, -1, 1])
        owned = tf.cast((firsts <= flat) & (flat < ends), tf.int32)
        places = tf.range(tf.shape(ids)[1]) * MOST_PIECES + flat - firsts
        listed = tf.reshape(ids[..., 1:], [batch, -1])
        pieces = tf.gather(listed, tf.reduce_sum(owned * places, axis=2), batch_dims=1) - 1

        lengths = tf.reshape(tf.clip_by_value(totals[:, 0] - slots[:, 0], 0, width), [-1, 1])
        opened = tf.pad(tf.reshape(tf.maximum(pieces, 0), [-1, width]), [[0, 0], [1, 1]])
        place, (first, last) = tf.range(width + 2), self._specials
        opened = tf.where(place < 1, first, tf.where(place > lengths, last, opened))
        mask = (place < lengths + 2) & (lengths > 0)
        states = self.transformer(opened, mask=mask, training=training, packed=packed)
        states = tf.reshape(states[:, 1:-1], [batch, count * width, self.config.encoder.size])

        best = (slots - self._overlap // 2) // self._stride
        best = tf.minimum(tf.maximum(best, 0), self._window_count(totals) - 1)
        speaks = tf.reshape(tf.equal(best, windows[:, None]), [batch, -1, 1])
        if self._reads_first:
            counts, ends = tf.minimum(counts, 1), tf.minimum(ends, firsts + 1)
        read = (tf.minimum(firsts, ends - 1) <= flat) & (flat < ends) & speaks
        shares = tf.cast(read, tf.float32) / tf.cast(tf.maximum(counts, 1), tf.float32)[:, None]
        return tf.matmul(shares, tf.cast(states, tf.float32), transpose_a=True)


def _masked(ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.sequence_mask(lengths, tf.shape(ids)[1])[..., None], ids, 0)


def _pieces_by_unit(ids: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.minimum(ids[..., 1:], 1), axis=2)


def _pieces_by_row(ids: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(_pieces_by_unit(ids), axis=1)
