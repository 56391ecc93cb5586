import dataclasses
import random

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from tfmtmd.scoring import analysis
from tfmtmd.scoring.analysis import Confusion, Verdict, verdicts_of
from tfmtmd.scoring.outcome import Outcome
from tfmtmd.scoring.significance import Bootstrap, tally_spans
from tfmtmd.scoring.spans import score
from tfmtmd.text.spans import Sentence, Span


def random_spans(seed, sentences=80, labels="ABC"):
    chance = random.Random(seed)
    edges = (sorted(chance.sample(range(7), 2 * chance.randint(0, 3))) for _ in range(sentences))
    return [
        tuple(Span(*pair, chance.choice(labels)) for pair in zip(e[::2], e[1::2], strict=True))
        for e in edges
    ]


GOLD = [Sentence("abcdef", spans) for spans in random_spans(0)]


@pytest.mark.parametrize("label", [None, "A", "C"])
def test_a_difference_is_that_of_the_paired_bootstrap_on_the_labels_spans(label):
    def kept(spans):
        return [[span for span in own if label in (None, span.label)] for own in spans]

    systems = random_spans(1), random_spans(2, labels="ABD")
    tallies = [tally_spans(kept(s.spans for s in GOLD), kept(found)) for found in systems]
    first, second = (Outcome(score(GOLD, found)) for found in systems)
    wanted = dataclasses.astuple(Bootstrap(tallies).difference(0, 1))
    assert dataclasses.astuple(first.difference(second, label)) == pytest.approx(wanted)


def test_an_interval_agrees_with_the_normal_approximation():
    gold = [Sentence("a", (Span(0, 1, "A"),))] * 400
    outcome = Outcome(score(gold, [s.spans for s in gold[:320]] + [()] * 80))
    assert outcome.interval("recall", "A") == pytest.approx((80 - 3.92, 80 + 3.92), abs=0.4)
    assert outcome.interval("precision") == (100, 100)


def test_sentences_are_resampled_and_not_spans():
    gold = [Sentence.from_words("a" * 100)] * 2
    assert Outcome(score(gold, [gold[0].spans, ()])).interval("recall") == (0, 100)


@pytest.mark.parametrize(
    ("others", "verdict"),
    [
        ([(2, 4, "A")], Verdict.CORRECT),
        ([(2, 4, "B")], Verdict.LABEL),
        ([(3, 5, "B")], Verdict.BOUNDARY),
        ([(0, 9, "A")], Verdict.BOUNDARY),
        ([(2, 3, "A"), (3, 4, "A")], Verdict.BOUNDARY),
        ([(0, 2, "A"), (4, 5, "A")], Verdict.MISSED),
    ],
)
def test_the_kinds_of_error_are_told_apart(others, verdict):
    span = Span(2, 4, "A")
    assert verdicts_of([span], [Span(*other) for other in others], Verdict.MISSED) == {
        span: verdict
    }


def test_the_confusion_adds_up_to_the_score():
    scored = score(GOLD, random_spans(1, labels="ABD"))
    confusion = Confusion(scored)
    assert {kind for _, kind in confusion.gold + confusion.predicted} == set(Verdict)
    for label, counts in scored.labels.items():
        assert sum(confusion.gold[label, kind] for kind in Verdict) == counts.gold
        assert sum(confusion.predicted[label, kind] for kind in Verdict) == counts.predicted
        assert confusion.pairs[label, label] == counts.correct
        for side, counter in enumerate((confusion.gold, confusion.predicted)):
            same_edges = sum(n for pair, n in confusion.pairs.items() if pair[side] == label)
            assert counter[label, Verdict.CORRECT] == counts.correct
            assert counter[label, Verdict.LABEL] == same_edges - counts.correct


def test_calibration_agrees_with_scikit_learn():
    chance, span = np.random.default_rng(0), Span(0, 1, "A")
    probabilities = np.append(chance.uniform(0.3, 1, 300), [0, 1])
    right = chance.random(302) < probabilities**2
    gold = [Sentence("a", (span,) * int(its)) for its in right]
    bins = analysis.calibration_bins(gold, [{span: p} for p in probabilities])
    accuracies, means = calibration_curve(right, probabilities, n_bins=10, strategy="uniform")
    assert [each.accuracy for each in bins] == pytest.approx(accuracies)
    assert [each.probability for each in bins] == pytest.approx(means)
    sizes = np.histogram(probabilities, 10, (0, 1))[0]
    assert [each.spans for each in bins] == list(sizes[sizes > 0])
    wanted = np.average(abs(accuracies - means), weights=sizes[sizes > 0])
    assert analysis.expected_calibration_error(bins) == pytest.approx(wanted)
