"""The epochs so far, and what follows from their scores: the learning rate, and early stopping."""

import dataclasses

from tfmtmd.scoring.epochs import Epoch, best_epoch
from tfmtmd.training.settings import OptimizationSettings

_CLEAR_GAIN = 1.0  # In points of F1.


@dataclasses.dataclass
class History:
    """Derives the learning rate and the end of training, so a resumed run needs only the scores."""

    settings: OptimizationSettings
    epochs: list[Epoch] = dataclasses.field(default_factory=list)

    @property
    def best(self) -> Epoch:
        return best_epoch(self.epochs)

    @property
    def is_over(self) -> bool:
        waits = self._waits()
        patience = self.settings.patience
        return len(waits) >= self.settings.epochs or bool(waits and 0 < patience <= waits[-1])

    def lr_factor(self, progress: float) -> float:
        """Returns the share of the rates to use when `progress` of the next epoch is done."""
        settings = self.settings
        every = settings.decay_patience
        factor = settings.decay ** sum(bool(w and every and not w % every) for w in self._waits())
        done = (len(self.epochs) + progress) / settings.epochs
        if done < settings.warmup:
            return factor * done / settings.warmup
        if settings.lr_schedule == "linear":
            factor *= (1 - done) / (1 - settings.warmup)
        return factor

    def late_gain(self) -> float:
        """Returns how far the score rose in the last quarter, if it was clearly still rising."""
        early = self.epochs[: len(self.epochs) * 3 // 4]
        gain = self.best.monitored - best_epoch(early).monitored if early else 0.0
        is_late = len(self.epochs) - self.best.number <= len(self.epochs) // 10
        return gain if is_late and gain >= _CLEAR_GAIN else 0.0

    def _waits(self) -> list[int]:
        """For each epoch, how many have passed since the score last rose.

        Waiting starts with the first score above zero: on a small corpus a model tags nothing for
        several epochs before it starts to learn.
        """
        waits, wait, best = [], 0, 0.0
        for epoch in self.epochs:
            wait = wait + 1 if 0 < best >= epoch.monitored else 0
            best = max(best, epoch.monitored)
            waits.append(wait)
        return waits
