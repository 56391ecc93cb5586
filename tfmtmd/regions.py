"""Which states belong to which domain under a mask."""

import numpy as np


def domain_regions(units: int, domains: int) -> np.ndarray:
    """Returns booleans `[domains, units]`: a shared region, then an equal one for each domain."""
    private = units // (domains + 1)
    shared = np.ones((domains, units - domains * private), bool)
    return np.hstack([shared, np.repeat(np.eye(domains, dtype=bool), private, axis=1)])
