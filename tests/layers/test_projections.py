import numpy as np
import pytest
import tensorflow as tf

from tfmtmd.layers import DomainMask, LinearProjection


def regions(num_domains, features, **kwargs):
    layer = DomainMask(num_domains, **kwargs)
    return layer(tf.ones([num_domains, 1, features]), tf.range(num_domains)).numpy()[:, 0]


def test_each_direction_has_a_shared_and_a_private_region():
    assert regions(2, 6).tolist() == [[1, 1, 0, 1, 1, 0], [1, 0, 1, 1, 0, 1]]


def test_one_direction_gives_the_masks_of_the_paper():
    assert regions(2, 3, directions=1).tolist() == [[1, 1, 0], [1, 0, 1]]


@pytest.mark.parametrize(("domains", "units", "shared"), [(3, 150, 39), (4, 7, 3), (1, 5, 3)])
def test_uneven_sizes_leave_the_rest_to_the_shared_region(domains, units, shared):
    masks = regions(domains, 2 * units)
    users = masks.sum(axis=0)[:units]
    assert (users[:shared] == domains).all()
    assert (users[shared:] == 1).all()
    assert len(set(masks.sum(axis=1))) == 1
    np.testing.assert_array_equal(masks[:, :units], masks[:, units:])


@pytest.mark.parametrize("features", [6, 9])
def test_states_that_cannot_be_divided_are_refused(features):
    with pytest.raises(ValueError, match=f"received {features} features"):
        regions(3, features)


def test_linear_projection_uses_the_matrix_of_each_row():
    random = np.random.default_rng(0)
    states = random.normal(size=(2, 3, 4)).astype("float32")
    layer = LinearProjection(3)
    np.testing.assert_allclose(layer(states, 1), states)

    kernel = random.normal(size=(3, 4, 4)).astype("float32")
    layer.set_weights([kernel])
    np.testing.assert_allclose(layer(states, np.array([2, 0])), states @ kernel[[2, 0]], atol=1e-5)
    np.testing.assert_allclose(layer(states, 1), states @ kernel[1], atol=1e-5)


@pytest.mark.parametrize("layer", [DomainMask, LinearProjection])
def test_a_domain_out_of_range_is_refused(layer):
    with pytest.raises(ValueError, match=r"\[0, 2\); received 2"):
        layer(2)(tf.ones([1, 1, 6]), 2)
