import random

import numpy as np
import pytest
from scipy import optimize, sparse

from tfmtmd.kernels.crf import Chain
from tfmtmd.scoring.significance import scores
from tfmtmd.studies.probes.crf import Continuous, Discrete, FeatureCRF
from tfmtmd.studies.probes.documents import DocumentProbe, coupled
from tfmtmd.studies.probes.features import Tokens
from tfmtmd.studies.probes.spans import SpanProbe, tag_parts_of_speech
from tfmtmd.studies.probes.states import States, ties
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, Span

RULES = TextRules.create("word")


def test_the_crf_ends_at_the_optimum_that_l_bfgs_finds():
    chance, l2 = np.random.default_rng(0), 2.0
    tokens = Tokens.of([Sentence("a a a a")] * 16, RULES)
    states = States.of_tokens(list("xyz"))
    tags, features = chance.integers(3, size=64), chance.integers(5, size=(64, 2), dtype=np.int32)
    vectors, positions = chance.normal(size=(64, 2)).astype(np.float32), np.arange(64)
    inputs = np.hstack([np.eye(5)[features].sum(axis=1), vectors])

    def loss(flat):
        weights, moves, starts, ends = np.split(flat.reshape(-1, 3), [7, 10, 11])
        chain = Chain(states.transitions, states.starts, states.ends, moves, starts[0], ends[0])
        value, d_scores, *d_moves = chain.log_likelihood(inputs @ weights, tags, tokens.lengths)
        gradient = np.vstack([inputs.T @ d_scores, *d_moves]).ravel()
        return l2 / 2 * flat @ flat - value, l2 * flat - gradient

    tied = ties(states.labels)
    factors = Discrete(features, tied, positions), Continuous(vectors, positions[:, None], tied)
    crf = FeatureCRF(tokens, states, factors)
    crf.fit(np.arange(16), np.eye(3, dtype=bool)[tags], l2, seed=0)
    found = [factors[0].weights, *(each.values for each in (factors[1].weights, *crf.transitions))]
    best = optimize.minimize(loss, np.zeros(36), jac=True, method="L-BFGS-B").x
    np.testing.assert_allclose(np.vstack(found).ravel(), best, atol=0.02)


@pytest.mark.parametrize(("scopes", "least", "most"), [(True, 95, 100), (False, 0, 75)])
def test_a_scope_carries_polarity_further_than_any_window(scopes, least, most):
    chance, sentences = random.Random(0), []
    for _ in range(120):
        word, label = chance.choice([("love", "+"), ("hate", "-")])
        text = " ".join([word, *["so"] * chance.randint(7, 9), "Rome"])
        sentences.append(Sentence(text, (Span(len(text) - 4, len(text), label),)))
    probe = SpanProbe(sentences, Tokens.of(sentences, RULES), RULES, scopes=scopes, l2=1, seed=0)
    assert least <= scores(probe.tally(np.arange(60), np.arange(60, 120)))["f1"] <= most


def test_the_tagger_of_parts_of_speech_gives_each_piece_its_words_tag():
    tags = (Span(0, 3, "DT"), Span(4, 8, "NN"), Span(9, 14, "VB"))
    examples = [Sentence("the IL-2 binds", tags, tuple(span[:2] for span in tags))] * 8
    found = tag_parts_of_speech(examples, [Sentence("the IL-7 finds"), Sentence("")], RULES, seed=0)
    assert found.tolist() == [1, 2, 2, 2, 3]


def test_coupling_is_lu_et_als_penalty():
    chance, a, b = np.random.default_rng(0), 0.5, 1.5
    rows, wanted = chance.normal(size=(12, 3)), chance.normal(size=12)
    apart = sparse.block_diag([rows[:7], rows[7:]]).toarray()
    penalty = np.kron([[a + b, -b], [-b, a + b]], np.eye(3))
    mapped = coupled(sparse.csr_matrix(rows), 7, b / (a + b)).toarray()
    l2 = ((a + b) ** 2 - b**2) / (a + b)

    def ridge(inputs, penalty):
        return inputs @ np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ wanted)

    np.testing.assert_allclose(ridge(mapped, l2 * np.eye(6)), ridge(apart, penalty))


def test_the_sources_labels_teach_words_that_the_target_never_showed():
    def reviews(good, bad):
        pairs = [(f"a {good} film", "+"), (f"a {bad} film", "-")] * 3
        return [Sentence(text, (Span(0, len(text), label),)) for text, label in pairs]

    documents = reviews("good", "bad") + reviews("fine", "poor")
    probe = DocumentProbe(documents, reviews("fine", "poor"), RULES, l2=0.1, seed=0)
    trained, scored = np.arange(6), np.arange(6, 12)
    assert scores(probe.tally(trained, scored))["recall"] == 50
    assert scores(probe.tally_with_source(trained, scored, 0.5))["recall"] == 100
