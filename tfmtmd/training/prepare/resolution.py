"""Decides from the data and the machine the settings that the user left open."""

import dataclasses
import logging
from collections.abc import Sequence

import tensorflow as tf

from tfmtmd import errors
from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.layers import addons
from tfmtmd.model.encoders import ENCODERS
from tfmtmd.model.inputs import INPUTS
from tfmtmd.model.inputs.pretrained import VectorFile
from tfmtmd.model.settings import ModelSettings
from tfmtmd.network.encoders import LAYERS
from tfmtmd.text.flattening import cuts_word
from tfmtmd.text.rules import FOLDS
from tfmtmd.text.spaces import is_spaced
from tfmtmd.training.distribute.strategies import distribution
from tfmtmd.training.settings import HardwareSettings, Settings

_log = logging.getLogger(__name__)

_LEARNING_RATES = {"adam": 0.004, "sgd": 0.3}
_EMBEDDING_DIM = 100
# Up to this share, spans that cut a word are slips of the mouse rather than the task.
_MOST_CUT_SPANS = 0.05
# By engine, the units over which XLA wins back the time it takes to compile every batch shape.
_UNITS_WORTH_COMPILING = {"kernels": 2_000_000, "graph": 10_000_000}


def resolve(settings: Settings, corpora: Sequence[Corpus], vectors: VectorFile | None) -> Settings:
    """Returns the settings with no "auto" left. `vectors` is the file of `--embeddings`."""
    optimization = settings.optimization
    model = _model(settings.model, corpora, vectors)
    monitored = min(settings.dataset, key=lambda spec: spec.name != optimization.monitor)
    size = sum(c.spec.sample * sum(len(s.tokens or s.text) for s in c.train) for c in corpora)
    lr = optimization.lr or _LEARNING_RATES[optimization.optimizer]
    return Settings(
        settings.data,
        dataclasses.replace(model, default_domain=model.default_domain or monitored.domain),
        dataclasses.replace(optimization, lr=lr),
        _hardware(settings.hardware, model.encoder, size * optimization.epochs),
    )


def _chosen(value: str, automatic: str) -> str:
    return automatic if value == "auto" else value


def _model(
    settings: ModelSettings, corpora: Sequence[Corpus], vectors: VectorFile | None
) -> ModelSettings:
    if settings.encoder not in ENCODERS:
        raise errors.unknown("--encoder", settings.encoder, ENCODERS)
    extras = [name for name, kind in INPUTS.items() if not kind.flag]
    for name in set(settings.extra_input).difference(extras):
        raise errors.unknown("--extra_input", name, extras or ["none, as no code has declared one"])
    in_words = settings.unit == "auto" and all(map(_suits_words, corpora))
    unit = _chosen(settings.unit, "word" if in_words else "char")
    for kind in ENCODERS[settings.encoder].inputs(settings):
        if kind.unit not in (None, unit):
            raise UserError(
                f"--{kind.flag or f'extra_input={kind.name}'} is for models with "
                f"--unit={kind.unit}, and this one has --unit={unit}. Drop it, or set the unit."
            )
    if vectors and settings.embedding_dim not in (None, vectors.dim):
        raise UserError(
            f"{settings.embeddings} has vectors of size {vectors.dim}, but --embedding_dim is "
            f"{settings.embedding_dim}. Leave that out."
        )
    sees_case = settings.char_encoder or settings.word_shape
    folds_case = unit == "char" or (sees_case and vectors is not None and vectors.is_lower_case)
    return dataclasses.replace(
        settings,
        unit=unit,
        normalize=_chosen(settings.normalize, ",".join(FOLDS) if folds_case else "width,digits"),
        embedding_dim=vectors.dim if vectors else settings.embedding_dim or _EMBEDDING_DIM,
    )


def _hardware(settings: HardwareSettings, encoder: str, units: float) -> HardwareSettings:
    """`units` is how many the whole run reads."""
    if settings.crf == "addons" and not addons.installed():
        raise UserError(
            "--crf=addons needs tensorflow-addons, which has no build for Python 3.12 or later, "
            "Windows or Linux on Arm. Use --crf=native: it computes the same likelihood."
        )
    has_kernels = LAYERS[encoder].has_kernels
    if settings.engine == "kernels" and not has_kernels:
        raise UserError(f"--engine=kernels cannot run --encoder={encoder}. Use --engine=auto.")
    distribute, has_gpu = distribution(settings), bool(tf.config.get_visible_devices("GPU"))
    needs_graph = has_gpu or distribute != "one" or settings.graph_flag or not has_kernels
    engine = _chosen(settings.engine, "graph" if needs_graph else "kernels")
    if has_gpu and engine == "kernels":
        _log.warning("--engine=kernels runs the BiLSTM on the CPU; --engine=auto uses the GPU.")
    compiled = "whole" if has_gpu and engine == "graph" else "on"
    is_long = units > _UNITS_WORTH_COMPILING[engine]
    return dataclasses.replace(
        settings,
        crf=_chosen(settings.crf, "addons" if addons.installed() else "native"),
        engine=engine,
        xla=_chosen(
            settings.xla, "whole" if distribute == "tpu" else compiled if is_long else "off"
        ),
        distribute=distribute,
    )


def _suits_words(corpus: Corpus) -> bool:
    """Tells whether a corpus has spaces between its words, and labels whole words."""
    sentences = corpus.train
    if not is_spaced("".join(sentence.text for sentence in sentences)):
        return False
    diagnostics = corpus.diagnostics.get(corpus.spec.source("train"))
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
