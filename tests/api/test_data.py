"""`read`, `Example`, `Dataset` and `Tagger.evaluate`, none of which needs TensorFlow."""

import dataclasses
import json
import pickle

import numpy as np
import pytest

import tfmtmd
from tests import support
from tfmtmd import Dataset, Example, Tagger, UserError
from tfmtmd.corpus.splits import Corpus

TEXT = "Ada lived in London ."
SPANS = [(0, 3, "PER"), (13, 19, "LOC")]
CONLL = "Ada B-PER\nlived O\nin O\nLondon B-LOC\n. O\n"


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "data").write_bytes(text.encode(encoding))
        return tmp_path / "data"

    return write


def sentences(data, **keys):
    return Corpus(Dataset("ner", "news", test=data, **keys)).test


def test_a_file_gives_examples_whose_spans_have_their_text(write):
    (example,) = tfmtmd.read(write(CONLL))
    assert example == Example(TEXT, SPANS[::-1]) == pickle.loads(pickle.dumps(example))
    span = example.spans[1]
    assert (span.start, span.end, span.label, span.text) == (13, 19, "LOC", "London")


def test_the_keywords_are_the_reading_keys(write):
    path = write("B-人名 李\nI-人名 白\nB-日期 今\n", "gbk")
    keys = {"encoding": "gbk", "token_column": 2, "tag_column": 1}
    for rules in ("人名:PER,日期:O", {"人名": "PER", "日期": None}):
        assert tfmtmd.read(path, relabel=rules, **keys) == [Example("李白今", [(0, 2, "PER")])]
    with pytest.raises(UserError, match=r"Unknown keyword 'encodng'. Did you mean 'encoding'"):
        tfmtmd.read(path, encodng="gbk")


def test_spans_that_name_their_task_are_chosen_by_it(write):
    spans = [{"task": task, "start": 0, "end": 3, "label": task.upper()} for task in ("ner", "pos")]
    path = write(json.dumps({"text": TEXT, "spans": spans}))
    assert tfmtmd.read(path, task="pos") == [Example(TEXT, [(0, 3, "POS")])]
    with pytest.raises(UserError, match=r"ner, pos"):
        tfmtmd.read(path)


@pytest.mark.parametrize(
    "data",
    [
        [Example(TEXT, SPANS)],
        [(TEXT, SPANS)],
        [[TEXT, [[np.int64(a), np.int32(b), np.str_(label)] for a, b, label in SPANS]]],
        [(TEXT, [tfmtmd.TaggedSpan("ner", a, b, x, TEXT[a:b], 0.5) for a, b, x in SPANS])],
        [dataclasses.asdict(Example(TEXT, SPANS))],
        [(TEXT, [{"start": a, "end": b, "label": label} for a, b, label in SPANS])],
        [{"text": TEXT, "label": SPANS}],
        [{"tokens": TEXT.split(), "tags": ["B-PER", "O", "O", "B-LOC", "O"]}],
        ((TEXT, SPANS) for _ in "a"),
    ],
)
def test_every_form_gives_the_same_example(data):
    assert tfmtmd.read(data) == [Example(TEXT, SPANS)]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("IL-2 B-G\nbinds O\n", {}),
        ("a B-X\nb ?\nc I-Y\nd O\n", {}),
        (CONLL, {"annotates": ["PER", "LOC"]}),
        ("北京 欢迎 你\n", {}),
    ],
)
def test_examples_keep_all_that_their_file_said(write, text, keys):
    """That is its tokens, the edges that it leaves open, and the labels that it looked for."""
    path = write(text)
    assert sentences(tfmtmd.read(path, **keys)) == sentences(path, **keys)
    if not keys:
        assert sentences([(TEXT, SPANS), *tfmtmd.read(path)])[1:] == sentences(path)


def test_a_changed_example_is_read_as_it_now_stands(write):
    (example,) = tfmtmd.read(write(CONLL))
    changed = dataclasses.replace(example, spans=example.spans[:1])
    assert sentences([changed])[0].mentions() == ["Ada"]
    with pytest.raises(UserError, match="is of 'Ada', but the text has 'So '"):
        dataclasses.replace(example, text=f"So {TEXT}")


def test_a_copy_keeps_the_labels_that_were_looked_for(write):
    (example,) = tfmtmd.read(write(CONLL), annotates="PER,LOC")
    copies = [dataclasses.replace(example, spans=()), dataclasses.asdict(example), example]
    assert [each.annotates for each in sentences(copies)] == [{"PER", "LOC"}] * 3


def test_the_spans_of_a_tagger_are_chosen_by_their_task():
    spans = [tfmtmd.TaggedSpan(task, 0, 3, task.upper(), "Ada", 1.0) for task in ("ner", "pos")]
    assert tfmtmd.read([(TEXT, spans)], task="pos") == [Example(TEXT, [(0, 3, "POS")])]
    with pytest.raises(UserError, match=r"of the tasks \['ner', 'pos'\]"):
        tfmtmd.read([(TEXT, spans)])


