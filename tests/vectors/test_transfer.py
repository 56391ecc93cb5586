import logging

import numpy as np
import pytest

from tests.vectors.domains import ANIMALS, DIM, FRUIT, TOOLS, lines, small
from tfmtmd.errors import UserError
from tfmtmd.vectors import Vectors, dice, train_vectors, transfer

TARGET = lines(ANIMALS, FRUIT)


def counted(**counts):
    return Vectors(list(counts), np.zeros((len(counts), DIM)), np.array(list(counts.values())))


def random_vectors(words, seed=0, dim=DIM):
    return Vectors(words, np.random.default_rng(seed).normal(0, 0.3, (len(words), dim)))


def rows_of(vectors, words):
    return vectors.matrix[[vectors.words.index(word) for word in words]]


@pytest.mark.parametrize(
    ("weight", "wanted"),
    [("tanh", [0.761594, 0.379949, 0.321513]), ("sigmoid", [0.880797, 0.689974, 0.660756])],
)
def test_weights_match_values_worked_out_on_paper(weight, wanted):
    # With the top word left out, frequencies are the: 1 and 1, cell: 1 and 1/4, bank: 1/5 and 1.
    # So phi is 1, 2/5 and 1/3, and lambda phi is 2, 4/5 and 2/3.
    target = counted(the=1000, cell=50, gene=20, bank=10)
    source = counted(the=900, bank=200, cell=50, king=40)
    settings = small(top_k=1, transfer_lambda=2.0, weight=weight)
    link = transfer.link(target, source, settings, dice)
    assert (link.target_rows.tolist(), link.source_rows.tolist()) == ([0, 1, 3], [0, 2, 1])
    assert link.weights == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    ("vocabulary", "top_k", "wanted"),
    [
        (counted(a=8, b=4, c=2), 0, [1, 0.5, 0.25]),
        (counted(a=2, b=8, c=4), 1, [0.5, 1, 1]),
        (counted(a=8, b=4, c=0), 20, [1, 1, 0]),
        (counted(a=0, b=0), 20, [0, 0]),
        (random_vectors(list("abcd")), 1, [1, 1, 2 / 3, 2 / 4]),
    ],
    ids=["none left out", "unsorted", "fewer than k", "all zero", "from rank"],
)
def test_frequencies(vocabulary, top_k, wanted):
    assert transfer.frequencies(vocabulary, top_k) == pytest.approx(wanted)


@pytest.mark.parametrize("source", [random_vectors(ANIMALS), lines(ANIMALS, TOOLS)])
def test_lambda_0_is_plain_skip_gram(source):
    pulled = train_vectors(TARGET, small(transfer_lambda=0.0), sources=[source])
    np.testing.assert_array_equal(
        pulled.vectors.matrix, train_vectors(TARGET, small()).vectors.matrix
    )


def test_a_larger_lambda_brings_shared_words_closer():
    source = random_vectors(ANIMALS)

    def distance(strength):
        trained = train_vectors(TARGET, small(transfer_lambda=strength), sources=[source])
        return np.linalg.norm(rows_of(trained.vectors, ANIMALS) - source.matrix, axis=1).mean()

    distances = [distance(strength) for strength in (0.0, 0.1, 1.0, 10.0)]
    assert np.all(np.diff(distances) < 0)
    assert distances[-1] < distances[0] / 3


def test_a_source_corpus_is_trained_as_a_run_of_its_own_would():
    corpus = lines(ANIMALS, TOOLS)
    source = train_vectors(corpus, small()).vectors
    at_once, in_two = (train_vectors(TARGET, small(), sources=[s]) for s in (corpus, source))
    np.testing.assert_array_equal(at_once.vectors.matrix, in_two.vectors.matrix)


def test_several_sources_pull_as_their_weighted_mean():
    first = Vectors(["a", "b"], np.array([[1.0], [2.0]]))
    second = Vectors(["b"], np.array([[6.0]]))
    links = [
        transfer.Link(np.array([0, 1]), np.array([0, 1]), np.array([0.5, 0.6])),
        transfer.Link(np.array([1]), np.array([0]), np.array([0.2])),
    ]
    points, pulls = transfer.anchors(3, [first, second], links)
    assert points.ravel() == pytest.approx([1, 3, 0])
    assert pulls == pytest.approx([0.5, 0.8, 0])


def test_the_significance_function_can_be_replaced():
    def only_cats(words, source, target):
        return np.array([word == "cat" for word in words])

    trained = train_vectors(TARGET, small(), sources=[lines(ANIMALS)], significance=only_cats)
    assert [trained.vectors.words[row] for row in np.flatnonzero(trained.weights[0])] == ["cat"]


@pytest.mark.parametrize("scores", [1.0, [-1] * 6, [np.nan] * 6])
def test_a_bad_significance_is_refused(scores):
    with pytest.raises(UserError, match="for each of the 6 shared words"):
        train_vectors(TARGET, small(), sources=[lines(ANIMALS)], significance=lambda *_: scores)


def test_words_start_from_the_first_source_that_has_them():
    first, second = random_vectors(["cat"]), random_vectors(["cat", "fig"], seed=1)
    settings = small(start_from_source=True, lr=1e-9)
    vectors = train_vectors(TARGET, settings, sources=[first, second]).vectors
    wanted = [first.matrix[0], second.matrix[1]]
    np.testing.assert_allclose(rows_of(vectors, ["cat", "fig"]), wanted, atol=1e-4)


def test_source_words_are_normalised_and_can_be_kept(caplog):
    source = random_vectors(["ｃａｔ", "cat", "B52", "B17", "New York"])
    with caplog.at_level(logging.INFO):
        trained = train_vectors(TARGET, small(keep_source_words=True), sources=[source])
    assert trained.sources[0].words == ["cat", "B00", "New York"]
    assert (trained.vectors.words[12:], trained.vectors.counts[12:].tolist()) == (["B00"], [0])
    np.testing.assert_allclose(trained.vectors.matrix[12], source.matrix[2], rtol=1e-6)
    assert "2 source words normalise to an earlier one" in caplog.text
    assert "1, such as 'New York'" in caplog.text
    assert trained.report().most_pulled[0].word == "cat"


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([random_vectors(ANIMALS, dim=5)], "have 5 dimensions, and --dim is 12"),
        ([random_vectors(ANIMALS), random_vectors(FRUIT, dim=5)], "sources of one size"),
        ([lines(TOOLS)], "shares no word"),
        ("source.txt", "must be a list"),
    ],
)
def test_unfit_sources_are_refused(sources, message):
    with pytest.raises(UserError, match=message):
        train_vectors(TARGET, small(), sources=sources)
