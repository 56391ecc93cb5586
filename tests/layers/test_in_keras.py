"""The layers inside someone else's Keras model."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tfmtmd.layers import CRF, BiLSTM, DomainMask, LinearProjection
from tfmtmd.text.tagset import Tagset

TAGSET = Tagset(("X",))
IDS = np.array([[1, 2, 3, 4], [4, 1, 2, 0], [3, 0, 0, 0], [2, 2, 0, 0]], np.int32)
TAGS = np.array([[1, 3, 0, 4], [4, 1, 3, 0], [0, 0, 0, 0], [0, 0, 0, 0]], np.int32)
DOMAINS = np.array([0, 1, 0, 1], np.int32)


def build(projection):
    keras.utils.set_random_seed(0)
    ids, tags = keras.Input((None,), dtype="int32"), keras.Input((None,), dtype="int32")
    domain = keras.Input((), dtype="int32")
    states = BiLSTM(9)(keras.layers.Embedding(5, 8, mask_zero=True)(ids))
    states = projection(2)(states, domain)
    crf = CRF(5, TAGSET.legal_transitions(), TAGSET.legal_starts(), TAGSET.legal_ends())
    trainer = keras.Model([ids, domain, tags], crf(states, tags=tags))
    return trainer, keras.Model([ids, domain], crf(states))


@pytest.mark.parametrize(("projection", "xla"), [(DomainMask, True), (LinearProjection, False)])
def test_fits_predicts_and_survives_saving(projection, xla, tmp_path):
    trainer, predictor = build(projection)
    trainer.compile(keras.optimizers.Adam(0.05), jit_compile=xla)
    trainer.fit([np.tile(x.T, 40).T for x in (IDS, DOMAINS, TAGS)], batch_size=4, verbose=0)
    np.testing.assert_array_equal(predictor.predict([IDS, DOMAINS], verbose=0), TAGS)

    predictor.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded([IDS, DOMAINS]), TAGS)


def test_the_keras_mask_reaches_the_loss_wherever_its_gaps_are():
    trainer, _ = build(DomainMask)

    def run(ids, tags):
        best = trainer([np.array([ids]), DOMAINS[:1], np.array([tags])]).numpy()[0]
        return best[np.array(ids) > 0].tolist(), pytest.approx(float(trainer.losses[0]), rel=1e-5)

    best, loss = run([1, 2, 3], [1, 3, 0])
    for ids, tags in [([1, 2, 3, 0, 0], [1, 3, 0, 2, 2]), ([0, 1, 0, 2, 3], [2, 1, 0, 3, 0])]:
        other_best, other_loss = run(ids, tags)
        assert (other_best, other_loss.expected) == (best, loss)


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_the_crf_stays_in_float32_under_mixed_precision(policy):
    keras.config.set_dtype_policy(policy)
    try:
        trainer, _ = build(LinearProjection)
        with tf.GradientTape() as tape:
            trainer([IDS, DOMAINS, TAGS], training=True)
            (loss,) = trainer.losses
    finally:
        keras.config.set_dtype_policy("float32")
    assert loss.dtype == tf.float32
    assert 0 < loss < 20
    for gradient in tape.gradient(loss, trainer.trainable_weights):
        assert np.isfinite(tf.convert_to_tensor(gradient)).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: BiLSTM(3),
        lambda: DomainMask(3, directions=1),
        lambda: LinearProjection(2),
        lambda: CRF(2, [[True, False], [True, True]], [True, False], backend="native"),
    ],
)
def test_the_config_round_trips(make):
    layer = make()
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    assert type(copy) is type(layer)
    assert copy.get_config() == layer.get_config()
