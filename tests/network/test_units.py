import pytest
import tensorflow as tf

from tfmtmd.network import units
from tfmtmd.text.rules import FOLDS, TextRules


def cut(texts, unit, folds=FOLDS):
    found = units.tokenize(TextRules.create(unit, folds), units.to_tensor(texts))
    keys = [key.decode() for key in found.keys.numpy()]
    edges = zip(found.starts.numpy().tolist(), found.ends.numpy().tolist(), strict=True)
    return keys, list(edges), found.counts.numpy().tolist()


@pytest.mark.parametrize(
    ("folds", "wanted"),
    [(FOLDS, "a0b0İß😀 "), (["width"], "A1B7İß😀 "), ((), "Ａ１B７İß😀\u3000")],
)
def test_normalisation_never_moves_an_offset(folds, wanted):
    keys, edges, _ = cut(["Ａ１B７İß😀\u3000"], "char", folds)
    assert keys == list(wanted)
    assert edges == [(i, i + 1) for i in range(8)]


def test_words_are_runs_of_letters_and_digits_and_single_symbols():
    keys, edges, counts = cut(["IL-2 café,ok", "", " \t", "b❤️c"], "word", ())
    assert keys == ["IL", "-", "2", "café", ",", "ok", "b", "❤", "\ufe0f", "c"]
    assert edges[:7] == [(0, 2), (2, 3), (3, 4), (5, 9), (9, 10), (10, 12), (0, 1)]
    assert counts == [6, 0, 0, 4]


def test_a_word_never_runs_on_into_the_next_text():
    assert cut(["ab", "cd"], "word") == (["ab", "cd"], [(0, 2), (0, 2)], [1, 1])


def test_odd_code_points_are_one_unit_each():
    assert cut(["\ufeffa\0", "\ud83d\ude00\uffff"], "char")[2] == [3, 3]


def test_an_invalid_byte_sequence_is_one_replacement_character():
    found = units.tokenize(TextRules.create("char"), tf.constant([b"a\xe4\xb8b\xff"]))
    assert [key.decode() for key in found.keys.numpy()] == ["a", "\ufffd", "b", "\ufffd"]


def test_given_tokens_are_cut_further_but_glued():
    tokens = units.to_tensor(["IL-2", "", "binds", "it"])
    found = units.tokenize_words(TextRules.create("word"), tokens, tf.constant([3, 0, 1]))
    assert found.counts.numpy().tolist() == [4, 0, 1]
    assert found.starts.numpy().tolist() == [0, 0, 0, 2, 0]
    assert found.glued.numpy().tolist() == [False, True, True, False, False]
