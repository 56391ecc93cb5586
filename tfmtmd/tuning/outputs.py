"""Keeps a search's results up to date: best.flags, the table, the plot, and the runs on disk."""

import logging

from tfmtmd.corpus.dataset import MEAN
from tfmtmd.io import files, tables
from tfmtmd.tuning import plot, trials
from tfmtmd.tuning.folder import SearchFolder
from tfmtmd.tuning.oracle import SearchOracle
from tfmtmd.tuning.space import Space
from tfmtmd.tuning.trials import Record

_log = logging.getLogger(__name__)


class Outputs:
    """Writes the results of an oracle's trials into the search's folder."""

    def __init__(self, oracle: SearchOracle, folder: SearchFolder) -> None:
        self._oracle = oracle
        self._folder = folder
        self._announced = {record.number for record in oracle.records if record.outcome}
        self._written = 0

    def refresh(self) -> None:
        """Does nothing unless a trial has ended since the last call."""
        space, folder = self._oracle.space, self._folder
        ended = [record for record in self._oracle.records if record.outcome]
        if len(ended) == self._written:
            return
        if best := trials.best(ended):
            comment = f"# Trial {best.number} of a search; {objective(space)}: {best.score:.2f}.\n"
            files.write_text(folder.best_flags, comment + space.settings(best.values).to_flags())
        files.write_text(folder.table, table(space, ended) + "\n")
        plot.draw(space, ended, objective(space), folder.plot)
        numbers = {record.number for record in ended}
        resumable = set(map(trials.number_of, self._oracle.resumable()))
        folder.prune(numbers - resumable, best.number if best else None)

        for record in ended:
            if record.number not in self._announced:
                announce(record, is_best=record is best)
        self._announced, self._written = numbers, len(ended)


def announce(record: Record, is_best: bool = False) -> None:
    if record.outcome and record.score is None:
        _log.warning("Trial %d failed. %s", record.number, record.outcome.cause)
    else:
        ending = ", the best so far" if is_best else ""
        _log.info("Trial %d scored %.2f%s.", record.number, record.score, ending)


def objective(space: Space) -> str:
    settings = space.base
    names = [spec.name for spec in settings.dataset if settings.monitor in (MEAN, spec.name)]
    what = f"dev F1 of {names[0]}" if len(names) == 1 else "mean dev F1"
    return what + " on unseen sentences" * settings.unseen_dev


def table(space: Space, records: list[Record]) -> str:
    """Lays out the trials that have ended, best first and failures last."""
    failed = [record for record in records if record.score is None]
    rows = [["rank", "trial", "dev F1", "epochs", *space.ranges, ""]]
    for rank, record in enumerate(trials.ranked(records) + failed, 1):
        if not (outcome := record.outcome):
            continue
        if outcome.score is None:
            results = ["", str(record.number), "failed", ""]
        else:
            results = [str(rank), str(record.number), f"{outcome.score:.2f}", str(outcome.epochs)]
        notes = [
            f"Continues trial {record.parent}." if record.parent else "",
            outcome.cause or ("Cut short." if record.until else ""),
        ]
        values = (str(record.values[name]) for name in space.ranges)
        rows.append([*results, *values, " ".join(filter(None, notes))])
    return tables.table(f"Trials by {objective(space)}", rows, ">" * (len(rows[0]) - 1) + "<")
