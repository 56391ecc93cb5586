"""What chooses each trial: keras-tuner's oracles, fitted to a search, and beam search.

These override and call private names of keras-tuner, which is why setup.cfg pins its version.
"""

import dataclasses
import json
import warnings
from typing import Any

import keras_tuner
import numpy as np
from keras_tuner import oracles
from keras_tuner.engine.trial import Trial, TrialStatus
from sklearn.exceptions import ConvergenceWarning

from tfmtmd.io import files
from tfmtmd.tuning.folder import SearchFolder
from tfmtmd.tuning.ranges import Choices, Value
from tfmtmd.tuning.space import SearchPlan
from tfmtmd.tuning.trials import PARENT, UNTIL, Outcome, Record

Proposal = dict[str, Any]
"""What `populate_space` returns: a status, and with RUNNING the trial's values."""
Bracket = dict[str, Any]
"""As keras-tuner keeps it: a `bracket_num`, and `rounds` of entries with `id` and `past_id`."""

_STOP: Proposal = {"status": TrialStatus.STOPPED}
_OBJECTIVE = "dev_f1"
_OUTCOME = "tuner/outcome"
_MAX_COLLISIONS = 500  # With keras-tuner's 20, the last values of a small space are often missed.
_MIN_INITIAL_POINTS = 4


def _proposal(values: dict[str, Any]) -> Proposal:
    return {"status": TrialStatus.RUNNING, "values": values}


def with_outcome(outcome: Outcome, trial: Trial) -> Trial:
    """Returns the trial as `end_trial` wants it.

    The outcome travels among the values, since keras-tuner's protocol drops a trial's message and
    rounds its score. A trial thus also ends in one call, which a chief's death cannot cut in two.
    """
    ended = Trial(trial.hyperparameters.copy(), trial.trial_id)
    ended.hyperparameters.values[_OUTCOME] = json.dumps(dataclasses.asdict(outcome))
    return ended


class SearchOracle(keras_tuner.Oracle):
    """What all oracles share. List it before keras-tuner's oracle among a class's bases.

    It starts with the user's own values, goes on after any number of failures, and keeps all its
    state in one file that is replaced whole. `options` go to the other base.
    """

    def __init__(self, plan: SearchPlan, folder: SearchFolder, **options: Any) -> None:
        self.plan, self.folder = plan, folder
        self._outcomes: dict[str, Outcome] = {}
        self._is_exhausted = False
        super().__init__(
            objective=keras_tuner.Objective(_OBJECTIVE, "max"),
            hyperparameters=_hyperparameters(plan),
            seed=plan.base.optimization.seed or 2**32 - 1,  # 0 would stand for a random seed.
            max_consecutive_failed_trials=None,
            **options,
        )
        self.max_trials = plan.search.trials
        self.verbose = 0
        self._max_collisions = _MAX_COLLISIONS

    def propose(self, trial_id: str) -> Proposal:
        """Chooses each trial but the first."""
        return super().populate_space(trial_id)

    def resumable(self) -> set[str]:
        """Returns the ids of the ended trials whose checkpoints another trial may still need."""
        return set()

    @property
    def records(self) -> list[Record]:
        return [
            Record.of(trial_id, trial.hyperparameters.values, self._outcomes.get(trial_id))
            for trial_id, trial in self.trials.items()
        ]

    @property
    def is_over(self) -> bool:
        has_more = self.remaining_trials() > 0 and not self._is_exhausted
        return not has_more and len(self._outcomes) == len(self.trials)

    def populate_space(self, trial_id: str) -> Proposal:
        return self.propose(trial_id) if self.trials else _proposal(dict(self.plan.start))

    def create_trial(self, tuner_id: str) -> Trial:
        trial = super().create_trial(tuner_id)
        if trial.status == TrialStatus.STOPPED and self.ongoing_trials:
            # A running trial may yet open new ones, or be left behind by a worker that dies.
            trial.status = TrialStatus.IDLE
        self._is_exhausted = trial.status == TrialStatus.STOPPED
        return trial

    def end_trial(self, trial: Trial) -> None:
        """Takes what `with_outcome` returns."""
        values = trial.hyperparameters.values
        outcome = Outcome(**json.loads(values.pop(_OUTCOME)))
        running = {t.trial_id: t for t in self.ongoing_trials.values()}.get(trial.trial_id)
        if running is None or running.hyperparameters.values != values:
            return  # From a worker of a search that has been overwritten since.
        self._set_outcome(running, outcome)
        if outcome.score is not None:
            self.update_trial(running.trial_id, {_OBJECTIVE: outcome.score})
        super().end_trial(running)

    def release(self, tuner_id: str) -> Trial:
        """Takes a trial from a tuner that is gone, for the next one that asks."""
        trial = self.ongoing_trials.pop(tuner_id)
        self._retry_queue.append(trial.trial_id)
        return trial

    def save(self, finished: bool = False) -> None:
        outcomes = {id: dataclasses.asdict(outcome) for id, outcome in self._outcomes.items()}
        trials = [
            {"id": id, "values": trial.hyperparameters.values, "outcome": outcomes.get(id)}
            for id, trial in self.trials.items()
        ]
        state = {"trials": trials, "oracle": self.get_state()}
        self.folder.write_state(state, self.max_trials if finished else 0)

    def reload(self) -> None:
        """Goes on from the folder's state, if any. Running trials stay with their tuners."""
        if (state := self.folder.read_state()) is None:
            return
        with files.reading(self.folder.state):
            for stored in state["trials"]:
                trial = self.trials[stored["id"]] = Trial(self.get_space(), stored["id"])
                trial.hyperparameters.values = stored["values"]
                if stored["outcome"]:
                    self._set_outcome(trial, Outcome(**stored["outcome"]))
            self.set_state(state["oracle"])
        # keras-tuner saves a trial that has just ended as still running, and would repeat it.
        self.ongoing_trials: dict[str, Trial] = {
            tuner_id: trial
            for tuner_id, trial in self.ongoing_trials.items()
            if trial.status == TrialStatus.RUNNING
        }

    def _set_outcome(self, trial: Trial, outcome: Outcome) -> None:
        self._outcomes[trial.trial_id] = outcome
        trial.status = TrialStatus.FAILED if outcome.score is None else TrialStatus.COMPLETED
        trial.score = outcome.score

    def _save_trial(self, trial: Trial) -> None:
        """Leaves the trial to `save`: in a file of its own, it could disagree with the rest."""

    def _random_values(self) -> dict[str, Value] | None:
        values = super()._random_values()
        return values and self.plan.rounded(values)

    def _duplicate(self, values: dict[str, Value]) -> bool:
        return super()._duplicate(self.plan.rounded(values))


