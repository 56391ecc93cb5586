import numpy as np
import pytest

from tests.vectors.domains import DIM
from tfmtmd.kernels import simd
from tfmtmd.vectors import skipgram
from tfmtmd.vectors.sampling import Windows

RATE = 0.1
WORD, CENTRE = 0, 1


def objective(inputs, outputs, anchors, pull, negatives):
    word = inputs[WORD]
    scores = np.append(outputs[CENTRE] @ word, -outputs[negatives] @ word)
    return -np.log1p(np.exp(-scores)).sum() - pull / 2 * np.sum((word - anchors[WORD]) ** 2)


def gradient(function, point):
    steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    rises = [function(point + step) - function(point - step) for step in steps]
    return np.reshape(rises, point.shape) / 2e-6


def step(inputs, outputs, anchors, pull, negatives):
    """Trains on one window that holds one word beside its centre."""
    tables = [simd.padded(matrix) for matrix in (inputs, outputs, anchors)]
    parameters = skipgram.Parameters(*tables, np.full(len(inputs), pull, np.float32))
    parts = ([WORD, CENTRE], [1], [0], [2], [[CENTRE, *negatives]])
    windows = Windows(*(np.array(part, np.int32) for part in parts))
    skipgram.learn(parameters, simd.width_of(tables[0]), windows, RATE, RATE)
    assert not any(table[:, DIM:].any() for table in tables)
    return tables[0][:, :DIM], tables[1][:, :DIM]


@pytest.mark.parametrize("pull", [0, 0.7])
@pytest.mark.parametrize("negatives", [[2, 3, 4], [2, 2, WORD], [CENTRE, 3]], ids=str)
def test_a_step_follows_the_gradient_of_the_objective(negatives, pull):
    inputs, outputs, anchors = np.random.default_rng(0).normal(0, 0.5, (3, 5, DIM))
    counted = [negative for negative in negatives if negative != CENTRE]
    new_inputs, new_outputs = step(inputs, outputs, anchors, pull, negatives)

    by_inputs = gradient(lambda at: objective(at, outputs, anchors, pull, counted), inputs)
    by_outputs = gradient(lambda at: objective(inputs, at, anchors, pull, counted), outputs)
    # The kernel's sigmoid is a table, which is off by 0.002 at most.
    np.testing.assert_allclose((new_inputs - inputs) / RATE, by_inputs, atol=0.005)
    np.testing.assert_allclose((new_outputs - outputs) / RATE, by_outputs, atol=0.005)


def test_a_pair_that_is_beyond_doubt_moves_nothing():
    inputs = np.full((3, DIM), 100.0)
    outputs = inputs * [[0], [1], [-1]]
    np.testing.assert_array_equal(step(inputs, outputs, inputs, 0, [2]), (inputs, outputs))
