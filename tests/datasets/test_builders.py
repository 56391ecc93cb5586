"""Each builder on tiny files that have its corpus's quirks."""

import zipfile
from importlib import resources
from unittest.mock import Mock

import pytest

from tfmtmd.errors import UserError
from tfmtmd.text.spans import Sentence, Span, labels_of
from tfmtmd_datasets.sample import sample_dataset_builder

SPLITS = ("train", "dev", "test")
WEIBO_ORIGINAL = [f"weibo_ner/weiboNER.conll.{split}" for split in SPLITS]
WEIBO_REVISED = [f"weibo_ner/weiboNER_2nd_conll.{split}" for split in SPLITS]
UNER = [f"uner_gsdsimp/zh_gsdsimp-ud-{split}.iob2" for split in SPLITS]


def rows(*sentences):
    """Makes a column file of sentences written as `token/tag token/tag`."""
    text = "".join(s.replace(" ", "\n").replace("/", "\t") + "\n\n" for s in sentences)
    return text.encode("utf-8", "surrogatepass")


def words(text):
    return Sentence.from_words(text.split())


@pytest.mark.parametrize("domain", ["news", "social"])
def test_sample_is_cut_by_position_and_its_tasks_share_the_text(prepare, read, sizes, domain):
    lines = (resources.files("tfmtmd_datasets.sample") / f"{domain}.txt").read_text("utf-8")
    seg, ner = prepare(f"sample/seg_{domain}", None), prepare(f"sample/ner_{domain}", None)
    tenth = lines.count("\n") // 10
    assert sizes(ner) == {"train": lines.count("\n") - 2 * tenth, "dev": tenth, "test": tenth}

    segmented = [sentence for split in SPLITS for sentence in read(seg, split)]
    named = [sentence for split in SPLITS for sentence in read(ner, split)]
    assert labels_of(named) == {"PER", "LOC", "ORG"}
    for line, cut, sentence in zip(lines.splitlines(), segmented, named, strict=True):
        assert (sentence.text, sentence.tokens) == (cut.text, ())
        names = {s.start: "{" for s in sentence.spans}
        labels = {s.end: "}" + s.label for s in sentence.spans}
        marked = (
            names.get(s.start, "") + cut.text[s.start : s.end] + labels.get(s.end, "")
            for s in cut.spans
        )
        assert " ".join(marked) == line


@pytest.mark.parametrize("line", ["{海边 小镇 很 静", "{海边}镇 很 静", "{}LOC 很 静"])
def test_sample_refuses_a_malformed_entity(put, manual, examples, monkeypatch, line):
    put(f"很 静\n{line}\n", "news.txt")
    monkeypatch.setattr(sample_dataset_builder, "resources", Mock(files=lambda _: manual))
    with pytest.raises(UserError, match=r"news\.txt, line 2"):
        examples("sample")


@pytest.mark.parametrize(
    ("name", "spans"),
    [
        ("weibo_ner", [(1, 3, "LOC"), (5, 6, "LOC"), (6, 8, "PER"), (8, 9, "ORG")]),
        (
            "weibo_ner/original_all",
            [
                (1, 3, "GPE.NAM"),
                (4, 5, "PER.NOM"),
                (5, 6, "LOC.NAM"),
                (6, 8, "PER.NAM"),
                (8, 9, "ORG.NAM"),
            ],
        ),
    ],
)
def test_weibo_labels(put, prepare, read, name, spans):
    message = (
        "#/O 苏/B-GPE.NAM 州/I-GPE.NAM #/O 姐/B-PER.NOM 湖/B-LOC.NAM "
        "阿/I-PER.NAM 芳/I-PER.NAM 社/B-ORG.NAM"
    )
    put(rows(message), *WEIBO_ORIGINAL)
    assert read(prepare(name), "dev") == [Sentence("#苏州#姐湖阿芳社", tuple(spans))]


def test_weibo_surrogate_halves_become_one_code_point(put, prepare, read):
    high, low = "\ud83d", "\ude00"
    messages = (
        f"{high}/O {low}/O {high}/O {low}/O 阿/B-PER.NAM {high}/I-PER.NAM {low}/I-PER.NAM 来/O",
        f"{low}/O {high}/O {high}/O {low}/O {low}/O 苏/B-GPE.NAM {high}/O",
    )
    put(rows(*messages), *WEIBO_ORIGINAL)
    assert read(prepare("weibo_ner"), "train") == [
        Sentence("😀😀阿😀来", (Span(2, 4, "PER"),)),
        Sentence("\ufffd\ufffd😀\ufffd苏\ufffd", (Span(4, 5, "LOC"),)),
    ]


@pytest.mark.parametrize(("config", "label"), [("revised", "LOC"), ("revised_all", "GPE.NAM")])
def test_revised_weibo_tokens_lose_their_position(put, prepare, read, config, label):
    put(rows("#0/O 310/O 00/O \ufffd\ufffd0/O 苏0/B-GPE.NAM 州1/I-GPE.NAM"), *WEIBO_REVISED)
    assert read(prepare(f"weibo_ner/{config}"), "test") == [
        Sentence("#30\ufffd苏州", (Span(4, 6, label),))
    ]


def test_weibo_treebank(put, prepare, read):
    lines = [f"{n}\t{word}\t_\tNN\tNN\t_\t0\t_\t_\t_\n" for n, word in enumerate(["#", "周末"], 1)]
    put("".join(lines), *(f"weibo_seg/{split}.conll" for split in SPLITS))
    assert read(prepare("weibo_seg"), "test") == [
        Sentence("#周末", (Span(0, 1, "word"), Span(1, 3, "word")))
    ]


