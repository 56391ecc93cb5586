"""The layers that map each domain's states into a common space."""

from typing import Any

import keras
import tensorflow as tf

from tfmtmd.model.regions import domain_regions


class _Projection(keras.layers.Layer):
    """Keeps the shape and the mask of its states, and chooses its parameters by domain."""

    def __init__(self, num_domains: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if num_domains < 1:
            raise ValueError(f"`num_domains` must be positive; received {num_domains}.")
        self.num_domains = num_domains
        self.supports_masking = True

    def __call__(self, states: Any, domain: Any, **kwargs: Any) -> Any:
        # Keras takes a plain integer only as a keyword.
        return super().__call__(states, domain=domain, **kwargs)

    def _choose(self, table: Any, domain: tf.Tensor | int) -> tf.Tensor:
        """Returns `table[domain]` with a batch axis, which has size 1 for a scalar domain."""
        if isinstance(domain, int) and not 0 <= domain < self.num_domains:
            raise ValueError(f"`domain` must be in [0, {self.num_domains}); received {domain}.")
        return tf.gather(tf.convert_to_tensor(table), tf.reshape(tf.cast(domain, tf.int32), [-1]))

    def compute_output_spec(self, states: Any, domain: Any) -> keras.KerasTensor:
        return keras.KerasTensor(states.shape, self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_domains": self.num_domains}


@keras.saving.register_keras_serializable(package="tfmtmd")
class DomainMask(_Projection):
    """Zeroes the states that belong to other domains: `m_d * h` (Peng and Dredze 2016, eq. 3).

    The states of each direction are cut into a shared region and a private region for each domain,
    so that every region sees both contexts. The private regions are equally large; the shared one
    takes what is left over.

    Called on states `[batch, time, features]` and a domain index, which is a scalar or `[batch]`.
    The output has the shape and the mask of the states.

        projected = DomainMask(num_domains=2)(BiLSTM(150)(embedded), domain)

    Args:
        num_domains: How many domains there are.
        directions: How many equal parts are concatenated in the states: 2 after a BiLSTM.
    """

    def __init__(self, num_domains: int, directions: int = 2, **kwargs: Any) -> None:
        super().__init__(num_domains, **kwargs)
        self.directions = directions

    def build(self, states_shape: tuple[int, ...]) -> None:
        units, remainder = divmod(states_shape[-1], self.directions)
        if remainder or units <= self.num_domains:
            raise ValueError(
                f"The states must be {self.directions} equal parts of at least "
                f"{self.num_domains + 1} features, one for each domain and one to share; "
                f"received {states_shape[-1]} features."
            )
        self.regions = domain_regions(units, self.num_domains, self.directions)

    def call(self, states: tf.Tensor, domain: tf.Tensor | int) -> tf.Tensor:
        return states * tf.cast(self._choose(self.regions, domain), states.dtype)[:, None, :]

    def fold(self, kernel: tf.Tensor, domain: tf.Tensor | int) -> tf.Tensor:
        """Returns the matrix that does to states what this layer and then `kernel` do."""
        return kernel * tf.cast(self._choose(self.regions, domain), kernel.dtype)[0, :, None]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "directions": self.directions}


@keras.saving.register_keras_serializable(package="tfmtmd")
class LinearProjection(_Projection):
    """Multiplies the states by their domain's matrix: `T_d h` (Peng and Dredze 2016, eq. 4).

    Every matrix starts as the identity, so the domains begin in one space and diverge only as far
    as their data requires.

    Called on states `[batch, time, features]` and a domain index, which is a scalar or `[batch]`.
    The output has the shape and the mask of the states.

        projected = LinearProjection(num_domains=2)(BiLSTM(150)(embedded), domain)

    Args:
        num_domains: How many domains there are.
    """

    def build(self, states_shape: tuple[int, ...]) -> None:
        def identities(shape: tuple[int, ...], dtype: str) -> tf.Tensor:
            return tf.eye(shape[-1], batch_shape=shape[:1], dtype=dtype)

        size = states_shape[-1]
        self.kernel = self.add_weight((self.num_domains, size, size), identities, name="kernel")

    def call(self, states: tf.Tensor, domain: tf.Tensor | int) -> tf.Tensor:
        kernels = self._choose(self.kernel, domain)
        # One matrix for the whole batch makes one large product.
        return tf.matmul(states, kernels[0] if kernels.shape[0] == 1 else kernels)

    def fold(self, kernel: tf.Tensor, domain: tf.Tensor | int) -> tf.Tensor:
        """Returns the matrix that does to states what this layer and then `kernel` do."""
        return tf.matmul(self._choose(self.kernel, domain)[0], kernel)
