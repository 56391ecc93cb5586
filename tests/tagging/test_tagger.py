import concurrent.futures
import dataclasses
import gc
import itertools
import math
import pickle

import numpy as np
import pytest

from tests import support
from tfmtmd import TaggedSpan, Tagger, UserError
from tfmtmd.tagging.network import Network
from tfmtmd.text import units
from tfmtmd.text.schemes import Scheme, tags_to_spans


@pytest.fixture(scope="module")
def model():
    return support.random_model(window=32)


@pytest.fixture(scope="module")
def tagger(model):
    return support.tagger_of(model)


def places(spans, task=None):
    return [(s.start, s.end, s.label) for s in spans if task in (None, s.task)]


@pytest.mark.parametrize("task", ["seg", "ner"])
def test_spans_and_their_probabilities_match_enumeration(model, tagger, task):
    route = model.config.route(task)
    names = model.config.heads[task].names
    starts, moves, ends = (
        model.weights[f"crf_{task}/{part}"] for part in ("starts", "transitions", "ends")
    )
    for text in ["a", "中文", "fade", "c0b中"]:
        ids = np.array([[model.config.inputs[0].vocabulary.index(char) + 1] for char in text])
        (scores,) = Network(model).scores(ids, np.array([len(text)]), [route])
        readings = []
        for path in itertools.product(range(len(names)), repeat=len(text)):
            spans, repairs = tags_to_spans([names[tag] for tag in path], Scheme.BIOES)
            if not repairs:
                total = starts[path[0]] + scores[range(len(text)), path].sum() + ends[path[-1]]
                readings.append((math.exp(total + moves[path[:-1], path[1:]].sum()), spans))

        found = [span for span in tagger.tag([text])[0] if span.task == task]
        assert places(found) == max(readings)[1]
        for span, place in zip(found, places(found), strict=True):
            wanted = sum(w for w, spans in readings if place in spans) / sum(w for w, _ in readings)
            assert span.score == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("texts", [[], [""], ["", "中"], ["中", ""]])
def test_empty_texts_have_no_spans(tagger, texts):
    assert [bool(spans) for spans in tagger.tag(texts)] == [bool(text) for text in texts]


def test_a_batch_equals_its_rows_run_singly(tagger):
    texts = support.random_texts(30, 120)
    for text, spans in zip(texts, tagger.tag(texts), strict=True):
        (alone,) = tagger.tag([text])
        assert places(spans) == places(alone)
        np.testing.assert_allclose([s.score for s in spans], [s.score for s in alone], atol=1e-4)


def test_words_tile_any_text_and_slice_the_original(tagger):
    texts = [
        *support.random_texts(60, 100),
        "a" * 2000,
        "\ud83d\0\ufeff\n",
        *("b" * n for n in range(28, 64)),
    ]
    for text, spans in zip(texts, tagger.tag(texts), strict=True):
        assert all(span.text == text[span.start : span.end] for span in spans)
        assert all(0 <= span.score <= 1 for span in spans)
        assert "".join(span.text for span in spans if span.task == "seg") == text
        for left, right in itertools.pairwise(places(spans, "ner")):
            assert left[0] < left[1] <= right[0]


def test_white_space_is_a_word_of_its_own_and_no_edge_of_an_entity(tagger):
    spans = [span for row in tagger.tag(support.random_texts(50, 60, "abc  ")) for span in row]
    assert {span.text for span in spans if span.task == "seg" and " " in span.text} == {" "}
    entities = [span.text for span in spans if span.task == "ner"]
    assert entities
    assert all(text == text.strip() for text in entities)


def test_a_span_goes_on_across_a_seam_with_the_probability_that_one_window_would_give():
    def tagged(window):
        model = support.random_model(window=window)
        # With no state, every window scores alike, and prefers one long word.
        flat = {"kernel": np.zeros((12, 4)), "bias": [0, 3, 0, 0], "transitions": np.zeros((4, 4))}
        model = support.with_weights(model, **{f"crf_seg__{k}": v for k, v in flat.items()})
        return support.tagger_of(model).tag(["a" * 60], task="seg")[0]

    [cut], [whole] = tagged(32), tagged(64)
    assert (cut.start, cut.end) == (whole.start, whole.end) == (0, 60)
    assert 0.1 < whole.score < 0.95
    assert cut.score == pytest.approx(whole.score, abs=0.01)


def test_one_task_alone_gives_the_same_spans(tagger):
    (both,), (alone,) = tagger.tag(["abc中文fed"]), tagger.tag(["abc中文fed"], task="ner")
    assert places(alone) == places(both, "ner")


def test_the_domain_matters_and_defaults_to_the_models(tagger):
    texts = support.random_texts(5, 20)
    assert (
        tagger.tag(texts) == tagger.tag(texts, domain="social") != tagger.tag(texts, domain="news")
    )


def test_mistakes_are_named(tagger):
    with pytest.raises(UserError, match=r"Unknown task 'nre'. Did you mean 'ner'\?"):
        tagger.tag(["a"], task="nre")
    with pytest.raises(UserError, match=r"Unknown domain 'law'.*news, social"):
        tagger.tag([], domain="law")
    with pytest.raises(TypeError, match=r"pass `\[text\]`"):
        tagger.tag("abc")
    with pytest.raises(TypeError, match=r"texts\[1\]` must be a str; received NoneType"):
        tagger.tag(["a", None])


def test_tiling_spans_of_a_word_model_keep_within_its_words():
    # As few spans as may be.
    model = support.with_weights(support.random_model("word"), crf_seg__bias=[0, 50, 0, -50])
    (spans,) = support.tagger_of(model).tag(["a-b c  d,e"], task="seg")
    assert [span.text for span in spans] == ["a-b", "c", "d,e"]


def test_a_span_is_a_frozen_dataclass_and_the_collector_is_left_as_it_was(tagger):
    span = tagger.tag(["a"], task="seg")[0][0]
    assert span == TaggedSpan("seg", 0, 1, "word", "a", 1.0) == pickle.loads(pickle.dumps(span))
    assert pickle.loads(b"ctfmtmd.model.tagger\nTaggedSpan\n.") is TaggedSpan
    with pytest.raises(dataclasses.FrozenInstanceError):
        span.start = 1
    assert gc.isenabled()


def test_threads_may_share_a_tagger_and_chunks_keep_the_order(tagger, monkeypatch):
    texts = support.random_texts(40, 90)
    whole = [places(spans) for spans in tagger.tag(texts)]
    monkeypatch.setattr(units, "CHARACTERS_PER_CHUNK", 300)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for tagged in pool.map(tagger.tag, [texts] * 8):
            assert [places(spans) for spans in tagged] == whole


@pytest.mark.parametrize("unit", ["char", "word"])
def test_int8_finds_nearly_the_same(tmp_path, unit):
    support.random_model(unit, rich=True).save(tmp_path)
    rough = pickle.loads(pickle.dumps(Tagger.load(tmp_path, precision="int8")))
    one, other = (
        {(n, s.task, s.start, s.end, s.label): s.score for n, row in enumerate(rows) for s in row}
        for rows in (
            each.tag(support.random_texts(60, 60)) for each in (Tagger.load(tmp_path), rough)
        )
    )
    assert len(both := one.keys() & other.keys()) > 0.97 * len(one)
    assert 0 < np.mean([abs(one[key] - other[key]) for key in both]) < 0.01
