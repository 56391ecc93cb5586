"""NumPy and the kernels against the graph that an export runs."""

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from tfmtmd.network import units as graph_units
from tfmtmd.network.model import TaggerModel
from tfmtmd.serving.graph.backends import Backend
from tfmtmd.serving.graph.decoder import find_spans
from tfmtmd.serving.graph.signatures import Reader
from tfmtmd.tagging import network
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text import units
from tfmtmd.text.spans import Sentence
from tfmtmd.text.tokenizer import Tokenizer

ODD = ["", " ", "a" * 30 + "B" * 30, "\ud83d\0\ufeff\U0010ffff", "Ñandú p53 ǅ٣ ab,ab a b"]
TEXTS = [*ODD, *support.random_texts(40, 130, "aaabbdefAＢ7中文   ,😀")]
TEXTS += ["\n", "\nAb\n", "\n\n", "Abcde.", " Ab", *support.random_documents(150, 30)]


@pytest.fixture(scope="module", params=[("char", "mask"), ("word", "linear")], ids=str)
def model(request):
    return support.random_model(request.param[0], 16, request.param[1], rich=True)


def test_spans_and_probabilities_are_the_same_across_windows_and_runs(model, monkeypatch):
    monkeypatch.setattr(network, "UNITS_PER_RUN", 500)
    routes = [model.config.route(task, "social") for task in ("seg", "ner")]
    keras_model = TaggerModel.from_stored(model)
    backend, reader = Backend(keras_model, routes), Reader(keras_model)

    @tf.function(autograph=False)
    def graph(texts):
        cut = graph_units.tokenize(model.config.rules, texts)
        return find_spans(backend, cut, reader.read(cut))

    found = Predictor(model).find(TEXTS, routes, True)
    for route, ours, theirs in zip(routes, found, graph(graph_units.to_tensor(TEXTS)), strict=True):
        assert len(ours.starts) > 100
        assert [*ours[:3]] == [column.numpy().tolist() for column in theirs[:3]]
        assert ours.labels == [
            model.config.heads[route.head].labels[i] for i in theirs.labels.numpy()
        ]
        np.testing.assert_allclose(ours.probabilities, theirs.probabilities, atol=1e-4)


def test_given_tokens_are_cut_and_glued_alike():
    rules = support.random_model("word").config.rules
    sentences = [Sentence("IL-2 binds  ", tokens=((0, 4), (5, 10), (11, 12))), Sentence("a,b")]
    ours = units.tokenize_words(Tokenizer(rules), sentences, widen=True)
    tokens = graph_units.to_tensor(["IL-2", "binds", " ", "a,b"])
    theirs = graph_units.tokenize_words(rules, tokens, tf.constant([3, 1]))
    for name in ("counts", "after_space", "glued"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert (ours.starts.tolist(), ours.ends.tolist()) == (
        [0, 0, 0, 5, 0, 0, 0],
        [4, 4, 4, 10, 3, 3, 3],
    )
