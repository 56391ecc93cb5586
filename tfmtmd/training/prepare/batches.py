"""The rule that turns several datasets into one epoch of batches. Pure functions of a seed."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfmtmd.model.config import Route
from tfmtmd.model.inputs.base import UNKNOWN_ID
from tfmtmd.training.targets import Target

# A batch holds `batch_size` sentences up to this length, and as many units beyond it.
_FULL_BATCH_LENGTH = 64


class Encoded(NamedTuple):
    """The ids `[units, columns]` and the labels of a sentence, or of a piece of a long one."""

    ids: np.ndarray
    labels: np.ndarray


@dataclasses.dataclass(frozen=True)
class TrainingSet:
    """A dataset as training sees it.

    Attributes:
        name: The dataset's.
        examples: Its sentences.
        make_target: Says what their labels mean, once those of a batch are padded with zeros.
        route: The projection and the CRF that it trains.
        lr: How fast.
        sample: The share of it that an epoch draws; above 1, it is repeated.
    """

    name: str
    examples: Sequence[Encoded]
    make_target: Callable[[np.ndarray], Target]
    route: Route
    lr: float
    sample: float = 1.0

    @property
    def epoch_size(self) -> int:
        return max(round(self.sample * len(self.examples)), 1)


class Batch(NamedTuple):
    """Padded examples from the training set with the index `source`. Filler rows have length 0."""

    source: int
    ids: np.ndarray
    target: Target
    lengths: np.ndarray


def padded_length(length: int) -> int:
    """Rounds up to 16, 32, 48, 64, 96, 128, 192 and so on, so that batches have few shapes."""
    step = max(16, 2 ** (math.ceil(math.log2(length)) - 2))
    return -(-length // step) * step


def draw_epoch(
    training_sets: Sequence[TrainingSet],
    batch_size: int,
    unknown_rates: np.ndarray | None,
    random: np.random.Generator,
    steps: Callable[[np.ndarray], int] = len,
) -> list[Batch]:
    """Draws each set's subsample, batches it by length, and alternates between the sets.

    Each set's batches are spread evenly over the epoch, so a small dataset is neither used up at
    the start nor forgotten by the end.

    Args:
        training_sets: The datasets.
        batch_size: The most sentences in a batch.
        unknown_rates: For each id of the first input, how often the unknown id replaces it.
        random: The source of every choice.
        steps: How long a row must be for an example with these ids.
    """
    timed = []
    for index, each in enumerate(training_sets):
        order = random.permutation(len(each.examples))
        drawn = [each.examples[i] for i in np.resize(order, each.epoch_size).tolist()]
        batches = list(_batch(drawn, batch_size, steps))
        for place, choice in enumerate(random.permutation(len(batches))):
            ids, labels, lengths = batches[choice]
            if unknown_rates is not None:
                own = ids[:, :, 0]
                own[random.random(own.shape) < unknown_rates[own]] = UNKNOWN_ID
            batch = Batch(index, ids, each.make_target(labels), lengths)
            timed.append(((place + 0.5) / len(batches), batch))
    return [batch for _, batch in sorted(timed, key=lambda pair: pair[0])]


def hide_inputs(
    ids: np.ndarray, inputs: Sequence[slice], rate: float, random: np.random.Generator
) -> None:
    """Sets each of a unit's `inputs` to unknown at this rate, each by a draw of its own."""
    hidden = random.random((*ids.shape[:2], len(inputs)), np.float32) < rate
    for index, columns in enumerate(inputs):
        ids[hidden[:, :, index], columns] = UNKNOWN_ID


def _batch(
    examples: list[Encoded], batch_size: int, steps: Callable[[np.ndarray], int]
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yields ids, labels and lengths, from the longest down, so only the last has filler rows."""
    examples = sorted(examples, key=lambda example: -padded_length(steps(example.ids)))
    done = 0
    while done < len(examples):
        length = padded_length(steps(examples[done].ids))
        rows = max(batch_size * _FULL_BATCH_LENGTH // max(length, _FULL_BATCH_LENGTH), 1)
        ids, labels = (np.zeros((rows, length, *x.shape[1:]), x.dtype) for x in examples[done])
        lengths = np.zeros(rows, np.int32)
        for row, example in enumerate(examples[done : done + rows]):
            lengths[row] = size = len(example.ids)
            ids[row, :size], labels[row, :size] = example
        yield ids, labels, lengths
        done += rows
