"""A search's folder, its results and its failures, on a stand-in for training."""

import errno
import itertools
import json
import shutil

import pytest

from tfmtmd import UserError
from tfmtmd.io import files
from tfmtmd.tuning import jobs
from tfmtmd.tuning.folder import SearchFolder
from tfmtmd.tuning.trials import Outcome

RANDOM = ("--oracle=random", "--trials=3")


def numbers(stand_in):
    return [number for number, *_ in stand_in.trained]


def stop_at(stand_in, last, error=KeyboardInterrupt):
    def before(number, settings):
        if number == last:
            stand_in.before = lambda number, settings: None
            raise error

    stand_in.before = before


def test_results_are_fresh_after_every_trial(stand_in, capsys):
    def check(number, settings):
        if scores := [trial["score"] for trial in stand_in.trials()[:-1]]:
            best = scores.index(max(scores)) + 1
            assert (stand_in.folder / "best.flags").read_text().startswith(f"# Trial {best} ")
            assert len((stand_in.folder / "trials.txt").read_text().splitlines()) == number + 1
            assert stand_in.runs() == {best, number}

    stand_in.before = check
    assert stand_in.tune("--oracle=random", "--trials=12") == 0
    assert capsys.readouterr().out == (stand_in.folder / "trials.txt").read_text()
    assert not list(stand_in.folder.rglob("checkpoint.npz"))


def test_a_death_at_any_write_loses_and_repeats_no_ended_trial(stand_in, monkeypatch):
    flags, write = ("--oracle=hyperband", "--trials=5", "--epochs=3"), files.write_text
    assert stand_in.tune(*flags) == 0
    wanted = stand_in.trials(), (stand_in.folder / "trials.txt").read_text(), stand_in.runs()
    for fatal in itertools.count():
        shutil.rmtree(stand_in.folder)
        writes = itertools.count()

        def write_then_die(path, text, writes=writes, fatal=fatal):
            write(path, text)
            if next(writes) == fatal:
                raise KeyboardInterrupt

        monkeypatch.setattr(files, "write_text", write_then_die)
        stand_in.trained = []
        if stand_in.tune(*flags) == 0:
            break
        assert stand_in.tune(*flags) == 0
        table = (stand_in.folder / "trials.txt").read_text()
        assert (stand_in.trials(), table, stand_in.runs()) == wanted
        assert numbers(stand_in) == [1, 2, 3, 4, 5]
    assert fatal > 20


def test_more_trials_extend_a_search_and_the_same_number_changes_nothing(stand_in, capsys):
    assert stand_in.tune(*RANDOM) == stand_in.tune(*RANDOM) == 0
    assert "has finished already" in capsys.readouterr().err
    assert stand_in.tune("--oracle=random", "--trials=11") == 0
    assert numbers(stand_in) == list(range(1, 12))


def test_overwrite_resumes_what_was_stopped_and_repeats_what_has_finished(stand_in):
    stop_at(stand_in, 2)
    assert stand_in.tune(*RANDOM) == 130
    (stand_in.folder / "notes.txt").write_text("mine")
    assert stand_in.tune(*RANDOM, "--overwrite") == stand_in.tune(*RANDOM, "--overwrite") == 0
    assert stand_in.trained == [(number, 1, 9) for number in (1, 2, 3, 1, 2, 3)]
    assert (stand_in.folder / "notes.txt").exists()


@pytest.mark.parametrize(
    ("flag", "difference"),
    [
        ("--space=state_dropout=0:0.5", "the range of state_dropout was 0.0:0.6, is 0.0:0.5"),
        ("--space=hidden_dim=100,150", "the range of hidden_dim was absent, is 100,150"),
        ("--space=ner_news.lr=", "the range of ner_news.lr was 0.001:0.016:log, is absent"),
        ("--oracle=beam", "--oracle was random, is beam"),
        ("--monitor=ner_news", "--monitor was mean, is ner_news"),
        ("--space=hidden_dim=20", "--hidden_dim was 150, is 20"),
        ("--engine=graph", "the data of ner_news has changed"),
    ],
)
def test_another_search_is_refused_with_what_differs(stand_in, capsys, flag, difference):
    assert stand_in.tune(*RANDOM) == 0
    stand_in.fingerprint = "other data"
    assert stand_in.tune(*RANDOM, flag) == 1
    assert difference in capsys.readouterr().err
    assert stand_in.tune(*RANDOM, flag, "--overwrite") == 0
    assert numbers(stand_in) == [1, 2, 3, 1, 2, 3]


