"""Decides from the data the settings that the user left open."""

import dataclasses
import logging
from collections.abc import Sequence

import tensorflow as tf

from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.layers import addons
from tfmtmd.text.flattening import cuts_word
from tfmtmd.text.rules import FOLDS
from tfmtmd.text.spaces import is_spaced
from tfmtmd.training.pretrained import VectorFile
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)

_LEARNING_RATES = {"adam": 0.004, "sgd": 0.3}
_EMBEDDING_DIM = 100
# Up to this share, spans that cut a word are slips of the mouse rather than the task.
_MOST_CUT_SPANS = 0.05
_UNIT_NEEDED = {"bigrams": "char", "char_encoder": "word", "word_shape": "word"}
# By engine, the units over which XLA wins back the time it takes to compile every batch shape.
_UNITS_WORTH_COMPILING = {"kernels": 2_000_000, "graph": 10_000_000}


def resolve(settings: Settings, corpora: Sequence[Corpus], vectors: VectorFile | None) -> Settings:
    """Returns the settings with no "auto" left. `vectors` is the file of `--embeddings`."""

    def chosen(value: str, automatic: str) -> str:
        return automatic if value == "auto" else value

    if settings.crf == "addons" and not addons.installed():
        raise UserError(
            "--crf=addons needs tensorflow-addons, which has no build for Python 3.12 or later, "
            "Windows or Linux on Arm. Use --crf=native: it computes the same likelihood."
        )
    in_words = settings.unit == "auto" and all(map(_suits_words, corpora))
    unit = chosen(settings.unit, "word" if in_words else "char")
    for name, needed in _UNIT_NEEDED.items():
        if getattr(settings, name) and unit != needed:
            raise UserError(
                f"--{name} is for models with --unit={needed}, and this one has --unit={unit}. "
                "Leave it out, or set the unit."
            )
    if vectors and settings.embedding_dim not in (None, vectors.dim):
        raise UserError(
            f"{settings.embeddings} has vectors of size {vectors.dim}, but --embedding_dim is "
            f"{settings.embedding_dim}. Leave that flag out."
        )

    sees_case = settings.char_encoder or settings.word_shape
    folds_case = unit == "char" or (sees_case and vectors is not None and vectors.is_lower_case)
    monitored = min(settings.dataset, key=lambda spec: spec.name != settings.monitor)
    size = sum(c.spec.sample * sum(len(s.tokens or s.text) for s in c.train) for c in corpora)
    distribute, has_gpu = distribution(settings), bool(tf.config.get_visible_devices("GPU"))
    needs_graph = has_gpu or distribute != "one" or settings.graph_flag
    engine = chosen(settings.engine, "graph" if needs_graph else "kernels")
    if has_gpu and engine == "kernels":
        _log.warning("--engine=kernels runs the BiLSTM on the CPU; --engine=auto uses the GPU.")
    is_long = size * settings.epochs > _UNITS_WORTH_COMPILING[engine]
    compiled = "whole" if has_gpu and engine == "graph" else "on"
    xla = "whole" if distribute == "tpu" else compiled if is_long else "off"
    return dataclasses.replace(
        settings,
        unit=unit,
        normalize=chosen(settings.normalize, ",".join(FOLDS) if folds_case else "width,digits"),
        embedding_dim=vectors.dim if vectors else settings.embedding_dim or _EMBEDDING_DIM,
        default_domain=settings.default_domain or monitored.domain,
        lr=learning_rate(settings),
        crf=chosen(settings.crf, "addons" if addons.installed() else "native"),
        engine=engine,
        xla=chosen(settings.xla, xla),
        distribute=distribute,
    )


def distribution(settings: Settings) -> str:
    """Resolves `--distribute`, which is needed before any data is read."""
    if settings.distribute != "auto":
        return settings.distribute
    several = settings.engine != "kernels" and len(tf.config.get_visible_devices("GPU")) > 1
    return "mirrored" if several else "one"


def learning_rate(settings: Settings, own: float | None = None) -> float:
    """Returns the rate of a dataset that names `own`."""
    return own or settings.lr or _LEARNING_RATES[settings.optimizer]


def _suits_words(corpus: Corpus) -> bool:
    """Tells whether a corpus is in a script that parts words by spaces, and labels whole words."""
    sentences = corpus.train
    if not is_spaced("".join(sentence.text for sentence in sentences)):
        return False
    diagnostics = corpus.diagnostics.get(corpus.spec.train or "")
    has_tokens = all(sentence.tokens for sentence in sentences)
    if has_tokens or not (corpus.spec.tfds or (diagnostics and diagnostics.spans)):
        return has_tokens  # Its format has settled what a unit is.
    cuts = [cuts_word(s.text, a) or cuts_word(s.text, b) for s in sentences for a, b, _ in s.spans]
    if sum(cuts) <= _MOST_CUT_SPANS * len(cuts):
        return True
    _log.warning(
        "%s: %d of %d spans cut a word, so the model reads characters. If they should not, check "
        "that their ends are exclusive, or give --unit=word.",
        *(corpus.spec.name, sum(cuts), len(cuts)),
    )
    return False
