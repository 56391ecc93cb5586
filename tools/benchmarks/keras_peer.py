"""The same tagger from stock Keras layers and the loss of tensorflow-addons."""

import warnings

import keras
import tensorflow as tf

from tfmtmd.layers import addons
from tfmtmd.model.config import ModelConfig
from tfmtmd.training.prepare.batches import Batch

# The LSTM does obey the mask. Keras warns that it is not passed on, and nothing later needs it.
warnings.filterwarnings("ignore", ".*was passed an input with a mask")


class KerasTagger:
    """Its step is one graph for all shapes. The gradient of that loss does not compile by XLA."""

    def __init__(self, config: ModelConfig, num_tags: int) -> None:
        layers = keras.layers
        self._model = keras.Sequential(
            [
                keras.Input([None], dtype="int32"),
                layers.Embedding(*config.inputs[0].weights()["embeddings"].shape, mask_zero=True),
                layers.Dropout(config.embedding_dropout),
                layers.Bidirectional(layers.LSTM(config.encoder.hidden_dim, return_sequences=True)),
                layers.Dropout(config.state_dropout),
                layers.Dense(num_tags),
            ]
        )
        self._transitions = keras.Variable(tf.zeros([num_tags, num_tags]))
        self._weights = [*self._model.trainable_weights, self._transitions]
        self._optimizer = keras.optimizers.Adam(0.004, global_clipnorm=5.0)
        self._optimizer.build(self._weights)
        matrix, vector = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)
        self._graph = tf.function(self._step, input_signature=[matrix, matrix, vector])

    def learn(self, batch: Batch) -> float:
        return float(self._graph(batch.ids[:, :, 0], batch.target.labels, batch.lengths))

    def _step(self, ids: tf.Tensor, tags: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            scores, transitions = self._model(ids, training=True), self._transitions.value
            likelihoods, _ = addons.load().crf_log_likelihood(scores, tags, lengths, transitions)
            loss = -tf.reduce_mean(likelihoods)
        self._optimizer.apply(tape.gradient(loss, self._weights), self._weights)
        return loss
