"""The kernels as ops of a graph. Such a graph runs in this process only."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfmtmd.kernels import bilstm
from tfmtmd.kernels.crf import Chain
from tfmtmd.kernels.threads import thread_count
from tfmtmd.layers import CRF
from tfmtmd.network.network import Network


def encode(
    network: Network, embedded: tf.Tensor, lengths: tf.Tensor, recurrent_scale: tf.Tensor | None
) -> tf.Tensor:
    """Returns the BiLSTM's states for sequences laid end to end, with their gradient."""
    threads, matrix = thread_count(), tf.TensorSpec([None, None])

    def record(inputs: np.ndarray, lengths: np.ndarray, *weights: np.ndarray) -> list[np.ndarray]:
        return bilstm.record(weights, inputs, lengths, threads)

    def differentiate(d_states: np.ndarray, lengths: np.ndarray, *arrays: Any) -> list[np.ndarray]:
        return bilstm.differentiate(arrays[:6], arrays[6:], d_states, lengths, threads)

    @tf.custom_gradient
    def states(inputs: tf.Tensor, *weights: tf.Tensor) -> tuple[tf.Tensor, Any]:
        spec = tf.TensorSpec([None, 2 * network.bilstm.units])
        result, *recorded = _call(record, [inputs, lengths, *weights], spec, matrix, matrix, matrix)

        def gradient(d_states: tf.Tensor) -> list[tf.Tensor]:
            specs = map(tf.TensorSpec.from_tensor, (inputs, *weights))
            return _call(differentiate, [d_states, lengths, *weights, *recorded], *specs)

        return result, gradient

    weights = list(map(tf.convert_to_tensor, network.bilstm.weights))
    if recurrent_scale is not None:
        weights[1::3] = tf.unstack(tf.stack(weights[1::3]) * recurrent_scale)
    return states(embedded, *weights)


def loss(
    crf: CRF, scores: tf.Tensor, tags: tf.Tensor, lengths: tf.Tensor
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Returns the summed loss of `tags`, and its gradients for `scores` and the `chain_weights`.

    As for the layer, `tags` is indices, or booleans that tell which tags agree with partial labels.
    """
    likelihood = Chain.log_likelihood_within if tags.dtype == tf.bool else Chain.log_likelihood
    legal = crf.legal_transitions, crf.legal_starts, crf.legal_ends
    weights = list(map(tf.convert_to_tensor, chain_weights(crf)))

    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        return likelihood(Chain(*legal, *arrays[3:]), *arrays[:3])

    specs = [tf.TensorSpec([]), *map(tf.TensorSpec.from_tensor, (scores, *weights))]
    total, *gradients = map(tf.negative, _call(run, [scores, tags, lengths, *weights], *specs))
    return total, gradients


def chain_weights(crf: CRF) -> list[keras.Variable]:
    return [crf.transitions, crf.starts, crf.ends]


def _call(
    function: Callable[..., Any], arguments: Sequence[tf.Tensor], *specs: tf.TensorSpec
) -> list[tf.Tensor]:
    results = tf.numpy_function(function, arguments, [spec.dtype for spec in specs], stateful=False)
    results = tf.nest.flatten(results)
    for result, spec in zip(results, specs, strict=True):
        result.set_shape(spec.shape)
    return results