def _hyperparameters(plan: SearchPlan) -> keras_tuner.HyperParameters:
    declared = keras_tuner.HyperParameters()
    for name, r in plan.ranges.items():
        if isinstance(r, Choices):
            declared.Choice(name, list(r.texts))
        else:
            declare = declared.Int if r.is_whole else declared.Float
            declare(name, r.low, r.high, sampling="log" if r.log else "linear")
    return declared


class RandomOracle(SearchOracle, oracles.RandomSearchOracle):
    """Draws each value evenly over its range, or over its logarithm."""


class BayesianOracle(SearchOracle, oracles.BayesianOptimizationOracle):
    """Fits a Gaussian process to the scores, and tries the point with the highest upper bound."""

    def __init__(self, plan: SearchPlan, folder: SearchFolder) -> None:
        # keras-tuner would first draw three points a parameter: more than most searches have.
        points = max(len(plan.ranges) + 1, _MIN_INITIAL_POINTS)
        super().__init__(plan, folder, num_initial_points=points)

    def propose(self, trial_id: str) -> Proposal:
        # keras-tuner does not save this, so a resumed search would choose other trials.
        self._random_state = np.random.RandomState([self.seed, len(self.trials)])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            proposed = super().propose(trial_id)
        if proposed["status"] != TrialStatus.RUNNING:
            return proposed
        if self._duplicate(proposed["values"]):
            return self._random_populate_space()
        return _proposal(self.plan.rounded(proposed["values"]))

    def _vectorize_trials(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns each trial's place in the unit cube, and what is to be minimised there.

        A trial without a score counts as the worst so far, which keeps the next one away from it.
        keras-tuner leaves failures out, and so returns to a region that fails again and again.
        """
        trials = self.trials.values()
        worst = min(trial.score for trial in trials if trial.score is not None)
        places = [
            [p.value_to_prob(trial.hyperparameters[p.name]) for p in self.hyperparameters.space]
            for trial in trials
        ]
        return np.array(places), -np.array([worst if t.score is None else t.score for t in trials])


class HyperbandOracle(SearchOracle, oracles.HyperbandOracle):
    """Trains many configurations briefly, and trains the best third three times as long.

    The brackets, their sizes and their epochs are keras-tuner's. Stepping through them is not:
    there a bracket never reaches its last round if trials fail, or the space or the trials run out.
    """

    def __init__(self, plan: SearchPlan, folder: SearchFolder) -> None:
        super().__init__(plan, folder, max_epochs=plan.base.optimization.epochs)
        # The next bracket after number 0 is the one with the most rounds.
        self._brackets: list[Bracket] = []
        self._current_bracket = 0

    def propose(self, trial_id: str) -> Proposal:
        for bracket in list(self._brackets):
            if proposed := self._advance(bracket, trial_id):
                return proposed
            if not any(self._is_running(entries) for entries in bracket["rounds"]):
                self._brackets.remove(bracket)
        if self._spare_trials() <= 0:
            return _STOP
        self._increment_bracket_num()
        while self._trials_needed(self._current_bracket) > self._spare_trials():
            self._increment_bracket_num()
        self._start_new_bracket()
        return self._advance(self._brackets[-1], trial_id) or _STOP

    def resumable(self) -> set[str]:
        running = (t for t in self.trials.values() if t.status == TrialStatus.RUNNING)
        return {t.hyperparameters[PARENT] for t in running if PARENT in t.hyperparameters} | {
            trial.trial_id
            for bracket in self._brackets
            for number in range(1, len(bracket["rounds"]))
            for trial in self._promotable(bracket, number)
        }

    def _advance(self, bracket: Bracket, trial_id: str) -> Proposal | None:
        """Returns the bracket's next trial, if it has one that can start now."""
        kind, rounds = bracket["bracket_num"], bracket["rounds"]
        has_room = len(rounds[0]) < self._get_size(kind, 0) and (kind or self._spare_trials() > 0)
        if has_room and (values := self._random_values()):
            rounds[0].append({"past_id": None, "id": trial_id})
            return _proposal(values | self._until(kind, 0))
        for number in range(1, len(rounds)):
            if self._is_running(rounds[number - 1]):
                break
            for parent in self._promotable(bracket, number):
                rounds[number].append({"past_id": parent.trial_id, "id": trial_id})
                values = {name: parent.hyperparameters[name] for name in self.plan.ranges}
                return _proposal(values | {PARENT: parent.trial_id} | self._until(kind, number))
        return None

    def _promotable(self, bracket: Bracket, number: int) -> list[Trial]:
        """Returns the trials that are so far good enough for round `number`, and not yet in it."""
        rounds = bracket["rounds"]
        previous = (self.trials[entry["id"]] for entry in rounds[number - 1])
        scored = sorted((t for t in previous if t.score is not None), key=lambda t: -t.score)
        promoted = {entry["past_id"] for entry in rounds[number]}
        leaders = scored[: self._get_size(bracket["bracket_num"], number)]
        return [trial for trial in leaders if trial.trial_id not in promoted]

    def _until(self, kind: int, number: int) -> dict[str, Any]:
        return {UNTIL: self._get_epochs(kind, number)} if number < kind else {}

    def _is_running(self, entries: list[dict[str, str]]) -> bool:
        return any(self.trials[entry["id"]].status == TrialStatus.RUNNING for entry in entries)

    def _trials_needed(self, kind: int) -> int:
        """Returns the trials that a bracket needs. Number 0 has one round, and can end anywhere."""
        return sum(self._get_size(kind, number) for number in range(kind + 1)) if kind else 0

    def _spare_trials(self) -> int:
        """Returns how many of the trials to come no open bracket needs."""
        return self.remaining_trials() - sum(
            max(self._trials_needed(bracket["bracket_num"]) - sum(map(len, bracket["rounds"])), 0)
            for bracket in self._brackets
        )


class BeamOracle(SearchOracle):
    """The search of Peng and Dredze (2016), who name it and give no details.

    The beam starts as the first trial. A step tries every grid value of one parameter on every
    member of the beam, and the best points seen so far become the new beam. Steps take the
    parameters in turn, until a whole sweep over them leaves the beam as it was.

    Each proposal replays those steps over the trials so far. The trials are thus the only state,
    and their order depends neither on breaks nor on the number of workers.
    """

    def propose(self, trial_id: str) -> Proposal:
        grids = {name: r.grid(self.plan.start[name]) for name, r in self.plan.ranges.items()}
        tried = {tuple(t.hyperparameters[name] for name in grids): t for t in self.trials.values()}
        beam, width = [next(iter(tried))], self.plan.search.beam_width
        seen = {beam[0]: tried[beam[0]]}
        while True:
            before = beam
            for axis, grid in enumerate(grids.values()):
                for point in ((*p[:axis], value, *p[axis + 1 :]) for p in beam for value in grid):
                    if point not in tried:
                        return _proposal(dict(zip(grids, point, strict=True)))
                    seen[point] = tried[point]
                if any(trial.status == TrialStatus.RUNNING for trial in seen.values()):
                    return {"status": TrialStatus.IDLE}
                scored = [point for point, trial in seen.items() if trial.score is not None]
                beam = sorted(scored, key=lambda point: -seen[point].score)[:width] or beam
            if beam == before:
                return _STOP


ORACLES: dict[str, type[SearchOracle]] = {
    "bayesian": BayesianOracle,
    "random": RandomOracle,
    "hyperband": HyperbandOracle,
    "beam": BeamOracle,
}