def test_nlpcc_keeps_its_own_dev_and_has_no_test(put, prepare, read, sizes):
    put("周末 加班\n又 下雨\n", "nlpcc2016-word-seg-train.dat")
    put("想 睡觉\n", "weibo_seg/nlpcc2016-wordseg-dev.dat")
    builder = prepare("weibo_seg/nlpcc2016")
    assert sizes(builder) == {"train": 2, "dev": 1}
    assert read(builder, "dev") == [words("想 睡觉")]
    assert builder.missing_split_advice("test") == (
        "weibo_seg/nlpcc2016 has no test split. Choose from: train, dev."
    )


def test_sighan2006_holds_out_the_last_tenth(put, prepare, read, sizes):
    put(rows(*["雨/O"] * 18, "甲/B-PER 乙/B-PER", "去/O 苏/B-LOC 州/I-LOC"), "msra_train_bio")
    put(rows("晴/O"), "msra_test_bio")
    builder = prepare("sighan2006")
    assert sizes(builder) == {"train": 18, "dev": 2, "test": 1}
    assert read(builder, "dev") == [
        Sentence("甲乙", (Span(0, 1, "PER"), Span(1, 2, "PER"))),
        Sentence("去苏州", (Span(1, 3, "LOC"),)),
    ]
    assert read(builder, "test") == [Sentence("晴")]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig"])
def test_peoples_daily_loses_ids_tags_and_brackets(put, prepare, read, sizes, encoding):
    text = (
        "19980199-01-001-001/m  [湖畔/n  书店/n]nt  开张/v  ３/m  天/q  \r\r\n"
        "\r\n"
        "19980199-01-001-002/m  \r\n"
        "19980199-01-001-003/m  [/w  1/2/m  ]/w  为{wei4}/p  茶/Ng  \r\n"
        "19980199-01-001-004/m  完/v  \r\n"
    )
    put(text.encode(encoding), "peoples_daily/199801.txt")
    builder = prepare("peoples_daily")
    assert sizes(builder) == {"train": 2, "dev": 1}
    assert read(builder, "train") == [words("湖畔 书店 开张 ３ 天"), words("[ 1/2 ] 为 茶")]
    assert "has no test split" in builder.missing_split_advice("test")


@pytest.mark.parametrize(
    ("config", "gold"),
    [
        ("pku", "sighan2005/pku_test_gold.utf8"),
        ("msr", "icwb2-data/gold/msr_test_gold.utf8"),
        ("cityu", "sighan2005/gold/cityu_test_gold.utf8"),
        ("as", "sighan2005/icwb2-data/gold/as_testing_gold.utf8"),
    ],
)
def test_sighan2005_prepares_its_gold_alone(put, prepare, read, sizes, config, gold):
    put("\ufeff山路\u3000很  陡 \r\n\r\n", gold)
    builder = prepare(f"sighan2005/{config}")
    assert sizes(builder) == {"test": 1}
    assert read(builder, "test") == [words("山路 很 陡")]


def test_sighan2005_reads_the_archive(manual, prepare, read, sizes):
    with zipfile.ZipFile(manual / "icwb2-data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("icwb2-data/training/as_training.utf8", "山路 很 陡\n" * 10)
        archive.writestr("icwb2-data/gold/as_testing_gold.utf8", "雨 停 了\n")
    builder = prepare("sighan2005/as")
    assert sizes(builder) == {"train": 9, "dev": 1, "test": 1}
    assert read(builder, "test") == [words("雨 停 了")]
    with pytest.raises(UserError, match=r"needs pku_training\.utf8, pku_test_gold\.utf8"):
        prepare("sighan2005/pku")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-30], lambda data: data.replace(b"rain", b"snow")]
)
def test_sighan2005_reports_a_damaged_archive(manual, prepare, damage):
    path = manual / "icwb2-data.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("icwb2-data/gold/pku_test_gold.utf8", "no rain\n")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=r"icwb2-data\.zip.* is damaged"):
        prepare("sighan2005")


def uner(text):
    tagged = ["Ann\tB-PER", "Lee\tI-PER", "在\tO", "A\tB-LOC", "-\tI-LOC", "2\tI-LOC", "等车\tO"]
    body = "".join(f"{number}\t{row}\t-\t-\n" for number, row in enumerate(tagged, 1))
    return f"# newdoc id = d\n# sent_id = d-1\n# text = {text}\n{body}\n"


def test_uner_keeps_the_spaces_of_the_written_text(put, prepare, read):
    put(uner("Ann Lee 在A-2等车"), *UNER)
    tokens = ((0, 3), (4, 7), (8, 9), (9, 10), (10, 11), (11, 12), (12, 14))
    assert read(prepare("uner_gsdsimp"), "dev") == [
        Sentence("Ann Lee 在A-2等车", (Span(0, 7, "PER"), Span(9, 12, "LOC")), tokens)
    ]
    assert read(prepare("uner_gsdsimp/seg"), "dev") == [words("Ann Lee 在 A - 2 等车")]


def test_uner_refuses_a_text_of_other_words(put, prepare):
    put(uner("Ann Lee 在等车"), *UNER)
    with pytest.raises(UserError, match=r"train\.iob2, line 4: the line above"):
        prepare("uner_gsdsimp")
