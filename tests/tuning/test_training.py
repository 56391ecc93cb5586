"""Searches that really train, each trial in a process of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests import support
from tests.conftest import ROOT
from tfmtmd import Tagger, train, tune
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.tuning import folder, jobs

STORED = sorted((ROOT / "tests/stored").glob("search_v*"))


def read(path):
    return json.loads(Path(path).read_bytes())


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_search_killed_in_its_second_trial_ends_with_flags_that_train(chinese, tmp_path):
    search, test = tmp_path / "search", tmp_path / "test.txt"
    flags = [
        f"--dataset=task=seg,domain=news,train={chinese[0]},test={test}",
        *("--epochs=2", "--crf=native", f"--tune_dir={search}", *support.SMALL),
    ]
    assert tune.main([*flags, "--trials=1"]) == 0
    first_log = (search / "logs/1.log").read_text()

    # Nobody reads this pipe, so the second trial hangs right after its first checkpoint.
    (second := search / "runs/2").mkdir()
    os.mkfifo(pipe := second / ".history.json.partial")
    command = [sys.executable, "-m", "tfmtmd.tune", *flags, "--trials=3"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    with subprocess.Popen(command, cwd=ROOT, env=env, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (second / "checkpoint.npz").exists():
            time.sleep(0.1)
        process.kill()
        # All the processes that it started share its stderr, so this waits for them too.
        lines = process.communicate(timeout=120)[1].splitlines()
    assert [line.split()[0] for line in lines] == [
        f"{chinese[0]}:",
        "seg_news:",
        "Searching",
        "Resuming",
        "Trial",
    ]
    pipe.unlink()

    assert tune.main([*flags, "--trials=3"]) == 0
    assert (search / "logs/1.log").read_text() == first_log
    assert "Resuming after epoch 1." in (search / "logs/2.log").read_text()
    scores = [trial["outcome"]["score"] for trial in read(search / "trials.json")["trials"]]
    assert len(scores) == 3
    [run] = (search / "runs").iterdir()
    assert not (run / "checkpoint.npz").exists()
    assert (search / "trials.png").read_bytes().startswith(b"\x89PNG")
    assert "--unit=auto\n" in (search / "best.flags").read_text()

    shutil.copy(chinese[0], test)  # It did not exist until now.
    model = tmp_path / "model"
    assert train.main([f"--flagfile={search}/best.flags", f"--model_dir={model}"]) == 0
    metrics = read(model / "metrics.json")["datasets"]["seg_news"]
    assert metrics["dev"]["f1"] == pytest.approx(max(scores), abs=0.01)
    assert metrics["test"]["f1"] > 0
    assert Tagger.load(run).tag(["我们去北京"]) == Tagger.load(model).tag(["我们去北京"])


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_search_resumes(stored, tmp_path, monkeypatch):
    """Each is a Hyperband search, stopped as its last trial was to continue an earlier one."""
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    *before, _ = read("search/trials.json")["trials"]
    assert tune.main(["--flagfile=search.flags", "--tune_dir=search"]) == 0
    *earlier, last = read("search/trials.json")["trials"]
    assert earlier == before
    assert last["outcome"]["epochs"] == 3
    assert (
        last["outcome"]["score"]
        >= before[int(last["values"]["tuner/trial_id"])]["outcome"]["score"]
    )
    assert "Resuming after epoch 1." in Path("search/logs/5.log").read_text()


def test_every_format_version_has_a_stored_search():
    found = {read(path / "search/search.json")["format_version"] for path in STORED}
    assert found == set(range(1, folder.FORMAT_VERSION + 1))


def test_missing_data_ends_the_search_before_it_has_a_folder(tmp_path, capsys):
    dataset = f"--dataset=task=ner,domain=news,train={tmp_path}/absent"
    assert tune.main([dataset, f"--tune_dir={tmp_path}/search"]) == 1
    [message] = capsys.readouterr().err.splitlines()
    assert f"{tmp_path}/absent" in message
    assert not list(tmp_path.iterdir())


def test_a_trial_that_diverges_has_that_as_its_cause(chinese, tmp_path):
    spec = Dataset("seg", "news", train=str(chinese[0]), lr=1e38)
    settings = support.settings_for(spec, hidden_dim=6, optimizer="sgd", clip_norm=0, crf="native")
    outcome = jobs.train(settings, tmp_path / "run", None, tmp_path / "log")
    assert outcome.score is None
    assert outcome.cause.endswith("training has diverged.")
    assert "Lower --lr" in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("function", "argument", "cause"),
    [
        (signal.raise_signal, signal.SIGTERM, "ended by signal 15"),
        (os._exit, 3, "exited with status 3"),
        (int, "x", "ValueError: invalid literal"),
    ],
)
def test_a_crash_ends_only_the_child(function, argument, cause, tmp_path):
    with pytest.raises(jobs.CrashError, match=cause):
        jobs.call_in_process(function, argument, log=tmp_path / "log")


def test_each_call_has_a_new_process_in_which_tensorflow_has_not_started():
    # TensorFlow refuses this once it has started.
    code = (
        "__import__('os').getpid(), "
        "__import__('tensorflow').config.threading.set_inter_op_parallelism_threads(3)"
    )
    (first, _), (second, _) = jobs.call_in_process(eval, code), jobs.call_in_process(eval, code)
    assert len({first, second, os.getpid()}) == 3
