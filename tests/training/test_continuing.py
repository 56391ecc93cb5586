"""Whole runs with `--init_from`."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests import support
from tests.test_stored import STORED
from tfmtmd import Tagger, evaluate, train, tune
from tfmtmd.model.stored import read_words
from tfmtmd.training import loop
from tfmtmd.training.continuing.origin import Origin
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.prepare.plan import make_plan

TEXT = "我们去北京看银行"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def law(tmp_path_factory, chinese):
    """The flags for a corpus in a new domain, in which 朋友 has become a bank."""
    path = tmp_path_factory.mktemp("law") / "law.conll"
    text = chinese[1].read_text("utf-8").replace("朋\tO\n友\tO", "银\tB-ORG\n行\tI-ORG")
    path.write_bytes(text.encode())
    dataset = f"--dataset=task=ner,domain=law,train={path}"
    return [dataset, "--epochs=4", "--batch_size=8", "--lr=0.03", "--crf=native"]


@pytest.fixture(scope="module")
def continued(tmp_path_factory, trained, law):
    folder, before = tmp_path_factory.mktemp("continued"), contents(trained)
    assert train.main([*law, f"--init_from={trained}", f"--model_dir={folder}"]) == 0
    assert contents(trained) == before
    return folder


def test_the_model_learns_a_label_and_keeps_a_task(continued, trained, chinese, capsys):
    tagger = Tagger.load(continued)
    assert (tagger.tasks, tagger.domains) == (("seg", "ner"), ("news", "social", "law"))
    (spans,) = tagger.tag([TEXT], "ner")
    assert [(span.text, span.label) for span in spans] == [("北京", "LOC"), ("银行", "ORG")]
    assert read_words(continued) == read_words(trained) != {}

    seg = f"--dataset=task=seg,domain=news,dev={chinese[0]}"
    for name, named in (("ner_law", []), ("seg_news", [seg])):
        capsys.readouterr()
        assert evaluate.main([f"--model_dir={continued}", "--json", "--split=dev", *named]) == 0
        assert json.loads(capsys.readouterr().out)["datasets"][name]["dev"]["f1"] > 80


def test_a_stopped_run_resumes_only_from_the_same_model(continued, trained, tmp_path, capsys):
    source = shutil.copytree(trained, tmp_path / "source")
    args = [f"--flagfile={continued}/resolved.flags", f"--init_from={source}"]
    loop.train_on_dev(support.settings_of(*args), tmp_path / "run", until=2)
    args.append(f"--model_dir={tmp_path}/run")

    weights = dict(np.load(source / "weights.npz"))
    np.savez(source / "weights.npz", **weights | {"crf_seg/bias": weights["crf_seg/bias"] + 1})
    assert train.main(args) == 1
    assert "what --init_from gives has changed" in capsys.readouterr().err

    np.savez_compressed(source / "weights.npz", **weights)
    assert train.main([*args, f"--init_from={source.rename(tmp_path / 'moved')}"]) == 0
    assert "Resuming after epoch 2" in capsys.readouterr().err
    for name in ("weights.npz", "model.json", "metrics.json", "lineage.json"):
        assert contents(tmp_path / "run")[name] == contents(continued)[name]


@pytest.mark.parametrize(
    ("command", "source", "folder"),
    [
        (train, "out/runs/1", "--model_dir=out/runs/1"),
        (train, "out/runs/1/", "--model_dir=new/../out/runs/1"),
        (train, "link", "--model_dir=out/runs/1"),
        (train, "out/runs/1", "--model_dir=link"),
        (train, "links", "--model_dir=out/runs/1"),
        (train, "out/tensorboard", "--model_dir=out"),
        (tune, "link", "--tune_dir=out"),
    ],
)
def test_the_source_is_never_overwritten(
    trained, law, tmp_path, monkeypatch, capsys, command, source, folder
):
    monkeypatch.chdir(tmp_path)
    for copy in ("out/runs/1", "out/tensorboard"):
        shutil.copytree(trained, copy)
    Path("link").symlink_to("out/runs/1")
    Path("links").mkdir()
    for name in ("model.json", "weights.npz"):
        Path("links", name).symlink_to(tmp_path / "out/runs/1" / name)
    before = contents(source)
    assert command.main([*law, f"--init_from={source}", folder, "--overwrite"]) == 1
    assert "must stay as it is" in capsys.readouterr().err
    assert contents(source) == before


def test_a_dry_run_tells_what_the_model_gains(trained, law, capsys):
    assert train.main([*law, f"--init_from={trained}", "--dry_run"]) == 0
    log = capsys.readouterr().err
    for news in ("2 units join", "law starts as a copy of news", "12 to 16", "the labels ORG"):
        assert news in log
    assert "kept, but not trained on or scored: seg_news, ner_news, ner_social" in log


@pytest.mark.parametrize("space", ["hidden_dim=8:16", "init_from=a,b"])
def test_a_search_cannot_vary_the_model(trained, law, tmp_path, capsys, space):
    args = [*law, f"--init_from={trained}", f"--tune_dir={tmp_path}", f"--space={space}"]
    assert tune.main(args) == 1
    assert "Error: --space" in capsys.readouterr().err


def test_the_runs_before_a_model_are_on_record(continued, tmp_path):
    names = [[spec.name for spec in run.dataset] for run in Origin.load(str(continued)).lineage]
    assert names == [["ner_law"], ["seg_news", "ner_news", "ner_social"]]
    assert RunFolder(tmp_path).read_lineage() == [None]


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_model_of_any_version_continues_with_its_files_or_without(stored):
    with contextlib.chdir(stored):
        datasets = [f"--dataset={spec}" for spec in RunFolder("run").read_settings().dataset]
        old = Origin.load("run").model
        for args in (datasets, ["--flagfile=run/resolved.flags"]):
            plan = make_plan(support.settings_of(*args, "--init_from=run"))
            assert (plan.config.heads, plan.config.rules) == (old.config.heads, old.config.rules)
            assert plan.config.inputs[0] == old.config.inputs[0]
            assert plan.first_weights().keys() == old.weights.keys()
