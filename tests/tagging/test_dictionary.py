"""A user dictionary in `Tagger`, against enumeration and a plain search."""

import io
import json
import math
import random
import sys

import pytest

from tests import support
from tests.conftest import ROOT
from tests.tagging.test_readings import every_reading, places
from tfmtmd import Tagger, tag
from tfmtmd.dictionary.tables import read_dictionary
from tfmtmd.tagging.predictor import Predictor


@pytest.fixture(scope="module")
def chars():
    return support.random_model(window=16)


@pytest.fixture
def guided(tmp_path):
    def load(model, *lines):
        (tmp_path / "names.tsv").write_text("\n".join(lines), "utf-8")
        return Tagger(Predictor(model, read_dictionary(tmp_path / "names.tsv", model.config)))

    return load


def certain(spans):
    return [span.text for span in spans if span.score == 1]


def test_an_entry_with_a_space_is_one_word_and_other_text_is_unchanged(
    tmp_path, monkeypatch, capsys
):
    run, path = ROOT / "tests/stored/v2_char/run", tmp_path / "names.txt"
    path.write_text("Mate X\n")
    texts = ["买Mate X两台", "我们去哈尔滨看 Mate"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(texts).encode())))
    assert tag.main([f"--model_dir={run}", f"--dictionary={path}", "--task=seg"]) == 0
    words = json.loads(capsys.readouterr().out.splitlines()[0])["spans"]
    assert [(w["text"], w["score"]) for w in words[:2]] == [("买", pytest.approx(1)), ("Mate X", 1)]
    assert "".join(word["text"] for word in words) == texts[0]
    assert Tagger.load(run, dictionary=path).tag(texts[1:]) == Tagger.load(run).tag(texts[1:])


def test_a_server_is_refused_with_the_cure(capsys):
    assert tag.main(["--server=localhost:1", "--dictionary=names.txt"]) == 1
    assert "tfmtmd.export --dictionary=FILE" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("task", "text", "lines", "forced", "weights"),
    [
        ("seg", "a中文0中文", ["中文0"], [(1, 4, "word")], {}),
        ("seg", "a中文0中文", ["中文\t\t1.5"], [], {(1, 3, "word"): 1.5, (4, 6, "word"): 1.5}),
        ("seg", "中文中文a", ["中文\t\t-2"], [], {(0, 2, "word"): -2, (2, 4, "word"): -2}),
        ("seg", "a中文0文b", ["中文0\t\t3", "文\t\t1"], [], {(1, 4, "word"): 3, (4, 5, "word"): 1}),
        ("seg", "a中文0", ["a中文\t\t9", "a中\t\t1", "文0"], [(2, 4, "word")], {(0, 2, "word"): 1}),
        ("ner", "a中文b", ["中文\tPER"], [(1, 3, "PER")], {}),
        ("ner", "中 文a", ["中 文\tLOC\t4"], [], {(0, 3, "LOC"): 4}),
        (
            "ner",
            "a中文b",
            ["中文\tPER\t2", "中文\tLOC\t-1"],
            [],
            {(1, 3, "PER"): 2, (1, 3, "LOC"): -1},
        ),
    ],
)
def test_readings_scores_and_confidence_match_enumeration(
    chars, guided, task, text, lines, forced, weights
):
    odds = {
        spans: chance * math.exp(sum(weights.get(span, 0) for span in spans))
        for spans, chance in every_reading(chars, text, task).items()
        if set(forced) <= set(spans)
    }
    wanted = {s: odds[s] / sum(odds.values()) for s in sorted(odds, key=odds.get, reverse=True)}
    tagger = guided(chars, *lines)
    (readings,), (best,) = tagger.n_best([text], task, n=1000), tagger.tag([text], task)
    assert [places(reading.spans) for reading in readings] == list(wanted)
    assert [r.score for r in readings] == pytest.approx(list(wanted.values()), rel=1e-4)
    assert best == list(readings[0].spans)
    for span in {span for reading in readings for span in reading.spans}:
        share = sum(p for spans, p in wanted.items() if places([span])[0] in spans)
        assert span.score == pytest.approx(share, rel=1e-4)

    def outside(unit):
        return sum(p for spans, p in wanted.items() if not any(a <= unit < b for a, b, _ in spans))

    left = [unit for unit in range(len(text)) if not any(s.start <= unit < s.end for s in best)]
    least = min([*map(outside, left), *(span.score for span in best)])
    assert tagger.confidence([text], task) == pytest.approx([least], rel=1e-4)


