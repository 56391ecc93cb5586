"""All that a search asks of training. No job scores test data.

Each runs in a process of its own, so its memory and any crash end with it.
"""

import dataclasses
import importlib
import logging
import logging.handlers
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import traceback
import types
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from tfmtmd.errors import UserError
from tfmtmd.scoring.epochs import best_epoch
from tfmtmd.training.settings import Settings
from tfmtmd.tuning.trials import Outcome

T = TypeVar("T")

_PRELOAD = "tfmtmd.tuning.preload"


class CrashError(Exception):
    """The process was killed, or raised what no input explains."""


@dataclasses.dataclass(frozen=True)
class DataSummary:
    """What the data says about some settings.

    Attributes:
        resolved: The settings with no "auto" left.
        sizes: By dataset, the number of training sentences.
        fingerprints: By dataset, a hash of its sentences; by flag, of what its files gave.
    """

    resolved: Settings
    sizes: dict[str, int]
    fingerprints: dict[str, str]


def summarize_data(settings: Settings, log: Path | None = None) -> DataSummary:
    """Starts a run as far as its first step, and so raises what every trial would meet."""
    try:
        return call_in_process(_summarize_data, settings, log=log)
    except CrashError as error:
        raise UserError(f"The data could not be read. {error}") from None


def train(settings: Settings, model_dir: Path, until: int | None, log: Path) -> Outcome:
    """Trains, or goes on training, up to epoch `until`. An `OSError` is no fault of the trial."""
    try:
        return call_in_process(_train, settings, model_dir, until, log=log)
    except CrashError as error:
        return Outcome(cause=str(error))
    except UserError as error:
        # The advice that follows the first sentence is meant for a single run.
        return Outcome(cause=str(error).partition(". ")[0].removesuffix(".") + ".")


def _summarize_data(settings: Settings) -> DataSummary:
    from tfmtmd.training.loop import started

    with (
        tempfile.TemporaryDirectory() as folder,
        started(settings, folder, overwrite=False, tested=False) as start,
    ):
        sizes = {corpus.spec.name: len(corpus.train) for corpus in start.plan.corpora}
        return DataSummary(start.plan.settings, sizes, start.fingerprints)


def _train(settings: Settings, model_dir: Path, until: int | None) -> Outcome:
    from tfmtmd.training.loop import train_on_dev

    epochs = train_on_dev(settings, model_dir, until)
    return Outcome(best_epoch(epochs).monitored, len(epochs))


def call_in_process(function: Callable[..., T], *args: Any, log: Path | None = None) -> T:
    """Returns what the function returns, and raises its `UserError` or `OSError`.

    The process never outlives this one, however that ends.

    Args:
        function: One that a new process can import.
        *args: Its arguments.
        log: A file that all its output is added to. Without one, it logs through this process.
    """
    context = _context()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_run_child, args=(sender, log, function, args))
    with receiver:
        with sender:
            process.start()
        try:
            while isinstance(result := receiver.recv(), logging.LogRecord):
                logging.getLogger(result.name).handle(result)
        except EOFError:
            process.join()
            raise CrashError(_describe_exit(process.exitcode)) from None
        finally:
            if process.is_alive():
                process.kill()
            process.join()
            process.close()
    if isinstance(result, Exception):
        raise result
    return result


def _context() -> Any:
    """On Linux, processes are forked from a server that has done the slow imports already."""
    if sys.platform != "linux":  # The system libraries of macOS do not survive a fork.
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([_PRELOAD])
    return context


def _run_child(
    sender: Connection, log: Path | None, function: Callable[..., Any], args: tuple[Any, ...]
) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        importlib.import_module(_PRELOAD).find_devices()
        _route_output(sender, log)
        result = function(*args)
    except (UserError, OSError) as error:
        if log:
            print(f"Error: {error}", file=sys.stderr, flush=True)
        result = error
    except Exception as error:
        traceback.print_exc()
        first_line = str(error).strip().partition("\n")[0]
        result = CrashError(f"{type(error).__name__}: {first_line}")
    sender.send(result)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _route_output(sender: Connection, log: Path | None) -> None:
    handler: logging.Handler
    if log:
        with log.open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        handler = logging.StreamHandler(sys.stderr)
    else:
        handler = logging.handlers.QueueHandler(types.SimpleNamespace(put_nowait=sender.send))
    for logger in map(logging.getLogger, ("tfmtmd", "tfmtmd_datasets")):
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"Its process exited with status {status}."
    hint = ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
    return f"Its process was ended by signal {-status} ({signal.strsignal(-status)}){hint}."
