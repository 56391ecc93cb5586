"""Runs a step on every device of a strategy, each on its share of the batch."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

Step = Callable[..., Any]


class Replicas:
    """Copies of a model, which stay equal since each applies the same summed gradient to itself.

    That sum is all that they exchange, so an update is plain code, as for one device.

    Args:
        strategy: Where the copies are.
        compiled: Compile all of a step with XLA, once for each shape of batch.
    """

    def __init__(self, strategy: tf.distribute.Strategy, compiled: bool) -> None:
        self._strategy, self._compiled = strategy, compiled
        self._count: int = strategy.num_replicas_in_sync
        self._on_tpu = isinstance(strategy, tf.distribute.TPUStrategy)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Gives each replica a copy of the variables that the block makes."""

        def unshared(create: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
            return create(**options | {"aggregation": tf.VariableAggregation.NONE})

        with self._strategy.scope(), tf.variable_creator_scope(unshared):
            yield

    def copies(self, variable: keras.Variable) -> Iterator[tuple[int, tf.Variable]]:
        """Yields this process's copies of a variable, each with its replica's number in the job."""
        strategy = self._strategy
        numbers = strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group
        )
        return zip(
            *map(strategy.experimental_local_results, (numbers, variable.value)), strict=True
        )

    def deal(self, rows: np.ndarray) -> np.ndarray:
        """Deals rows out like cards, as `[replicas, rows, ...]`. Rows of zeros fill the gaps."""
        if missing := -len(rows) % self._count:
            rows = np.concatenate([rows, np.zeros((missing, *rows.shape[1:]), rows.dtype)])
        return rows.reshape(-1, self._count, *rows.shape[1:]).swapaxes(0, 1)

    def function(self, step: Step, signature: Sequence[tf.TensorSpec]) -> Step:
        """Makes a graph that runs `step` on every replica, with the same arguments and result."""
        strategy = self._strategy

        def run(*arguments: tf.Tensor) -> tf.Tensor:
            return strategy.experimental_local_results(strategy.run(step, arguments))[0]

        if not self._compiled:
            return tf.function(run, input_signature=signature, autograph=False)
        # A TPU's strategy compiles the step by itself. It needs the shapes while tracing.
        return tf.function(run, autograph=False, jit_compile=self._is_one_program or None)

    def own(self, dealt: tf.Tensor) -> tf.Tensor:
        """Within a step, returns this replica's rows."""
        return tf.gather(dealt, tf.distribute.get_replica_context().replica_id_in_sync_group)

    def total(self, values: Any) -> Any:
        """Within a step, sums a structure of tensors over all replicas."""
        if self._count == 1:
            return values
        return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, values)

    def stage(self, part: Step) -> Step:
        """Within a step, marks the part before `total` or the one after it.

        Of a compiled step on several CPUs or GPUs each is a program, with the sum left to
        TensorFlow: XLA has no all-reduce between CPUs.
        """
        if self._compiled and not (self._is_one_program or self._on_tpu):
            return tf.function(part, autograph=False, jit_compile=True)
        return part

    @property
    def _is_one_program(self) -> bool:
        return self._count == 1 and not self._on_tpu
