import numpy as np

from tfmtmd.studies.probes import features
from tfmtmd.studies.probes.features import Tokens, vectors_of
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, Span
from tfmtmd.vectors import Vectors

RULES = TextRules.create("word", ["digits"])


def test_a_sentence_keeps_its_own_tokens_or_is_tokenized():
    sentences = [Sentence("IL-2 binds", tokens=((0, 4), (5, 10))), Sentence(" "), Sentence("IL-2")]
    tokens = Tokens.of(sentences, RULES)
    assert [tokens.words[index] for index in tokens.ids] == ["IL-2", "binds", "IL", "-", "2"]
    assert tokens.lengths.tolist() == [2, 0, 3]
    assert tokens.shifted(np.arange(1, 6), 1).tolist() == [2, 0, 4, 5, 0]
    assert tokens.positions(np.array([2, 1, 0]))[0].tolist() == [2, 3, 4, 0, 1]
    assert tokens.in_text(2, [Span(1, 3, "X")]) == [Span(2, 4, "X")]


def test_a_span_that_cuts_a_token_takes_it_and_is_counted(caplog):
    sentence = Sentence("antiCD4 cells", (Span(0, 4, "A"), Span(4, 7, "B"), Span(8, 13, "C")))
    assert Tokens.of([sentence], RULES).covered([sentence]) == [[Span(0, 1, "A"), Span(1, 2, "C")]]
    assert "2 span(s) do not start and end with a token" in caplog.text


def test_features_do_not_see_past_their_sentence():
    sentences = list(map(Sentence, ["a", "the IL-2 gene", "b c", "the IL-2 gene"]))
    tokens = Tokens.of(sentences, RULES)
    numbered = features.number([*features.local(tokens), *features.context(tokens)])
    first, second = (numbered[tokens.positions(np.array([index]))[0]] for index in (1, 3))
    np.testing.assert_array_equal(first, second)
    assert len(np.unique(first, axis=0)) == len(first)


def test_a_word_finds_its_vector_however_the_table_spells_it():
    table = Vectors(["Bank", "bank", "il", "0"], 3 * np.eye(4, dtype=np.float32))
    found = vectors_of(["bank", "BANK", "IL-7", "other"], [table, table], RULES)
    half = 0.5**0.5
    wanted = [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, half, half], [0, 0, 0, 0]]
    np.testing.assert_allclose(found, np.tile(wanted, 2), atol=1e-6)
