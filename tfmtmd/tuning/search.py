"""Runs a search: alone, as the chief of several workers, or as one of those."""

import dataclasses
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
from tfmtmd.tuning.folder import SearchFolder
from tfmtmd.tuning.oracles import ORACLES, SearchOracle, with_outcome
from tfmtmd.tuning.space import Request, SearchPlan, describe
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
    if request.base.hardware.distribute == "multi_worker":
        raise UserError(
            "A trial runs on one machine, so a search cannot take --distribute=multi_worker. "
            "Leave it out; several machines can share the trials instead."
        )
    folder = SearchFolder(tune_dir)
    check_spared(request.base.model.init_from, "--tune_dir", folder.path, "runs", "logs")
    if folder.predates_defaults(overwrite):
        request = dataclasses.replace(request, base=request.base.unadapted())
    if node and not node.is_chief:
        _run_worker(request, folder, overwrite, node)
        return None
    plan = request.plan(jobs.summarize_data(request.base))
    with folder.locked():
        if not node and (workers := folder.workers()):
            raise UserError(
                f"{folder.path} still has workers: {', '.join(sorted(workers))}. Start their "
                "chief again, or stop them."
            )
        folder.claim(plan, overwrite)
        oracle = ORACLES[request.search.oracle](plan, folder)
        oracle.reload()
        _run_chief(oracle, node)
    return _final_table(oracle)


def _run_chief(oracle: SearchOracle, node: Node | None) -> None:
    plan, folder, refresh = oracle.plan, oracle.folder, results.Results(oracle).refresh
    refresh()
    if folder.finished_with() >= plan.search.trials:
        _log.info(_FINISHED, folder.path)
        return
    _log.info("Searching %s", describe(plan.ranges))
    if oracle.trials:
        _log.info("Resuming after %d trial(s).", len(oracle.end_order))
    if node:
        cluster.serve(oracle, node.address, refresh)
    else:
        for name in list(oracle.ongoing_trials):
            oracle.release(name)
        for _ in _train_trials(oracle, _ALONE, plan, folder):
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
        plan = request.plan(jobs.summarize_data(request.base))
        for record in _train_trials(oracle, node.name, plan, folder):
            results.log_trial(record)


def _final_table(oracle: SearchOracle) -> str:
    records, folder = oracle.records, oracle.folder
    if not (best := trials.best(records)):
        first = records[0].outcome or Outcome()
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
    return results.table(oracle.plan, records)


def _train_trials(
    oracle: keras_tuner.Oracle, name: str, plan: SearchPlan, folder: SearchFolder
) -> Iterator[Record]:
    """Trains until the oracle has no more trials, and yields each as it ends.

    An error that is no fault of one trial is raised, and leaves that trial to be continued.
    """
    while (trial := oracle.create_trial(name)).status != TrialStatus.STOPPED:
        if trial.status == TrialStatus.IDLE:
            time.sleep(cluster.POLL_SECONDS)
            continue
        if conflict := folder.conflict(plan):
            raise UserError(f"{folder.path} holds {conflict}. Give a worker its chief's flags.")
        values = trial.hyperparameters.values
        outcome = _train_trial(Record.of(trial.trial_id, values, None), plan, folder)
        oracle.end_trial(with_outcome(outcome, trial))
        yield Record.of(trial.trial_id, values, outcome)


def _train_trial(record: Record, plan: SearchPlan, folder: SearchFolder) -> Outcome:
    number = record.number
    _log.info(
        "Trial %d of %d%s%s: %s",
        *(number, plan.search.trials),
        f", continuing trial {record.parent}" if record.parent else "",
        f", up to epoch {record.until}" if record.until else "",
        describe({name: record.values[name] for name in plan.ranges}),
    )
    try:
        settings = plan.settings(record.values)
    except UserError as error:
        return Outcome(cause=str(error))
    if record.parent:
        folder.hand_over(record.parent, number)
    outcome = jobs.train(settings, folder.run(number), record.until, folder.log(number))
    read = RunFolder(folder.run(number)).read_fingerprints()
    if outcome.score is None or read != plan.fingerprints:
        # If the data is to blame, and not the trial's own values, this finds what is wrong with it.
        summary = jobs.summarize_data(plan.base, folder.log(number))
        if summary.fingerprints != plan.fingerprints:
            if read != plan.fingerprints:
                folder.prune([number], best=None)
            raise UserError("The data has changed during the search. Restore it, and resume.")
    return outcome
