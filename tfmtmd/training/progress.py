"""Shows a run as it goes: a progress bar, a table with a row an epoch, and TensorBoard scalars."""

import logging
from collections.abc import Iterable, Sequence
from typing import TypeVar

import tensorflow as tf
import tqdm

from tfmtmd.io import console
from tfmtmd.io.buckets import os_errors
from tfmtmd.io.files import Place
from tfmtmd.training.history import History

_log = logging.getLogger(__name__)

T = TypeVar("T")


class Reporter:
    """Writes the table to the log, at level INFO, and with it a bar to a terminal or notebook."""

    def __init__(
        self, history: History, datasets: Iterable[str], tensorboard_dir: Place | None
    ) -> None:
        self._history, self._folder = history, str(tensorboard_dir)
        with os_errors(self._folder):
            self._writer = (
                tf.summary.create_file_writer(self._folder)
                if tensorboard_dir
                else tf.summary.create_noop_writer()
            )
        self._header = ["epoch", "loss", *datasets, "seconds"]

    def start(self) -> None:
        _log.info("Training loss, and dev F1 by dataset; * marks the best epoch so far.")
        self._row(self._header)

    def track(self, batches: Sequence[T]) -> Iterable[T]:
        return tqdm.tqdm(
            batches,
            f"epoch {len(self._history.epochs) + 1}/{self._history.settings.epochs}",
            unit="batch",
            leave=False,
            file=console.stream(),
            disable=not (console.is_watched() and _log.isEnabledFor(logging.INFO)),
        )

    def write_scalars(self) -> None:
        epoch = self._history.epochs[-1]
        scalars = {"monitored_f1": epoch.monitored, "lr_factor": epoch.lr_factor}
        scalars |= {f"loss/{name}": loss for name, loss in epoch.losses.items()}
        scalars |= {f"dev_f1/{name}": f1 for name, f1 in epoch.dev_f1.items()}
        with os_errors(self._folder), self._writer.as_default(step=epoch.number):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)
            self._writer.flush()

    def show_epoch(self) -> None:
        epoch = self._history.epochs[-1]
        loss = sum(epoch.losses.values()) / len(epoch.losses)
        scores = (f"{f1:.2f}" for f1 in epoch.dev_f1.values())
        cells = [str(epoch.number), f"{loss:.3f}", *scores, f"{epoch.seconds:.1f}"]
        self._row(cells, " *" if epoch is self._history.best else "")

    def close(self) -> None:
        with os_errors(self._folder):
            self._writer.close()

    def _row(self, cells: Sequence[str], mark: str = "") -> None:
        widths = (max(len(title), 7) for title in self._header)
        _log.info("%s%s", "  ".join(map(str.rjust, cells, widths)), mark)
