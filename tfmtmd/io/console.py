"""Where progress and warnings are shown."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator
from typing import TextIO

_LOGGERS = ("tfmtmd", "tfmtmd_datasets")


def stream() -> TextIO:
    """Returns stderr, but in a notebook stdout: there stderr is set in red, as a fault."""
    return sys.stdout if _in_notebook() else sys.stderr


def is_watched() -> bool:
    """Tells whether a progress bar would be seen to move, rather than fill a log."""
    return _in_notebook() or stream().isatty()


@contextlib.contextmanager
def logging_to(
    file: TextIO, reword: Callable[[str], str] = str, level: int = logging.INFO
) -> Iterator[None]:
    """Shows the project's messages for the length of the block, and there alone."""

    class Formatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return "Warning: " * (record.levelno >= logging.WARNING) + reword(record.getMessage())

    handler = logging.StreamHandler(file)
    handler.setFormatter(Formatter())
    with contextlib.ExitStack() as undo:
        for logger in map(logging.getLogger, _LOGGERS):
            undo.callback(logger.setLevel, logger.level)
            undo.callback(setattr, logger, "propagate", logger.propagate)
            undo.callback(logger.removeHandler, handler)
            logger.addHandler(handler)
            logger.setLevel(level)
            logger.propagate = False
        yield


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Shows nothing of a block that only tries what will be done again."""
    with logging_to(sys.stderr, level=logging.ERROR):
        yield


def _in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith("ipykernel")
