"""Runs in a bucket, for which TensorFlow's file system in memory stands in."""

import dataclasses

import pytest
import tensorflow as tf

from tests import support
from tfmtmd import Tagger, UserError, evaluate, load_keras_model, train
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.io import files
from tfmtmd.training import loop
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.prepare import open_corpus


def test_a_bucket_holds_the_data_and_a_run_that_a_later_start_takes_over(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    support.write_chinese(tmp_path)
    inputs = [*support.write_inputs(tmp_path), "--dataset=task=seg,domain=news,train=seg.txt"]
    bucket = f"ram://{tmp_path.name}"
    for path in tmp_path.iterdir():
        with files.replacing(files.locate(bucket) / path.name) as file:
            file.write(path.read_bytes())
    recipe = [*support.SMALL, "--epochs=3", "--crf=native"]
    assert train.main([*recipe, *inputs, "--model_dir=local"]) == 0

    run = f"{bucket}/run"
    flags = [*recipe, *(f"={bucket}/".join(flag.rsplit("=", 1)) for flag in inputs)]
    flags.append(f"--model_dir={run}")
    folder = RunFolder(run)

    def start_again(reporter):
        settings = dataclasses.replace(folder.read_settings(), given=frozenset())
        folder.claim(settings, folder.read_fingerprints(), overwrite=False)

    with monkeypatch.context() as patch:
        patch.setattr(loop.Reporter, "show_epoch", start_again)
        assert train.main(flags) == 1
    assert f"A later run has taken over {run}" in capsys.readouterr().err
    assert train.main(flags) == 0
    assert "Resuming after epoch 1" in capsys.readouterr().err
    for name in ("weights.npz", "model.json", "metrics.json"):
        assert (folder.path / name).read_bytes() == (tmp_path / "local" / name).read_bytes()
    assert not (folder.path / "checkpoint.npz").exists()
    assert len(tf.io.gfile.listdir(f"{run}/tensorboard")) >= 1

    assert Tagger.load(run).tag(["去北京"]) == Tagger.load("local").tag(["去北京"])
    assert load_keras_model(run).config == load_keras_model("local").config
    assert evaluate.main([f"--model_dir={run}", "--split=dev"]) == 0
    assert train.main([*flags, "--epochs=1"]) == 1
    assert train.main([*flags, "--epochs=1", "--overwrite"]) == 0
    assert len(tf.io.gfile.listdir(f"{run}/tensorboard")) == 1
    assert not (tmp_path / "ram:").exists()


def test_what_a_bucket_lacks_or_cannot_hold_is_named():
    with pytest.raises(UserError, match="ram://absent/run is not a folder"):
        Tagger.load("ram://absent/run")
    with pytest.raises(UserError, match="Cannot read ram://absent/a: No such file"):
        _ = open_corpus(Dataset("t", "d", train="ram://absent/a")).train
    with pytest.raises(UserError, match="--manual_dir cannot be in a bucket"):
        _ = open_corpus(Dataset("t", "d", tfds="sample"), manual_dir="ram://corpora").train
