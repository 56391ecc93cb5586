"""`TaggerModel` as a Keras user meets it."""

import json
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfmtmd
from tests import support
from tests.conftest import ROOT
from tfmtmd import Tagger, TaggerModel, UserError
from tfmtmd.text.schemes import Scheme, tags_to_spans

TEXTS = ["我们去哈尔滨看朋友", "", "上海下雨了"]


@pytest.fixture
def model(trained):
    return tfmtmd.load_keras_model(trained)


@pytest.mark.parametrize("domain", [None, "social"])
def test_a_call_gives_the_tags_of_the_taggers_spans(model, trained, domain):
    assert isinstance(model, keras.Model)
    tags = model(model.preprocess(TEXTS), domain=domain)
    for task in ("seg", "ner"):
        names, tagged = model.tag_names(task), Tagger.load(trained).tag(TEXTS, task, domain)
        for text, row, spans in zip(TEXTS, tags[task].numpy(), tagged, strict=True):
            found, _ = tags_to_spans([names[tag] for tag in row[: len(text)]], Scheme.BIOES)
            assert found == [(span.start, span.end, span.label) for span in spans]
        assert any(tagged)


def test_offsets_lead_from_units_back_to_the_text():
    model = TaggerModel.from_stored(support.random_model("word"))
    assert model.offsets(["IL-2 binds", ""]) == [[(0, 2), (2, 3), (3, 4), (5, 10)], []]
    assert (model.preprocess(["IL-2 binds", "a"])[:, :, 0] >= 0).sum(axis=1).tolist() == [4, 1]
    with pytest.raises(TypeError, match=r"pass `\[text\]`"):
        model.preprocess("IL-2")


def test_the_summary_lists_the_parts_and_counts_every_weight(model, trained):
    lines = []
    model.summary(print_fn=lines.append)
    for name in ("encoder (BiLSTMEncoder)", "projection (DomainMask)", "crf_seg", "crf_ner"):
        assert name in lines[0]
    assert "?" not in lines[0]
    assert model.count_params() == sum(a.size for a in np.load(trained / "weights.npz").values())


@pytest.mark.parametrize("unit", ["char", "word"])
def test_it_round_trips_through_its_config_and_a_keras_file(unit, tmp_path):
    model = TaggerModel.from_stored(support.random_model(unit, projection="linear", rich=True))
    assert (
        TaggerModel.from_config(json.loads(json.dumps(model.get_config()))).config == model.config
    )
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    assert loaded.config == model.config
    np.testing.assert_equal(loaded.to_stored().weights, model.to_stored().weights)
    ids = loaded.preprocess(["a b , Ab ab中文", "fade"])
    np.testing.assert_equal(loaded.predict(ids, verbose=0), model.predict(ids, verbose=0))


def test_a_stored_keras_file_opens_in_a_new_process():
    stored = ROOT / "tests/stored/v4_char"
    code = (
        "import keras, sys; from tfmtmd import TaggerModel;"
        "model = keras.models.load_model(sys.argv[1]);"
        "tags = model(model.preprocess(['去哈尔滨']))['ner'][0];"
        "print(*(model.tag_names('ner')[tag] for tag in tags))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, stored / "model.keras"])
    assert printed.split() == [b"O", b"B-LOC", b"I-LOC", b"E-LOC"]


@pytest.mark.parametrize("frozen", [True, False])
def test_a_head_of_ones_own_is_fitted_on_the_encoder(model, frozen, tmp_path):
    chance = np.random.default_rng(0)
    texts = ["".join(chance.choice(support.WORDS + support.PLACES, 3)) for _ in range(200)]
    has_place = np.array([any(place in text for place in support.PLACES) for text in texts])
    before = model.to_stored().weights["bilstm/forward_kernel"]

    keras.utils.set_random_seed(0)
    model.encoder.trainable = not frozen
    ids = model.input_ids()
    pooled = keras.layers.GlobalAveragePooling1D()(model.encoder(ids))
    classifier = keras.Model(ids, keras.layers.Dense(1, "sigmoid")(pooled))
    classifier.compile(keras.optimizers.Adam(0.05), "binary_crossentropy", metrics=["accuracy"])
    classifier.fit(model.preprocess(texts), has_place, epochs=10, verbose=0)

    found = classifier.predict(model.preprocess(texts), verbose=0)
    assert np.mean((found[:, 0] > 0.5) == has_place) > 0.95
    assert np.array_equal(before, model.to_stored().weights["bilstm/forward_kernel"]) == frozen
    # The mask reaches the pooling, so a text's answer does not depend on its padding.
    short = int(np.argmin(list(map(len, texts))))
    alone = classifier(model.preprocess([texts[short]]))
    np.testing.assert_allclose(alone[0], found[short], atol=1e-5)

    classifier.save(tmp_path / "classifier.keras")
    loaded = keras.models.load_model(tmp_path / "classifier.keras")
    np.testing.assert_allclose(loaded(model.preprocess(texts)), found, atol=1e-5)


@pytest.mark.parametrize("projection", ["mask", "linear", "none"])
def test_gradients_reach_every_weight_in_use_and_no_other(projection):
    model = TaggerModel.from_stored(support.random_model(projection=projection))
    ids, lengths = model.preprocess(["abcd"] * 8), tf.constant([4] * 8)
    with tf.GradientTape() as tape:
        scores = model.scores(model.encoder(ids, training=True), 1, "ner")
        loss = model.crf("ner").log_likelihood(scores, tf.zeros([8, 4], tf.int32), lengths)
    gradients = tape.gradient(loss, model.named_weights())

    used = model.named_weights("ner").keys()
    assert used == {name for name in gradients if "crf_seg" not in name}
    for name, gradient in gradients.items():
        assert np.any(tf.convert_to_tensor(gradient)) if name in used else gradient is None
    if projection == "linear":
        news, social = tf.convert_to_tensor(gradients["projection/kernel"])
        assert (np.any(news), np.any(social)) == (False, True)
    if projection == "mask":
        rows = np.any(gradients["crf_ner/kernel"], axis=1)
        assert rows.tolist() == [True, True, False, False, True, True] * 2


def test_fitting_the_tagger_itself_says_what_to_do_instead(model):
    with pytest.raises(UserError, match="init_from=FOLDER"):
        model.fit(model.preprocess(TEXTS))


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(UserError, match=r"has no model\.json"):
        tfmtmd.load_keras_model(tmp_path)
