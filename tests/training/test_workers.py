"""Two real worker processes on the loopback interface, each in a folder of its own."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from tests import support
from tests.conftest import ROOT
from tfmtmd import train
from tfmtmd.io import files
from tfmtmd.training import loop


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run_job(folders, commands):
    """Starts a worker in each folder. Returns for each command the outcomes of those that lived."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in folders]
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    with contextlib.ExitStack() as stack:
        workers = []
        for index, folder in enumerate(folders):
            config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
            own = [json.dumps(flags[index]) for flags in commands.values()]
            worker = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("worker.py"), *own],
                cwd=folder,
                env=os.environ | {"TF_CONFIG": json.dumps(config), "PYTHONPATH": str(ROOT)},
                stdout=stack.enter_context((folder.parent / f"{folder.name}.out").open("w")),
            )
            stack.enter_context(worker)
            stack.callback(worker.kill)
            workers.append(worker)
        statuses = [worker.wait(timeout=900) for worker in workers]
    assert set(statuses) <= {0, -signal.SIGKILL}
    outcomes = {name: [] for name in commands}
    for folder in folders:
        lines = (folder.parent / f"{folder.name}.out").read_text().splitlines()
        for name, line in zip(commands, lines, strict=False):
            outcomes[name].append(Outcome(*json.loads(line)))
    return outcomes


@pytest.fixture(scope="module")
def flags(chinese):
    """No dropout, an odd batch, and a rate that follows the dev scores."""
    return [
        *(f"--dataset=task=ner,domain={domain},train={chinese[1]},sample=0.5" for domain in "ab"),
        *support.SMALL,
        *("--batch_size=7", "--epochs=4", "--decay_patience=1", "--projection=none"),
        *("--embedding_dropout=0", "--state_dropout=0", "--crf=native", "--model_dir=run"),
    ]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return [tmp_path_factory.mktemp(name) for name in ("chief", "other")]


@pytest.fixture(scope="module")
def alone(flags, folders):
    """The weights that one device reaches. It leaves the chief its first epoch, as `handed`."""
    run, handed = folders[0] / "alone", folders[0] / "handed"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            loop.Reporter, "show_epoch", lambda _: handed.exists() or shutil.copytree(run, handed)
        )
        assert train.main([*flags, f"--model_dir={run}"]) == 0
    return run


@pytest.fixture(scope="module")
def outcomes(flags, folders, alone, tmp_path_factory):
    """Starts a job whose second worker is killed, and then starts it again."""
    flags = [*flags, "--distribute=multi_worker"]
    data = "--dataset=task=ner,domain=b,sample=0.5"
    built = [*flags, f"{data},tfds=sample/ner_news", f"--data_dir={tmp_path_factory.mktemp('t')}"]
    other_data = support.write_chinese(tmp_path_factory.mktemp("data"), seed=1)[1]
    first = {
        # Both also prepare a corpus in the same empty folder.
        "other flags": (built, [*built, "--seed=2"]),
        "other data": (flags, [*flags, f"{data},train={other_data}"]),
        "no data": (flags, [*flags, f"{data},train=absent"]),
        "refused": [[*flags, "--model_dir=alone", "--seed=2"]] * 2,
        "killed": (flags, [*flags, "die"]),
    }
    outcomes = run_job(folders, first)
    shutil.copytree(folders[0] / "run", folders[0] / "left")
    second = {
        "resumed": [flags] * 2,
        "finished": [flags] * 2,
        "unbroken": [[*flags, "--model_dir=unbroken"]] * 2,
        "handed": [[*flags, "--model_dir=handed", "--engine=kernels"]] * 2,
    }
    return outcomes | run_job(folders, second)


def assert_same_run(ours, theirs):
    histories = [files.read_json(run / "history.json") for run in (ours, theirs)]
    for own, other in zip(*histories, strict=True):
        assert own["losses"] == pytest.approx(other["losses"], rel=1e-3)
        assert own["lr_factor"] == other["lr_factor"]
    weights, wanted = (files.read_arrays(run / "weights.npz") for run in (ours, theirs))
    for name in wanted:
        np.testing.assert_allclose(weights[name], wanted[name], atol=2e-4, err_msg=name)


def test_two_workers_reach_the_weights_of_one_device(outcomes, folders, alone):
    assert [outcome.status for outcome in outcomes["unbroken"]] == [0, 0]
    assert_same_run(folders[0] / "unbroken", alone)


def test_the_survivor_of_a_killed_worker_stops_and_the_job_resumes_exactly(outcomes, folders):
    (chief,) = outcomes["killed"]
    assert chief.status == 1
    assert "Error: Another worker has stopped or cannot be reached" in chief.err
    for outcome in outcomes["resumed"]:
        assert (outcome.status, "Resuming after epoch 2" in outcome.err) == (0, True)
    for name in ("weights.npz", "metrics.json"):
        resumed, unbroken = (folders[0] / run / name for run in ("run", "unbroken"))
        assert resumed.read_bytes() == unbroken.read_bytes()


def test_a_checkpoint_moves_between_one_device_and_two_workers(outcomes, folders, alone, flags):
    assert all("Resuming after epoch 1" in outcome.err for outcome in outcomes["handed"])
    assert_same_run(folders[0] / "handed", alone)
    assert train.main([*flags, f"--model_dir={folders[0]}/left"]) == 0
    assert_same_run(folders[0] / "left", alone)


def test_only_the_chief_writes_and_prints(outcomes, folders):
    assert not list(folders[1].iterdir())
    for chief, other in (outcomes["resumed"], outcomes["finished"]):
        assert (chief.status, other.status, other.out) == (0, 0, "")
        assert "ner_a" in chief.out
    assert all("finished already" in outcome.err for outcome in outcomes["finished"])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("other flags", "--seed is 1 on the chief, and 2 at 127.0.0.1:"),
        ("other data", "The workers differ: the hash of ner_b"),
        ("no data", "Cannot read absent"),
        ("refused", "holds a finished model that differs from this run"),
    ],
)
def test_a_mistake_on_one_worker_stops_both_with_its_cause(outcomes, case, message):
    assert [(o.status, message in o.err) for o in outcomes[case]] == [(1, True)] * 2
