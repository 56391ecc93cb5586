"""The scores of a run, epoch by epoch."""

import dataclasses
from collections.abc import Sequence


@dataclasses.dataclass(frozen=True)
class Epoch:
    """One epoch's results.

    Attributes:
        number: Counted from 1.
        losses: By dataset, the mean negative log-likelihood of a training sentence.
        dev_f1: By dataset.
        monitored: The dev F1 that picks the best epoch.
        lr_factor: The share of each dataset's rate that the epoch began with.
        seconds: How long it took, with scoring.
    """

    number: int
    losses: dict[str, float]
    dev_f1: dict[str, float]
    monitored: float
    lr_factor: float
    seconds: float


def best_epoch(epochs: Sequence[Epoch]) -> Epoch:
    """Returns the one with the highest monitored score; of equals the last, which trained most."""
    return max(reversed(epochs), key=lambda epoch: epoch.monitored)
