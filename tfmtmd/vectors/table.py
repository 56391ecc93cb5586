"""Words with their vectors."""

import dataclasses
from collections.abc import Sequence

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Vectors:
    """A vector for each of some words.

    Attributes:
        words: In the order of their file, which is usually by falling frequency.
        matrix: float32 `[words, dim]`.
        counts: How often each word occurred in its corpus, if that is known.
    """

    words: Sequence[str]
    matrix: np.ndarray
    counts: np.ndarray | None = None

    @property
    def dim(self) -> int:
        """The size of a vector."""
        return self.matrix.shape[1]
