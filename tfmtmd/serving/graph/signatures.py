"""The functions that a SavedModel serves: strings in, dense spans out."""

from collections.abc import Callable, Mapping

import tensorflow as tf

from tfmtmd.model.config import ModelConfig
from tfmtmd.network import units
from tfmtmd.network.model import TaggerModel
from tfmtmd.serving.graph.backends import BACKENDS, Backend
from tfmtmd.serving.graph.constraints import Constraints
from tfmtmd.serving.graph.decoder import FoundSpans, find_spans

Signature = Callable[[tf.Tensor], dict[str, tf.Tensor]]

HOST = "/device:CPU:0"


class Reader:
    """Finds the ids of all of a model's inputs, as `ModelConfig.reader` does in NumPy.

    Attributes:
        tables: By input, its look-up table, which an export must store.
    """

    def __init__(self, model: TaggerModel) -> None:
        self._layers = model.encoder.input_layers
        keys = {layer.name: layer.keys() for layer in self._layers}
        self.tables = {name: units.id_table(its) for name, its in keys.items() if its is not None}

    def read(self, tokenized: units.Units) -> tf.Tensor:
        return tf.concat(
            [each.read(tokenized, self.tables.get(each.name)) for each in self._layers], 1
        )


def make_backends(
    model: TaggerModel, target: str, constraints: Mapping[str, Constraints]
) -> dict[str, Backend]:
    """Returns each domain's backend, which has a route for every task."""
    config = model.config
    return {
        domain: BACKENDS[target](
            model, [config.route(task, domain) for task in config.tasks], constraints
        )
        for domain in config.domains
    }


def make_signatures(
    config: ModelConfig, reader: Reader, backends: Mapping[str, Backend]
) -> dict[str, Signature]:
    """Returns `DOMAIN`, for word models `DOMAIN_tokens`, and `serving_default`, traced."""
    signatures: dict[str, Signature] = {}
    for domain, backend in backends.items():
        signatures |= _signatures_of(domain, reader, backend)
    return signatures | {"serving_default": signatures[config.default_domain]}


def _signatures_of(domain: str, reader: Reader, backend: Backend) -> dict[str, Signature]:
    config = backend.model.config
    # Left to itself, TensorFlow would put on a GPU every op that has a kernel there.
    device = HOST if backend.pins_text else None

    def answer(tokenized: units.Units) -> dict[str, tf.Tensor]:
        found = find_spans(backend, tokenized, reader.read(tokenized.by_passage()))
        return {
            f"{task}_{name}": output
            for task, route, spans in zip(config.tasks, backend.routes, found, strict=True)
            for name, output in _dense(spans, config.heads[route.head].labels).items()
        }

    def from_text(text: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.device(device):
            return answer(units.tokenize(config.rules, text))

    def from_tokens(tokens: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.device(device):
            # Padding needs no care: an empty token has no units.
            counts = tf.fill(tf.shape(tokens)[:1], tf.shape(tokens)[1])
            return answer(units.tokenize_words(config.rules, tf.reshape(tokens, [-1]), counts))

    signatures = {domain: _trace(from_text, tf.TensorSpec([None], tf.string, "text"))}
    if config.rules.unit == "word":
        spec = tf.TensorSpec([None, None], tf.string, "tokens")
        signatures[f"{domain}_tokens"] = _trace(from_tokens, spec)
    return signatures


def _trace(function: Signature, spec: tf.TensorSpec) -> Signature:
    return tf.function(function, input_signature=[spec], autograph=False).get_concrete_function()


def _dense(spans: FoundSpans, labels: tuple[str, ...]) -> dict[str, tf.Tensor]:
    """Pads to `[batch, spans]`, with at least one column: REST rows and batching need that."""
    width = tf.maximum(tf.reduce_max(spans.counts), 1)
    firsts = tf.cumsum(spans.counts, exclusive=True)[:, None]
    index = tf.where(tf.sequence_mask(spans.counts, width), firsts + tf.range(width) + 1, 0)

    def pad(values: tf.Tensor, padding: int | float | str) -> tf.Tensor:
        return tf.gather(tf.concat([[padding], values], axis=0), index)

    return {
        "start": pad(spans.starts, -1),
        "end": pad(spans.ends, -1),
        "label": pad(tf.gather(labels, spans.labels), ""),
        "score": pad(spans.probabilities, 0.0),
        "count": spans.counts,
    }
