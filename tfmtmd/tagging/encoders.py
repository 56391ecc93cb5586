"""The NumPy twins of `network.encoders`, with which `Tagger` needs no TensorFlow."""

from collections.abc import Callable

import numpy as np

from tfmtmd.io import startup
from tfmtmd.kernels import bilstm
from tfmtmd.kernels.threads import thread_count
from tfmtmd.model.stored import StoredModel

PRECISIONS = ("auto", "float32")

Encode = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes the ids `[units, columns]` of sequences laid end to end, their lengths, and a kernel.
Returns their states times that kernel, which spares an encoder from keeping the states."""


class BiLSTMEncoder:
    """Multiplies the first input's vector only once for each distinct unit."""

    def __init__(self, model: StoredModel) -> None:
        inputs, units = model.config.inputs, model.config.encoder.hidden_dim
        self._own, *others = (each.embedder(model.weights_of(each)) for each in inputs)
        self._others = list(zip(list(model.config.columns.values())[1:], others, strict=True))
        size = sum(each.size for each in inputs)
        rows = {"kernel": (size,), "recurrent": (units,), "bias": ()}
        weights = [
            model.weight(f"bilstm/{side}_{name}", *shape, 4 * units)
            for side in ("forward", "backward")
            for name, shape in rows.items()
        ]
        self._reader = bilstm.Reader(weights, inputs[0].size)

    def __call__(self, ids: np.ndarray, lengths: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        distinct, index = np.unique(ids[:, 0], return_inverse=True)
        vectors = (embed(ids[:, columns]) for columns, embed in self._others)
        others = np.hstack([np.empty((len(ids), 0), np.float32), *vectors], dtype=np.float32)
        own = self._own(distinct[:, None])
        return self._reader.read(own, index, others, lengths, kernel, thread_count())


TWINS: dict[str, Callable[[StoredModel], Encode]] = {"bilstm": BiLSTMEncoder}
"""By the encoder's name."""


def make_encoder(model: StoredModel, precision: str = "float32") -> Encode:
    """Returns the model's twin. An encoder that has none runs in Keras, in one of `PRECISIONS`."""
    encoder = model.config.encoder
    if twin := TWINS.get(encoder.name):
        return twin(model)
    startup.prefer_onednn()
    with startup.stderr_held():
        from tfmtmd.network.model import TaggerModel
        from tfmtmd.network.precision import has_bfloat16

        halved = precision == "auto" and encoder.hidden_dim >= encoder.bfloat16_from
        policy = "bfloat16" if halved and has_bfloat16() else "float32"
        return TaggerModel.from_stored(model, policy).encoder.on_arrays
