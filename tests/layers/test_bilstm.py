import keras
import numpy as np
import pytest
import tensorflow as tf

from tfmtmd.layers import BiLSTM

MASKS = {
    "none": None,
    "padding": np.arange(6) < np.array([[6], [3], [1], [0]]),
    "gaps": np.array([[0, 0, 1, 1, 1, 1], [1, 0, 1, 0, 1, 0], [1] * 6, [0, 1, 1, 0, 0, 0]], bool),
}


def values_and_gradients(layer, inputs, mask, training, xla=False):
    upstream = np.random.default_rng(1).normal(size=(*inputs.shape[:2], 10)).astype("float32")

    @tf.function(jit_compile=xla, autograph=False, input_signature=[tf.TensorSpec([None, None, 3])])
    def run(inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            its_mask = None if mask is None else tf.constant(mask)
            outputs = layer(inputs, mask=its_mask, training=training)
            loss = tf.reduce_sum(outputs * upstream)
        gradients = tape.gradient(loss, [inputs, *layer.trainable_weights])
        return [outputs, *map(tf.convert_to_tensor, gradients)]

    return run(inputs)


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(("training", "xla"), [(True, True), (True, False), (False, False)])
def test_equals_keras_in_values_and_gradients(mask, training, xla):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(4, 6, 3)).astype("float32")
    ours = BiLSTM(5)
    theirs = keras.layers.Bidirectional(
        keras.layers.LSTM(5, return_sequences=True, use_cudnn=False)
    )
    for layer in (ours, theirs):
        layer.build(inputs.shape)
    theirs.set_weights([random.normal(size=w.shape) / 2 for w in theirs.get_weights()])
    ours.set_weights(theirs.get_weights())

    found = values_and_gradients(ours, inputs, MASKS[mask], training, xla)
    wanted = values_and_gradients(theirs, inputs, MASKS[mask], training)
    assert len(found) == 8
    for left, right in zip(found, wanted, strict=True):
        np.testing.assert_allclose(left, right, atol=2e-5)


def test_starts_with_an_open_forget_gate():
    layer = BiLSTM(2)
    layer.build((None, None, 3))
    assert layer.get_weights()[2].tolist() == [0, 0, 1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("shape", [(2, 0, 3), (0, 4, 3)])
def test_takes_an_empty_batch(shape):
    assert BiLSTM(2)(tf.zeros(shape)).shape == (*shape[:2], 4)
