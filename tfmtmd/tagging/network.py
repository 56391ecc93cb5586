"""Ids to tag scores, as `network.model.TaggerModel` computes them."""

from collections.abc import Sequence

import numpy as np

from tfmtmd.kernels.threads import runs
from tfmtmd.model.config import Route
from tfmtmd.model.regions import domain_regions
from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging.encoders import make_encoder

UNITS_PER_RUN = 1 << 16
"""The most that an encoder is given at once, which bounds the memory that a long text takes."""
MOST_SCORES = 1 << 22
"""About the most tag scores that are held at once, however many labels a model has."""


class LazyScores:
    """Computes the tag scores of a slice of whole sequences when it is asked for them."""

    def __init__(
        self, network: "Network", ids: np.ndarray, lengths: np.ndarray, route: Route
    ) -> None:
        self._network, self._ids, self._lengths, self._route = network, ids, lengths, route
        self._firsts = lengths.cumsum() - lengths

    def __getitem__(self, run: slice) -> np.ndarray:
        first, last = self._firsts.searchsorted(run.indices(len(self._ids))[:2])
        return self._network.scores(self._ids[run], self._lengths[first:last], [self._route])[0]


Scores = np.ndarray | LazyScores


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

    def bounded_scores(
        self, ids: np.ndarray, lengths: np.ndarray, routes: Sequence[Route]
    ) -> Sequence[Scores]:
        """Like `scores`, but lazy where those would take much memory."""
        width = sum(len(self._emissions[route][1]) for route in routes)
        if len(ids) * width <= 4 * MOST_SCORES:
            return self.scores(ids, lengths, routes)
        return [LazyScores(self, ids, lengths, route) for route in routes]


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
