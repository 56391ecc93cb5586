import random

import pytest

from tfmtmd.text import flattening
from tfmtmd.text.spans import Span


def test_the_earliest_stays_then_the_longest_then_the_first():
    spans = [Span(2, 9, "later"), Span(0, 2, "short"), Span(0, 4, "a"), Span(0, 4, "b")]
    assert flattening.outermost([*spans, Span(4, 5, "next")]) == (spans[2], Span(4, 5, "next"))


@pytest.mark.parametrize(
    ("edges", "words"),
    [([(1, 3)], ["mZo1"]), ([(0, 4), (5, 10)], ["mZo1", "bound"]), ([(0, 1), (1, 4)], ["mZo1"])],
)
def test_spans_are_widened_to_whole_words(edges, words):
    text = "mZo1-bound"
    spans = flattening.whole_words(text, [Span(*edge, "x") for edge in edges])
    assert [text[start:end] for start, end, _ in spans] == words


def test_only_a_span_that_overlaps_a_kept_one_is_lost():
    generator = random.Random(0)
    for _ in range(200):
        spans = [Span(*sorted(generator.sample(range(12), 2)), str(n)) for n in range(5)]
        kept = flattening.outermost(spans)
        for span in spans:
            assert [k for k in kept if k.start < span.end and span.start < k.end]
        covered = [offset for span in kept for offset in range(span.start, span.end)]
        assert covered == sorted(set(covered))
