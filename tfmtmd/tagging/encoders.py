"""The NumPy twins of `network.encoders`, with which `Tagger` needs no TensorFlow."""

from collections.abc import Callable

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import startup
from tfmtmd.kernels.reading import Reader, distinct_rows
from tfmtmd.kernels.threads import thread_count
from tfmtmd.model.stored import StoredModel

PRECISIONS = ("auto", "float32", "int8")

Encode = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes the ids `[units, columns]` of sequences laid end to end, their lengths, and a kernel.
Returns their states times that kernel, which spares an encoder from keeping the states."""


class BiLSTMEncoder:
    """Embeds each input's distinct ids, and leaves the rest to a `Reader`."""

    def __init__(self, model: StoredModel, quantised: bool = False) -> None:
        inputs, units = model.config.inputs, model.config.encoder.hidden_dim
        self._inputs = [
            (columns, each.embedder(model.weights_of(each)), each.is_sparse and columns.start > 0)
            for each, columns in zip(inputs, model.config.columns.values(), strict=True)
        ]
        sizes = [each.size for each in inputs]
        rows = {"kernel": (sum(sizes),), "recurrent": (units,), "bias": ()}
        weights = [
            model.weight(f"bilstm/{side}_{name}", *shape, 4 * units)
            for side in ("forward", "backward")
            for name, shape in rows.items()
        ]
        self._reader = Reader(weights, sizes, quantised)

    def __call__(self, ids: np.ndarray, lengths: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        vectors, indices = list[np.ndarray](), []
        for columns, embed, is_sparse in self._inputs:
            own = np.ascontiguousarray(ids[:, columns], np.int32)
            rows, index = (_distinct_ids if is_sparse else _distinct)(own, sum(map(len, vectors)))
            vectors.append(np.ascontiguousarray(embed(rows), np.float32))
            indices.append(index)
        return self._reader.read(vectors, np.hstack(indices), lengths, kernel, thread_count())


def _distinct(ids: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct rows, and a column of each row's number among them, from `first` on."""
    firsts, kinds = distinct_rows(ids)
    return ids[firsts], kinds[:, None] + np.int32(first)


def _distinct_ids(ids: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Likewise, with a row for each id other than 0 in each column. Their numbers replace them."""
    at = np.flatnonzero(ids)
    pairs, kinds = _distinct(np.stack([at % ids.shape[1], ids.take(at)], 1, dtype=np.int32), first)
    rows, index = np.zeros((len(pairs), ids.shape[1]), np.int32), np.full_like(ids, -1)
    rows[np.arange(len(pairs)), pairs[:, 0]] = pairs[:, 1]
    index.put(at, kinds)
    return rows, index


TWINS: dict[str, Callable[[StoredModel], Encode]] = {"bilstm": BiLSTMEncoder}
"""By the encoder's name."""


def make_encoder(model: StoredModel, precision: str = "float32") -> Encode:
    """Returns the model's twin. An encoder that has none runs in Keras, in one of `PRECISIONS`."""
    encoder = model.config.encoder
    if precision == "int8":
        if encoder.name != "bilstm":
            raise UserError(
                f"--precision=int8 is for a BiLSTM, not a {encoder.name}. Leave it out."
            )
        return BiLSTMEncoder(model, quantised=True)
    if twin := TWINS.get(encoder.name):
        return twin(model)
    startup.prefer_onednn()
    with startup.stderr_held():
        from tfmtmd.network.model import TaggerModel
        from tfmtmd.network.precision import has_bfloat16

        halved = precision == "auto" and encoder.hidden_dim >= encoder.bfloat16_from
        policy = "bfloat16" if halved and has_bfloat16() else "float32"
        return TaggerModel.from_stored(model, policy).encoder.on_arrays
