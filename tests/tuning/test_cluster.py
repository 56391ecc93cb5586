"""A chief and its workers, as threads that talk over loopback, on a stand-in for training."""

import concurrent.futures
import socket
import threading

import pytest

from tests import support
from tfmtmd import UserError
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.tuning import cluster, search
from tfmtmd.tuning.cluster import Node
from tfmtmd.tuning.space import Request, SearchSettings
from tfmtmd.tuning.trials import Outcome

LONG = 120  # Seconds after which a test has hung.


class Killed(BaseException):
    """Ends a thread with no word to the others."""


@pytest.fixture
def port(monkeypatch):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.02)
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def start(stand_in, port):
    """Starts a node with the flags of `stand_in`, and returns its future."""

    def start(name, folder=stand_in.folder, epochs=9, **options):
        how = SearchSettings(**{"oracle": "random", "trials": 4} | options)
        base = support.settings_for(Dataset("ner", "news", train="unread"), epochs=epochs)
        node, future = Node(f"127.0.0.1:{port}", name), concurrent.futures.Future()

        def run():
            try:
                future.set_result(search.tune(Request.read(base, how), folder, False, node))
            except (Exception, Killed) as error:
                future.set_exception(error)

        threading.Thread(target=run, name=name, daemon=True).start()
        return future

    return start


def set_variables(monkeypatch, **values):
    for name, value in values.items():
        monkeypatch.setenv(f"KERASTUNER_{name}", str(value))


@pytest.mark.parametrize(("oracle", "trials"), [("beam", 99), ("hyperband", 14)])
def test_two_workers_run_the_search_that_one_would(
    stand_in, start, port, monkeypatch, capsys, oracle, trials
):
    def fail_some(number, settings):
        return Outcome(cause="It diverged.") if settings.model.state_dropout > 0.5 else None

    flags, stand_in.before = (f"--oracle={oracle}", f"--trials={trials}"), fail_some
    assert stand_in.tune(*flags, f"--tune_dir={stand_in.folder}_alone") == 0
    alone, trained = capsys.readouterr().out, stand_in.trained
    assert "It diverged." in alone

    together = threading.Barrier(2, timeout=LONG)

    def meet_first(number, settings):
        if number <= 2:
            together.wait()
        return fail_some(number, settings)

    stand_in.before, stand_in.trained = meet_first, []
    workers = [start(f"tuner{n}", oracle=oracle, trials=trials) for n in range(2)]
    set_variables(monkeypatch, ORACLE_IP="127.0.0.1", ORACLE_PORT=port, TUNER_ID="chief")
    assert stand_in.tune(*flags) == 0
    assert [worker.result(LONG) for worker in workers] == [None, None]
    assert (capsys.readouterr().out, sorted(stand_in.trained)) == (alone, trained)
    assert start("late", oracle=oracle, trials=trials).result(LONG) is None


def test_another_worker_continues_the_trial_of_one_that_dies(stand_in, start):
    def die_in_the_last(number, settings):
        if number == 4 and threading.current_thread().name == "tuner0":
            (stand_in.folder / "runs/4/checkpoint.npz").write_text("5")
            raise Killed

    stand_in.before = die_in_the_last
    chief = start("chief")
    assert isinstance(start("tuner0").exception(LONG), Killed)
    assert start("tuner1").result(LONG) is None
    assert len(chief.result(LONG).splitlines()) == 2 + 4
    assert stand_in.trained == [(1, 1, 9), (2, 1, 9), (3, 1, 9), (4, 6, 9)]


def test_a_worker_carries_on_under_a_chief_that_is_started_again(stand_in, start, monkeypatch):
    training, serve = threading.Event(), cluster.serve

    def die_once_a_trial_runs():
        if training.is_set():
            raise Killed

    def outlast_the_chief(number, settings):
        if number == 2:
            training.set()
            chief.exception(LONG)

    stand_in.before = outlast_the_chief
    monkeypatch.setattr(cluster, "serve", lambda *args: serve(*args[:2], die_once_a_trial_runs))
    chief, worker = start("chief"), start("tuner0")
    assert isinstance(chief.exception(LONG), Killed)
    monkeypatch.setattr(cluster, "serve", serve)
    assert len(start("chief").result(LONG).splitlines()) == 2 + 4
    assert worker.result(LONG) is None
    assert stand_in.trained == [(number, 1, 9) for number in (1, 2, 3, 4)]


def test_a_worker_that_does_not_belong_is_refused_and_costs_no_trial(stand_in, start, tmp_path):
    chief = start("chief")
    with pytest.raises(UserError, match="--epochs was 9, is 5"):
        start("tuner0", epochs=5).result(LONG)
    with pytest.raises(UserError, match="does not hold"):
        start("tuner1", folder=tmp_path / "elsewhere").result(LONG)
    with pytest.raises(UserError, match="Cannot listen"):
        start("chief", folder=tmp_path / "elsewhere").result(LONG)
    start("tuner0").result(LONG)
    chief.result(LONG)
    assert stand_in.trained == [(number, 1, 9) for number in (1, 2, 3, 4)]


def test_a_worker_gives_up_on_a_chief_that_never_answers(start, monkeypatch):
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(UserError, match="has not answered"):
        start("tuner0").result(LONG)


def test_the_variables_are_checked(monkeypatch):
    assert Node.from_environment() is None
    set_variables(monkeypatch, ORACLE_IP="::1", TUNER_ID="tuner0")
    with pytest.raises(UserError, match="KERASTUNER_ORACLE_PORT is not set"):
        Node.from_environment()
    set_variables(monkeypatch, ORACLE_PORT="http")
    with pytest.raises(UserError, match="must be from 1 to 65535"):
        Node.from_environment()
    set_variables(monkeypatch, ORACLE_PORT=8000)
    assert Node.from_environment() == Node("[::1]:8000", "tuner0")
