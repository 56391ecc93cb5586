"""`Tagger.n_best` and `Tagger.confidence`, against enumeration."""

import dataclasses
import itertools

import numpy as np
import pytest

from tests import support
from tfmtmd import Reading, Tagger, UserError
from tfmtmd.tagging.network import Network
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.tagging.ranking import Ranker
from tfmtmd.text.schemes import Scheme, tags_to_spans
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import tokenize

TEXTS = ["", "a", " ", "中文", "a b", "fade", " c0"]


@pytest.fixture(scope="module")
def stored():
    return support.random_model(window=32)


@pytest.fixture(scope="module")
def tagger(stored):
    return Tagger(Predictor(stored))


def places(spans):
    return tuple((s.start, s.end, s.label) for s in spans)


def every_reading(stored, text, task):
    """Returns the probability of each set of spans, best first."""
    if not text:
        return {(): 1.0}
    config, names = stored.config, stored.config.heads[task].names
    ids = config.reader(stored.weights)(tokenize(Tokenizer(config.rules), [text]))
    (scores,) = Network(stored).scores(ids, np.array([len(text)]), [config.route(task)])
    starts, moves, ends = (
        stored.weights[f"crf_{task}/{n}"] for n in ("starts", "transitions", "ends")
    )
    weights = {}
    for path in itertools.product(range(len(names)), repeat=len(text)):
        spans, repairs = tags_to_spans([names[tag] for tag in path], Scheme.BIOES)
        pieces = [text[start:end] for start, end, _ in spans]
        spaced = any(p != p.strip() if task == "ner" else " " in p and p != " " for p in pieces)
        if not repairs and not spaced:
            total = starts[path[0]] + scores[range(len(text)), path].sum() + ends[path[-1]]
            weights[tuple(spans)] = np.exp(float(total + moves[path[:-1], path[1:]].sum()))
    ranked = sorted(weights, key=weights.get, reverse=True)
    return {spans: weights[spans] / sum(weights.values()) for spans in ranked}


@pytest.mark.parametrize("task", ["seg", "ner"])
def test_readings_and_confidence_match_enumeration(stored, tagger, task):
    found = tagger.n_best(TEXTS, task, n=1000), tagger.n_best(TEXTS, task, n=3)
    for text, every, few, confidence in zip(
        TEXTS, *found, tagger.confidence(TEXTS, task), strict=True
    ):
        wanted = every_reading(stored, text, task)
        assert [places(reading.spans) for reading in every] == list(wanted)
        assert [r.score for r in every] == pytest.approx(list(wanted.values()), rel=1e-4)
        assert few == every[:3]
        for span in {span for reading in every for span in reading.spans}:
            share = sum(p for spans, p in wanted.items() if places([span])[0] in spans)
            assert span.score == pytest.approx(share, rel=1e-4)
            assert (span.task, span.text) == (task, text[span.start : span.end])

        outside = (
            sum(p for spans, p in wanted.items() if all(not a <= at < b for a, b, _ in spans))
            for at in range(len(text))
            if all(not span.start <= at < span.end for span in every[0].spans)
        )
        decisions = [1, *outside, *(span.score for span in every[0].spans)]
        assert confidence == pytest.approx(min(decisions), rel=1e-4)


@pytest.mark.parametrize("length", range(5))
@pytest.mark.parametrize("scale", [0, 1, 1e6])
def test_paths_come_once_each_and_in_order_whatever_the_ties(length, scale):
    chance = np.random.default_rng(length)
    # Whole numbers make many ties. The first tag is never barred, so that a path is left.
    moves, edges, scores = (scale * chance.integers(3, size=(n, 3)) * 1.0 for n in (3, 2, length))
    moves[1, 2] = edges[0, 1] = scores[1:2, 2] = -np.inf

    def total(path):
        path = np.array(path, int)
        ends = edges[0, path[:1]].sum() + edges[1, path[-1:]].sum()
        return ends + scores[range(length), path].sum() + moves[path[:-1], path[1:]].sum()

    totals = map(total, itertools.product(range(3), repeat=length))
    wanted = sorted(filter(np.isfinite, totals), reverse=True)
    for count in (1, 2, 7, 100):
        paths, losses = zip(
            *Ranker(moves, *edges).best_paths(scores, np.array([len(scores)]), count), strict=True
        )
        assert list(map(total, paths)) == wanted[:count] == [wanted[0] - loss for loss in losses]
        assert len(set(map(tuple, paths))) == len(paths)


@pytest.mark.parametrize("task", ["seg", "ner"])
def test_the_first_reading_within_a_window_is_what_tag_finds(tagger, task):
    texts = support.random_texts(40, 32)
    for spans, (first, *_) in zip(
        tagger.tag(texts, task, "news"), tagger.n_best(texts, task, "news", n=2), strict=True
    ):
        assert places(first.spans) == places(spans)
        assert [s.score for s in first.spans] == pytest.approx([s.score for s in spans])


def test_a_text_of_several_windows_is_ranked_as_one_chain(tagger):
    # Spaces are sure, so only the two words have readings: 4 times 2 of them.
    text = "abc" + " " * 90 + "中文"
    (readings,) = tagger.n_best([text], "seg", n=20)
    assert len({places(reading.spans) for reading in readings}) == len(readings) == 8
    assert sum(reading.score for reading in readings) == pytest.approx(1, abs=1e-4)
    assert places(readings[0].spans) == places(tagger.tag([text], "seg")[0])
    assert all("".join(span.text for span in reading.spans) == text for reading in readings)


def test_a_span_across_a_seam_is_whole_in_a_reading_and_keeps_its_confidence(stored):
    weights = {**stored.weights, "crf_seg/bias": np.array([0, 50, 0, 0], np.float32)}
    tagger = Tagger(Predictor(dataclasses.replace(stored, weights=weights)))
    ((reading,),) = tagger.n_best(["a" * 60], "seg", n=1)
    assert (places(reading.spans), reading.score) == (((0, 60, "word"),), pytest.approx(1))
    assert tagger.confidence(["a" * 60], "seg")[0] == pytest.approx(1)


def test_the_confidence_of_all_tasks_is_the_lowest_and_a_batch_changes_nothing(tagger):
    texts = support.random_texts(12, 100)
    wanted = [min(tagger.confidence([text], task)[0] for task in tagger.tasks) for text in texts]
    assert tagger.confidence(texts) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("texts", [[], [""], ["", ""]])
def test_an_empty_text_has_one_sure_reading(tagger, texts):
    assert tagger.n_best(texts, "ner", n=5) == [[Reading((), 1.0)]] * len(texts)
    assert tagger.confidence(texts) == [1.0] * len(texts)


def test_mistakes_are_named(tagger):
    for n in (0, 1001, 2.0):
        with pytest.raises(UserError, match="`n` must be a whole number from 1 to 1000"):
            tagger.n_best(["a"], "ner", n=n)
    with pytest.raises(UserError, match="Unknown task 'pos'"):
        tagger.n_best([], "pos", n=1)
    with pytest.raises(TypeError, match=r"pass `\[text\]`"):
        tagger.confidence("abc")
