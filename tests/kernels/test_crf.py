"""The kernels against the layer, which is itself tested against enumeration."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from tfmtmd.kernels import crf
from tfmtmd.kernels.crf import Chain
from tfmtmd.layers import CRF
from tfmtmd.text.tagset import Tagset

LENGTHS = np.array([5, 0, 1, 40, 2], np.int32)
MASK = np.arange(40) < LENGTHS[:, None]


def case(tagset, scale):
    chance = np.random.default_rng(0)
    legal = tagset.legal_transitions(), tagset.legal_starts(), tagset.legal_ends()
    layer = CRF(len(tagset.names), *legal, backend="native")
    layer.build((None, None, 1))
    layer.set_weights([chance.normal(size=weight.shape) for weight in layer.weights])
    scores = (scale * chance.normal(size=(*MASK.shape, layer.num_tags))).astype(np.float32)
    allowed = (chance.random(scores.shape) < 0.7) | tagset.has_role("S")
    return layer, Chain(*legal, *layer.get_weights()[2:]), scores, allowed


@pytest.mark.parametrize("scale", [1, 300])
@pytest.mark.parametrize("tagset", [Tagset(("word",), tiles=True), Tagset(("A", "B", "C"))])
def test_paths_probabilities_and_gradients_equal_the_layers(tagset, scale):
    layer, chain, scores, allowed = case(tagset, scale)
    best = layer.decode(scores, LENGTHS, allowed).numpy()
    found = chain.best_path(scores[MASK], allowed[MASK], LENGTHS)
    np.testing.assert_array_equal(found, best[MASK])

    other = layer.decode(scores[:, ::-1] / scale, LENGTHS, allowed).numpy()
    for tags in (best, other):
        found = chain.path_log_probs(scores[MASK], allowed[MASK], tags[MASK], LENGTHS)
        for ours, theirs in zip(
            found, layer.path_log_probs(scores, tags, LENGTHS, allowed), strict=True
        ):
            np.testing.assert_allclose(ours, theirs[MASK], atol=1e-5 * (10 + scale), rtol=1e-5)

    watched = tf.constant(scores)
    with tf.GradientTape() as tape:
        tape.watch(watched)
        total = tf.reduce_sum(layer.log_likelihood(watched, other, LENGTHS))
    d_scores, *d_weights = tape.gradient(total, [watched, *layer.weights[2:]])
    found = chain.log_likelihood(scores[MASK], other[MASK], LENGTHS)
    for ours, theirs in zip(found, [total, d_scores[MASK], *d_weights], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * (10 + scale), rtol=1e-5)


def test_huge_scores_give_probabilities_and_no_nan():
    _, chain, scores, allowed = case(Tagset(("A", "B")), 1e6)
    tags = chain.best_path(scores[MASK], allowed[MASK], LENGTHS)
    for log_probs in chain.path_log_probs(scores[MASK], allowed[MASK], tags, LENGTHS):
        np.testing.assert_allclose(log_probs, 0, atol=1e-3)
    assert all(np.isfinite(x).all() for x in chain.log_likelihood(scores[MASK], tags, LENGTHS))


def test_runs_and_threads_change_nothing(monkeypatch):
    _, chain, scores, allowed = case(Tagset(("A",)), 1)

    def results():
        tags = chain.best_path(scores[MASK], allowed[MASK], LENGTHS)
        return tags, *chain.path_log_probs(scores[MASK], allowed[MASK], tags, LENGTHS)

    whole = results()
    monkeypatch.setattr(crf, "_SCORES_PER_SWEEP", 10)
    monkeypatch.setattr(crf, "_SCORES_WORTH_A_THREAD", 1)
    np.testing.assert_equal(results(), whole)


@pytest.mark.parametrize("scale", [1, 300])
def test_the_paths_within_a_mask_are_summed_as_by_enumeration(scale):
    _, chain, scores, allowed = case(Tagset(("A",)), scale)
    scores, allowed, length = scores[0, :4], allowed[0, :4], np.array([4])
    paths = itertools.product(*map(np.flatnonzero, allowed))
    each = [chain.log_likelihood(scores, np.array(path), length) for path in paths]
    values = np.array([its[0] for its in each], float)
    total = np.logaddexp.reduce(values)
    shares = np.exp(values - total)
    wanted = [np.tensordot(shares, gradients, 1) for gradients in list(zip(*each, strict=True))[1:]]
    found = chain.log_likelihood_within(scores, allowed, length)
    for ours, theirs in zip(found, [total, *wanted], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=1e-5)
