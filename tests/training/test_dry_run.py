import json
import re

import pytest

from tests import support
from tfmtmd import train

NEWS = "--dataset=task=ner,domain=news,train=news"
LAW = "--dataset=task=ner,domain=law,train=law,split=2:1,test=test"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs `train` beside three small files, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    files = {
        "news": "李 B-PER\n白 I-PER\n来 O\n\n去 O\n京 I-LOC\n\n去 O\n京 O\n\n好 O\n",
        "law": "王 B-人名\n\n" + "法 O\n" * 17 + "\n王 B-人名\n",
        "test": "去 O\n京 B-LOC\n\n今 B-DATE\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content.encode())
    return lambda *args: (train.main(args), *capsys.readouterr())


def test_the_report(run):
    assert run("--dry_run", NEWS, LAW, "--window=16")[:2] == (0, REPORT)


def test_three_sentences_are_shown_around_their_spans_on_a_line_each(run, tmp_path):
    texts = [f"{'far ' * 30}{n}\nOslo{' far' * 30}" for n in range(9)]
    rows = (json.dumps({"text": text, "spans": [[122, 126, "LOC"]]}) for text in texts)
    (tmp_path / "long").write_text("\n".join(rows))
    report = run("--dry_run", "--dataset=task=ner,domain=a,train=long,dev=long")[1]
    assert re.findall(r"^    \.{3}.{28}(\d)\\n\[Oslo\]LOC.{56}\.{3}$", report, re.M) == [*"048"]


def test_a_word_list_that_matches_nothing_is_named(run, tmp_path):
    (tmp_path / "good").write_text("李白\n", "utf-8")
    (tmp_path / "idle").write_text("白李\n", "utf-8")
    log = run("--dry_run", NEWS, "--lexicon=idle", "--lexicon=good")[2]
    assert re.findall(r"(\w+) matches nothing in the training text", log) == ["idle"]


def test_its_hint_makes_the_labels_agree(run):
    report = run("--dry_run", NEWS, f"{LAW},relabel=DATE:O")[1]
    (hint,) = re.findall("give ner_law: (.*)", report)
    report = run("--dry_run", NEWS, f"{LAW},{hint}")[1]
    assert "In every training set: PER." in report
    assert "test is relabelled: 1 DATE dropped." in report
    assert "look alike" not in report


def test_labels_are_held_against_those_of_a_continued_model(run, tmp_path):
    (tmp_path / "old").mkdir()
    support.random_model().save(tmp_path / "old")
    report = run("--dry_run", "--init_from=old", LAW)[1]
    assert "In the model of --init_from: LOC, PER." in report
    assert "give ner_law: relabel=人名:PER" in report
    report = run("--dry_run", "--init_from=old", f"{NEWS},relabel=LOC:O,annotates=PER")[1]
    assert "! No dataset of domain news annotates LOC" in report
    assert "one domain" not in report


@pytest.mark.parametrize(("tags", "warned"), [("BESO", True), ("SOOO", False), ("BES?", False)])
def test_a_segmentation_with_gaps_is_warned_of(run, tmp_path, tags, warned):
    rows = zip("北京到了", tags, strict=True)
    (tmp_path / "news").write_bytes("".join(f"{x} {tag}\n" for x, tag in rows).encode())
    status, _, log = run("--dry_run", f"{NEWS},split=1:0")
    assert (status, "may leave gaps too" in log) == (0, warned)


def test_unknown_tokens_that_a_rule_settles_are_not_warned_of(run, tmp_path):
    (tmp_path / "news").write_bytes("李 B-PER\n白 ?\n来 O\n".encode())
    assert "read as unknown" in run("--dry_run", NEWS)[1]
    assert "read as unknown" not in run("--dry_run", f"{NEWS},relabel=?:O")[1]
    assert "full-width question mark" in run("--dry_run", f"{NEWS},relabel=PER:\uff1f")[2]


def test_it_touches_no_folder_and_joins_no_cluster(run, tmp_path, monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    status, report, _ = run("--dry_run", NEWS, "--model_dir=model", "--distribute=multi_worker")
    assert (status, report.endswith("Nothing was trained.\n")) == (0, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["law", "news", "test"]


@pytest.mark.parametrize(
    "flag",
    [
        f"{NEWS},test=missing",
        f"{NEWS},unlabelled=missing",
        f"{LAW},relabel=DAET:O",
        f"{NEWS},relabel=*:O",
        "--embeddings=law",
    ],
)
def test_what_stops_training_stops_it_alike(run, flag):
    refused = run("--dry_run", NEWS, flag)
    assert refused[:2] == (1, "")
    assert refused == run("--model_dir=model", NEWS, flag)


def test_spans_that_cut_words_are_counted_in_every_split(run, tmp_path):
    whole = json.dumps({"text": "in Oslo.", "label": [[3, 7, "LOC"]]}) + "\n"
    cut = json.dumps({"text": "Oslos", "label": [[0, 4, "LOC"], [4, 5, "LOC"]]}) + "\n"
    (tmp_path / "news").write_text(whole * 40 + cut)
    (tmp_path / "test").write_text(cut)
    report = run("--dry_run", f"{NEWS},split=1:0,test=test")[1]
    assert "none; train stands in" in report
    assert "2 span(s) of train cut a word, the first on line 41; widened" in report
    assert "1 span(s) of test have no word of their own, the first on line 1; they count" in report
    assert "The model reads words (--unit=word)." in report


REPORT = """\
ner_news (task ner, domain news)
  train  sentences 1 to 3 of news
  dev    sentences 4 to 4 of news
  test   none
  news: columns, utf-8; tokens in column 1, BIO tags in column 2.
    [李白]PER来
    去[京]LOC

                      train  dev
  sentences               3    1
  characters              7    1
  median length           2    1
  longest                 3    1
  over window (16)        0    0
  repeated                1    0
    with other spans      1    0
  also in train                0
  spans                   2    0
    LOC                   1    0
    PER                   1    0
  ! news: 1 span(s) break the BIO scheme, the first on line 6; repaired as conlleval reads them.

ner_law (task ner, domain law)
  train  sentences 1 to 2 of law
  dev    sentences 3 to 3 of law
  test   test
  law: columns, utf-8; tokens in column 1, BIO tags in column 2.
  test: columns, utf-8; tokens in column 1, BIO tags in column 2.
    [王]人名

                             train  dev  test
  sentences                      2    1     2
  characters                    18    1     3
  median length                  1    1     1
  longest                       17    1     2
  over window (16)               1    0     0
  repeated                       0    0     0
  also in train                       1     0
  also in train of ner_news      0    0     1
  spans                          1    1     2
    DATE                         0    0     1
    LOC                          0    0     1
    人名                         1    1     0
  ! Labels of test that training lacks, which count as missed: DATE.
  ! Labels of test that only another dataset trains: LOC.

Labels of task ner
  In every training set: none.
  only in some  ner_news  ner_law
  LOC                  1        0
  PER                  1        0
  人名                 0        1
  ! These datasets share a CRF, so each teaches it that the labels it lacks are wrong.
  ! Some look alike. If they mean the same, give ner_law: relabel=人名:PER

The next step: add --teacher=google-bert/bert-base-chinese, and give ner_news raw text of its kind \
as unlabelled=FILE. With 3 sentences, nothing else gains as much, and the model stays as fast.

The model reads characters (--unit=char). Nothing was trained.
"""
