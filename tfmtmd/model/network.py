"""The network: inputs and a BiLSTM for all, a projection a domain, a CRF a task."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfmtmd import layers
from tfmtmd.model.config import ModelConfig
from tfmtmd.model.inputs.base import Input
from tfmtmd.model.inputs.lexicon import LexiconMatches
from tfmtmd.model.inputs.spelling import CharacterEncoder, WordShape
from tfmtmd.model.inputs.vectors import BigramVectors, UnitVectors
from tfmtmd.model.units import Units

_PROJECTIONS = {"mask": layers.DomainMask, "linear": layers.LinearProjection}


class Network(keras.layers.Layer):
    """Figure 1 of Peng and Dredze 2016. Calling it gives the states that all tasks share.

    Args:
        config: The model's shape.
        crf_backend: Who computes the likelihood; see `layers.CRF`.
    """

    def __init__(self, config: ModelConfig, crf_backend: str = "auto") -> None:
        super().__init__(name="network")
        self.inputs = _inputs(config)
        edges = itertools.accumulate((layer.columns for layer in self.inputs), initial=0)
        self.columns = {
            layer.name: slice(*pair)
            for layer, pair in zip(self.inputs, itertools.pairwise(edges), strict=True)
        }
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

        self.bilstm.build((None, None, sum(layer.dim for layer in self.inputs)))
        for layer in self._layers_above_bilstm():
            layer.build((None, None, 2 * config.hidden_dim))
        self.built = True

    def call(self, ids: tf.Tensor, lengths: tf.Tensor, training: bool = False) -> tf.Tensor:
        states = self.encode(self.embed(ids, training), lengths, training)
        return self.state_dropout(states, training=training)

    def read(self, units: Units) -> tf.Tensor:
        """Returns the ids `[units, columns]` of all inputs side by side, the unit's own first."""
        return tf.concat([layer.read(units) for layer in self.inputs], axis=1)

    def embed(self, ids: tf.Tensor, training: bool) -> tf.Tensor:
        vectors = [layer(ids[..., self.columns[layer.name]]) for layer in self.inputs]
        return self.embedding_dropout(tf.concat(vectors, axis=-1), training=training)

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

    def input_weights(self) -> list[keras.Variable]:
        """Returns the weights below the BiLSTM that training changes."""
        return [weight for layer in self.inputs for weight in layer.trainable_weights]

    def weights_above_inputs(self, head: str) -> list[keras.Variable]:
        """Returns the weights from the BiLSTM up to one CRF."""
        used = (self.bilstm, self.projection, self.crf(head))
        return [weight for layer in used if layer is not None for weight in layer.trainable_weights]

    def to_arrays(self, frozen: bool = True) -> dict[str, np.ndarray]:
        """Returns a copy of the weights by their stored names; with the `frozen` ones, or not."""
        return {name: weight.numpy() for name, weight in self._named_weights(frozen).items()}

    def assign_arrays(self, arrays: Mapping[str, np.ndarray], frozen: bool = True) -> None:
        for name, weight in self._named_weights(frozen).items():
            weight.assign(arrays[name])

    def assign_some(self, arrays: Mapping[str, np.ndarray]) -> None:
        weights = self._named_weights(frozen=True)
        for name, array in arrays.items():
            weights[name].assign(array)

    def _named_weights(self, frozen: bool) -> dict[str, keras.Variable]:
        return {
            f"{layer.name}/{weight.name}": weight
            for layer in (*self.inputs, self.bilstm, *self._layers_above_bilstm())
            for weight in layer.weights
            if frozen or weight.trainable
        }

    def _layers_above_bilstm(self) -> list[keras.layers.Layer]:
        return [layer for layer in (self.projection, *self.crfs) if layer is not None]


def _inputs(config: ModelConfig) -> list[Input]:
    kinds: list[tuple[Callable[[Any], Input], Any]] = [
        (UnitVectors, config.embedding),
        (BigramVectors, config.bigrams),
        (LexiconMatches, config.lexicon),
        (CharacterEncoder, config.alphabet),
        (WordShape, config.shapes),
    ]
    return [kind(shape) for kind, shape in kinds if shape is not None]
