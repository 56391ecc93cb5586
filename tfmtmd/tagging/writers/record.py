"""What a writer is given, and what a writer is."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tfmtmd.tagging.tagger import Reading, TaggedSpan


class Record(NamedTuple):
    """A line of input, and what a model made of it.

    Attributes:
        line: Its number, from 1.
        text: Its characters.
        spans: Task by task, and from left to right within a task.
        readings: Its best readings, if they were asked for. `spans` are then the first's.
        confidence: Given if the lines are sorted by it.
    """

    line: int
    text: str
    spans: Sequence["TaggedSpan"] = ()
    readings: Sequence["Reading"] = ()
    confidence: float | None = None


class Writer(NamedTuple):
    """A format. `write` raises `UserError` for a record that would not read back the same."""

    write: Callable[[Record], str]
    head: str = ""
    foot: str = ""