def test_a_search_resumes_with_moved_data_and_without_a_later_setting(stand_in):
    assert stand_in.tune(*RANDOM) == 0
    stored = json.loads((stand_in.folder / "search.json").read_bytes())
    del stored["settings"]["rare_dropout"]
    files.write_json(stand_in.folder / "search.json", stored)
    assert stand_in.tune(*RANDOM, "--dataset=task=ner,domain=news,train=moved") == 0
    assert "train=moved" in (stand_in.folder / "best.flags").read_text()
    assert numbers(stand_in) == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("trials.json", '{"finished_with": 0, "trials": 3}', "trials.json is damaged"),
        ("search.json", "{", "search.json is damaged"),
        ("search.json", '{"format_version": 99}', "Upgrade tfmtmd"),
        ("search.json", None, "holds trials.json, best.flags, trials.txt, runs, logs, which no"),
    ],
)
def test_a_folder_that_cannot_be_read_is_left_alone(stand_in, capsys, name, content, message):
    assert stand_in.tune(*RANDOM) == 0
    path = stand_in.folder / name
    path.write_text(content) if content else path.unlink()
    assert stand_in.tune(*RANDOM) == 1
    assert message in capsys.readouterr().err
    assert (stand_in.folder / "best.flags").exists()


def test_a_folder_in_use_or_not_local_is_refused(stand_in, capsys):
    folder = SearchFolder(stand_in.folder)
    with folder.locked():
        assert stand_in.tune(*RANDOM, "--overwrite") == 1
    with folder.joined("tuner/0"):
        assert stand_in.tune(*RANDOM) == 1
    assert stand_in.tune("--tune_dir=gs://bucket/search") == 1
    in_use, has_workers, remote = capsys.readouterr().err.splitlines()
    assert "Another search is running" in in_use
    assert "still has workers: tuner/0" in has_workers
    assert "not a local folder" in remote


def test_a_trial_is_not_spread_over_machines(stand_in, capsys):
    assert stand_in.tune(*RANDOM, "--distribute=multi_worker") == 1
    assert "A trial runs on one machine" in capsys.readouterr().err


def test_a_combination_that_breaks_a_rule_is_a_failed_trial(stand_in, capsys):
    space = ("--space=embeddings=a.vec,", "--space=freeze_embeddings=false,true")
    assert stand_in.tune("--oracle=random", "--embeddings=a.vec", "--nodefault_space", *space) == 0
    *scored, failed = capsys.readouterr().out.splitlines()[2:]
    assert len(scored) == 3
    assert "failed" in failed
    assert "--freeze_embeddings has nothing to freeze" in failed


def test_a_search_in_which_all_trials_fail_says_why(stand_in, capsys):
    stand_in.before = lambda number, settings: Outcome(cause="It diverged.")
    assert stand_in.tune("--trials=6") == 1
    assert "there is no best.flags. Trial 1: It diverged." in capsys.readouterr().err
    assert (stand_in.folder / "trials.txt").read_text().count("It diverged.") == 6
    assert not (stand_in.folder / "best.flags").exists()


def test_an_error_that_all_trials_would_share_uses_none_up(stand_in, monkeypatch, capsys):
    def missing(settings, log):
        raise UserError("There is no file unread.")

    def lose_the_data(number, settings):
        monkeypatch.setattr(jobs, "summarize_data", missing)
        return Outcome(cause="There is no file unread.")

    stop_at(stand_in, 2, OSError(errno.ENOSPC, "No space left on device"))
    assert stand_in.tune(*RANDOM) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith("Error: No space left on device.")
    stand_in.before = lose_the_data
    assert stand_in.tune(*RANDOM) == 1
    assert capsys.readouterr().err.endswith("Error: There is no file unread.\n")

    monkeypatch.setattr(jobs, "summarize_data", stand_in.summarize_data)
    stand_in.before = lambda number, settings: None
    assert stand_in.tune(*RANDOM) == 0
    assert numbers(stand_in) == [1, 2, 3]


def test_what_no_search_wrote_is_never_overwritten(stand_in, capsys):
    (stand_in.folder / "runs/mine").mkdir(parents=True)
    assert stand_in.tune(*RANDOM, "--overwrite") == 1
    assert "holds runs, which no search wrote" in capsys.readouterr().err
    assert (stand_in.folder / "runs/mine").is_dir()


def test_a_trial_that_read_other_data_is_not_counted(stand_in, capsys):
    def change_data(number, settings):
        stand_in.fingerprint = "data" if number == 1 else "other data"

    stand_in.before = change_data
    assert stand_in.tune(*RANDOM) == 1
    assert "The data has changed during the search" in capsys.readouterr().err
    assert ["score" in trial for trial in stand_in.trials()] == [True, False]
    assert stand_in.runs() == {1}
