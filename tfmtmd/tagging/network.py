"""Ids to tag scores, as `model.network.Network` computes them."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from tfmtmd.kernels import bilstm
from tfmtmd.kernels.threads import runs, thread_count
from tfmtmd.model import features
from tfmtmd.model.config import Embedding, Lexicon, Route
from tfmtmd.model.regions import domain_regions
from tfmtmd.model.stored import StoredModel

_UNITS_PER_RUN = 1 << 17

Embed = Callable[[np.ndarray], np.ndarray]


class Network:
    """Takes every weight from `model` at once, so that a folder's faults show when it is loaded."""

    def __init__(self, model: StoredModel) -> None:
        config, units = model.config, model.config.hidden_dim
        self._table = _table(model, "embedding", config.embedding)
        columns = features.columns_of(config)
        self._others = [(columns[name], embed) for name, embed in _other_inputs(model).items()]
        no_ids = np.zeros((0, max(place.stop for place in columns.values())), np.int32)
        dim = config.embedding.dim + self._embed_others(no_ids).shape[1]

        shapes = {"kernel": (dim, 4 * units), "recurrent": (units, 4 * units), "bias": (4 * units,)}
        weights = [
            model.weight(f"bilstm/{side}_{name}", *shape)
            for side in ("forward", "backward")
            for name, shape in shapes.items()
        ]
        self._reader = bilstm.Reader(weights, config.embedding.dim)
        routes = {
            config.route(source.task, source.domain, source.name) for source in config.sources
        }
        self._emissions = {route: _emission(model, route) for route in routes}

    def scores(
        self, ids: np.ndarray, lengths: np.ndarray, routes: Sequence[Route]
    ) -> list[np.ndarray]:
        """Returns each route's tag scores, from one pass over sequences laid end to end."""
        kernels, biases = zip(*(self._emissions[route] for route in routes), strict=True)
        kernel, threads = np.hstack(kernels), thread_count()
        scores = [np.empty((len(ids), len(bias)), np.float32) for bias in biases]
        for run, its_lengths in runs(lengths, _UNITS_PER_RUN):
            distinct, index = np.unique(ids[run, 0], return_inverse=True)
            inputs = self._table[distinct], index, self._embed_others(ids[run])
            products, first = self._reader.read(*inputs, its_lengths, kernel, threads), 0
            for own, bias in zip(scores, biases, strict=True):
                np.add(products[:, first : first + len(bias)], bias, out=own[run])
                first += len(bias)
        return scores

    def _embed_others(self, ids: np.ndarray) -> np.ndarray:
        vectors = [embed(ids[:, columns]) for columns, embed in self._others]
        return np.hstack([np.empty((len(ids), 0), np.float32), *vectors])


def _other_inputs(model: StoredModel) -> dict[str, Embed]:
    config, inputs = model.config, dict[str, Embed]()
    if config.bigrams:
        inputs["bigrams"] = functools.partial(_rows, _table(model, "bigrams", config.bigrams))
    if config.lexicon:
        inputs["lexicon"] = functools.partial(_rows, _by_code(model, config.lexicon))
    if config.alphabet is not None:
        inputs["characters"] = _encoder(model, features.alphabet_size(config.alphabet))
    if config.shapes:
        table = model.weight("shape/embeddings", features.SHAPE_COUNT, features.SHAPE_DIM)
        inputs["shape"] = functools.partial(_rows, table)
    return inputs


def _rows(table: np.ndarray, ids: np.ndarray) -> np.ndarray:
    return table.take(ids, axis=0).reshape(len(ids), ids.shape[1] * table.shape[1])


def _table(model: StoredModel, name: str, embedding: Embedding) -> np.ndarray:
    parts = {"embeddings": embedding.learnt + 1, "frozen": embedding.frozen}
    return np.vstack([model.weight(f"{name}/{k}", n, embedding.dim) for k, n in parts.items() if n])


def _by_code(model: StoredModel, lexicon: Lexicon) -> np.ndarray:
    dim = features.MATCH_DIM
    bands = model.weight("lexicon/bands", lexicon.bands, dim)
    classes = model.weight("lexicon/classes", len(lexicon.classes), dim)
    return np.pad((bands[:, None] + classes).reshape(-1, dim), [(1, 0), (0, 0)])


def _encoder(model: StoredModel, size: int) -> Embed:
    """A convolution over looked-up vectors is a sum of look-ups, one for each place of a filter."""
    dim, width, filters = features.CHARACTER_DIM, features.FILTER_WIDTH, features.FILTERS
    vectors = model.weight("characters/embeddings", size, dim)
    tables = np.einsum(
        "cd,wdf->wcf", vectors, model.weight("characters/kernel", width, dim, filters)
    )
    bias = model.weight("characters/bias", filters)

    def encode(ids: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(ids).view(f"V{ids.itemsize * ids.shape[1]}").ravel()
        _, firsts, index = np.unique(rows, return_index=True, return_inverse=True)
        padded = np.pad(ids[firsts], [(0, 0), (width // 2, width // 2)]).T
        filtered = (
            sum(table[padded[place + shift]] for shift, table in enumerate(tables))
            for place in range(ids.shape[1])
        )
        return np.tanh(functools.reduce(np.maximum, filtered) + bias)[index]

    return encode


def _emission(model: StoredModel, route: Route) -> tuple[np.ndarray, np.ndarray]:
    """Returns the kernel from states to tag scores, with the projection in it, and the bias."""
    config = model.config
    size, tags, domains = (
        2 * config.hidden_dim,
        len(config.heads[route.head].names),
        len(config.domains),
    )
    kernel = model.weight(f"crf_{route.head}/kernel", size, tags)
    if config.projection == "mask" and domains > 1:
        kernel = (
            kernel * np.tile(domain_regions(config.hidden_dim, domains)[route.domain], 2)[:, None]
        )
    if config.projection == "linear" and domains > 1:
        matrices = model.weight("projection/kernel", domains, size, size)
        kernel = np.einsum("sp,pt->st", matrices[route.domain], kernel)
    return kernel, model.weight(f"crf_{route.head}/bias", tags)
