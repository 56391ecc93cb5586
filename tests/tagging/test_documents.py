"""What a tagger makes of paragraphs, sentences and very long texts."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

from tests import support
from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging import decoder, network
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.tagging.tagger import Tagger
from tfmtmd.text.tagset import Tagset


def greedy(unit, rich=True):
    """Finds entities as long as it may."""
    model = support.random_model(unit, rich=rich)
    bias = [
        {"B": 50, "I": 100, "E": 50}.get(name[0], 0) for name in model.config.heads["ner"].names
    ]
    return support.with_weights(model, crf_ner__bias=bias)


def entities(model, text):
    return [span.text for span in support.tagger_of(model).tag([text], task="ner")[0]]


@pytest.mark.parametrize("unit", ["word", "char"])
def test_no_span_crosses_a_blank_line_but_one_may_cross_a_line_end(unit):
    text = "Toronto Ontario\n\nAbstract\nWe study speech\r\n \r\nMachine Translation"
    wanted = ["Toronto Ontario", "Abstract\nWe study speech", "Machine Translation"]
    assert entities(greedy(unit), text) == wanted
    assert entities(greedy(unit, rich=False), text) == [text]  # As in older models.


def test_no_entity_starts_with_a_full_stop_unless_a_word_does():
    model = support.random_model("word", rich=True)
    bias = [100 * name.startswith("S") for name in model.config.heads["ner"].names]
    model = support.with_weights(model, crf_ner__bias=bias)
    assert entities(model, "see e.g. ACL") == ["see", "e", "g", "ACL"]
    assert entities(model, "see .NET") == ["see", ".", "NET"]


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_a_document_is_tagged_as_its_sentences_are(gap):
    tagger = support.tagger_of(support.random_model("word", rich=True))
    sentences = [f"Ab {text} abcde." for text in support.random_texts(20, 30, "ab 7,")]
    alone = [span for spans in tagger.tag(sentences, task="ner") for span in spans]
    [joined] = tagger.tag([gap.join(sentences)], task="ner")
    assert [(s.text, s.label) for s in joined] == [(s.text, s.label) for s in alone] != []
    assert [s.score for s in joined] == pytest.approx([s.score for s in alone], abs=1e-4)


@pytest.mark.parametrize("unit", ["word", "char"])
def test_the_readings_of_a_document_are_the_best_pairs_of_its_paragraphs(unit):
    tagger, parts = support.tagger_of(support.random_model(unit, rich=True)), ["ab a", "b 7 b"]
    first, second = tagger.n_best(parts, "ner", n=8)
    wanted = sorted((a.score * b.score for a in first for b in second), reverse=True)[:8]
    [found] = tagger.n_best(["\n\n".join(parts)], "ner", n=8)
    assert [reading.score for reading in found] == pytest.approx(wanted, rel=1e-3)


def test_a_forced_phrase_may_cross_sentences_but_not_paragraphs():
    model = support.random_model("word", rich=True)
    tagger = support.tagger_of(model, {"Hello. Goodbye": "PER"})
    within, across = tagger.tag(["a Hello. Goodbye b", "a Hello.\n\nGoodbye b"], task="ner")
    assert ("Hello. Goodbye", "PER", 1) in [(s.text, s.label, s.score) for s in within]
    assert not any("\n" in span.text for span in across)


def with_labels(count):
    model = support.in_one_domain(support.random_model(window=64))
    tagset = Tagset(tuple(f"L{number}" for number in range(count)))
    config = dataclasses.replace(model.config, heads=model.config.heads | {"ner": tagset})
    size, chance = len(tagset.names), np.random.default_rng(0)
    shapes = {"kernel": (12, size), "transitions": (size, size)}
    weights = {
        f"crf_ner/{name}": chance.normal(size=shapes.get(name, size)).astype(np.float32)
        for name in ("kernel", "transitions", "bias", "starts", "ends")
    }
    return Tagger(Predictor(StoredModel(config, model.weights | weights)))


def test_memory_does_not_grow_with_labels_times_length(monkeypatch):
    tagger, text = with_labels(250), "".join(support.random_texts(30, 100))
    wanted = tagger.tag([text[:200]], task="ner")
    for module in (decoder, network):
        monkeypatch.setattr(module, "MOST_SCORES", 1 << 15)
    assert tagger.tag([text[:200]], task="ner") == wanted

    peaks = []
    for length in (200, 1000):
        tracemalloc.start()
        [spans] = tagger.tag([text[:length]], task="ner")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert spans[-1].end > length - 10
    assert (peaks[1] - peaks[0]) / 800 < 1000  # One float for each tag would be four times that.
