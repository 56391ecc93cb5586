"""The rule that turns several datasets into one epoch of batches. Pure functions of a seed."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfmtmd.model.config import Route
from tfmtmd.model.features import UNKNOWN_ID
from tfmtmd.text.spans import Span

# A batch holds `batch_size` sentences up to this length, and as many units beyond it.
_FULL_BATCH_LENGTH = 64


class Example(NamedTuple):
    """The ids `[units, columns]` and the tags of a sentence, or of a piece of a long one.

    Where its labels are partial, `tags` picks for each unit one of the `sets` of `TagSets`.
    """

    ids: np.ndarray
    tags: np.ndarray
    sets: np.ndarray | None = None


@dataclasses.dataclass(frozen=True)
class TrainingSet:
    """A dataset as training sees it: what it trains, how fast, and how much of it an epoch."""

    examples: Sequence[Example]
    route: Route
    lr: float
    sample: float
    name: str

    @property
    def epoch_size(self) -> int:
        return max(round(self.sample * len(self.examples)), 1)


class Batch(NamedTuple):
    """Padded examples from the feed with index `feed`. Filler rows have length 0.

    If any has partial labels, `tags` is booleans `[rows, time, tags]`: those that agree with them.
    """

    feed: int
    ids: np.ndarray
    tags: np.ndarray
    lengths: np.ndarray


def cut_to_window(
    length: int, spans: Sequence[Span], window: int
) -> Iterator[tuple[int, int, Sequence[Span]]]:
    """Cuts a sentence into pieces that fit a window, between spans unless one is too long itself.

    Yields:
        Each piece's start and end, and its spans with offsets into the piece.
    """
    if 0 < length <= window:
        yield 0, length, spans
        return
    start = first = 0
    while start < length:
        end = min(start + window, length)
        last = first
        while last < len(spans) and spans[last].start < end:
            last += 1
        if last > first and spans[last - 1].end > end and spans[last - 1].start > start:
            last -= 1
            end = spans[last].start
        inside = spans[first:last]
        yield start, end, [Span(max(a - start, 0), min(b, end) - start, x) for a, b, x in inside]
        start, first = end, last - bool(inside and inside[-1].end > end)


def padded_length(length: int) -> int:
    """Rounds up to 16, 32, 48, 64, 96, 128, 192 and so on, so that batches have few shapes."""
    step = max(16, 2 ** (math.ceil(math.log2(length)) - 2))
    return -(-length // step) * step


def draw_epoch(
    feeds: Sequence[TrainingSet],
    batch_size: int,
    unknown_rates: np.ndarray,
    random: np.random.Generator,
) -> list[Batch]:
    """Draws each feed's subsample, batches it by length, and alternates between the feeds.

    Each feed's batches are spread evenly over the epoch, so a small dataset is neither used up at
    the start nor forgotten by the end.

    Args:
        feeds: The datasets.
        batch_size: The most sentences in a batch.
        unknown_rates: For each unit's id, how often it is replaced by the unknown id.
        random: The source of every choice.
    """
    timed = []
    for index, feed in enumerate(feeds):
        order = random.permutation(len(feed.examples))
        drawn = [feed.examples[i] for i in order[: feed.epoch_size]]
        batches = list(_batch(index, drawn, batch_size))
        for place, choice in enumerate(random.permutation(len(batches))):
            ids = batches[choice].ids[:, :, 0]
            ids[random.random(ids.shape) < unknown_rates[ids]] = UNKNOWN_ID
            timed.append(((place + 0.5) / len(batches), batches[choice]))
    return [batch for _, batch in sorted(timed, key=lambda pair: pair[0])]


def hide_inputs(
    ids: np.ndarray, inputs: Sequence[slice], rate: float, random: np.random.Generator
) -> None:
    """Sets each of a unit's `inputs` to unknown at this rate, each by a draw of its own."""
    hidden = random.random((*ids.shape[:2], len(inputs)), np.float32) < rate
    for index, columns in enumerate(inputs):
        ids[hidden[:, :, index], columns] = UNKNOWN_ID


def _batch(feed: int, examples: list[Example], batch_size: int) -> Iterator[Batch]:
    """Fills batches from the longest examples down, so only the last has filler rows."""
    examples = sorted(examples, key=lambda example: -padded_length(len(example.ids)))
    done = 0
    while done < len(examples):
        length = padded_length(len(examples[done].ids))
        rows = max(batch_size * _FULL_BATCH_LENGTH // max(length, _FULL_BATCH_LENGTH), 1)
        ids = np.zeros((rows, length, examples[done].ids.shape[1]), np.int32)
        tags = np.zeros((rows, length), np.int32)
        lengths = np.zeros(rows, np.int32)
        sets = None
        for row, example in enumerate(examples[done : done + rows]):
            lengths[row] = size = len(example.ids)
            ids[row, :size], tags[row, :size] = example.ids, example.tags
            sets = sets if example.sets is None else example.sets
        yield Batch(feed, ids, tags if sets is None else sets[tags], lengths)
        done += rows
