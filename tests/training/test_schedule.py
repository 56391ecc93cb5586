"""What is trained on when, and how fast."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmtmd.model.config import Route
from tfmtmd.scoring.epochs import Epoch
from tfmtmd.text.spans import Span
from tfmtmd.training.history import History
from tfmtmd.training.prepare.batches import Encoded, TrainingSet, draw_epoch, padded_length
from tfmtmd.training.prepare.examples import cut_to_window
from tfmtmd.training.settings import OptimizationSettings
from tfmtmd.training.targets import Tags


def training_set(lengths, sample=1.0):
    """Example `i` is the id `i + 1`, repeated."""
    examples = [Encoded(np.full((n, 1), i + 1), np.zeros(n)) for i, n in enumerate(lengths)]
    return TrainingSet("name", examples, Tags, Route(0, "head"), 0.1, sample)


def draw(sets, seed=0, unknown=0.0):
    return draw_epoch(sets, 4, np.full(1000, unknown), np.random.default_rng(seed))


def drawn(batches):
    return sorted(
        (int(b.ids[r, 0, 0]), int(n)) for b in batches for r, n in enumerate(b.lengths) if n
    )


def test_an_epoch_holds_every_example_once_and_whole_in_few_shapes():
    batches = draw([training_set(range(1, 513))])
    assert drawn(batches) == [(n, n) for n in range(1, 513)]
    assert len({batch.ids.shape for batch in batches}) == 10
    lengths = [padded_length(n) for n in (1, 17, 48, 65, 97, 129, 512)]
    assert lengths == [16, 32, 48, 96, 128, 192, 512]


def test_the_subsample_is_drawn_anew_from_the_seed():
    sets = [training_set([5] * 200, sample=0.1)]
    assert len(set(drawn(draw(sets)))) == 20
    assert drawn(draw(sets, 0)) == drawn(draw(sets, 0)) != drawn(draw(sets, 1))


def test_a_small_dataset_is_spread_over_the_epoch():
    batches = draw([training_set([5] * 24), training_set([5] * 8)])
    assert [batch.source for batch in batches] == [0, 0, 1, 0, 0, 0, 1, 0]


def test_units_become_unknown_at_their_rate_and_only_in_the_batch():
    sets = [training_set([16] * 100)]
    assert np.mean([b.ids == 0 for b in draw(sets, unknown=0.3)]) == pytest.approx(0.3, abs=0.04)
    assert all(example.ids.all() for example in sets[0].examples)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 12), st.booleans()), max_size=12))
def test_cutting_to_the_window_loses_nothing_and_spares_spans_that_fit(parts):
    edges = list(itertools.accumulate((size for size, _ in parts), initial=0))
    spans = [
        Span(a, a + n, f"X{a}") for a, (n, is_span) in zip(edges, parts, strict=False) if is_span
    ]
    pieces = list(cut_to_window(edges[-1], spans, 8))
    assert [i for start, end, _ in pieces for i in range(start, end)] == list(range(edges[-1]))
    assert all(0 < end - start <= 8 for start, end, _ in pieces)
    moved = [(a + start, b + start, x) for start, _, inside in pieces for a, b, x in inside]
    assert [(i, x) for a, b, x in moved for i in range(a, b)] == [
        (i, x) for a, b, x in spans for i in range(a, b)
    ]
    assert {span for span in spans if span.end - span.start <= 8} <= set(moved)


def history(scores, **options):
    epochs = [Epoch(number, {}, {}, score, 1, 0) for number, score in enumerate(scores, 1)]
    return History(OptimizationSettings(**options), epochs)


@pytest.mark.parametrize(
    ("scores", "factor"),
    [([5, 4], 1), ([5, 4, 5], 0.5), ([5, 4, 4, 6, 1], 0.5), ([5, 1, 1, 1, 1], 0.25), ([0] * 5, 1)],
)
def test_the_rate_decays_on_each_plateau(scores, factor):
    assert history(scores, lr_schedule="constant", decay_patience=2).lr_factor(0.5) == factor


def test_the_linear_schedule_falls_to_zero_within_and_across_epochs():
    factors = [history([1] * done, epochs=4).lr_factor(p) for done, p in [(0, 0), (1, 0.5), (3, 1)]]
    assert factors == [1, 0.625, 0]


@pytest.mark.parametrize(
    ("scores", "patience", "over"),
    [
        ([], 2, False),
        ([5, 4], 2, False),
        ([5, 4, 5], 2, True),
        ([5, 4, 4], 0, False),
        ([1, 2, 3, 4], 2, True),
    ],
)
def test_training_ends_when_patience_or_epochs_run_out(scores, patience, over):
    assert history(scores, patience=patience, epochs=4).is_over is over


def test_the_best_epoch_is_the_last_of_equals():
    assert history([1, 7, 3, 7, 2]).best.number == 4
