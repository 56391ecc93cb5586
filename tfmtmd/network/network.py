"""The network: inputs and a BiLSTM for all, a projection a domain, a CRF a task."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfmtmd import layers
from tfmtmd.model.config import ModelConfig, Route
from tfmtmd.model.features import columns_of
from tfmtmd.network.inputs.base import Input
from tfmtmd.network.inputs.lexicon import LexiconMatches
from tfmtmd.network.inputs.spelling import CharacterEncoder, WordShape
from tfmtmd.network.inputs.vectors import BigramVectors, UnitVectors
from tfmtmd.network.units import Units

_PROJECTIONS = {"mask": layers.DomainMask, "linear": layers.LinearProjection}


class Network(keras.layers.Layer):
    """Figure 1 of Peng and Dredze 2016. `embed`, `encode` and `scores` lead from ids to a CRF.

    Args:
        config: The model's shape.
        crf_backend: Who computes the likelihood; see `layers.CRF`.
        precision: The dtype policy of the BiLSTM, which does nearly all of the arithmetic.
    """

    def __init__(
        self, config: ModelConfig, crf_backend: str = "auto", precision: str = "float32"
    ) -> None:
        super().__init__(name="network")
        self.inputs = _inputs(config)
        self.columns = columns_of(config)
        self.embedding_dropout = keras.layers.Dropout(config.embedding_dropout)
        self.bilstm = layers.BiLSTM(config.hidden_dim, name="bilstm", dtype=precision)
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

    def read(self, units: Units) -> tf.Tensor:
        """Returns the ids `[units, columns]` of all inputs side by side, the unit's own first."""
        return tf.concat([layer.read(units) for layer in self.inputs], axis=1)

    def embed(self, ids: tf.Tensor, training: bool) -> tf.Tensor:
        vectors = [layer(ids[..., self.columns[layer.name]]) for layer in self.inputs]
        return self.embedding_dropout(tf.concat(vectors, axis=-1), training=training)

    def embed_distinct(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        """Embeds ids `[units, columns]` so that a unit that recurs need be multiplied only once.

        Returns:
            The vectors of the distinct units, each unit's index among those, and for each unit the
            vectors of the other inputs, if there are any.
        """
        own, *others = self.inputs
        distinct, index = tf.unique(ids[:, 0])
        vectors = [layer(ids[:, self.columns[layer.name]]) for layer in others]
        return own(distinct[:, None]), index, tf.concat(vectors, axis=1) if others else None

    def encode(
        self,
        embedded: tf.Tensor,
        lengths: tf.Tensor,
        training: bool,
        recurrent_scale: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns the states that all tasks share, in float32 whatever the precision."""
        mask = tf.sequence_mask(lengths, tf.shape(embedded)[1])
        states = self.bilstm(
            embedded, mask=mask, training=training, recurrent_scale=recurrent_scale
        )
        return tf.cast(states, tf.float32)

    def crf(self, head: str) -> layers.CRF:
        return self.crfs[self._heads.index(head)]

    def scores(self, states: tf.Tensor, domain: tf.Tensor | int, head: str) -> tf.Tensor:
        """Returns the tag scores of one CRF on the states as one domain projects them."""
        return tf.matmul(states, self._emission(domain, head)) + self.crf(head).bias

    def emissions(self, routes: Sequence[Route]) -> tuple[tf.Tensor, tf.Tensor, list[int]]:
        """Returns a kernel and a bias that give all routes' scores at once, and their widths."""
        crfs = [self.crf(route.head) for route in routes]
        kernel = tf.concat([self._emission(*route) for route in routes], axis=1)
        return kernel, tf.concat([crf.bias for crf in crfs], axis=0), [crf.num_tags for crf in crfs]

    def weights_in_use(self, head: str) -> list[keras.Variable]:
        """Returns the weights that training one CRF changes."""
        return self.weights_above_inputs(head) + self.input_weights()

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
        stack: list[keras.layers.Layer] = [*self.inputs, self.bilstm, *self._layers_above_bilstm()]
        return {
            f"{layer.name}/{weight.name}": weight
            for layer in stack
            for weight in layer.weights
            if frozen or weight.trainable
        }

    def _emission(self, domain: tf.Tensor | int, head: str) -> tf.Tensor:
        """Projects the CRF's kernel, which is far smaller than the states that it reads."""
        kernel = tf.convert_to_tensor(self.crf(head).kernel)
        return kernel if self.projection is None else self.projection.fold(kernel, domain)

    def _layers_above_bilstm(self) -> list[keras.layers.Layer]:
        return self.crfs if self.projection is None else [self.projection, *self.crfs]


def _inputs(config: ModelConfig) -> list[Input]:
    kinds: list[tuple[Callable[[Any], Input], Any]] = [
        (UnitVectors, config.embedding),
        (BigramVectors, config.bigrams),
        (LexiconMatches, config.lexicon),
        (CharacterEncoder, config.alphabet),
        (WordShape, config.shapes),
    ]
    return [kind(shape) for kind, shape in kinds if shape is not None]