def test_a_keyword_that_cannot_apply_is_refused(write):
    with pytest.raises(UserError, match="a format or a column does not apply"):
        tfmtmd.read(tfmtmd.read(write(CONLL)), format="words")


@pytest.mark.parametrize(
    "content",
    [
        '{"tokens": ["a", "b"], "ner_tags": [1, 0]}',
        json.dumps(
            {"text": "ab", "spans": [{"task": t, "start": 0, "end": 1, "label": "X"} for t in "ab"]}
        ),
        "李白 B-PER",
    ],
)
def test_a_readers_advice_names_no_flag(write, content):
    with pytest.raises(UserError, match=r"relabel=|task=|tag_column=|encoding=NAME") as caught:
        tfmtmd.read(write(content, "gbk"))
    assert "--" not in str(caught.value)
    assert len(caught.traceback) < 5


def test_what_is_left_out_in_memory_is_warned_of(caplog):
    assert tfmtmd.read([(TEXT, []), (TEXT, [*SPANS, (1, 2, "X")])])[1] == Example(TEXT, SPANS)
    assert (
        "data: 1 span(s) overlap an earlier or a longer one, the first in example 1" in caplog.text
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "data is an empty list"),
        (None, "must be a path or a list; received None"),
        ({"text": TEXT}, "must be a path or a list"),
        ([TEXT], "example 0: 'Ada lived.* is not an Example"),
        (
            [(TEXT, SPANS), (TEXT, [(13, 99, "LOC")])],
            r"example 1: The span \(13, 99.*21 characters",
        ),
        ([(TEXT, [(3, 3, "X")])], "end is exclusive"),
        ([(TEXT, [(0, 3)])], r"A span is \(start, end, label\); received \(0, 3\)"),
        ([(TEXT, [(0.0, 3.0, "PER")])], "A span is"),
        ([(TEXT, {"entities": SPANS})], "Spans are a list of"),
        ([(TEXT.split(), ["O"] * 5)], "text must be a string"),
        ("nowhere.conll", "Cannot read nowhere.conll"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(UserError, match=message):
        tfmtmd.read(data)


def test_examples_that_looked_for_different_labels_are_not_mixed(write):
    partial = tfmtmd.read(write(CONLL), annotates="PER,LOC")
    with pytest.raises(UserError, match="different annotates="):
        sentences([*partial, (TEXT, SPANS)])


def test_python_values_make_the_dataset_of_their_flag(tmp_path):
    dataset = Dataset(
        *("ner", "law"),
        train=tmp_path / "a",
        split=[8, 1, 1],
        sample=np.float32(0.5),
        relabel={"a:b": "X", 3: "O"},
        annotates={"X", "Y,Z"},
    )
    flag = f"task=ner,domain=law,train={tmp_path}/a,split=8:1:1,sample=.5,relabel=a%3Ab:X,3:O"
    assert dataset == Dataset.parse(f"{flag},annotates=X,Y%2CZ") == Dataset.parse(str(dataset))
    assert "train=<1 in memory>" in repr(Dataset("ner", "law", train=[(TEXT, SPANS)]))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lr": "0.1"}, "lr must be a number; received '0.1'"),
        ({"task": 5}, "task must be a string"),
        ({"split": 0.8}, "split must be the shares"),
        ({"dev": []}, "dev is an empty list"),
        ({"annotates": []}, "annotates is empty"),
        ({"relabel": ["A:B"]}, "relabel must be a string"),
        ({"dev": "year=2026,lang=en/a"}, "cannot be recorded.*tfmtmd.read"),
    ],
)
def test_a_bad_argument_is_named(keys, message):
    with pytest.raises(UserError, match=message):
        Dataset(**{"task": "ner", "domain": "law", "train": "a"} | keys)


def test_a_tagger_scores_its_own_spans_in_full_and_others_less(tmp_path):
    support.random_model().save(tmp_path)
    tagger, texts = Tagger.load(tmp_path), support.random_texts(30, 20, "abcdef中文")
    assert tagger.labels == {"seg": ("word",), "ner": ("LOC", "PER")}
    own = [pair for pair in zip(texts, tagger.tag(texts, "ner", "news"), strict=True) if pair[0]]
    assert tagger.evaluate(own, "ner", "news")["f1"] == 100
    assert 0 < tagger.evaluate(own, "ner", "news", relabel="LOC:O")["precision"] < 100
    assert tagger.evaluate(own, task="ner")["f1"] < 100
    with pytest.raises(UserError, match=r"several tasks. Give task="):
        tagger.evaluate(own)
    with pytest.raises(TypeError, match="not a whole dict"):
        tagger.tag({"id": "text"})
    with pytest.raises(UserError, match="Unknown domain 'law'"):
        tagger.evaluate(own, "ner", "law")
