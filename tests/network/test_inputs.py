import random

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from tfmtmd.model.inputs.lexicon import Lexicon
from tfmtmd.model.inputs.spelling import Characters, WordShape
from tfmtmd.model.inputs.vectors import Bigrams, Embedding
from tfmtmd.network import units
from tfmtmd.network.inputs import LAYERS
from tfmtmd.text.rules import TextRules
from tfmtmd.text.trie import make_trie


def layer_of(declared):
    return LAYERS[declared.name](declared)


def read(layer, texts, unit="char"):
    cut, keys = units.tokenize(TextRules.create(unit), units.to_tensor(texts)), layer.keys()
    return layer.read(cut, keys and units.id_table(keys)).numpy()


def test_any_string_can_be_looked_up():
    vocabulary = ["\n", " ", "\0", "a\0", '"', "\\", "[UNK]", "", "😀", "\u2028", "\ufeff", "x\ty"]
    found = units.id_table(vocabulary).lookup(units.to_tensor([*vocabulary, "a"]))
    assert found.numpy().tolist() == [*range(1, 13), 0]


def test_frozen_vectors_follow_the_learnt_and_get_no_gradient():
    layer = layer_of(Embedding(tuple("abcd"), 1, frozen=2))
    layer.embeddings.assign([[0], [1], [2]])
    layer.frozen.assign([[3], [4]])
    with tf.GradientTape() as tape:
        vectors = layer(read(layer, ["dcbax"]))
    assert vectors.numpy().ravel().tolist() == [4, 3, 2, 1, 0]
    (gradient,) = tape.gradient(vectors, layer.trainable_weights)
    assert tf.convert_to_tensor(gradient).numpy().ravel().tolist() == [1, 1, 1]


def test_a_bigram_is_normalised_and_never_reaches_into_the_next_text():
    layer = layer_of(Bigrams(("ab", "b0", "0a"), 2))
    assert read(layer, ["Ab７", "", "ab"]).ravel().tolist() == [1, 2, 0, 1, 0]
    assert read(layer, [""]).shape == (0, 1)


def matches_by_search(codes, text):
    columns = [(1, "S"), (2, "B"), (2, "E"), *((n, role) for n in (3, 4, 5) for role in "BIE")]
    ids = np.zeros((len(text), len(columns)), int)
    for start in range(len(text)):
        for word in filter(text[start:].startswith, codes):
            roles = "S" if len(word) == 1 else "B" + "I" * (len(word) - 2) + "E"
            for place, role in enumerate(roles, start):
                column = columns.index((min(len(word), 5), role))
                ids[place, column] = max(ids[place, column], codes[word])
    return ids


def test_lexicon_matches_equal_a_plain_search():
    chance = random.Random(0)
    words = ["".join(chance.choices("ab", k=chance.randint(1, 7))) for _ in range(40)]
    symbols = np.array(["_ab".index(char) for char in "".join(words)])
    edges, codes = make_trie(symbols, np.array(list(map(len, words))), np.arange(40) + 1, 3)
    layer = layer_of(Lexicon(("a", "b"), len(edges), 4, tuple("0123456789")))
    layer.edges.assign(edges)
    layer.codes.assign(codes)

    texts = support.random_texts(30, 40, "aaabbbc")
    first_codes = {word: words.index(word) + 1 for word in words}
    wanted = np.concatenate([matches_by_search(first_codes, text) for text in texts])
    np.testing.assert_array_equal(read(layer, texts), wanted)
    assert wanted.any(axis=0).all()
    assert read(layer, []).shape == (0, 12)
    assert not layer(read(layer, ["c"])).numpy().any()


def test_the_encoder_reads_both_ends_of_a_word_with_its_case():
    layer = layer_of(Characters(((ord("A"), 2), (ord("a"), 3), (ord("b"), 4))))
    ids = read(layer, ["Aa? " + "a" * 10 + "A" * 500 + "b" * 10], "word")
    assert ids.tolist() == [[2, 3] + [0] * 18, [1] + [0] * 19, [3] * 10 + [4] * 10]
    np.testing.assert_allclose(layer(ids[None])[0, 1:], layer(ids[1:]), atol=1e-6)


@pytest.mark.parametrize("alike", ["Madrid Ñandú", "IL2 ＡB７", "1999 2026", "a ß", ", ¿"])
def test_words_of_one_shape_share_an_id(alike):
    first, second = read(layer_of(WordShape()), [alike], "word")
    assert first == second


def test_words_of_other_shapes_differ():
    words = "Oslo oslo OSLO OsLo Osl p53x 1999 19x9 東京都区 ,"
    assert len(np.unique(read(layer_of(WordShape()), [words], "word"))) == len(words.split())
