"""The whole network as a `keras.Model`."""

import contextlib
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

import keras
import numpy as np
import tensorflow as tf

from tfmtmd import layers
from tfmtmd.errors import UserError, list_texts
from tfmtmd.model.config import ModelConfig, Route, prefixed, under
from tfmtmd.model.inputs.base import Arrays
from tfmtmd.model.stored import StoredModel
from tfmtmd.network.encoders import LAYERS
from tfmtmd.network.encoders.base import Configured, padded
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import Units, tokenize


@keras.saving.register_keras_serializable(package="tfmtmd")
class TaggerModel(Configured, keras.Model):
    """A shared encoder, a projection per domain and a CRF per task (Peng and Dredze 2016).

    `tfmtmd.load_keras_model` makes one. Called on the ids of `preprocess`, and on the name of a
    `domain` if wanted, it returns each task's best tags: `[batch, time]`, 0 in the padding. It is
    the bare network, without `Tagger`'s windows and its rule that keeps spans off white space.

        ids = model.preprocess(["Ada Lovelace lived in London."])
        tags = [model.tag_names("ner")[tag] for tag in model.predict(ids)["ner"][0]]

    Import this class before `keras.models.load_model` opens a `.keras` file that holds it or its
    encoder: that registers them with Keras.

    Attributes:
        encoder: The layer from those ids to masked states, `[batch, time, features]`.
    """

    def __init__(
        self,
        config: ModelConfig,
        crf_backend: str = "auto",
        precision: str = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "tagger", "dtype": "float32", **kwargs})
        self.config = config
        if config.encoder.name not in LAYERS:
            raise UserError(f"The encoder {config.encoder.name} has no layer in `encoders.LAYERS`.")
        self.encoder = LAYERS[config.encoder.name](config, precision=precision)
        self.projection = _projection(config) if config.projects else None
        self.crfs = [
            layers.CRF(
                len(tagset.names),
                *(tagset.legal_transitions(), tagset.legal_starts(), tagset.legal_ends()),
                backend=crf_backend,
                name=f"crf_{head}",
            )
            for head, tagset in config.heads.items()
        ]
        # Symbolic calls build the layers, and show `summary` their shapes.
        states = self.encoder(self.input_ids())
        states = states if self.projection is None else self.projection(states, 0)
        for crf in self.crfs:
            crf(states)
        self.built = True

    def input_ids(self) -> keras.KerasTensor:
        """Returns a `keras.Input` for the ids of `preprocess`, to build a model of your own on."""
        return keras.Input((None, self.config.column_count), dtype="int32")

    def preprocess(self, texts: Iterable[str]) -> np.ndarray:
        """Returns the ids of each text's units, `[batch, time, columns]`, padded with -1.

        A unit has a column for each id that the model's inputs give it. This runs in Python, and
        not in a graph.
        """
        weights = self.encoder.input_weights().items()
        read = self.config.reader({name: w.numpy() for name, w in weights if w.dtype != "float32"})
        units = self._units(texts)
        return padded(read(units), units.counts)

    def offsets(self, texts: Iterable[str]) -> list[list[tuple[int, int]]]:
        """Returns the start and the end of each unit that `preprocess` makes of each text."""
        units = self._units(texts)
        edges = zip(units.starts.tolist(), units.ends.tolist(), strict=True)
        return [[next(edges) for _ in range(count)] for count in units.counts]

    def tag_names(self, task: str, domain: str | None = None) -> tuple[str, ...]:
        """Returns a task's tags by index, in the BIOES scheme."""
        return self.config.heads[self.config.route(task, domain).head].names

    def call(
        self, ids: tf.Tensor, domain: str | None = None, training: bool = False
    ) -> dict[str, tf.Tensor]:
        """Returns each task's Viterbi tags, `[batch, time]`."""
        states, mask = self.encoder(ids, training=training), self.encoder.compute_mask(ids)
        lengths, tags = tf.reduce_sum(tf.cast(mask, tf.int32), axis=1), {}
        for task in self.config.tasks:
            route = self.config.route(task, domain)
            tags[task] = self.crf(route.head).decode(self.scores(states, *route), lengths)
        return tags

    def fit(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UserError(
            "This model gives tags, which have no gradient. Train it further by "
            "`tfmtmd.fit(datasets, init_from=FOLDER)`, or fit a head of your own on its `encoder`."
        )

    def compute_output_spec(self, ids: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {task: keras.KerasTensor(ids.shape[:2], "int32") for task in self.config.tasks}

    def crf(self, head: str) -> layers.CRF:
        return self.crfs[list(self.config.heads).index(head)]

    def emission(self, domain: tf.Tensor | int, head: str) -> tf.Tensor:
        """Projects the CRF's kernel, which is far smaller than the states that it reads."""
        kernel = tf.convert_to_tensor(self.crf(head).kernel)
        return kernel if self.projection is None else self.projection.fold(kernel, domain)

    def scores(self, states: tf.Tensor, domain: tf.Tensor | int, head: str) -> tf.Tensor:
        """Returns the tag scores of one CRF on the states as one domain projects them."""
        return tf.matmul(states, self.emission(domain, head)) + self.crf(head).bias

    def served_scores(
        self, ids: tf.Tensor, lengths: tf.Tensor, routes: Sequence[Route], accelerator: bool
    ) -> list[tf.Tensor]:
        """Returns each route's `scores` from one pass of the encoder, as an export takes it."""
        crfs = [self.crf(route.head) for route in routes]
        kernel = tf.concat([self.emission(*route) for route in routes], axis=1)
        products = self.encoder.projected_states(kernel, ids, lengths, accelerator)
        scores = tf.nn.bias_add(products, tf.concat([crf.bias for crf in crfs], axis=0))
        return tf.split(scores, [crf.num_tags for crf in crfs], axis=2)

    def named_weights(self, head: str | None = None) -> dict[str, keras.Variable]:
        """Returns the weights by the names that they are stored under; with one CRF's, or all."""
        above = [self.projection, *(self.crfs if head is None else [self.crf(head)])]
        return {
            **self.encoder.input_weights(),
            **self.encoder.own_weights(),
            **{f"{layer.name}/{w.name}": w for layer in filter(None, above) for w in layer.weights},
        }

    def to_stored(self) -> StoredModel:
        return StoredModel(self.config, {n: w.numpy() for n, w in self.named_weights().items()})

    @classmethod
    def from_stored(cls, stored: StoredModel, precision: str = "float32") -> "TaggerModel":
        with seeded(0):
            model = cls(stored.config, precision=precision)
        own = prefixed(
            stored.config.encoder.name, under(stored.config.encoder.name, stored.weights)
        )
        if unused := own.keys() - model.named_weights().keys():
            raise ValueError(f"The encoder has no {min(unused)}.")
        model.assign(
            {n: stored.weight(n, *w.shape, dtype=w.dtype) for n, w in model.named_weights().items()}
        )
        return model

    def assign(self, arrays: Arrays) -> None:
        """Sets some weights, by their stored names."""
        weights = self.named_weights()
        for name, array in arrays.items():
            weights[name].assign(array)

    def _units(self, texts: Iterable[str]) -> Units:
        return tokenize(Tokenizer(self.config.rules), list_texts(texts, str))


def _projection(config: ModelConfig) -> keras.layers.Layer:
    domains, named = len(config.domains), {"name": "projection", "dtype": "float32"}
    if config.projection == "mask":
        return layers.DomainMask(domains, config.encoder.directions, **named)
    return layers.LinearProjection(domains, **named)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras's layers take their seeds from Python's generator, which the caller gets back as is."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
