import json
import os
import shutil
from pathlib import Path

import pytest

from tests.report.reading import parse, rows, stacks, text
from tfmtmd import Tagger, evaluate
from tfmtmd.kernels.crf import Chain
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text.spans import Sentence

STORED = Path(__file__).parents[1] / "stored"
DATASETS = [
    "--dataset=task=seg,domain=news,test=seg.txt",
    "--dataset=task=ner,domain=social,test=ner.conll",
]
MODEL = [f"--model_dir={STORED}/v2_char/run", *DATASETS]
BASELINE = f"--baseline={STORED}/v1_char/run"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("seg.txt", "ner.conll"):
        shutil.copy(STORED / "v2_char" / name, tmp_path)


@pytest.fixture
def run(capsys):
    def run(*args):
        assert evaluate.main(args) == 0
        return capsys.readouterr().out

    return run


def test_the_page_has_the_printed_scores_and_repeats_exactly(run, tmp_path):
    printed, path = run(*MODEL), tmp_path / "new" / "a.html"
    assert run(*MODEL, f"--report={path}") == printed
    body = parse(source := path.read_text("utf-8"))
    wanted = [line.split() for line in printed.splitlines()[1:]]
    assert [[*row[1:4], *row[5:7]] for row in rows(body, "scores totalled")] == [
        [*row[2:5], *row[-2:]] for row in wanted
    ]
    assert sum(int(row[1]) for row in rows(body, "bins")) == sum(int(row[-1]) for row in wanted)
    assert "kept: epoch" in text(body)
    run(*MODEL, f"--report={path}")
    assert path.read_text("utf-8") == source
    assert os.listdir(path.parent) == ["a.html"]


@pytest.mark.parametrize(
    ("name", "words"), [("char", "我们去北京"), ("word", "IL-2 binds NF kappa")]
)
def test_the_probabilities_are_those_that_tag_gives(name, words):
    predictor = Predictor.load(STORED / f"v2_{name}" / "run")
    task = predictor.config.tasks[0]
    (weighed,) = predictor.weigh_sentences([Sentence(words)], predictor.config.route(task))
    (spans,) = Tagger(predictor).tag([words], task)
    assert spans
    assert weighed == {(s.start, s.end, s.label): s.score for s in spans}


def test_a_baseline_is_scored_as_by_itself_in_the_table_the_json_and_the_page(run, tmp_path):
    (tmp_path / "ner.conll").write_bytes("北 B-LOC\n京 I-LOC\n海 B-LOC\n我 B-PER\n".encode())
    ours, theirs, both = (
        json.loads(run(*args, "--json"))["datasets"]["ner_social"]["test"]
        for args in (MODEL, [f"--model_dir={STORED}/v1_char/run", *DATASETS], [*MODEL, BASELINE])
    )
    assert both.pop("baseline") == theirs
    difference = both.pop("difference")
    assert list(difference) == ["value", "low", "high", "p"]
    assert difference["value"] == ours["f1"] - theirs["f1"]
    assert both["labels"]["PER"].pop("difference") == {"value": 0, "low": 0, "high": 0, "p": 1}
    del both["labels"]["LOC"]["difference"]
    assert both == ours

    printed = run(*MODEL, BASELINE, "--report=a.html").splitlines()[1:]
    shown = rows(parse((tmp_path / "a.html").read_text("utf-8")), "differences totalled")
    assert [line.split()[-6:] for line in printed] == [" ".join(r[2:]).split() for r in shown]


def test_int8_rounds_the_model_and_not_its_baseline(run, monkeypatch):
    precisions, load = [], Predictor.load

    def noted(folder, precision):
        precisions.append(precision)
        return load(folder, precision=precision)

    monkeypatch.setattr(Predictor, "load", noted)
    run(*MODEL, BASELINE, "--precision=int8")
    assert precisions == ["int8", "auto"]


def test_a_baseline_without_the_domain_is_named(tmp_path, capsys):
    config = shutil.copytree(STORED / "v1_char/run", tmp_path / "other") / "model.json"
    config.write_bytes(config.read_bytes().replace(b'"social"', b'"web"'))
    assert evaluate.main([*MODEL, "--baseline=other"]) == 1
    assert "other cannot tag ner_social. Unknown domain 'social'" in capsys.readouterr().err


def test_a_folder_without_history_says_so(run, tmp_path):
    shutil.copytree(STORED / "v2_char/run", "bare", ignore=shutil.ignore_patterns("history.json"))
    run("--model_dir=bare", *DATASETS, "--report=a.html")
    assert "holds no history" in (tmp_path / "a.html").read_text("utf-8")


def test_files_get_the_parts_that_need_no_model(run, tmp_path):
    (tmp_path / "both").write_text("Oslo B-LOC B-LOC\n\nby O O\nMunch B-PER B-LOC\n")
    assert run("--predicted=both", "--report=a.html") == run("--predicted=both")
    body = parse((tmp_path / "a.html").read_text("utf-8"))
    headings = [text(element) for element in body if element.tag in ("h2", "h3")]
    assert headings == ["all (conlleval mode)", "Scores", "Confusion", "Errors"]
    assert stacks(body) == [{"G": [("Munch", "PER")], "P": [("Munch", "LOC")]}]
    assert text(body.find(".//li/small")) == "sentence 2, line 3"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([*MODEL, "--report=ner.conll"], "ends in .html"),
        ([*MODEL, "--report="], "ends in .html"),
        ([*MODEL, "--report=folder.html"], "is a folder"),
        ([*MODEL, "--report=seg.txt/a.html"], "Cannot write"),
        ([*MODEL, "--report=same.html"], "is read by this run"),
        (["--gold=ner.conll", "--predicted=absent", "--report=same.html"], "is read by this run"),
        ([*MODEL, f"--baseline={STORED}/v1_word/run"], "cannot tag seg_news. Unknown task"),
        ([*MODEL, BASELINE, "--dataset=task=pos,domain=news,test=seg.txt"], "Error: Unknown task"),
        ([*MODEL, "--baseline=absent"], "absent is not a folder"),
        (["--predicted=ner.conll", BASELINE], "--baseline is for scoring a model"),
    ],
)
def test_a_mistake_is_refused_before_the_scoring(args, message, capsys, monkeypatch):
    os.mkdir("folder.html")
    os.link("ner.conll", "same.html")
    monkeypatch.delattr(Chain, "best_path")
    assert evaluate.main(args) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_full_disk_leaves_the_earlier_page(tmp_path, monkeypatch, capsys):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.html").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    assert evaluate.main(["--gold=seg.txt", "--predicted=seg.txt", "--report=a.html"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert (tmp_path / "a.html").read_text() == "earlier"
