"""What every encoder, every input and every target must do. A new one is tested by its name."""

import dataclasses
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfmtmd
from tests import checkpoints, support, toys
from tests.training.steps import Outcome, assert_same, batches, make_step
from tfmtmd import Dataset, Tagger, TaggerModel, UserError
from tfmtmd.model.config import ModelConfig, under
from tfmtmd.model.encoders import ENCODERS
from tfmtmd.model.inputs import INPUTS
from tfmtmd.model.settings import ModelSettings
from tfmtmd.network import encoders
from tfmtmd.network import units as graph_units
from tfmtmd.serving.graph.signatures import Reader
from tfmtmd.tagging.encoders import make_encoder
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import tokenize
from tfmtmd.training.targets import AllowedTags, SoftTags, Tags, Target

ODD = ["", " ", "a" * 30 + "B" * 30, "\ud83d\0\ufeff\U0010ffff", "Ñandú p53 ǅ٣ ab,ab a b"]
TEXTS = [*ODD, *support.random_texts(20, 60, "aaabbdefAＢ7中文   ,😀")]


@pytest.fixture(scope="module", autouse=True)
def _toys():
    with toys.registered():
        yield


def changed(stored, **parts):
    """Returns a new model with the inputs' weights of `stored`."""
    model = TaggerModel(dataclasses.replace(stored.config, **parts))
    model.assign({k: v for k, v in stored.weights.items() if k in model.encoder.input_weights()})
    return model


def through_json(config):
    return ModelConfig.from_json(json.loads(json.dumps(config.to_json())))


@pytest.fixture(scope="module", params=[*ENCODERS, "convolution"])
def model(request, tmp_path_factory):
    if request.param == "transformer":
        return checkpoints.make_model(checkpoints.write(tmp_path_factory.mktemp("bert")), "char")
    encoder = ENCODERS[request.param].create(ModelSettings(hidden_dim=6))
    return changed(support.random_model(rich=True), encoder=encoder)


class TestEncoder:
    def test_a_batch_equals_its_rows_run_singly(self, model):
        states = model.encoder(model.preprocess(TEXTS[:8])).numpy()
        assert states.shape[2] == model.config.encoder.size
        for text, row in zip(TEXTS, states, strict=False):
            (alone,) = model.encoder(model.preprocess([text])).numpy()
            np.testing.assert_allclose(row[: len(text)], alone[: len(text)], atol=1e-5)

    def test_every_weight_gets_a_gradient(self, model):
        with tf.GradientTape() as tape:
            states = model.encoder(model.preprocess(TEXTS), training=True)
        gradients = tape.gradient(states, model.encoder.trainable_weights)
        assert all(np.any(tf.convert_to_tensor(gradient)) for gradient in gradients)

    def test_it_is_stored_whole(self, model):
        assert through_json(model.config) == model.config
        stored, ids = model.to_stored(), model.preprocess(TEXTS)
        assert len(stored.weights) == len(model.weights)
        np.testing.assert_equal(
            *(m.encoder(ids).numpy() for m in (model, model.from_stored(stored)))
        )

    def test_tagging_and_serving_compute_its_states(self, model):
        ids, lengths = model.preprocess(TEXTS[1:]), np.array(list(map(len, TEXTS[1:])), np.int32)
        live, kernel = ids[:, :, 0] >= 0, np.eye(model.config.encoder.size, dtype=np.float32)
        wanted = model.encoder(ids).numpy()[live]
        found = [make_encoder(model.to_stored())(ids[live], lengths, kernel)]
        arguments = list(map(tf.constant, (kernel, np.maximum(ids, 0), lengths)))
        found += [
            model.encoder.projected_states(*arguments, on).numpy()[live] for on in (False, True)
        ]
        for states in found:
            np.testing.assert_allclose(states, wanted, atol=1e-5)


