"""A full disk and Ctrl-C. `tools/kills.py` does the same with real signals at random moments."""

import errno
import itertools
import os

import tensorflow as tf

from tests import support
from tfmtmd import Tagger, export, train

FULL = os.strerror(errno.ENOSPC)


def fail_at(monkeypatch, module, name, call, error):
    real, calls = getattr(module, name), itertools.count(1)

    def failing(*args, **kwargs):
        if next(calls) == call:
            raise error
        return real(*args, **kwargs)

    monkeypatch.setattr(module, name, failing)


def test_a_run_outlives_a_full_disk_and_an_interrupt(chinese, tmp_path, monkeypatch, capsys):
    flags = [f"--dataset=task=seg,domain=news,train={chinese[0]}", *support.SMALL]
    flags += ["--epochs=3", "--crf=native", f"--model_dir={tmp_path}"]
    full_in_tensorflow = tf.errors.ResourceExhaustedError(None, None, f"events; {FULL}")
    for module, name, call, error, status, message in [
        (os, "fsync", 9, OSError(errno.ENOSPC, FULL), 1, f"checkpoint.npz: {FULL}. Make room"),
        (tf.summary, "scalar", 1, full_in_tensorflow, 1, f"tensorboard: {FULL}. Make room"),
        (os, "fsync", 5, KeyboardInterrupt(), 130, "Interrupted."),
    ]:
        with monkeypatch.context() as patch:
            fail_at(patch, module, name, call, error)
            assert train.main(flags) == status
        assert message in capsys.readouterr().err.splitlines()[-1]
        assert Tagger.load(tmp_path).tag(["我们去北京"])[0]
        assert not list(tmp_path.glob(".*.partial"))
    assert train.main(flags) == train.main([*flags, f"--model_dir={tmp_path}/whole"]) == 0
    assert (tmp_path / "weights.npz").read_bytes() == (tmp_path / "whole/weights.npz").read_bytes()


def test_an_export_without_room_names_the_place(tmp_path, monkeypatch, capsys):
    support.in_one_domain(support.random_model()).save(tmp_path)
    error = tf.errors.ResourceExhaustedError(None, None, f"variables; {FULL} [Op:SaveV2]")
    fail_at(monkeypatch, tf.saved_model, "SaveOptions", 1, error)
    assert export.main([f"--model_dir={tmp_path}", f"--export_dir={tmp_path}/out"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "tfmtmd-export-" in line
    assert f"{FULL}. Make room" in line
    assert not list((tmp_path / "out").iterdir())
