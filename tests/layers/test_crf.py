import itertools
import math
import sys

import numpy as np
import pytest
import tensorflow as tf

from tfmtmd.layers import CRF, addons
from tfmtmd.text.tagset import Tagset

TAGSET = Tagset(("X",))
LENGTHS = np.array([4, 3, 2, 1, 0], np.int32)
needs_addons = pytest.mark.skipif(not addons.installed(), reason="no tensorflow-addons")


@pytest.fixture(params=[pytest.param("addons", marks=needs_addons), "native"])
def backend(request):
    return request.param


def make_crf(backend, tagset=None, tags=5, seed=0):
    legal = (
        (tagset.legal_transitions(), tagset.legal_starts(), tagset.legal_ends()) if tagset else ()
    )
    crf = CRF(tags, *legal, backend=backend)
    crf.build((None, None, 2))
    if seed is not None:
        random = np.random.default_rng(seed)
        crf.set_weights([random.normal(size=weight.shape) for weight in crf.weights])
    return crf


def enumerate_paths(crf, scores, allowed):
    """Returns the probability of every path through one row that the constraints leave."""
    transitions, starts, ends = (w.numpy() for w in (crf.transitions, crf.starts, crf.ends))
    weights = {}
    for path in itertools.product(*(np.flatnonzero(tags).tolist() for tags in allowed)):
        moves = list(itertools.pairwise(path))
        if not path:
            weights[path] = 1.0
        elif crf.legal_starts[path[0]] and crf.legal_ends[path[-1]]:
            total = starts[path[0]] + ends[path[-1]] + sum(transitions[move] for move in moves)
            total += sum(scores[t, tag] for t, tag in enumerate(path))
            if all(crf.legal_transitions[move] for move in moves):
                weights[path] = math.exp(total)
    return {path: weight / sum(weights.values()) for path, weight in weights.items()}


def padded(paths):
    return np.array([[*path, *[0] * (4 - len(path))] for path in paths], np.int32)


@pytest.fixture(params=["free", "legal moves", "legal moves and allowed tags"])
def case(request, backend):
    """A CRF, scores, a mask of allowed tags or None, and each row's distribution over paths."""
    random = np.random.default_rng(1)
    crf = make_crf(backend, None if request.param == "free" else TAGSET)
    scores = 2 * random.normal(size=(5, 4, 5)).astype("float32")
    masked = "allowed" in request.param
    allowed = random.random(scores.shape) < (0.7 if masked else 2)
    allowed[:, :, 0] = True
    rows = [
        enumerate_paths(crf, s, a[:n]) for s, a, n in zip(scores, allowed, LENGTHS, strict=True)
    ]
    return crf, scores, allowed if masked else None, rows


def test_likelihood_matches_enumeration(case):
    crf, scores, allowed, rows = case
    for choice in (0, 7, -1):
        paths = [list(row)[choice % len(row)] for row in rows]
        wanted = [math.log(row[path]) for row, path in zip(rows, paths, strict=True)]
        found = crf.log_likelihood(scores, padded(paths), LENGTHS, allowed)
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_partial_labels_sum_the_paths_that_agree(case):
    crf, scores, allowed, rows = case
    gold = np.random.default_rng(2).random(scores.shape) < 0.6
    gold[:, :, 0] = True
    wanted = [
        math.log(sum(p for path, p in row.items() if all(tags[t, k] for t, k in enumerate(path))))
        for row, tags in zip(rows, gold, strict=True)
    ]
    np.testing.assert_allclose(
        crf.log_likelihood(scores, gold, LENGTHS, allowed), wanted, atol=1e-4
    )


def test_best_path_matches_enumeration(case):
    crf, scores, allowed, rows = case
    wanted = padded(max(row, key=row.get) for row in rows)
    np.testing.assert_array_equal(crf.decode(scores, LENGTHS, allowed), wanted)


