"""The kernels against the layer, which is itself tested against enumeration."""

import numpy as np
import pytest
import tensorflow as tf

from tests.kernels.test_crf import LENGTHS, MASK, case
from tfmtmd.layers import CRF
from tfmtmd.text.tagset import Tagset


@pytest.mark.parametrize("scale", [1, 300])
@pytest.mark.parametrize("tagset", [Tagset(("word",), tiles=True), Tagset(("A", "B", "C"))])
def test_paths_probabilities_and_gradients_equal_the_layers(tagset, scale):
    weights, chain, scores, allowed = case(tagset, scale)
    legal = tagset.legal_transitions(), tagset.legal_starts(), tagset.legal_ends()
    layer = CRF(len(tagset.names), *legal, backend="native")
    layer.build((None, None, 1))
    layer.set_weights([*layer.get_weights()[:2], *weights])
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
