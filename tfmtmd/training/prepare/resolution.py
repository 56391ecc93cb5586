"""Decides from the data and the machine the settings that the user left open."""

import dataclasses
import logging
from collections.abc import Sequence

import tensorflow as tf

from tfmtmd import errors
from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.layers import addons
from tfmtmd.model.encoders import EncoderConfig, encoder_class
from tfmtmd.model.inputs import INPUTS
from tfmtmd.model.inputs.pretrained import VectorSource
from tfmtmd.model.inputs.vectors import Embedding
from tfmtmd.model.settings import ModelSettings
from tfmtmd.network import precision
from tfmtmd.network.encoders import LAYERS
from tfmtmd.text.flattening import cuts_word
from tfmtmd.text.rules import FOLDS
from tfmtmd.text.spaces import is_spaced
from tfmtmd.training.distribute.strategies import distribution
from tfmtmd.training.prepare.defaults import adapted
from tfmtmd.training.settings import HardwareSettings, Settings

_log = logging.getLogger(__name__)

_LEARNING_RATES = {"adam": 0.004, "adamw": 0.002, "sgd": 0.3}
_EMBEDDING_DIM = 100
# Up to this share, spans that cut a word are slips of the mouse rather than the task.
_MOST_CUT_SPANS = 0.05
# By engine, the units over which XLA wins back the time it takes to compile every batch shape.
_UNITS_WORTH_COMPILING = {"kernels": 2_000_000, "graph": 10_000_000}
_WORK_WORTH_COMPILING_THE_OPTIMIZER = 1e10  # About fifty steps of BERT base.


def resolve(
    settings: Settings, corpora: Sequence[Corpus], vectors: VectorSource | None
) -> Settings:
    """Returns the settings with no "auto" left. `vectors` are those of `--embeddings`."""
    encoder, unit = encoder_class(settings.model.encoder), unit_of(settings.model, corpora)
    settings = adapted(settings, corpora, unit)
    model, optimization = (
        _model(encoder.resolve(settings.model), unit, vectors),
        settings.optimization,
    )
    size = sum(c.spec.sample * sum(len(s.tokens or s.text) for s in c.train) for c in corpora)
    lr = optimization.lr or _LEARNING_RATES[optimization.optimizer]
    units = size * optimization.epochs * optimization.passes
    hardware = _hardware(settings.hardware, encoder.name, model.hidden_dim, units)
    return dataclasses.replace(
        settings,
        model=dataclasses.replace(
            model, default_domain=model.default_domain or settings.monitored.domain
        ),
        optimization=dataclasses.replace(optimization, lr=lr),
        hardware=dataclasses.replace(
            hardware, precision=_precision(hardware, encoder, model.hidden_dim)
        ),
    )


def unit_of(settings: ModelSettings, corpora: Sequence[Corpus]) -> str:
    """Returns "word" or "char"."""
    in_words = settings.unit == "auto" and all(map(_suits_words, corpora))
    return _chosen(settings.unit, "word" if in_words else "char")


def _chosen(value: str, automatic: str) -> str:
    return automatic if value == "auto" else value


def _model(settings: ModelSettings, unit: str, vectors: VectorSource | None) -> ModelSettings:
    extras = [name for name, kind in INPUTS.items() if not kind.flag]
    for name in set(settings.extra_input).difference(extras):
        raise errors.unknown("--extra_input", name, extras or ["none, as no code has declared one"])
    kinds = encoder_class(settings.encoder).inputs(settings)
    for kind in kinds:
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
    dim = vectors.dim if vectors else settings.embedding_dim or _EMBEDDING_DIM
    return dataclasses.replace(
        settings,
        unit=unit,
        embeddings=vectors.path if vectors else None,
        normalize=_chosen(settings.normalize, ",".join(FOLDS) if folds_case else "width,digits"),
        embedding_dim=dim if Embedding in kinds else None,
    )


def _hardware(
    settings: HardwareSettings, encoder: str, hidden_dim: int, units: float
) -> HardwareSettings:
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
    if LAYERS[encoder].skips_padding and not has_gpu:
        is_long = units * hidden_dim**2 > _WORK_WORTH_COMPILING_THE_OPTIMIZER
    return dataclasses.replace(
        settings,
        # The loop of tensorflow-addons waits for the host at every step.
        crf=_chosen(settings.crf, "addons" if addons.installed() and not has_gpu else "native"),
        engine=engine,
        xla=_chosen(
            settings.xla, "whole" if distribute == "tpu" else compiled if is_long else "off"
        ),
        distribute=distribute,
    )


def _precision(settings: HardwareSettings, encoder: type[EncoderConfig], hidden_dim: int) -> str:
    def is_native() -> bool:
        return settings.distribute == "tpu" or precision.has_bfloat16()

    if settings.precision == "mixed_bfloat16" and not is_native():
        _log.warning(
            "This processor has no bfloat16, and may take a hundred times as long to emulate it. "
            "--precision=auto uses it only where it gains."
        )
    gains = hidden_dim >= encoder.bfloat16_from and is_native()
    return _chosen(settings.precision, "mixed_bfloat16" if gains else "float32")


def _suits_words(corpus: Corpus) -> bool:
    """Tells whether a corpus has spaces between its words, and labels whole words."""
    sentences = corpus.train
    if not is_spaced("".join(sentence.text for sentence in sentences)):
        return False
    diagnostics = corpus.diagnostics.get(corpus.spec.source("train"))
    has_tokens = all(sentence.tokens for sentence in sentences)
    has_offsets = corpus.spec.tfds or not corpus.has_labels or (diagnostics and diagnostics.spans)
    if has_tokens or not has_offsets:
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
