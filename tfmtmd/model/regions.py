"""Which states belong to which domain under a mask."""

import numpy as np


def private_size(units: int, domains: int) -> int:
    """Returns how many states each domain has to itself."""
    return units // (domains + 1)


def domain_regions(units: int, domains: int, directions: int) -> np.ndarray:
    """Returns booleans `[domains, directions * units]`.

    Each direction has a shared region, and then an equal one for each domain.
    """
    private = private_size(units, domains)
    shared = np.ones((domains, units - domains * private), bool)
    return np.hstack([shared, np.eye(domains, dtype=bool).repeat(private, axis=1)] * directions)
