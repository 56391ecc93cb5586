"""What a batch is trained towards. A new kind of supervision is a subclass of `Target`."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tfmtmd.kernels.crf import Chain

if TYPE_CHECKING:
    import tensorflow as tf

    from tfmtmd.layers import CRF


@dataclasses.dataclass(frozen=True)
class Target:
    """The labels of a batch, and the loss that trains a CRF on them.

    Attributes:
        labels: `[rows, time, ...]`. The values in the padding must not matter.
        kernel: A method of `Chain` that sums `log_likelihood`, with its gradients, over rows laid
            end to end. A CPU is faster by it, and does without if there is none.
        has_addons: Whether `--crf=addons` has a way of its own to compute it.
    """

    labels: np.ndarray

    kernel: ClassVar[Callable[..., Any] | None] = None
    has_addons: ClassVar[bool] = True

    @staticmethod
    def log_likelihood(
        crf: "CRF", scores: "tf.Tensor", labels: "tf.Tensor", lengths: "tf.Tensor"
    ) -> "tf.Tensor":
        """Returns what training maximises, for each row; 0 for an empty one."""
        return crf.log_likelihood(scores, labels, lengths)


class Tags(Target):
    """One tag for each unit, by its index: `[rows, time]`."""

    kernel = staticmethod(Chain.log_likelihood)


class AllowedTags(Target):
    """Partial labels, as booleans `[rows, time, tags]`. All paths through true tags are summed."""

    kernel = staticmethod(Chain.log_likelihood_within)


class SoftTags(Target):
    """A teacher's probability of each tag, `[rows, time, tags]`.

    The loss is the cross-entropy between its paths and the CRF's. tensorflow-addons has none such.
    """

    kernel = staticmethod(Chain.expected_log_likelihood)
    has_addons = False

    @staticmethod
    def log_likelihood(
        crf: "CRF", scores: "tf.Tensor", labels: "tf.Tensor", lengths: "tf.Tensor"
    ) -> "tf.Tensor":
        from tfmtmd.layers import chain

        own = crf.as_chain(scores, lengths, None)
        return chain.expected_score(*own, labels, crf.legal_transitions) - chain.log_partition(*own)