def test_weights_change_no_text_without_a_match(chars, guided):
    texts = support.random_texts(20, 60)
    tagged = guided(chars, "无关\tPER\t5", "无关\t\t5").tag(texts)
    for ours, plain in zip(tagged, Tagger(Predictor(chars)).tag(texts), strict=True):
        assert places(ours) == places(plain)
        assert [s.score for s in ours] == pytest.approx([s.score for s in plain], abs=1e-5)


def test_the_leftmost_longest_matches_hold_across_windows_and_never_across_texts(chars, guided):
    chance = random.Random(0)
    texts = support.random_texts(60, 70, "中文字")
    phrases = {"".join(chance.choices("中文字", k=chance.randint(2, 5))) for _ in range(25)}
    phrases.add(max(texts, key=len)[:40])  # Longer than two windows.
    tagger = guided(chars, *(f"{phrase}\tLOC" for phrase in sorted(phrases)))
    for text, spans, (reading,) in zip(
        texts, tagger.tag(texts, "ner"), tagger.n_best(texts, "ner", n=1), strict=True
    ):
        wanted, start = [], 0
        while start < len(text):
            length = max((len(p) for p in phrases if text.startswith(p, start)), default=0)
            wanted += [(start, start + length, "LOC")] * (length > 0)
            start += length or 1
        for found in (spans, reading.spans):
            assert list(places(s for s in found if s.score == 1)) == wanted


def test_a_weight_holds_at_every_place_among_the_windows(chars, guided):
    texts = ["，" * before + "中文" + "，" * 20 for before in range(32)]
    for before, spans in enumerate(guided(chars, "中文\tPER\t50").tag(texts, "ner")):
        assert (before, before + 2, "PER") in places(s for s in spans if s.score > 0.99)


def test_a_span_that_is_cut_at_a_seam_keeps_a_probability(chars, guided):
    texts = support.random_texts(60, 70, "中文")
    tagger = guided(chars, "中文中\t\t2", "文文\t\t-2", "中中中\tLOC\t2", "文中\tPER\t1")
    assert min(span.score for spans in tagger.tag(texts) for span in spans) > 0


def test_o_keeps_every_span_off_a_phrase(chars, guided):
    (spans,) = guided(chars, "中文\tLOC", "中文字\tO").tag(["中文，中文字"], "ner")
    assert certain(spans) == ["中文"]
    assert max(span.end for span in spans) <= 3


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("买ＭＡＴＥ\u3000x两台", ["ＭＡＴＥ\u3000x"]),
        ("Mate X2 teammate x Mate Xé Mate Xｓ", []),
        ("360，３６０，125，1360，2.360，360.5，.360.", ["360", "３６０", "360"]),
        ("c++x", ["c++"]),
        ("서울에서", ["서울"]),
    ],
)
def test_characters_match_as_normalised_but_in_no_longer_word(chars, guided, text, found):
    tagger = guided(chars, *(f"{phrase}\tLOC" for phrase in ("Mate X", "360", "C++", "서울")))
    assert certain(tagger.tag(["a", text, "7"], "ner")[1]) == found


def test_a_word_model_matches_whole_words_however_they_are_spaced(guided):
    tagger = guided(support.random_model("word"), "IL-2\tLOC", "new york\tLOC")
    (spans,) = tagger.tag(["IL - 2 IL-23 IL-3 newyork ne wyork New  York new yorker"], "ner")
    assert certain(spans) == ["IL - 2", "New  York"]
