"""A tagger among other Python code: pickles, streams, tokens, JSON and notebooks."""

import copy
import itertools
import json
import multiprocessing
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

from tests import support
from tests.conftest import ROOT
from tfmtmd import TaggedSpan, TaggedText, Tagger, UserError, read
from tfmtmd.tagging import tagger as tagger_module

CHARS = ROOT / "tests/stored/v2_char/run"
TEXTS = ["我们去哈尔滨看朋友", "", "今天下雨了北京"]


@pytest.fixture(scope="module")
def tagger():
    return Tagger.load(CHARS)


def test_a_pickle_holds_the_model_and_its_dictionary(tmp_path):
    shutil.copytree(CHARS, tmp_path / "run")
    tagger = Tagger.load(tmp_path / "run", dictionary=[("朋友", "LOC"), ("今天", "LOC", 2.5)])
    shutil.rmtree(tmp_path / "run")
    for twin in (pickle.loads(pickle.dumps(tagger)), copy.deepcopy(tagger)):
        assert twin.tag(TEXTS) == tagger.tag(TEXTS)
        assert repr(twin) == repr(tagger)
    assert "朋友" in [span.text for span in twin.tag(TEXTS, "ner")[0]]


def test_a_process_builds_a_tagger_once_however_often_it_is_sent(monkeypatch):
    built, build = [], tagger_module._predictor_of
    monkeypatch.setattr(tagger_module, "_predictor_of", lambda s: built.append(1) or build(s))
    one, other = (pickle.dumps(Tagger.load(CHARS)) for _ in range(2))
    for pickled in (one, other, one, one):
        pickle.loads(pickled)
    assert len(built) == 2


def test_a_pool_tags_as_one_process_does(tagger):
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        tagged = pool.map(tagger.tag, [[text] for text in TEXTS])
    assert tagged == [tagger.tag([text]) for text in TEXTS]
    assert [each[0].text for each in tagged] == TEXTS


def test_the_repr_says_what_it_is():
    shown = repr(Tagger.load(CHARS, dictionary={"朋友": "LOC"}))
    assert "'ner': ('LOC',)" in shown
    assert f"dictionary=<1 entries>, model_dir={str(CHARS)!r}" in shown


def test_a_stream_may_be_endless(tagger):
    tagged = tagger.stream(itertools.cycle(TEXTS), scores=False)
    assert list(itertools.islice(tagged, 3)) == tagger.tag(TEXTS, scores=False)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (pd.DataFrame({"text": TEXTS}), "not a whole DataFrame. Pass its column of texts"),
        ({"id": "text"}, r"not a whole dict. Pass its `values\(\)`"),
        ([("id", "text")], r"texts\[0\]` must be a str; received tuple"),
        ([{"text": "a"}], "received dict"),
        (pd.Series(["a", None]), r"texts\[1\]"),
    ],
)
def test_what_would_give_other_things_than_texts_is_refused(tagger, texts, message):
    with pytest.raises(TypeError, match=message):
        tagger.tag(texts)


def test_a_column_is_several_texts(tagger):
    assert tagger.tag(pd.Series(TEXTS)) == tagger.tag(np.array(TEXTS)) == tagger.tag(TEXTS)


@pytest.mark.parametrize("unit", ["word", "char"])
def test_offsets_count_given_tokens(unit):
    tagger = support.tagger_of(support.random_model(unit, rich=True))
    rows = [text.split() for text in support.random_texts(40, 60, "abA-7.  ")]
    rows += [[], [""], ["a", "", " ", "b c"]]
    tagged = tagger.tag([*rows, "ab a"], task="ner")
    assert tagged.pop() == tagger.tag(["ab a"], task="ner")[0]
    assert any(tagged)
    for tokens, spans in zip(rows, tagged, strict=True):
        assert [s.text for s in spans] == [" ".join(tokens[s.start : s.end]) for s in spans]
        assert all(a.end <= b.start for a, b in itertools.pairwise(spans))
        whole = spans.to_dict()
        assert [whole["text"][s["start"] : s["end"]] for s in whole["spans"]] == [
            span.text for span in spans
        ]


def test_chinese_tokens_are_read_without_spaces(tagger):
    [spans] = tagger.tag([["我们", "去", "哈尔滨"]], task="ner")
    assert [(s.start, s.end, s.text) for s in spans] == [(2, 3, "哈尔滨")]


@pytest.mark.parametrize(
    "dictionary", [{"朋友": "LOC"}, [("朋友", "LOC")], iter([["朋友", "ner:LOC", None]])]
)
def test_a_dictionary_from_memory_is_like_its_file(tmp_path, dictionary):
    (tmp_path / "names.tsv").write_bytes("朋友\tLOC\n".encode())
    wanted = Tagger.load(CHARS, dictionary=tmp_path / "names.tsv").tag(TEXTS)
    assert Tagger.load(CHARS, dictionary=dictionary).tag(TEXTS) == wanted


@pytest.mark.parametrize(
    ("dictionary", "error", "message"),
    [
        ({"a": "LOC", "b": "PLACE"}, UserError, "`dictionary`, entry 2: .*'PLACE'"),
        ([" "], UserError, "entry 1: the phrase is empty"),
        ({"a": 1}, TypeError, "entry 1: give a phrase"),
        (pd.DataFrame({"a": []}), TypeError, "received DataFrame"),
    ],
)
def test_a_bad_dictionary_is_named(dictionary, error, message):
    with pytest.raises(error, match=message):
        Tagger.load(CHARS, dictionary=dictionary)


def test_a_tagged_text_is_a_list_that_turns_into_training_data(tagger, tmp_path):
    [spans] = tagger.tag(TEXTS[:1], task="ner")
    assert spans == [TaggedSpan(**span.to_dict()) for span in spans] != []
    assert json.loads(spans.to_json()) == spans.to_dict()
    (tmp_path / "a.jsonl").write_bytes(spans.to_json().encode())
    [example] = read(tmp_path / "a.jsonl")
    assert (example.text, list(example.spans)) == (TEXTS[0], [(3, 6, "LOC", "哈尔滨")])


def test_a_notebook_shows_the_spans_and_the_text_stays_text():
    text = "<script>\n& Oslo"
    page = TaggedText([TaggedSpan("ner", 11, 15, '"><b>', "Oslo", 0.5)], text)._repr_html_()
    assert "&lt;script&gt;\n&amp; <mark" in page
    assert 'data-note="&quot;&gt;&lt;b&gt; 0.50">Oslo</mark>' in page
