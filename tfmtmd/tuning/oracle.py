"""What all oracles of a search have in common, on top of keras-tuner's `Oracle`."""

import dataclasses
import json
from typing import Any

import keras_tuner
from keras_tuner.engine.trial import Trial, TrialStatus

from tfmtmd.io import files
from tfmtmd.tuning.definition import Definition
from tfmtmd.tuning.folder import SearchFolder
from tfmtmd.tuning.ranges import ReaderOptions, Value
from tfmtmd.tuning.space import Space
from tfmtmd.tuning.trials import Outcome, Record

Proposal = dict[str, Any]
"""What `populate_space` returns: a status, and with RUNNING the trial's values."""

STOP: Proposal = {"status": TrialStatus.STOPPED}

_OBJECTIVE = "dev_f1"
_OUTCOME = "tuner/outcome"
_MOST_COLLISIONS = 500  # With keras-tuner's 20, the last values of a small space are often missed.


def proposal(values: dict[str, Any]) -> Proposal:
    return {"status": TrialStatus.RUNNING, "values": values}


def attach(outcome: Outcome, trial: Trial) -> Trial:
    """Returns the trial as `end_trial` wants it.

    The outcome travels among the values, since keras-tuner's protocol drops a trial's message and
    rounds its score. A trial thus also ends in one call, which a chief's death cannot cut in two.
    """
    ended = Trial(trial.hyperparameters.copy(), trial.trial_id)
    ended.hyperparameters.values[_OUTCOME] = json.dumps(dataclasses.asdict(outcome))
    return ended


class SearchOracle(keras_tuner.Oracle):
    """Stands ahead of one of keras-tuner's oracles among a class's bases.

    It starts with the user's own values, goes on after any number of failures, and keeps all its
    state in one file that is replaced whole. `options` go to the other base.
    """

    def __init__(self, definition: Definition, folder: SearchFolder, **options: Any) -> None:
        self.space = definition.space
        self._folder = folder
        self._outcomes: dict[str, Outcome] = {}
        self._is_exhausted = False
        super().__init__(
            objective=keras_tuner.Objective(_OBJECTIVE, "max"),
            hyperparameters=_hyperparameters(self.space),
            seed=self.space.base.seed or 2**32 - 1,  # 0 would stand for a random seed.
            max_consecutive_failed_trials=None,
            **options,
        )
        self.max_trials = definition.search.trials
        self.verbose = 0
        self._max_collisions = _MOST_COLLISIONS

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
        return self.propose(trial_id) if self.trials else proposal(dict(self.space.start))

    def create_trial(self, tuner_id: str) -> Trial:
        trial = super().create_trial(tuner_id)
        if trial.status == TrialStatus.STOPPED and self.ongoing_trials:
            # A running trial may yet open new ones, or be left behind by a worker that dies.
            trial.status = TrialStatus.IDLE
        self._is_exhausted = trial.status == TrialStatus.STOPPED
        return trial

    def end_trial(self, trial: Trial) -> None:
        """Takes what `attach` returns."""
        values = trial.hyperparameters.values
        outcome = Outcome(**json.loads(values.pop(_OUTCOME)))
        running = {t.trial_id: t for t in self.ongoing_trials.values()}.get(trial.trial_id)
        if running is None or running.hyperparameters.values != values:
            return  # From a worker of a search that has been overwritten since.
        self._settle(running, outcome)
        if outcome.score is not None:
            self.update_trial(running.trial_id, {_OBJECTIVE: outcome.score})
        super().end_trial(running)

    def release(self, tuner_id: str) -> Trial:
        """Takes a trial from a tuner that is gone, for the next one that asks."""
        trial = self.ongoing_trials.pop(tuner_id)
        self._retry_queue.append(trial.trial_id)
        return trial

    def save(self, finished: bool = False) -> None:
        trials = [
            {
                "id": trial_id,
                "values": trial.hyperparameters.values,
                "outcome": (o := self._outcomes.get(trial_id)) and dataclasses.asdict(o),
            }
            for trial_id, trial in self.trials.items()
        ]
        state = {"trials": trials, "oracle": self.get_state()}
        self._folder.write_state(state, self.max_trials if finished else 0)

    def reload(self) -> None:
        """Goes on from the folder's state, if any. Running trials stay with their tuners."""
        if (state := self._folder.read_state()) is None:
            return
        with files.reading(self._folder.state):
            for stored in state["trials"]:
                trial = self.trials[stored["id"]] = Trial(self.get_space(), stored["id"])
                trial.hyperparameters.values = stored["values"]
                if stored["outcome"]:
                    self._settle(trial, Outcome(**stored["outcome"]))
            self.set_state(state["oracle"])
        # keras-tuner saves a trial that has just ended as still running, and would repeat it.
        self.ongoing_trials: dict[str, Trial] = {
            tuner_id: trial
            for tuner_id, trial in self.ongoing_trials.items()
            if trial.status == TrialStatus.RUNNING
        }

    def _settle(self, trial: Trial, outcome: Outcome) -> None:
        self._outcomes[trial.trial_id] = outcome
        trial.status = TrialStatus.FAILED if outcome.score is None else TrialStatus.COMPLETED
        trial.score = outcome.score

    def _save_trial(self, trial: Trial) -> None:
        """Leaves the trial to `save`: in a file of its own, it could disagree with the rest."""

    def _random_values(self) -> dict[str, Value] | None:
        values = super()._random_values()
        return values and self.space.rounded(values)

    def _duplicate(self, values: dict[str, Value]) -> bool:
        return super()._duplicate(self.space.rounded(values))


def _hyperparameters(space: Space) -> keras_tuner.HyperParameters:
    declared = keras_tuner.HyperParameters()
    for name, r in space.ranges.items():
        if isinstance(r, ReaderOptions):
            declared.Choice(name, list(r.texts))
        else:
            declare = declared.Int if r.is_whole else declared.Float
            declare(name, r.low, r.high, sampling="log" if r.log else "linear")
    return declared
