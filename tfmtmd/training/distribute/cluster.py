"""Keeps the processes of a job in step. They share nothing but the strategy's collectives."""

import contextlib
import io
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfmtmd.errors import UserError
from tfmtmd.training.distribute.job import Job, job_of
from tfmtmd.training.distribute.strategies import make_strategy, summary
from tfmtmd.training.settings import HardwareSettings

_LOST_PEER = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)


class Cluster:
    """One process or several. Each must call the same methods in the same order."""

    def __init__(self, job: Job, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.is_chief = job.is_chief
        self.is_alone = len(job.addresses) == 1
        self._job = job

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Ends once all have run the block. A user's error on any of them stops them all."""
        try:
            yield
        except (UserError, OSError) as error:
            self._exchange(str(error).encode(errors="replace"))
            raise
        for address, failure in zip(self._job.addresses, self._exchange(b""), strict=True):
            if failure:
                raise UserError(f"The worker at {address} has stopped: {failure.decode()}")

    def in_turn(self, work: Callable[[], object]) -> None:
        """Runs `work` on one process at a time, the chief first."""
        for rank in range(len(self._job.addresses)):
            with self.together():
                if rank == self._job.rank:
                    work()

    def on_chief(self, work: Callable[[], Any]) -> Any:
        """Runs `work` on the chief only, and gives all its result, which must suit JSON."""
        with self.together():
            result = work() if self.is_chief else None
        return json.loads(self._exchange(json.dumps(result).encode())[0])

    def from_chief(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns the `arrays` that the chief has passed."""
        if self.is_alone:
            return arrays
        packed = io.BytesIO()
        if self.is_chief:
            np.savez(packed, allow_pickle=False, **arrays)
        with np.load(io.BytesIO(self._exchange(packed.getvalue())[0])) as received:
            return dict(received)

    def check_equal(self, values: Mapping[str, Any]) -> None:
        """Stops all unless they have the same values, whose keys are names that a user knows."""
        first, *others = map(json.loads, self._exchange(json.dumps(values).encode()))
        for address, other in zip(self._job.addresses[1:], others, strict=True):
            for key in first | other:
                if first.get(key) != other.get(key):
                    raise UserError(
                        f"The workers differ: {key} is {first.get(key)} on the chief, and "
                        f"{other.get(key)} at {address}. Give all the same flags and files."
                    )

    def _exchange(self, message: bytes) -> list[bytes]:
        """Returns the message of each process, the chief's first."""
        if self.is_alone:
            return [message]
        # Collectives carry numbers only: here a message's size, then its bytes in eights.
        words = np.frombuffer(message + bytes(-len(message) % 8), np.int64)
        own = tf.constant(np.concatenate([[len(message)], words]))
        rest, messages = self.strategy.gather(own, axis=0).numpy(), []
        while len(rest):
            size, end = rest[0], 1 + -(-rest[0] // 8)
            messages.append(rest[1:end].tobytes()[:size])
            rest = rest[end:]
        return messages


@contextlib.contextmanager
def joined(settings: HardwareSettings) -> Iterator[Cluster]:
    """Gives the cluster that the settings ask for, and words the loss of one of its workers."""
    job = job_of(settings.distribute)
    cluster = Cluster(job, make_strategy(settings, job))
    try:
        yield cluster
    except _LOST_PEER as error:
        if settings.distribute not in ("multi_worker", "tpu"):
            raise
        raise UserError(
            f"Another worker has stopped or cannot be reached ({summary(error)}). Start the same "
            "command again on every machine: the run resumes from its last epoch."
        ) from error
