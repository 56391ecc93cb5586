import numpy as np
import pytest
import tensorflow as tf

from tfmtmd.kernels import bilstm
from tfmtmd.layers import BiLSTM


def case(units, features, lengths, scale=1.0):
    """Returns weights and inputs, and the layer's states and gradients for them."""
    chance = np.random.default_rng(0)
    layer, mask = BiLSTM(units), tf.sequence_mask(lengths, max(lengths))
    inputs = tf.constant(
        scale * chance.normal(size=(len(lengths), max(lengths), features)), tf.float32
    )
    layer.build(inputs.shape)
    layer.set_weights([chance.normal(0, units**-0.5, w.shape) for w in layer.weights])
    d_states = chance.normal(size=(sum(lengths), 2 * units)).astype(np.float32)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        states = tf.boolean_mask(layer(inputs, mask=mask), mask)
    d_inputs, *d_weights = tape.gradient(states, [inputs, *layer.weights], tf.constant(d_states))
    wanted = [states, d_inputs[mask], *d_weights]
    return layer.get_weights(), inputs[mask].numpy(), d_states, wanted


@pytest.mark.parametrize(
    ("units", "features", "lengths", "threads", "scale"),
    [
        (1, 2, [1], 1, 1),
        (8, 8, [3, 0, 7, 7, 1], 2, 1),
        (21, 13, [n * 7 % 10 for n in range(110)], 2, 1),
        (12, 3, [n % 5 for n in range(31)], 7, 1),
        (9, 5, [6, 4], 2, 100),
    ],
)
def test_states_and_gradients_equal_the_layers(units, features, lengths, threads, scale):
    weights, inputs, d_states, wanted = case(units, features, lengths, scale)
    lengths = np.array(lengths, np.int32)
    states, *recorded = bilstm.record(weights, inputs, lengths, threads)
    found = [states, *bilstm.differentiate(weights, recorded, d_states, lengths, threads)]
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=3e-5 * scale, rtol=1e-4)


def test_nan_is_passed_on():
    weights, inputs, *_ = case(4, 3, [2])
    inputs[1, 0] = np.nan
    states = bilstm.record(weights, inputs, np.array([2], np.int32), 2)[0]
    assert np.isnan(states).tolist() == [[False] * 4 + [True] * 4, [True] * 8]