@pytest.fixture(scope="module", params=[*INPUTS, "length"])
def with_input(request, tmp_path_factory):
    """A model that has the input, and the input's layer."""
    if request.param == "pieces":
        model = checkpoints.make_model(checkpoints.write(tmp_path_factory.mktemp("bert")))
        return model, model.encoder.input_layers[0]
    stored = support.random_model(INPUTS[request.param].unit or "word", rich=True)
    model = changed(stored, inputs=(*stored.config.inputs, toys.Length()))
    return model, model.encoder.input_layers[list(model.config.columns).index(request.param)]


def ids_of(model, layer, texts):
    weights = under(layer.name, model.to_stored().weights)
    read = layer.declared.reader(model.config.rules, weights)
    return read(tokenize(Tokenizer(model.config.rules), texts))


class TestInput:
    @pytest.mark.parametrize("texts", [TEXTS, [""], []], ids=len)
    def test_numpy_and_the_graph_read_the_same_ids(self, with_input, texts):
        model, layer = with_input
        ids = Reader(model).read(
            graph_units.tokenize(model.config.rules, graph_units.to_tensor(texts))
        )
        ours = ids_of(model, layer, texts)
        assert ours.shape[1] == layer.declared.columns
        np.testing.assert_array_equal(ours, ids[:, model.config.columns[layer.name]])

    def test_a_text_is_read_alike_whatever_its_neighbours(self, with_input):
        singly = [ids_of(*with_input, [text]) for text in TEXTS]
        np.testing.assert_array_equal(np.concatenate(singly), ids_of(*with_input, TEXTS))

    def test_numpy_and_keras_give_the_same_vectors_and_every_weight_learns(self, with_input):
        model, layer = with_input
        ids = ids_of(model, layer, TEXTS).astype(np.int32)
        with tf.GradientTape() as tape:
            vectors = layer(ids)
        assert vectors.shape == (len(ids), layer.declared.size)
        embed = layer.declared.embedder(model.to_stored().weights_of(layer.declared))
        np.testing.assert_allclose(embed(ids), vectors, atol=1e-5)
        gradients = tape.gradient(vectors, layer.trainable_weights)
        assert all(np.any(tf.convert_to_tensor(gradient)) for gradient in gradients)

    def test_it_is_stored_whole(self, with_input):
        model, layer = with_input
        assert layer.declared in through_json(model.config).inputs


TARGETS = {
    Tags: lambda tags: tags,
    AllowedTags: lambda tags: np.eye(9, dtype=bool)[tags] | (np.arange(9) == 0),
    SoftTags: lambda tags: (0.75 * np.eye(9)[tags] + np.eye(9)[0] / 4).astype(np.float16),
    toys.Distribution: lambda tags: (0.9 * np.eye(9)[tags] + 0.1 / 9).astype(np.float32),
}
"""How each kind is made from gold tags."""


def test_every_target_is_tested():
    assert set(Target.__subclasses__()) == set(TARGETS)


@pytest.mark.parametrize("kind", TARGETS)
class TestTarget:
    def test_a_batch_equals_its_rows_and_an_empty_row_counts_nothing(self, kind):
        crf, batch = TaggerModel.from_stored(support.random_model()).crf("ner"), next(batches())
        scores = np.random.default_rng(0).normal(size=(5, 7, 9)).astype(np.float32)
        labels = TARGETS[kind](batch.target.labels)
        together = kind.log_likelihood(crf, *map(tf.constant, (scores, labels, batch.lengths)))
        assert np.sign(together).tolist() == [-1, -1, -1, 0, 0]
        for row, length in enumerate(batch.lengths[:3]):
            alone = scores[[row], :length], labels[[row], :length], batch.lengths[[row]]
            found = kind.log_likelihood(crf, *map(tf.constant, alone))
            assert float(found[0]) == pytest.approx(float(together[row]), abs=1e-4)

    def test_both_engines_take_the_same_steps_towards_it(self, kind):
        def outcome(engine):
            step, batch = make_step(engine=engine, optimizer="sgd"), next(batches())
            batch = batch._replace(target=kind(TARGETS[kind](batch.target.labels)))
            losses = [float(step(batch, step.model.config.route("ner"), 0.01)) for _ in range(3)]
            return Outcome(losses, step.weights(), step.optimizer_state())

        by_kernels = outcome("kernels")
        assert by_kernels.losses == sorted(set(by_kernels.losses), reverse=True)
        assert_same(by_kernels, outcome("graph"))


