"""The transformer: its layer against NumPy, its windows, and WordPiece in the graph."""

import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests import checkpoints
from tfmtmd import layers
from tfmtmd.network import units
from tfmtmd.serving.graph.backends import Backend, TpuBackend
from tfmtmd.serving.graph.signatures import Reader


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return checkpoints.make_model(checkpoints.write(tmp_path_factory.mktemp("bert")))


def by_numpy(folder, family, ids):
    """The published forward pass on one sequence, from the weights as they are stored."""
    stored = {name.partition(".")[2]: array for name, array in checkpoints.load(folder).items()}
    stored = {n.replace("gamma", "weight").replace("beta", "bias"): a for n, a in stored.items()}

    def apply(name, x):
        weight, bias = stored[f"{name}.weight"], stored[f"{name}.bias"]
        if weight.ndim == 2:
            return x @ weight.T + bias
        return (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * weight + bias

    positions = np.arange(len(ids)) + 2 * family.endswith("roberta")
    x = stored["embeddings.word_embeddings.weight"][ids]
    x = x + stored["embeddings.position_embeddings.weight"][positions]
    x = apply(
        "embeddings.LayerNorm", x + stored.get("embeddings.token_type_embeddings.weight", [0])[0]
    )
    stack, parts = checkpoints.layer_parts(family)
    for index in range(checkpoints.LAYERS):
        q, k, v, merge, first, up, down, second = (f"{stack}.layer.{index}.{p}" for p in parts)
        heads = zip(*(np.split(apply(name, x), 2, axis=1) for name in (q, k, v)), strict=True)
        mixed = [scipy.special.softmax(q @ k.T / 8**0.5, axis=1) @ v for q, k, v in heads]
        x = apply(first, x + apply(merge, np.hstack(mixed)))
        hidden = apply(up, x)
        x = apply(second, x + apply(down, hidden * scipy.special.ndtr(hidden)))
    return x


@pytest.mark.parametrize("family", checkpoints.FAMILIES)
def test_a_padded_row_has_the_states_of_the_published_forward_pass(tmp_path, family):
    layer = layers.Transformer.from_pretrained(checkpoints.write(tmp_path, family))
    ids, lengths = np.random.default_rng(0).integers(0, 30, (3, 18)), [18, 1, 7]
    mask = np.arange(18) < np.c_[lengths]
    for packed in (False, True):
        states = layer(ids, mask=mask, packed=packed).numpy()
        for row, length in enumerate(lengths):
            wanted = by_numpy(tmp_path, family, ids[row, :length])
            np.testing.assert_allclose(states[row, :length], wanted, atol=1e-4)


def test_the_layer_works_in_a_model_of_ones_own(tmp_path):
    ids = keras.Input([None], dtype="int32")
    states = layers.Transformer(20, 8, 1, 2, 8, max_length=6)(ids, mask=keras.ops.not_equal(ids, 0))
    own = keras.Model(ids, keras.layers.Dense(1)(states[:, 0]))
    own.save(tmp_path / "own.keras")
    batch = np.array([[1, 2, 0], [3, 4, 5]])
    np.testing.assert_array_equal(
        keras.models.load_model(tmp_path / "own.keras")(batch), own(batch)
    )
    with pytest.raises(ValueError, match="may have 6 pieces; received 7"):
        own(np.ones((1, 7)))


@pytest.mark.parametrize("words", [1, 6, 11, 40])
def test_each_unit_has_the_mean_of_its_pieces_from_their_most_central_windows(model, words):
    chance = np.random.default_rng(words)
    text = " ".join(chance.choice(["the", "cells", "abcdef", "\u200b"], words))
    ids = model.preprocess([text, "the"])
    by_unit = [row[1:][row[1:] > 0] - 1 for row in ids[0]]
    pieces = np.concatenate(by_unit).tolist()
    states = []
    for start in range(0, max(len(pieces) - 4, 1), 12):  # Windows of 16, which share 4.
        (window,) = model.encoder.transformer(
            np.array([[2, *pieces[start : start + 16], 3]])
        ).numpy()
        states[start + 2 * bool(start) :] = window[1 + 2 * bool(start) : -1]
    ends = np.cumsum(list(map(len, by_unit)))
    for end, own, found in zip(ends, by_unit, model.encoder(ids)[0], strict=True):
        wanted = np.mean(states[end - max(len(own), 1) : end], axis=0) if end else 0
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_a_tpu_reads_all_pieces_in_static_shapes(model):
    """The texts need the first bucket, the second for their pieces alone, and several windows."""
    routes = [model.config.route("ner")]
    ordinary, tpu = Backend(model, routes), TpuBackend(model, routes)
    for text in ("the cells", "abcdef " * 9, "abcdef " * 60):
        ids = np.maximum(model.preprocess([text, "a"]), 0)
        batch = list(map(tf.constant, (ids, 0 * ids[:, :, 0], [ids.shape[1], 1])))
        (ours,), (theirs,) = tpu(*batch), ordinary(*batch)
        marginals = (tf.nn.softmax(each.before + each.ahead)[0] for each in (ours, theirs))
        np.testing.assert_allclose(*marginals, atol=1e-4)
    longest = tpu.functions[-1]
    inputs = [tf.ones(spec.shape, tf.int32) for spec in longest.structured_input_signature[0]]
    compiled = tf.function(longest, jit_compile=True, autograph=False)(*inputs)
    np.testing.assert_array_equal(compiled[0].tags[:, 0], longest(*inputs)[0].tags[:, 0])


@pytest.fixture(scope="module", params=[("word", False), ("char", True)], ids=str)
def both_readers(request, tmp_path_factory):
    unit, lowercase = request.param
    model = checkpoints.make_model(
        checkpoints.write(tmp_path_factory.mktemp("bert"), "bert", lowercase), unit
    )
    reader = Reader(model)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def in_graph(texts):
        return reader.read(units.tokenize(model.config.rules, texts))

    return model, in_graph


FAMILIAR = st.sampled_from(
    [*"abcdefAB27 ,.€éÉßΣςİ中文한\u0301\u200b\xad\0\t\uf900", "the", "cell", "[SEP]"]
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.lists(FAMILIAR | FAMILIAR | st.characters(), max_size=12).map("".join), max_size=4)
)
@example(["c" * 100, "c" * 101, "c" * 99 + "\u200b\u200bc", "", "abx ab", "a|b"])
def test_wordpiece_in_the_graph_equals_tokenizers(both_readers, texts):
    model, in_graph = both_readers
    ids = model.preprocess(texts)
    np.testing.assert_array_equal(in_graph(units.to_tensor(texts)), ids[ids[:, :, 0] >= 0])
