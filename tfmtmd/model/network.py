"""The network: embeddings and a BiLSTM for all, a projection a domain, a CRF a task."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from tfmtmd import layers
from tfmtmd.model.config import ModelConfig

_PROJECTIONS = {"mask": layers.DomainMask, "linear": layers.LinearProjection}


class Network(keras.layers.Layer):
    """Figure 1 of Peng and Dredze 2016. Calling it gives the states that all tasks share.

    Args:
        config: The model's shape.
        crf_backend: Who computes the likelihood; see `layers.CRF`.
    """

    def __init__(self, config: ModelConfig, crf_backend: str = "auto") -> None:
        super().__init__(name="network")
        self.embedding = keras.layers.Embedding(
            len(config.vocabulary) + 1,
            config.embedding_dim,
            keras.initializers.RandomNormal(stddev=config.embedding_dim**-0.5),
            name="embedding",
        )
        self.embedding_dropout = keras.layers.Dropout(config.embedding_dropout)
        self.bilstm = layers.BiLSTM(config.hidden_dim, name="bilstm")
        self.state_dropout = keras.layers.Dropout(config.state_dropout)
        self.projection = None
        # A single domain has nothing to be mapped onto, and a mask would only waste states.
        if config.projection != "none" and len(config.domains) > 1:
            self.projection = _PROJECTIONS[config.projection](
                len(config.domains), name="projection"
            )
        self.crfs = [
            layers.CRF(
                len(tagset.names),
                tagset.legal_transitions(),
                tagset.legal_starts(),
                tagset.legal_ends(),
                crf_backend,
                name=f"crf_{head}",
            )
            for head, tagset in config.heads.items()
        ]
        self._heads = tuple(config.heads)

        self.embedding.build()
        self.bilstm.build((None, None, config.embedding_dim))
        for layer in self._weighted_layers()[2:]:
            layer.build((None, None, 2 * config.hidden_dim))
        self.built = True

    def call(self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False) -> tf.Tensor:
        states = self.encode(self.embed(ids, training), lengths, training)
        return self.state_dropout(states, training=training)

    def embed(self, ids: tf.Tensor, training: bool) -> tf.Tensor:
        return self.embedding_dropout(self.embedding(ids), training=training)

    def encode(self, embedded: tf.Tensor, lengths: tf.Tensor, training: bool) -> tf.Tensor:
        mask = tf.sequence_mask(lengths, tf.shape(embedded)[1])
        return self.bilstm(embedded, mask=mask, training=training)

    def crf(self, head: str) -> layers.CRF:
        return self.crfs[self._heads.index(head)]

    def scores(self, states: tf.Tensor, domain: tf.Tensor | int, head: str) -> tf.Tensor:
        """Returns the tag scores of one CRF on the states as one domain projects them."""
        if self.projection is not None:
            states = self.projection(states, domain)
        return self.crf(head).scores(states)

    def weights_above_embedding(self, head: str) -> list[keras.Variable]:
        """Returns the weights from the BiLSTM up to one CRF."""
        used = (self.bilstm, self.projection, self.crf(head))
        return [weight for layer in used if layer is not None for weight in layer.trainable_weights]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Returns a copy of the weights, by the names that they are stored under."""
        return {name: weight.numpy() for name, weight in self._named_weights().items()}

    def assign_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, weight in self._named_weights().items():
            weight.assign(arrays[name])

    def _weighted_layers(self) -> list[keras.layers.Layer]:
        projections = [] if self.projection is None else [self.projection]
        return [self.embedding, self.bilstm, *projections, *self.crfs]

    def _named_weights(self) -> dict[str, keras.Variable]:
        return {
            f"{layer.name}/{weight.name}": weight
            for layer in self._weighted_layers()
            for weight in layer.weights
        }
