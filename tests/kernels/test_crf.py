import itertools

import numpy as np
import pytest

from tfmtmd.kernels.crf import Chain
from tfmtmd.text.spans import Span
from tfmtmd.text.tagset import Tagset

LENGTHS = np.array([5, 0, 1, 40, 2], np.int32)
MASK = np.arange(40) < LENGTHS[:, None]


def case(tagset, scale):
    chance = np.random.default_rng(0)
    legal = tagset.legal_transitions(), tagset.legal_starts(), tagset.legal_ends()
    weights = [chance.normal(size=each.shape).astype(np.float32) for each in legal]
    scores = (scale * chance.normal(size=(*MASK.shape, len(tagset.names)))).astype(np.float32)
    allowed = (chance.random(scores.shape) < 0.7) | tagset.has_role("S")
    return weights, Chain(*legal, *weights), scores, allowed


def test_huge_scores_give_probabilities_and_no_nan():
    _, chain, scores, allowed = case(Tagset(("A", "B")), 1e6)
    tags = chain.best_path(scores[MASK], allowed[MASK], LENGTHS)
    for log_probs in chain.path_log_probs(scores[MASK], allowed[MASK], tags, LENGTHS):
        np.testing.assert_allclose(log_probs, 0, atol=1e-3)
    assert all(np.isfinite(x).all() for x in chain.log_likelihood(scores[MASK], tags, LENGTHS))


def test_runs_and_threads_change_nothing():
    _, chain, scores, allowed = case(Tagset(("A",)), 1)

    def results(copies):
        arrays = [np.tile(array[MASK], (copies, 1)) for array in (scores, allowed)]
        lengths = np.tile(LENGTHS, copies)
        tags = chain.best_path(*arrays, lengths)
        return tags, *chain.path_log_probs(*arrays, tags, lengths)

    # Half a million scores are cut into several runs, and shared between threads.
    np.testing.assert_equal(results(2000), [np.tile(result, 2000) for result in results(1)])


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


def test_soft_tags_give_the_mean_of_the_likelihoods_of_their_paths():
    tagset = Tagset(("A", "B"))
    _, chain, scores, _ = case(tagset, 1)
    scores, lengths = scores[0, :5], np.array([5])
    shares = {(): 0.5, (Span(1, 4, "A"),): 0.3, (Span(1, 3, "B"),): 0.2}
    paths = {tuple(tagset.encode(spans, 5)): share for spans, share in shares.items()}
    marginals = sum(share * np.eye(9)[list(path)] for path, share in paths.items())
    found = chain.expected_log_likelihood(scores, marginals, lengths)
    by_path = [chain.log_likelihood(scores, np.array(path), lengths) for path in paths]
    for value, *parts in zip(found, *by_path, strict=True):
        wanted = sum(share * part for share, part in zip(paths.values(), parts, strict=True))
        np.testing.assert_allclose(value, wanted, atol=1e-5)
