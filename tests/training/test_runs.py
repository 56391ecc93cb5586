"""Whole runs, through the command."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests import support
from tfmtmd import Tagger, train
from tfmtmd.io import files
from tfmtmd.tagging import evaluation
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.training import trainer
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.step import train_step


def read(folder, name):
    return json.loads((folder / name).read_bytes())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(tmp_path, chinese):
    """Trains one small dataset in `tmp_path / "run"`."""

    def run(*flags):
        dataset = f"--dataset=task=seg,domain=news,train={chinese[0]}"
        return train.main([dataset, *support.SMALL, f"--model_dir={tmp_path}/run", *flags])

    return run


def test_a_run_learns_and_leaves_its_records(trained):
    scores = read(trained, "metrics.json")["datasets"]
    assert {name: list(splits) for name, splits in scores.items()} == {
        "seg_news": ["dev", "test"],
        "ner_news": ["dev"],
        "ner_social": ["dev", "test"],
    }
    assert all(score["f1"] > 95 for splits in scores.values() for score in splits.values())
    assert "oov_recall" in scores["seg_news"]["test"]
    assert "oov_recall" not in scores["ner_social"]["test"]
    assert "--unit=char\n" in (trained / "resolved.flags").read_text()
    assert not (trained / "checkpoint.npz").exists()
    events = EventAccumulator(str(trained / "tensorboard"), {"tensors": 0}).Reload()
    assert [event.step for event in events.Tensors("dev_f1/ner_social")] == list(range(1, 9))


def test_a_task_can_be_asked_of_a_domain_without_labels_for_it(trained):
    (spans,) = Tagger.load(trained).tag(["我们去哈尔滨看朋友"], task="seg", domain="social")
    assert [span.text for span in spans] == ["我们", "去", "哈尔滨", "看", "朋友"]


def test_a_killed_run_resumes_to_the_very_same_model(trained, tmp_path, capsys):
    flags = [f"--flagfile={trained}/resolved.flags", f"--model_dir={tmp_path}"]
    command = [sys.executable, "-m", "tfmtmd.train", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.split()[:1] == ["2"])
        process.kill()
    assert not (tmp_path / "metrics.json").exists()
    assert Tagger.load(tmp_path).tasks == ("seg", "ner")

    assert train.main([*flags, "--epochs=9"]) == 1
    assert (
        "unfinished run that differs from this run: --epochs was 8, is 9" in capsys.readouterr().err
    )
    assert train.main([*flags, "--overwrite"]) == 0
    assert "Resuming after epoch" in capsys.readouterr().err
    for name in ("weights.npz", "model.json", "metrics.json"):
        assert (tmp_path / name).read_bytes() == (trained / name).read_bytes()


def test_a_stop_at_any_write_resumes_to_the_same_model(run, tmp_path, monkeypatch):
    """Copies the folder in the middle of each write, and resumes from one of each kind."""
    replacing, copies = files.replacing, {}

    def copy_first(path):
        if not path.exists() and path.name != "words.json":
            copies[path.name] = shutil.copytree(path.parent, tmp_path / path.name)
            (copies[path.name] / f".{path.name}.partial").write_text("half")
        return replacing(path)

    with monkeypatch.context() as patch:
        patch.setattr(files, "replacing", copy_first)
        assert run("--epochs=1") == 0
    for name in ("checkpoint.npz", "model.json", "metrics.json"):
        assert run("--epochs=1", f"--model_dir={copies[name]}") == 0
        assert (copies[name] / "weights.npz").read_bytes() == (
            tmp_path / "run/weights.npz"
        ).read_bytes()
        assert not list(copies[name].glob("*.partial"))


def test_a_finished_model_is_replaced_only_on_request(trained, joint_flags, tmp_path, capsys):
    folder = shutil.copytree(trained, tmp_path / "run")
    before = contents(folder)
    flags = [*joint_flags, f"--model_dir={folder}"]
    assert train.main(flags) == 0
    assert "finished already" in capsys.readouterr().err

    other_data = support.write_chinese(tmp_path, seed=1)[0]
    for change, message in [
        ("--seed=2", "--seed was 1, is 2"),
        (
            f"--dataset=task=seg,domain=news,train={other_data}",
            "sentences of seg_news have changed",
        ),
        (f"--dataset=task=seg,domain=law,train={other_data}", "the list of datasets was"),
    ]:
        assert train.main([*flags, change]) == 1
        assert message in capsys.readouterr().err
    assert train.main([*flags, "--overwrite", "--dataset=task=a,domain=b,train=absent"]) == 1
    with RunFolder(folder).locked():
        assert train.main([*flags, "--overwrite"]) == 1
    assert "Another run is training" in capsys.readouterr().err
    assert contents(folder) == before

    (folder / "notes.txt").write_text("mine")
    assert train.main([*flags, "--overwrite", "--seed=2", "--epochs=1"]) == 0
    assert len(read(folder, "history.json")) == 1
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_damaged_checkpoint_is_named_and_can_be_overwritten(run, tmp_path, capsys):
    assert run("--epochs=1") == 0
    (tmp_path / "run/metrics.json").rename(tmp_path / "run/checkpoint.npz")
    assert run("--epochs=1") == 1
    assert "checkpoint.npz is damaged" in capsys.readouterr().err
    assert run("--epochs=1", "--overwrite") == 0


def test_a_model_without_its_run_is_not_overwritten(run, tmp_path, capsys):
    (tmp_path / "run").mkdir()
    support.random_model().save(tmp_path / "run")
    assert run() == 1
    assert "that this run did not write" in capsys.readouterr().err


def test_stops_early_on_the_monitored_score_and_keeps_the_best_weights(
    run, chinese, tmp_path, monkeypatch
):
    scripted = iter([10, 50, 20, 60, 30, 40, 40, 30])  # seg_news and seg_web in turn.
    weights, rates = [], set()
    score_sentences, learn = evaluation.score_sentences, train_step.TrainStep.__call__

    def score(predictor, spec, sentences, known=None):
        found = score_sentences(predictor, spec, sentences, known)
        if known is None:
            object.__setattr__(found, "overall", type(found.overall)(100, 100, next(scripted)))
        return found

    def spy(self, batch, route, lr):
        rates.add((batch.source, lr))
        return learn(self, batch, route, lr)

    def predict(model, precision):
        weights.append(model.weights)
        return Predictor(model)

    monkeypatch.setattr(evaluation, "score_sentences", score)
    monkeypatch.setattr(trainer, "Predictor", predict)
    monkeypatch.setattr(train_step.TrainStep, "__call__", spy)
    second = f"--dataset=task=seg,domain=web,train={chinese[0]},lr=0.01"
    schedule = ["--patience=2", "--decay_patience=1", "--lr_schedule=constant"]
    assert run(second, "--monitor=seg_web", *schedule) == 0

    assert [epoch["monitored"] for epoch in read(tmp_path / "run", "history.json")] == [
        50,
        60,
        40,
        30,
    ]
    assert read(tmp_path / "run", "metrics.json")["best_epoch"] == 2
    np.testing.assert_equal(files.read_arrays(tmp_path / "run/weights.npz"), weights[1])
    assert rates == {(0, 0.03), (1, 0.01), (0, 0.015), (1, 0.005)}


def test_a_diverging_run_stops_with_advice(run, tmp_path, capsys):
    assert run("--optimizer=sgd", "--lr=1e38", "--clip_norm=0") == 1
    assert "training has diverged. Lower --lr" in capsys.readouterr().err
    assert not (tmp_path / "run/weights.npz").exists()


def test_a_word_model_learns_from_columns_and_tags_raw_text(tmp_path, capsys):
    (tmp_path / "test").write_text("IL-2 B-GENE\nin O\ncells B-CELL\n")
    dataset = f"task=ner,domain=bio,train={support.write_english(tmp_path)},test={tmp_path}/test"
    flags = [f"--dataset={dataset}", f"--model_dir={tmp_path}/run", "--epochs=8", *support.SMALL]
    assert train.main(flags) == 0
    assert "labels that training lacks, which count as missed: CELL" in capsys.readouterr().err
    score = read(tmp_path / "run", "metrics.json")["datasets"]["ner_bio"]["test"]
    assert (score["precision"], score["recall"]) == (100, 50)
    (spans,) = Tagger.load(tmp_path / "run").tag(["the  IL-7 binds NF\tkappa"])
    assert [(span.start, span.text) for span in spans] == [(5, "IL-7"), (16, "NF\tkappa")]
