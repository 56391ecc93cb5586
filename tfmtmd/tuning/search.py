"""Runs a search: alone, as the chief of several workers, or as one of those."""

import logging
import os
import time
from collections.abc import Iterator

import keras_tuner
from keras_tuner.engine.trial import TrialStatus

from tfmtmd.errors import UserError
from tfmtmd.training.continuing.origin import check_spared
from tfmtmd.training.folder import RunFolder
from tfmtmd.tuning import cluster, jobs, results, trials
from tfmtmd.tuning.cluster import Node
from tfmtmd.tuning.folder import Definition, SearchFolder
from tfmtmd.tuning.oracles import ORACLES, SearchOracle, with_outcome
from tfmtmd.tuning.space import Request, describe
from tfmtmd.tuning.trials import Outcome, Record

_log = logging.getLogger(__name__)

_FINISHED = "%s has finished already. Raise --trials to extend it."
_ALONE = "The search's own process"


def tune(
    request: Request, tune_dir: str | os.PathLike[str], overwrite: bool, node: Node | None
) -> str | None:
    """Runs or resumes the search in `tune_dir`, and returns the table of its trials.

    Args:
        request: What to search, and how.
        tune_dir: The search's folder.
        overwrite: Delete a finished or another search, instead of refusing.
        node: This process's part in a shared search, if it is one. A worker returns None.
    """
    settings = request.base.values()
    if settings["distribute"] == "multi_worker":
        raise UserError(
            "A trial runs on one machine, so a search cannot take --distribute=multi_worker. "
            "Leave it out; several machines can share the trials instead."
        )
    folder = SearchFolder(tune_dir)
    check_spared(settings["init_from"], "--tune_dir", folder.path, "runs", "logs")
    if node and not node.is_chief:
        _run_worker(request, folder, overwrite, node)
        return None
    definition = _define(request)
    with folder.locked():
        if not node and (workers := folder.workers()):
            raise UserError(
                f"{folder.path} still has workers: {', '.join(sorted(workers))}. Start their "
                "chief again, or stop them."
            )
        folder.claim(definition, overwrite)
        oracle = ORACLES[request.search.oracle](definition, folder)
        oracle.reload()
        _run_chief(oracle, definition, folder, node)
    return _final_table(oracle, folder)


def _define(request: Request) -> Definition:
    summary = jobs.summarize_data(request.base)
    return Definition(request.search, request.space(summary), summary.fingerprints)


def _run_chief(
    oracle: SearchOracle, definition: Definition, folder: SearchFolder, node: Node | None
) -> None:
    refresh = results.Results(oracle, folder).refresh
    refresh()
    if folder.finished_with() >= definition.search.trials:
        _log.info(_FINISHED, folder.path)
        return
    _log.info("Searching %s", describe(definition.space.ranges))
    if oracle.trials:
        _log.info("Resuming after %d trial(s).", len(oracle.end_order))
    if node:
        cluster.serve(oracle, folder, node.address, refresh)
    else:
        for name in list(oracle.ongoing_trials):
            oracle.release(name)
        for _ in _train_trials(oracle, _ALONE, definition, folder):
            refresh()
    oracle.save(finished=True)


def _run_worker(request: Request, folder: SearchFolder, overwrite: bool, node: Node) -> None:
    if not overwrite and folder.finished_with() >= request.search.trials:
        _log.info(_FINISHED, folder.path)
        return
    with folder.joined(node.name), cluster.connected(node.address) as oracle:
        if not folder.is_locked():
            raise UserError(
                f"The chief on {node.address} does not hold {folder.path}. All must name one "
                "--tune_dir, on a file system whose locks reach every machine."
            )
        # Only now, when the chief has prepared the corpora, so that workers do not race to.
        definition = _define(request)
        for record in _train_trials(oracle, node.name, definition, folder):
            results.log_trial(record)


def _final_table(oracle: SearchOracle, folder: SearchFolder) -> str:
    records = oracle.records
    if not (best := trials.best(records)):
        first = records[0].outcome or trials.Outcome()
        raise UserError(
            f"No trial has trained to its end, so there is no {folder.best_flags.name}. "
            f"Trial 1: {first.cause} {folder.table} lists them all."
        )
    if len(records) < oracle.max_trials:
        _log.info("The oracle has nothing left to try after %d trials.", len(records))
    _log.info(
        "Trial %d is the best. Its flags are in %s, and its model in %s.",
        *(best.number, folder.best_flags, folder.run(best.number)),
    )
    return results.table(oracle.space, records)


def _train_trials(
    oracle: keras_tuner.Oracle, name: str, definition: Definition, folder: SearchFolder
) -> Iterator[Record]:
    """Trains until the oracle has no more trials, and yields each as it ends.

    An error that is no fault of one trial is raised, and leaves that trial to be continued.
    """
    while (trial := oracle.create_trial(name)).status != TrialStatus.STOPPED:
        if trial.status == TrialStatus.IDLE:
            time.sleep(cluster.POLL_SECONDS)
            continue
        if conflict := folder.conflict(definition):
            raise UserError(f"{folder.path} holds {conflict}. Give a worker its chief's flags.")
        values = trial.hyperparameters.values
        outcome = _train_trial(Record.of(trial.trial_id, values, None), definition, folder)
        oracle.end_trial(with_outcome(outcome, trial))
        yield Record.of(trial.trial_id, values, outcome)


def _train_trial(record: Record, definition: Definition, folder: SearchFolder) -> Outcome:
    space, number = definition.space, record.number
    _log.info(
        "Trial %d of %d%s%s: %s",
        *(number, definition.search.trials),
        f", continuing trial {record.parent}" if record.parent else "",
        f", up to epoch {record.until}" if record.until else "",
        describe({name: record.values[name] for name in space.ranges}),
    )
    try:
        settings = space.settings(record.values)
    except UserError as error:
        return Outcome(cause=str(error))
    if record.parent:
        folder.hand_over(record.parent, number)
    outcome = jobs.train(settings, folder.run(number), record.until, folder.log(number))
    read = RunFolder(folder.run(number)).read_fingerprints()
    if outcome.score is None or read != definition.fingerprints:
        # If the data is to blame, and not the trial's own values, this finds what is wrong with it.
        summary = jobs.summarize_data(space.base, folder.log(number))
        if summary.fingerprints != definition.fingerprints:
            if read != definition.fingerprints:
                folder.prune([number], best=None)
            raise UserError("The data has changed during the search. Restore it, and resume.")
    return outcome
