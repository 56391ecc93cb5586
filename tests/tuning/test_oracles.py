"""Each oracle, through the command, on a stand-in for training."""

import collections
import itertools
import shutil

import pytest

from tfmtmd.tuning.trials import Outcome

DROPOUTS = "--space=ner_news.lr="
ORACLES = ["random", "bayesian", "hyperband", "beam"]
FAILURE = Outcome(cause="It diverged.")


def points(trials):
    return [(trial["embedding_dropout"], trial["state_dropout"]) for trial in trials]


def best_flags(stand_in):
    return (stand_in.folder / "best.flags").read_text()


@pytest.mark.parametrize("oracle", ORACLES)
def test_a_search_runs_the_same_trials_however_often_it_is_stopped(stand_in, oracle):
    flags = (
        f"--oracle={oracle}",
        "--trials=5" if oracle == "bayesian" else "--trials=14",
        DROPOUTS,
    )
    assert stand_in.tune(*flags) == 0
    unbroken, trained = stand_in.trials(), stand_in.trained
    assert points(unbroken)[0] == (0.3, 0.4)
    assert trained[0] == (1, 1, 9)
    shutil.rmtree(stand_in.folder)

    stopped = set()

    def stop_once(number, settings):
        if number not in stopped:
            stopped.add(number)
            raise KeyboardInterrupt

    stand_in.before, stand_in.trained = stop_once, []
    assert [stand_in.tune(*flags) for _ in range(len(unbroken) + 1)] == [130] * len(unbroken) + [0]
    assert (stand_in.trials(), stand_in.trained) == (unbroken, trained)


@pytest.mark.parametrize("oracle", ORACLES)
def test_a_small_space_is_tried_once_and_in_full(stand_in, oracle):
    space = ("--space=state_dropout=0.4,0.45,0.5", "--space=word_shape=false,true")
    assert stand_in.tune(f"--oracle={oracle}", "--trials=30", "--nodefault_space", *space) == 0
    begun = [t for t in stand_in.trials() if "tuner/trial_id" not in t]
    assert len({(t["state_dropout"], t["word_shape"]) for t in begun}) == len(begun) == 6
    assert "--state_dropout=0.45\n" in best_flags(stand_in)


def test_the_bayesian_oracle_nears_the_peak_and_keeps_away_from_failures(stand_in):
    stand_in.before = lambda _, s: FAILURE if s.model.state_dropout > 0.5 else None
    assert stand_in.tune("--trials=9", "--nodefault_space", "--space=state_dropout=0:0.9") == 0
    trials = stand_in.trials()
    assert min(abs(trial["state_dropout"] - 0.45) for trial in trials) < 0.03
    failed = sorted(trial["state_dropout"] for trial in trials if trial["score"] is None)
    assert min(b - a for a, b in itertools.pairwise(failed)) > 0.05


def test_the_beam_varies_one_parameter_at_a_time_until_nothing_improves(stand_in):
    assert stand_in.tune("--oracle=beam", "--beam_width=1", "--trials=99", DROPOUTS) == 0
    assert points(stand_in.trials()) == [
        *((first, 0.4) for first in (0.3, 0, 0.15, 0.45, 0.6)),
        *((0.15, second) for second in (0, 0.15, 0.3, 0.6)),
    ]


def test_a_wider_beam_finds_a_peak_that_a_narrow_one_misses(stand_in):
    scores = {(0.3, 0.4): 50, (0.6, 0.4): 49, (0.6, 0.0): 80}

    def score(number, settings):
        dropouts = settings.model.embedding_dropout, settings.model.state_dropout
        return Outcome(scores.get(dropouts, 1), 9)

    stand_in.before = score
    for width, best in ((1, 50), (2, 80)):
        flags = (f"--beam_width={width}", "--trials=99", "--overwrite", DROPOUTS)
        assert stand_in.tune("--oracle=beam", *flags) == 0
        trials = stand_in.trials()
        assert max(trial["score"] for trial in trials) == best
        assert len(set(points(trials))) == len(trials)


def test_the_beam_gets_past_a_parameter_whose_every_value_fails(stand_in):
    stand_in.before = lambda _, s: FAILURE if s.model.state_dropout == 0.4 else None
    assert stand_in.tune("--oracle=beam", "--trials=99", DROPOUTS) == 0
    assert "--embedding_dropout=0.15\n--state_dropout=0.3\n" in best_flags(stand_in)


def test_hyperband_continues_the_best_from_their_checkpoints_and_keeps_no_others(stand_in):
    on_disk = []
    stand_in.before = lambda number, settings: on_disk.append(len(stand_in.runs()))
    assert stand_in.tune("--oracle=hyperband", "--trials=14", DROPOUTS) == 0
    spans = [(first, last) for _, first, last in stand_in.trained]
    assert spans == [(1, 9), *[(1, 1)] * 9, *[(2, 3)] * 3, (4, 9)]
    trials = stand_in.trials()
    leaders = sorted(trials[1:10], key=lambda trial: -trial["score"])
    assert points(trials[10:]) == points([*leaders[:3], leaders[0]])
    assert max(on_disk) == 1 + 3 + 1  # The best, the leaders, and the one that trains.
    assert len(stand_in.runs()) == 1


@pytest.mark.parametrize(
    ("trials", "by_epochs"),
    [(4, {9: 4}), (8, {3: 5, 9: 3}), (13, {3: 5, 9: 8}), (24, {1: 9, 3: 8, 9: 7})],
)
def test_hyperband_begins_only_brackets_that_it_can_finish(stand_in, trials, by_epochs):
    assert stand_in.tune("--oracle=hyperband", f"--trials={trials}") == 0
    assert collections.Counter(trial["epochs"] for trial in stand_in.trials()) == by_epochs


def test_hyperband_finishes_a_bracket_in_which_most_trials_fail(stand_in):
    stand_in.before = lambda number, settings: FAILURE if 2 <= number <= 8 else None
    assert stand_in.tune("--oracle=hyperband", "--trials=14") == 0
    assert [span for _, *span in stand_in.trained[1:6]] == [[1, 1], [1, 1], [2, 3], [2, 3], [4, 9]]


def test_a_trial_cut_short_is_never_the_best(stand_in):
    outcomes = {2: Outcome(99, 3), 7: FAILURE, 8: FAILURE}
    stand_in.before = lambda number, settings: outcomes.get(number)
    assert stand_in.tune("--oracle=hyperband", "--trials=8") == 0
    assert best_flags(stand_in).startswith("# Trial 1 ")
