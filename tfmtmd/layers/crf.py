"""The linear-chain conditional random field."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfmtmd.layers import addons, chain

BACKENDS = ("auto", "addons", "native")

# Finite, so that no difference is NaN, yet beyond any learnt score. An illegal move costs more than
# a barred tag, so a mask that leaves no path still decodes to a legal one.
_ILLEGAL = -1e30
_BARRED = -1e20


@keras.saving.register_keras_serializable(package="tfmtmd")
class CRF(keras.layers.Layer):
    """Labels a sequence of states (Peng and Dredze 2016, eq. 2).

    A path scores the sum of a linear function of each state, a weight for each pair of neighbouring
    tags, and a weight for its first and its last tag. Illegal moves and tags outside `allowed` have
    probability zero, in training as in decoding. The layer works in float32 under any dtype policy.

    Called on states `[batch, time, features]`, it returns the best tags `[batch, time]`, 0 where
    masked. Given `tags` too, it adds their mean negative log-likelihood to the model's losses:

        crf = CRF(num_tags=5)
        keras.Model([ids, tags], crf(states, tags=tags)).compile("adam")  # to fit
        keras.Model(ids, crf(states))  # to predict

    The other methods start from `scores = crf.scores(states)`, and share these arguments:
        lengths: `[batch]`; the rest of each row is padding, and may hold anything.
        allowed: Optional booleans `[batch, time, num_tags]`: the tags that each position may take.

    Args:
        num_tags: How many tags there are.
        legal_transitions: Booleans `[num_tags, num_tags]`, from row to column; by default all.
        legal_starts: Booleans `[num_tags]`: the tags that may come first.
        legal_ends: The same for the tags that may come last.
        backend: What computes the likelihood: "addons" (tensorflow-addons), "native", or "auto" for
            the first where it is installed. Both give the same values.
    """

    def __init__(
        self,
        num_tags: int,
        legal_transitions: Sequence[Sequence[bool]] | np.ndarray | None = None,
        legal_starts: Sequence[bool] | np.ndarray | None = None,
        legal_ends: Sequence[bool] | np.ndarray | None = None,
        backend: str = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        if num_tags < 1:
            raise ValueError(f"`num_tags` must be positive; received {num_tags}.")
        if backend not in BACKENDS:
            raise ValueError(f"`backend` must be one of {BACKENDS}; received {backend!r}.")
        if backend == "addons" and not addons.installed():
            raise ValueError('tensorflow-addons is not installed; use `backend="native"`.')
        self.num_tags = num_tags
        self.backend = backend
        self.legal_transitions = _flags("legal_transitions", legal_transitions, num_tags, num_tags)
        self.legal_starts = _flags("legal_starts", legal_starts, num_tags)
        self.legal_ends = _flags("legal_ends", legal_ends, num_tags)
        self.supports_masking = True

    def build(self, states_shape: tuple[int | None, ...]) -> None:
        tags = self.num_tags
        self.kernel = self.add_weight((states_shape[-1], tags), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((tags,), "zeros", name="bias")
        self.transitions = self.add_weight((tags, tags), "zeros", name="transitions")
        self.starts = self.add_weight((tags,), "zeros", name="starts")
        self.ends = self.add_weight((tags,), "zeros", name="ends")

    def call(
        self,
        states: tf.Tensor,
        tags: tf.Tensor | None = None,
        allowed: tf.Tensor | None = None,
        mask: tf.Tensor | None = None,
        states_mask: tf.Tensor | None = None,  # Keras's name for it beside other tensor arguments.
    ) -> tf.Tensor:
        mask = states_mask if mask is None else mask
        live = tf.ones(tf.shape(states)[:2], tf.int32) if mask is None else tf.cast(mask, tf.int32)
        lengths = tf.reduce_sum(live, axis=1)
        # A Keras mask may have gaps anywhere, so the live steps are moved to the front.
        time = tf.shape(live)[1]
        order = tf.argsort(tf.range(time) + (1 - live) * time, axis=1)

        def pack(values: tf.Tensor | None) -> tf.Tensor | None:
            return None if values is None else tf.gather(values, order, batch_dims=1)

        scores, allowed = pack(self.scores(states)), pack(allowed)
        if tags is not None:
            likelihoods = self.log_likelihood(scores, pack(tags), lengths, allowed)
            self.add_loss(-tf.reduce_mean(likelihoods))
        best = self.decode(scores, lengths, allowed)
        return tf.gather(best, tf.argsort(order, axis=1), batch_dims=1)

    def scores(self, states: tf.Tensor) -> tf.Tensor:
        """Returns each tag's score at each position, `[batch, time, num_tags]`."""
        if not self.built:
            self.build(states.shape)
        return tf.matmul(tf.cast(states, tf.float32), self.kernel) + self.bias

    def log_likelihood(
        self,
        scores: tf.Tensor,
        tags: tf.Tensor,
        lengths: tf.Tensor,
        allowed: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns the log-probability of the gold tags, `[batch]`; 0 for an empty row.

        `tags` is indices `[batch, time]`, or, for partial labels and latent states, booleans
        `[batch, time, num_tags]`: then all paths through the true tags are summed.
        """
        if self.backend == "native" or not addons.installed():
            log_partition, path_score = chain.log_partition, chain.path_score
        else:
            log_partition, path_score = chain.addons_log_partition, chain.addons_path_score
        scores, transitions, lengths = self.as_chain(scores, lengths, allowed)
        tags = _at_least_one_step(tags)
        if tags.shape.rank == 3:
            if tags.shape[2] not in (None, self.num_tags):
                raise ValueError(
                    f"`tags` must be [batch, time] or [batch, time, {self.num_tags}]; "
                    f"received {tags.shape}."
                )
            agreeing = _bar(scores, tf.cast(tags, tf.bool), _BARRED)
            gold = log_partition(_zero_padding(agreeing, lengths), transitions, lengths)
        else:
            tags = _zero_padding(tf.cast(tags, tf.int32), lengths)
            known = tf.clip_by_value(tags, 0, self.num_tags - 1)
            gold = path_score(scores, transitions, lengths, known)
            gold = _bar(gold, tf.reduce_all(tf.equal(tags, known), axis=1), _ILLEGAL)
        return gold - log_partition(scores, transitions, lengths)

    def decode(
        self, scores: tf.Tensor, lengths: tf.Tensor, allowed: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Returns the most probable (Viterbi) tags, `[batch, time]`; 0 in the padding."""
        tags = chain.best_path(*self.as_chain(tf.stop_gradient(scores), lengths, allowed))
        return tags[:, : tf.shape(scores)[1]]

    def marginals(
        self, scores: tf.Tensor, lengths: tf.Tensor, allowed: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Returns each tag's probability, `[batch, time, num_tags]`; 0 in the padding."""
        marginals = tf.exp(chain.log_marginals(*self.as_chain(scores, lengths, allowed)))
        return _zero_padding(marginals, lengths)[:, : tf.shape(scores)[1]]

    def path_log_probs(
        self,
        scores: tf.Tensor,
        tags: tf.Tensor,
        lengths: tf.Tensor,
        allowed: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns what the exact probability of any stretch of `tags` is summed from.

        Returns:
            `first` and `onward`, each `[batch, time]`: log P(tag), and log P(tag | tag before).
            The log-probability of `tags[b, s:e]` is `first[b, s] + sum(onward[b, s + 1 : e])`.
        """
        tags = _zero_padding(_at_least_one_step(tf.cast(tags, tf.int32)), lengths)
        first, onward = chain.path_log_probs(*self.as_chain(scores, lengths, allowed), tags)
        time = tf.shape(scores)[1]
        return first[:, :time], onward[:, :time]

    def as_chain(
        self, scores: tf.Tensor, lengths: tf.Tensor, allowed: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Folds the constraints and the ends into the arguments that `chain` takes."""
        lengths = tf.cast(lengths, tf.int32)
        scores = _zero_padding(_at_least_one_step(tf.cast(scores, tf.float32)), lengths)
        # A constant at a position changes no probability; without it the sums stay small.
        scores -= tf.stop_gradient(tf.reduce_max(scores, axis=2, keepdims=True))
        if allowed is not None:
            scores = _bar(scores, tf.cast(_at_least_one_step(allowed), tf.bool), _BARRED)
        position = tf.range(tf.shape(scores)[1])[:, None]
        first, last = tf.equal(position, 0), tf.equal(position, lengths[:, None, None] - 1)
        scores += tf.where(first, _bar(self.starts, self.legal_starts, _ILLEGAL), 0.0)
        scores += tf.where(last, _bar(self.ends, self.legal_ends, _ILLEGAL), 0.0)
        return _zero_padding(scores, lengths), self.move_scores(), lengths

    def move_scores(self) -> tf.Tensor:
        """Returns `transitions`, with the illegal ones out of reach."""
        return _bar(self.transitions, self.legal_transitions, _ILLEGAL)

    def compute_output_spec(self, states: Any, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        return keras.KerasTensor(states.shape[:-1], "int32")

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_tags": self.num_tags,
            "legal_transitions": self.legal_transitions.tolist(),
            "legal_starts": self.legal_starts.tolist(),
            "legal_ends": self.legal_ends.tolist(),
            "backend": self.backend,
        }


def _flags(name: str, values: Any, *shape: int) -> np.ndarray:
    flags = np.ones(shape, bool) if values is None else np.array(values, bool)
    if flags.shape != shape:
        raise ValueError(f"`{name}` must have shape {shape}; received {flags.shape}.")
    return flags


def _bar(scores: tf.Tensor, keep: tf.Tensor, penalty: float) -> tf.Tensor:
    return scores + tf.where(keep, 0.0, penalty)


def _zero_padding(values: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    live = tf.sequence_mask(lengths, tf.shape(values)[1])
    live = live if values.shape.rank == 2 else live[:, :, None]
    return tf.where(live, values, tf.zeros([], values.dtype))


def _at_least_one_step(values: tf.Tensor) -> tf.Tensor:
    """Gives a batch of empty rows a step of padding, since a scan cannot be empty."""
    values = tf.convert_to_tensor(values)
    if values.shape[1]:
        return values
    missing = tf.maximum(1 - tf.shape(values)[1], 0)
    padded = tf.pad(values, [[0, 0], [0, missing], [0, 0]][: values.shape.rank])
    return tf.ensure_shape(padded, [values.shape[0], None, *values.shape[2:]])