def test_an_encoder_from_outside_is_trained_continued_and_exported(chinese, tmp_path):
    news, options = Dataset("ner", "news", train=chinese[1]), {"crf": "native", **support.SIZES}
    tagger = tfmtmd.fit([news], tmp_path / "a", encoder="convolution", epochs=8, **options)
    assert tagger.evaluate(chinese[1])["f1"] > 95
    assert "convolution/kernel" in np.load(tmp_path / "a/weights.npz")

    social = dataclasses.replace(news, domain="social", name="")
    continued = tfmtmd.fit([social], init_from=tmp_path / "a", epochs=1, crf="native")
    assert continued.evaluate(chinese[1], domain="social")["f1"] > 95

    served = tf.saved_model.load(tfmtmd.export_model(tmp_path / "a", tmp_path / "out"))
    answer = served.signatures["serving_default"](text=tf.constant(["我们去上海"]))
    assert (answer["ner_start"][0, 0], answer["ner_end"][0, 0]) == (3, 5)


def test_an_encoders_regularizers_count_and_its_statistics_are_kept(chinese, monkeypatch):
    class Normalised(encoders.Encoder):
        def __init__(self, config, **kwargs):
            super().__init__(config, **kwargs)
            self.dense = keras.layers.Dense(12, kernel_regularizer=keras.regularizers.L2(10))
            self.norm = keras.layers.BatchNormalization(momentum=0.5)

        def encode(self, vectors, mask, training):
            return self.norm(self.dense(vectors), training=training)

    monkeypatch.setitem(encoders.LAYERS, "convolution", Normalised)
    data, options = Dataset("ner", "news", train=chinese[1]), {"crf": "native", **support.SIZES}
    tagger = tfmtmd.fit([data], encoder="convolution", epochs=1, **options | {"batch_size": 1})
    weights = np.load(f"{tagger.model_dir}/weights.npz")
    assert abs(weights["convolution/kernel"]).mean() < 0.05  # It starts at 0.25.
    assert weights["convolution/moving_variance"].max() < 0.5
    with pytest.raises(UserError, match="gives states of size 12, but its config has 1 direction"):
        tfmtmd.fit([data], encoder="convolution", hidden_dim=6)


def test_a_table_that_is_too_short_for_its_ids_is_named(chinese, monkeypatch):
    monkeypatch.setattr(toys.Length, "rows", 1)
    with pytest.raises(UserError, match="length gives ids outside 0 to 0"):
        tfmtmd.fit([Dataset("ner", "news", train=chinese[1])], extra_input="length")


def test_an_input_from_outside_teaches_what_no_other_shows(tmp_path):
    """Only its length tells a name, and no test word is in the vocabulary."""
    chance = np.random.default_rng(0)

    def example():
        words = ["".join(chance.choice(list("abcdefgh"), n)) for n in chance.choice([4, 6], 5)]
        return {"tokens": words, "tags": ["B-LONG" if len(word) == 6 else "O" for word in words]}

    data, test = [example() for _ in range(80)], [example() for _ in range(20)]
    options = {"epochs": 6, "crf": "native", "word_shape": False, **support.SIZES}
    plain = tfmtmd.fit([Dataset("t", "d", train=data)], **options)
    tagger = tfmtmd.fit([Dataset("t", "d", train=data)], tmp_path, extra_input="length", **options)
    assert tagger.evaluate(test)["f1"] > 95 > 80 > plain.evaluate(test)["f1"]

    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(INPUTS, "length")
        with pytest.raises(UserError, match=r"has the input 'length'.*Import the code"):
            Tagger.load(tmp_path)