def test_marginals_match_enumeration(case):
    crf, scores, allowed, rows = case
    wanted = np.zeros(scores.shape)
    for index, row in enumerate(rows):
        for path, probability in row.items():
            wanted[index, range(len(path)), list(path)] += probability
    np.testing.assert_allclose(crf.marginals(scores, LENGTHS, allowed), wanted, atol=1e-5)


@pytest.mark.parametrize("choose", [max, min])
def test_span_probabilities_match_enumeration(case, choose):
    crf, scores, allowed, rows = case
    paths = [choose(row, key=row.get) for row in rows]
    first, onward = (x.numpy() for x in crf.path_log_probs(scores, padded(paths), LENGTHS, allowed))
    for index, (row, path) in enumerate(zip(rows, paths, strict=True)):
        for start, end in itertools.combinations(range(len(path) + 1), 2):
            wanted = sum(p for other, p in row.items() if other[start:end] == path[start:end])
            found = first[index, start] + onward[index, start + 1 : end].sum()
            assert found == pytest.approx(math.log(wanted), abs=1e-4)


@pytest.mark.parametrize("xla", [False, True])
def test_gradients_are_gold_counts_less_expected_counts(backend, xla):
    crf = make_crf(backend, TAGSET)
    scores = np.random.default_rng(1).normal(size=(5, 4, 5)).astype("float32")
    rows = [enumerate_paths(crf, s, np.ones((n, 5))) for s, n in zip(scores, LENGTHS, strict=True)]
    paths = [list(row)[-1] for row in rows]
    d_scores, d_transitions = np.zeros(scores.shape), np.zeros((5, 5))
    for index, (row, gold) in enumerate(zip(rows, paths, strict=True)):
        for path, probability in row.items():
            d_scores[index, range(len(path)), list(path)] += (path == gold) - probability
            for move in itertools.pairwise(path):
                d_transitions[move] += (path == gold) - probability

    @tf.function(jit_compile=xla, autograph=False, input_signature=[tf.TensorSpec([None, None, 5])])
    def gradients(scores):
        with tf.GradientTape() as tape:
            tape.watch(scores)
            total = crf.log_likelihood(scores, padded(paths), LENGTHS)
        return tape.gradient(total, [scores, crf.transitions])

    for found, wanted in zip(gradients(scores), (d_scores, d_transitions), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_zero_scores_make_all_paths_equal(backend):
    crf = make_crf(backend, tags=3, seed=None)
    found = crf.log_likelihood(tf.zeros([2, 4, 3]), tf.zeros([2, 4], tf.int32), [1, 4])
    np.testing.assert_allclose(found, [-math.log(3), -4 * math.log(3)], rtol=1e-6)


@pytest.mark.parametrize("junk", [1e4, np.nan])
def test_padding_may_hold_anything(backend, junk):
    crf = make_crf(backend, TAGSET)
    scores = np.random.default_rng(1).normal(size=(1, 3, 5)).astype("float32")
    longer = np.concatenate([scores, np.full((1, 4, 5), junk, "float32")], axis=1)
    tags = crf.decode(scores, [3]).numpy()
    assert crf.decode(longer, [3]).numpy().tolist() == [[*tags[0], 0, 0, 0, 0]]
    np.testing.assert_allclose(
        crf.log_likelihood(longer, np.pad(tags, [(0, 0), (0, 4)], constant_values=-1), [3]),
        crf.log_likelihood(scores, tags, [3]),
    )


@pytest.mark.parametrize("time", [0, 1])
def test_empty_rows_add_no_loss_and_no_nan(backend, time):
    crf = make_crf(backend, TAGSET)
    with tf.GradientTape() as tape:
        found = crf.log_likelihood(tf.ones([2, time, 5]), tf.zeros([2, time], tf.int32), [0, 0])
    assert found.numpy().tolist() == [0, 0]
    assert not np.any(tf.convert_to_tensor(tape.gradient(found, crf.transitions)))
    assert crf.decode(tf.ones([2, time, 5]), [0, 0]).shape == (2, time)


def test_the_best_path_is_not_the_best_marginals():
    crf = make_crf("native", tags=2, seed=None)
    crf.transitions.assign(np.log([[0.4, 1e-30], [0.3, 0.3]]))
    scores = tf.zeros([1, 2, 2])
    assert crf.decode(scores, [2]).numpy().tolist() == [[0, 0]]
    assert math.exp(crf.log_likelihood(scores, [[0, 0]], [2])[0]) == pytest.approx(0.4)
    np.testing.assert_allclose(crf.marginals(scores, [2])[0, :, 0], [0.4, 0.7], rtol=1e-5)


@pytest.mark.parametrize("share_allowed", [1, 0.2])
def test_no_scores_and_no_mask_force_an_illegal_path(share_allowed):
    tagset = Tagset(("X", "Y"))
    crf = make_crf("native", tagset, tags=9)
    random = np.random.default_rng(3)
    scores = 1e8 * random.normal(size=(200, 7, 9)).astype("float32")
    tags = crf.decode(scores, [7] * 200, random.random(scores.shape) < share_allowed).numpy()
    assert tagset.legal_starts()[tags[:, 0]].all()
    assert tagset.legal_transitions()[tags[:, :-1], tags[:, 1:]].all()
    assert tagset.legal_ends()[tags[:, -1]].all()


def test_probabilities_keep_their_precision_on_long_rows():
    crf = make_crf("native", tags=3, seed=None)
    scores = 30 + np.random.default_rng(4).normal(size=(1, 3000, 3)).astype("float32")
    found = tf.function(crf.marginals, autograph=False)(scores, np.array([3000]))
    np.testing.assert_allclose(found, tf.nn.softmax(scores), atol=1e-5)


@needs_addons
def test_agrees_with_the_entry_points_of_addons():
    crf = make_crf("native")
    crf.starts.assign(np.zeros(5))
    crf.ends.assign(np.zeros(5))
    random = np.random.default_rng(5)
    scores, tags = (
        random.normal(size=(1, 40, 5)).astype("float32"),
        random.integers(5, size=(1, 40)),
    )
    transitions = crf.transitions.numpy()
    wanted, _ = addons.load().crf_log_likelihood(scores, tags, np.array([40]), transitions)
    np.testing.assert_allclose(crf.log_likelihood(scores, tags, [40]), wanted, rtol=1e-5)
    best, _ = addons.load().viterbi_decode(scores[0], transitions)
    assert crf.decode(scores, [40]).numpy().tolist() == [best]


@needs_addons
def test_auto_takes_addons_and_leaves_no_trace(monkeypatch):
    calls = []
    forward = addons.load().crf_forward
    monkeypatch.setattr(addons.load(), "crf_forward", lambda *a: calls.append(a) or forward(*a))
    make_crf("auto").log_likelihood(tf.zeros([1, 2, 5]), [[0, 0]], [2])
    assert len(calls) == 1
    assert not [name for name in sys.modules if name.startswith("tensorflow_addons")]
    assert not hasattr(tf.keras.layers, "AbstractRNNCell")


def test_without_addons_only_asking_for_it_fails(monkeypatch):
    monkeypatch.setattr(addons, "installed", lambda: False)
    assert make_crf("auto").log_likelihood(tf.zeros([1, 2, 5]), [[0, 0]], [2]) < 0
    with pytest.raises(ValueError, match="not installed"):
        CRF(3, backend="addons")


def test_tags_out_of_range_are_illegal(backend):
    crf = make_crf(backend, tags=3)
    assert np.all(crf.log_likelihood(tf.zeros([2, 2, 3]), [[1, 3], [-100, 0]], [2, 2]) < -1e19)
    with pytest.raises(ValueError, match=r"\[batch, time, 3\]; received \(1, 2, 1\)"):
        crf.log_likelihood(tf.zeros([1, 2, 3]), [[[1], [0]]], [2])
