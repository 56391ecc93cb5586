"""Ids to tag scores, as `network.model.TaggerModel` computes them."""

from collections.abc import Sequence

import numpy as np

from tfmtmd.kernels.threads import runs
from tfmtmd.model.config import Route
from tfmtmd.model.regions import domain_regions
from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging.encoders import make_encoder

UNITS_PER_RUN = 1 << 17
"""The most that an encoder is given at once, which bounds the memory that a long text takes."""


class Network:
    """Takes every weight from `model` at once, so that a folder's faults show when it is loaded."""

    def __init__(self, model: StoredModel, precision: str = "float32") -> None:
        config = model.config
        self._encode = make_encoder(model, precision)
        routes = {config.route(s.task, s.domain, s.name) for s in config.sources}
        self._emissions = {route: _emission(model, route) for route in routes}

    def scores(
        self, ids: np.ndarray, lengths: np.ndarray, routes: Sequence[Route]
    ) -> list[np.ndarray]:
        """Returns each route's tag scores, from one pass over sequences laid end to end."""
        kernels, biases = zip(*(self._emissions[route] for route in routes), strict=True)
        kernel = np.hstack(kernels)
        scores = [np.empty((len(ids), len(bias)), np.float32) for bias in biases]
        for run, its_lengths in runs(lengths, UNITS_PER_RUN):
            products, first = self._encode(ids[run], its_lengths, kernel), 0
            for own, bias in zip(scores, biases, strict=True):
                np.add(products[:, first : first + len(bias)], bias, out=own[run])
                first += len(bias)
        return scores


def _emission(model: StoredModel, route: Route) -> tuple[np.ndarray, np.ndarray]:
    """Returns the kernel from states to tag scores, with the projection in it, and the bias."""
    config, encoder = model.config, model.config.encoder
    tags, domains = len(config.heads[route.head].names), len(config.domains)
    kernel = model.weight(f"crf_{route.head}/kernel", encoder.size, tags)
    if config.projects and config.projection == "mask":
        regions = domain_regions(encoder.hidden_dim, domains, encoder.directions)
        kernel = kernel * regions[route.domain, :, None]
    elif config.projects:
        matrices = model.weight("projection/kernel", domains, encoder.size, encoder.size)
        kernel = np.einsum("sp,pt->st", matrices[route.domain], kernel)
    return kernel, model.weight(f"crf_{route.head}/bias", tags)
