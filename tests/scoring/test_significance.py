import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import precision_recall_fscore_support

from tfmtmd.scoring.significance import Bootstrap, scores, tally_classes, tally_spans
from tfmtmd.text.spans import Span


def test_a_hit_needs_both_the_boundary_and_the_label():
    gold = [[Span(0, 2, "good"), Span(3, 4, "bad")], [Span(0, 1, "good")], []]
    found = [[Span(0, 2, "good"), Span(3, 4, "good")], [Span(0, 2, "good")], [Span(0, 1, "bad")]]
    wanted = {"precision": 25, "recall": 100 / 3, "f1": 200 / 7}
    assert scores(tally_spans(gold, found)) == pytest.approx(wanted)


def test_classes_are_averaged_as_by_scikit_learn():
    gold, found = np.random.default_rng(0).choice(list("abc"), (2, 50), p=[0.6, 0.3, 0.1])
    wanted = precision_recall_fscore_support(gold, found, average="macro")[:3]
    assert list(scores(tally_classes(gold, found)).values()) == pytest.approx(
        100 * np.array(wanted)
    )


def systems(chance, *accuracies, items=400):
    """One answer an item, so that F1 is accuracy."""
    right = chance.random((len(accuracies), items)) < np.array(accuracies)[:, None]
    return [np.stack([np.ones(items), np.ones(items), its], -1)[:, None] for its in right]


def test_the_interval_and_p_agree_with_the_normal_approximation():
    first, second = systems(np.random.default_rng(0), 0.8, 0.7)
    gains = 100 * (first - second)[:, 0, 2]
    reach = 1.96 * gains.std() / 20
    found = Bootstrap([first, second]).difference(0, 1)
    assert found.value == pytest.approx(gains.mean())
    assert (found.low, found.high) == pytest.approx(
        gains.mean() + np.array([-reach, reach]), abs=0.6
    )
    assert found.p == pytest.approx(2 * stats.norm.sf(20 * gains.mean() / gains.std()), abs=0.03)


def test_equal_systems_differ_by_chance_alone():
    bootstrap = Bootstrap(systems(np.random.default_rng(0), *[0.7] * 200))
    significant = [bootstrap.difference(n, n + 1).p < 0.05 for n in range(0, 200, 2)]
    assert 1 <= sum(significant) <= 10
    assert bootstrap.difference(0, 0).p == 1
