"""Moves a CRF's weights to another set of tags, by their names.

A new label starts as the mean of the old ones, less a handicap. A path through it then scores less
than the mean of the paths that have old labels in its place, so it is never the best one; yet it
starts with what the CRF knows of where spans lie.
"""

from collections.abc import Mapping

import numpy as np

from tfmtmd.text.tagset import Tagset
from tfmtmd.training.folder import Arrays

PARTS = ("kernel", "bias", "transitions", "starts", "ends")

# The log of how much less likely a new label's span starts out.
_HANDICAP = 3.0


def retagged(weights: Mapping[str, np.ndarray], old: Tagset, new: Tagset) -> Arrays:
    """Returns the `PARTS` of a CRF over the `new` tags from those of one over the `old`."""
    mix = np.array([_shares(name, old) for name in new.names])
    moved = {part: weights[part] @ mix.T for part in PARTS}
    moved["transitions"] = mix @ moved["transitions"]
    # Within a span the label stays, so there the mean is of moves that keep theirs.
    within = mix @ (weights["transitions"] * old.legal_transitions()) @ (mix > 0).T
    is_new = np.array([name not in old.names for name in new.names])
    goes_on = is_new & new.has_role("BI")
    moved["transitions"][goes_on] = within[goes_on]
    moved["bias"] -= _HANDICAP * (is_new & new.legal_starts())
    return {part: array.astype(np.float32) for part, array in moved.items()}


def _shares(name: str, old: Tagset) -> np.ndarray:
    """Returns how much of each old tag goes into a tag. A new O is like a span of one unit."""
    if name in old.names:
        return np.array([name == other for other in old.names], float)
    return old.has_role("S" if name == "O" else name[0]) / len(old.labels)
