"""The numeric part of an export, for each kind of hardware: a batch of ids in, tags out."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfmtmd.dictionary.tracking import Tags
from tfmtmd.layers import chain
from tfmtmd.layers.crf import CRF
from tfmtmd.model.config import Route
from tfmtmd.network.model import TaggerModel
from tfmtmd.serving.graph.constraints import Constraints
from tfmtmd.serving.graph.windows import UNITS_PER_BATCH

_SHORTEST_BUCKET, _BUCKET_RATIO, _MOST_TPU_ROWS = 32, 4, 32


class Decoded(NamedTuple):
    """The best tags of one route, and what `chain.both_ways` gives for their probabilities."""

    tags: tf.Tensor
    before: tf.Tensor
    ahead: tf.Tensor


class Backend:
    """Runs the network and the CRFs of some routes on a CPU.

    Attributes:
        constraints: What a dictionary asks of each of those CRFs, if anything.
        rows: The size of the batches that it should get, if it has a fixed one.
        pins_text: Whether the work around it must be held on the host.
        specs: The type of one position's entry in what it returns.
        functions: Its traced functions, which take only integers.
    """

    rows: int | None = None
    pins_text = False
    _dense = False

    def __init__(
        self,
        model: TaggerModel,
        routes: Sequence[Route],
        constraints: Mapping[str, Constraints] | None = None,
    ) -> None:
        self.model, self.routes = model, routes
        heads = [route.head for route in routes]
        self.constraints = {
            head: constraints[head] for head in heads if constraints and head in constraints
        }
        widths = (tf.TensorSpec([self.decoder(head)[1].num_tags]) for head in heads)
        self.specs = [Decoded(tf.TensorSpec([], tf.int32), width, width) for width in widths]
        self.functions = list(map(self._trace, self._lengths()))

    def __call__(
        self, ids: tf.Tensor, situations: tf.Tensor, lengths: tf.Tensor, *orders: tf.Tensor
    ) -> list[Decoded]:
        """Decodes a batch of windows by every route.

        Args:
            ids: What `Reader.read` gave, `[batch, time, columns]`.
            situations: Rows of `Tagset.allowed_by_situation`, `[batch, time]`.
            lengths: `[batch]`.
            orders: The two results of `Constraints.orders` for each constraint, `[batch, time]`.
        """
        return self.functions[0](ids, situations, lengths, *orders)

    def decoder(self, head: str) -> tuple[Tags, CRF]:
        """Returns the tags and the CRF that a head is decoded by."""
        if constraint := self.constraints.get(head):
            return constraint.tags, constraint.crf
        return self.model.config.heads[head], self.model.crf(head)

    def _lengths(self) -> Sequence[int | None]:
        return [None]

    def _trace(self, length: int | None) -> Any:
        columns = self.model.config.column_count
        shapes = [self.rows, length, columns], [self.rows, length], [self.rows]
        orders = [[self.rows, length]] * 2 * len(self.constraints)
        specs = [tf.TensorSpec(shape, tf.int32) for shape in (*shapes, *orders)]
        return tf.function(self._decode, specs, autograph=False).get_concrete_function()

    def _decode(
        self, ids: tf.Tensor, situations: tf.Tensor, lengths: tf.Tensor, *orders: tf.Tensor
    ) -> list[Decoded]:
        by_route = self.model.served_scores(ids, lengths, self.routes, self._dense)
        by_head = dict(
            zip(self.constraints, zip(orders[::2], orders[1::2], strict=True), strict=True)
        )
        decoded = []
        for route, scores in zip(self.routes, by_route, strict=True):
            (tagset, crf), rows = self.decoder(route.head), situations
            if constraint := self.constraints.get(route.head):
                rows, weighing = by_head[route.head]
                scores = constraint.steer(scores, rows, weighing)
            allowed = tf.gather(tagset.allowed_by_situation(), rows)
            its_chain = crf.as_chain(scores, lengths, allowed)
            weights = chain.both_ways(*its_chain, in_logs=self._dense)
            decoded.append(Decoded(chain.best_path(*its_chain), *weights))
        return decoded


class GpuBackend(Backend):
    """Keeps to float32 and to large ops, and its loops over time need nothing from the host."""

    pins_text = True
    _dense = True


class TpuBackend(Backend):
    """Traces a GPU's arithmetic at one shape for each of `bucket_lengths`, and pads up to it."""

    _dense = True

    def __init__(
        self,
        model: TaggerModel,
        routes: Sequence[Route],
        constraints: Mapping[str, Constraints] | None = None,
    ) -> None:
        self.rows = min(max(UNITS_PER_BATCH // model.config.rules.window, 1), _MOST_TPU_ROWS)
        super().__init__(model, routes, constraints)

    def __call__(
        self, ids: tf.Tensor, situations: tf.Tensor, lengths: tf.Tensor, *orders: tf.Tensor
    ) -> list[Decoded]:
        batch, time = tf.shape(ids)[0], tf.shape(ids)[1]

        def run(function: Any) -> list[Decoded]:
            specs = function.structured_input_signature[0]
            decoded = function(*map(_pad, (ids, situations, lengths, *orders), specs))
            return tf.nest.map_structure(lambda values: values[:batch, :time], decoded)

        steps = tf.minimum(self.model.encoder.steps(ids, lengths), self._lengths()[-1])
        bucket = tf.reduce_sum(tf.cast(steps > self._lengths(), tf.int32))
        return tf.switch_case(bucket, [functools.partial(run, f) for f in self.functions])

    def _lengths(self) -> Sequence[int]:
        return bucket_lengths(self.model.config.rules.window)


BACKENDS = {"cpu": Backend, "gpu": GpuBackend, "tpu": TpuBackend}


def bucket_lengths(window: int) -> list[int]:
    """Returns a few rising lengths, of which the last is `window`."""
    lengths = [min(_SHORTEST_BUCKET, window)]
    while lengths[-1] < window:
        lengths.append(min(lengths[-1] * _BUCKET_RATIO, window))
    return lengths


def _pad(values: tf.Tensor, spec: tf.TensorSpec) -> tf.Tensor:
    """Adds zeros, which as lengths make empty rows."""
    missing = spec.shape.as_list() - tf.shape(values)
    padded = tf.pad(values, tf.stack([tf.zeros_like(missing), missing], axis=1))
    return tf.ensure_shape(padded, spec.shape)
