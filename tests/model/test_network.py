import dataclasses
import json

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from tfmtmd import Tagger, UserError
from tfmtmd.model.config import Source
from tfmtmd.network import units
from tfmtmd.network.model import Model


@pytest.mark.parametrize("projection", ["mask", "linear", "none"])
def test_gradients_reach_every_weight_in_use_and_no_other(projection):
    network = support.random_model(projection=projection).network
    ids, lengths = tf.constant([[[1], [2], [3], [4]]] * 8), tf.constant([4] * 8)
    with tf.GradientTape() as tape:
        states = network.encode(network.embed(ids, training=True), lengths, training=True)
        scores = network.scores(states, 1, "ner")
        loss = network.crf("ner").log_likelihood(scores, tf.zeros_like(ids[:, :, 0]), lengths)
    weights = network.trainable_weights
    gradients = dict(zip((w.path for w in weights), tape.gradient(loss, weights), strict=True))

    used = {weight.path for weight in network.weights_above_inputs("ner")}
    used |= {weight.path for weight in network.input_weights()}
    assert used == {path for path in gradients if "crf_seg" not in path}
    for path, gradient in gradients.items():
        assert np.any(tf.convert_to_tensor(gradient)) if path in used else gradient is None
    if projection == "linear":
        news, social = tf.convert_to_tensor(gradients[network.projection.kernel.path])
        assert (np.any(news), np.any(social)) == (False, True)
    if projection == "mask":
        rows = np.any(gradients[network.crf("ner").kernel.path], axis=1)
        assert rows.tolist() == [True, True, False, False, True, True] * 2


@pytest.mark.parametrize("unit", ["char", "word"])
def test_every_input_gets_a_gradient_and_survives_saving(unit, tmp_path):
    model = support.random_model(unit, rich=True)
    cut = units.cut_texts(model.config.rules, units.to_tensor(["a b , Ab ab中文"]))
    with tf.GradientTape() as tape:
        embedded = model.network.embed(model.network.read(cut), training=False)
    gradients = tape.gradient(embedded, model.network.input_weights())
    assert all(np.any(tf.convert_to_tensor(gradient)) for gradient in gradients)

    model.snapshot().save(tmp_path)
    loaded = Model.load(tmp_path)
    assert loaded.config == model.config
    np.testing.assert_array_equal(loaded.network.embed(loaded.network.read(cut), False), embedded)


def test_a_task_uses_the_crf_of_its_dataset_then_of_its_domain_then_its_first():
    rows = [("a", "ner", "news"), ("b", "ner", "web"), ("c", "ner", "web"), ("d", "seg", "law")]
    sources = tuple(Source(name, task, domain, head=name) for name, task, domain in rows)
    config = dataclasses.replace(support.random_model().config, sources=sources)
    assert config.route("ner", "web", "c").head == "c"
    assert config.route("ner", "web").head == "b"
    assert config.route("ner", "law").head == "a"


def test_any_vocabulary_survives_saving(tmp_path):
    vocabulary = ["\n", " ", "\0", "a\0", '"', "\\", "[UNK]", "", "😀", "\u2028", "\ufeff", "x\ty"]
    model = support.random_model("word", vocabulary=vocabulary)
    model.snapshot().save(tmp_path)
    loaded = Model.load(tmp_path)
    assert loaded.config == model.config
    assert loaded.network.inputs[0].look_up(
        units.to_tensor([*vocabulary, "a"])
    ).numpy().tolist() == [
        *range(1, 13),
        0,
    ]
    np.testing.assert_equal(loaded.network.to_arrays(), model.network.to_arrays())


def newer(folder):
    stored = json.loads((folder / "model.json").read_bytes())
    (folder / "model.json").write_text(json.dumps(stored | {"format_version": 99}))


def with_bias(values):
    def damage(folder):
        weights = dict(np.load(folder / "weights.npz"))
        np.savez(folder / "weights.npz", **weights | {"bilstm/forward_bias": values})

    return damage


def edited(old, new):
    def damage(folder):
        text = (folder / "model.json").read_bytes()
        (folder / "model.json").write_bytes(text.replace(old, new))

    return damage


def truncate(path):
    path.write_bytes(path.read_bytes()[:300])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "format version 99.*Upgrade"),
        (lambda folder: truncate(folder / "model.json"), "model.json is damaged"),
        (lambda folder: truncate(folder / "weights.npz"), "weights.npz is damaged"),
        (lambda folder: np.savez(folder / "weights.npz", x=[{}]), "weights.npz is damaged"),
        (with_bias(np.ones(8)), "weights.npz is damaged, or does not belong"),
        (with_bias(np.full(24, np.nan)), "weights.npz is damaged"),
        (edited(b'"overlap": 64', b'"overlap": 0'), "model.json is damaged"),
        (edited(b'_domain": "social"', b'_domain": "sociak"'), "model.json is damaged"),
        (edited(b'"kinds": [[0, 2]', b'"kinds": [[0, 7]'), "model.json is damaged"),
        (edited(b'"LOC"', b"7"), "model.json is damaged"),
        (lambda folder: (folder / "model.json").write_text("[" * 10**5), "model.json is damaged"),
        (lambda folder: (folder / "weights.npz").unlink(), "Cannot read .*weights.npz"),
        (lambda folder: (folder / "model.json").unlink(), "has no model.json"),
    ],
)
def test_a_folder_that_cannot_be_loaded_says_why(tmp_path, damage, message):
    support.random_model().snapshot().save(tmp_path)
    damage(tmp_path)
    with pytest.raises(UserError, match=message):
        Tagger.load(tmp_path)


def test_a_changed_byte_in_the_weights_is_named_or_harmless(tmp_path):
    support.random_model().snapshot().save(tmp_path)
    whole, texts = (tmp_path / "weights.npz").read_bytes(), ["ab 中文"]
    wanted, chance, refused = Tagger.load(tmp_path).tag(texts), np.random.default_rng(0), 0
    # The archive's headers stand at both ends.
    for place in chance.integers(-400, 200, 100):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << chance.integers(8)
        (tmp_path / "weights.npz").write_bytes(damaged)
        try:
            tagger = Tagger.load(tmp_path)
        except UserError as error:
            refused += "weights.npz is damaged" in str(error)
        else:
            assert tagger.tag(texts) == wanted
    assert refused > 30


def test_loading_runs_no_code_from_the_folder(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    support.random_model().snapshot().save(tmp_path)
    np.savez(tmp_path / "weights.npz", **{"embedding/embeddings": np.array([Payload()])})
    with pytest.raises(UserError, match="is damaged"):
        Tagger.load(tmp_path)
    assert not (tmp_path / "ran").exists()
