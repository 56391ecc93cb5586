import random

import numpy as np
import pytest

from tests.vectors.domains import DIM, FRUIT, TOOLS, lines, small, spool_of
from tests.vectors.test_skipgram import gradient
from tfmtmd.errors import UserError
from tfmtmd.kernels import simd
from tfmtmd.studies import darep

PIVOTS = (["good", "fine"], ["bad", "poor"])


def reviews(own, seed):
    """Returns lines in which the first half of `own` is praised, and the second blamed."""
    return lines(PIVOTS[0] + own[:3], PIVOTS[1] + own[3:], count=60, seed=seed)


TARGET, SOURCE = reviews(FRUIT, 0), reviews(TOOLS, 1)


def counted(counts):
    return spool_of("".join(f"{word} " * count for word, count in counts.items()))


def pairs_of(text, pivots=("p",), non_pivots=("a", "b", "z")):
    spool = spool_of(text + "\n" + "".join(f"{word}\n" * 5 for word in (*pivots, *non_pivots)))
    return darep.find_pairs(spool, pivots, non_pivots, {"the"}, np.random.default_rng(0))


def test_pivots_are_balanced_and_non_pivots_are_in_one_domain():
    both = {"the": 90, ",": 50} | dict.fromkeys("abcdefg", 10)
    target = counted(both | {"near": 12, "far": 30, "gene": 20, "cell": 20, "rare": 4, "king": 1})
    source = counted(both | {"near": 10, "far": 5, "cell": 4, "king": 28, "war": 40})
    choice = darep.choose_pivots(target, source)
    assert choice.stop_words == {"the", ","}
    assert choice.pivots == [*"abcdefg", "near", "far"]
    assert (choice.target_only, choice.source_only) == (["gene", "cell"], ["war", "king"])


def test_npmi_of_a_unit_in_one_domain_and_of_a_balanced_one():
    scores = darep.npmi(np.array([[0.25, 0.1], [0, 0.1]]))
    assert scores == pytest.approx(np.array([[1 / 3, 0], [-1, 0]]), abs=0.01)


@pytest.mark.parametrize(("total", "min_count"), [(50_000, 5), (400_000, 20), (10**7, 50)])
def test_the_min_count_falls_with_the_size_of_the_corpus(total, min_count):
    spool = spool_of("a")
    spool.total = total
    assert darep.min_count(spool) == min_count


@pytest.mark.parametrize(
    ("text", "near"),
    [
        ("a p b", [0, 1]),
        ("a\np\nb", []),
        ("p x x x x a b x", [0]),
        ("p the the the the the rare x x x x a x", [0]),
    ],
)
def test_pairs_lie_within_reach_on_one_line(text, near):
    examples = pairs_of(text).examples
    assert sorted(examples[:, 1]) == near
    assert not set(examples[:, 2:].flat) & {"ab".index(w) for w in text.split() if w in "ab"}


def test_pairs_without_negatives_are_counted():
    examples, found, without_negatives = pairs_of("p a b z\np a")
    assert (len(examples), found, without_negatives) == (1, 4, 3)


def test_a_long_line_loses_no_pair_and_the_sample_is_even():
    draw, size = random.Random(0), darep.LONGEST_DOCUMENT
    documents = [
        [draw.choice(["p", word]) for _ in range(size)] for word in "ab" for _ in range(600)
    ]
    text = " ".join(word for document in documents for word in document) + "\n\np a" + "\nz" * 50
    is_pivot = np.array(documents) == "p"
    reaches = range(1, darep.REACH + 1)
    pairs = sum(np.sum(is_pivot[:, reach:] != is_pivot[:, :-reach]) for reach in reaches) + 1
    sampled = pairs_of(text)
    assert (sampled.found, sampled.without_negatives) == (pairs, 0)
    assert len(sampled.examples) == darep.MAX_PAIRS
    assert sampled.examples[:, 1].mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("pull", [0.0, 0.7])
def test_steps_are_adagrad_on_the_loss(pull):
    draw = np.random.default_rng(0)
    vectors = draw.normal(0, 0.5, (9, DIM))
    pivots = draw.integers(4, size=darep.BATCH + 7)
    examples = np.column_stack([pivots, pivots ^ 1, draw.integers(4, 9, (len(pivots), 6))])
    state = darep.State.starting_at(vectors)
    darep.learn(state, simd.width_of(state.vectors), examples.astype(np.int32), pull, 0.1)

    squares = 0
    for batch in np.split(examples, [darep.BATCH]):

        def loss(at, batch=batch, twins=vectors[batch[:, 1]]):
            scores = np.einsum("ed,ewd->ew", at[batch[:, 0]], at[batch[:, 2:]])
            hinges = np.maximum(0, 1 - scores[:, :1] + scores[:, 1:])
            return hinges.sum() + pull / 2 * np.sum((at[batch[:, 0]] - twins) ** 2)

        slope = gradient(loss, vectors)
        squares = squares + slope**2
        vectors = vectors - 0.1 * slope / np.sqrt(1 + squares)
    assert state.vectors[:, :DIM] == pytest.approx(vectors, abs=1e-5)
    assert not state.vectors[:, DIM:].any()


def test_the_pull_lets_target_pivots_predict_the_words_of_the_source():
    def share_right(own, **options):
        vectors = darep.train_darep(TARGET, SOURCE, small(), **options)
        praise, blame, words = (
            vectors.matrix[[vectors.words.index(word) for word in part]] for part in (*PIVOTS, own)
        )
        scores = np.concatenate([praise, -blame]) @ words.T
        return np.mean(scores[:, :3, None] > scores[:, None, 3:])

    assert share_right(FRUIT) == share_right(TOOLS) == 1
    assert share_right(FRUIT, pull=0.0) == 1
    assert share_right(TOOLS, pull=0.0) < 0.8


def test_a_seed_repeats_and_a_corpus_is_read_once():
    settings = small(normalize="case", min_count=1000)
    first = darep.train_darep(TARGET, SOURCE, small())
    again = darep.train_darep(map(str.upper, TARGET), iter(SOURCE), settings)
    assert [set(first.words[at : at + size]) for at, size in [(0, 4), (4, 6), (10, 9)]] == [
        {*PIVOTS[0], *PIVOTS[1]},
        set(FRUIT),
        set(TOOLS),
    ]
    assert (first.matrix.shape, first.matrix.dtype) == ((16, DIM), np.float32)
    assert first.words == again.words
    assert np.array_equal(first.matrix, again.matrix)
    other = darep.train_darep(TARGET, SOURCE, small(seed=2))
    assert not np.array_equal(first.matrix, other.matrix)


@pytest.mark.parametrize(
    ("target", "source", "message"),
    [
        (TARGET, [" "], "source corpus has no words"),
        (["a b"], ["a b"], "no pivots"),
        (lines(FRUIT), lines(TOOLS), "no pivots"),
        (TARGET, TARGET, "no pairs in the target"),
        (TARGET, [*lines(TOOLS), *lines(*PIVOTS)], "no pairs in the source"),
    ],
)
def test_corpora_that_cannot_serve_are_refused(target, source, message):
    with pytest.raises(UserError, match=message):
        darep.train_darep(target, source, small())
