"""The parsers on the real files. Writing the large ones out as well would take a minute."""

import collections
import hashlib

import pytest
import tensorflow_datasets as tfds

from tfmtmd.text.spans import Sentence, Span, labels_of


@pytest.fixture
def parse(corpora, examples):
    def sentence(example):
        spans, tokens = example["spans"].values(), example["tokens"].values()
        return Sentence(example["text"], tuple(map(Span, *spans)), tuple(zip(*tokens, strict=True)))

    def parse(name, *splits, manual_dir=corpora):
        read = examples(name, manual_dir)
        return [sentence(example) for split in splits for example in read[split]]

    return parse


@pytest.mark.parametrize("name", ["weibo_ner", "weibo_seg", "uner_gsdsimp"])
def test_checksums(corpora, name):
    for url, info in tfds.builder_cls(name).url_infos.items():
        data = (corpora / name / url.rpartition("/")[2]).read_bytes()
        assert (info.size, info.checksum) == (len(data), hashlib.sha256(data).hexdigest())


@pytest.mark.parametrize(
    ("name", "counts", "labels"),
    [
        ("weibo_ner/original", (1350, 270, 270), {"PER", "LOC", "ORG"}),
        ("weibo_ner/revised", (1350, 270, 270), {"PER", "LOC", "ORG"}),
        ("weibo_seg/treebank", (813, 95, 92), {"word"}),
        ("uner_gsdsimp/ner", (3997, 500, 500), {"PER", "LOC", "ORG"}),
    ],
)
def test_corpora_that_download(corpora, prepare, parse, read, sizes, name, counts, labels):
    builder = prepare(name, corpora)
    assert sizes(builder) == dict(zip(("train", "dev", "test"), counts, strict=True))
    sentences = read(builder, "test")
    assert sentences == parse(name, "test")
    assert labels_of(sentences) == labels


def test_weibo_emoji_are_whole(parse):
    text = "".join(sentence.text for sentence in parse("weibo_ner", "test"))
    assert sum(character > "\uffff" for character in text) == 8


def test_uner_text_is_as_written(corpora, parse):
    lines = (corpora / "uner_gsdsimp/zh_gsdsimp-ud-test.iob2").read_text("utf-8").splitlines()
    sentences = parse("uner_gsdsimp/ner", "test")
    assert [f"# text = {s.text}" for s in sentences] == [x for x in lines if x[:6] == "# text"]
    for sentence, cut in zip(sentences, parse("uner_gsdsimp/seg", "test"), strict=True):
        assert [sentence.text[start:end] for start, end in sentence.tokens] == cut.mentions()


@pytest.mark.parametrize(("config", "count"), [("pku", 1944), ("cityu", 1492), ("as", 14429)])
def test_sighan2005_gold(parse, config, count):
    sentences = parse(f"sighan2005/{config}", "test")
    assert len(sentences) == count
    assert not set("".join(s.text for s in sentences)) & set(" \u3000\ufeff\r")


def test_sighan2006_gold(corpora, put, manual, parse):
    put((corpora / "sighan2006/msra_test_bio").read_bytes(), "msra_test_bio")
    put("雨 O\n\n雪 O\n", "msra_train_bio")  # The real one takes ten times as long.
    sentences = parse("sighan2006", "test", manual_dir=manual)
    assert (len(sentences), max(len(s.text) for s in sentences)) == (3442, 2427)
    labels = collections.Counter(span.label for s in sentences for span in s.spans)
    assert labels == {"PER": 1973, "LOC": 2886, "ORG": 1331}


def test_peoples_daily(parse):
    paragraphs = parse("peoples_daily", "train", "dev")
    assert (len(paragraphs), max(len(p.text) for p in paragraphs)) == (19484, 1019)
    assert not any(character.isascii() for character in set("".join(p.text for p in paragraphs)))


def totals(splits):
    """Returns the number of examples and of spans in train, dev and test."""
    return [
        (len(splits[split]), sum(len(example["spans"]["start"]) for example in splits[split]))
        for split in ("train", "dev", "test")
    ]


def test_genia_and_jnlpba_train_on_nothing_that_either_tests(corpora, examples):
    five, pos, jnlpba = (examples(name, corpora) for name in ("genia", "genia/pos", "jnlpba"))
    assert totals(five) == [(15093, 42675), (1602, 4008), (1739, 4595)]
    assert totals(jnlpba) == [(15569, 42537), (1620, 3945), (3856, 8662)]
    ids, pos_ids, jnlpba_ids = (
        {split: {example["document"] for example in own} for split, own in splits.items()}
        for splits in (five, pos, jnlpba)
    )
    assert ids == pos_ids == jnlpba_ids | {"test": ids["test"]}
    parts = [*ids.values(), jnlpba_ids["test"]]
    assert sum(map(len, parts)) == len(set().union(*parts))


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", [(1880, 2598), (235, 343), (235, 347)]),
        ("es", [(4040, 5319), (504, 662), (504, 677)]),
    ],
)
def test_mitchell2013(corpora, examples, language, expected):
    assert totals(examples(f"mitchell2013/{language}", corpora)) == expected


def test_yelp(corpora, examples):
    assert [len(own) for own in examples("yelp", corpora).values()] == [6833, 853, 853]
