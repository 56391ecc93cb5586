"""Keras layers that work in any Keras model on the TensorFlow back end."""

from tfmtmd.layers.bilstm import BiLSTM
from tfmtmd.layers.crf import CRF
from tfmtmd.layers.projections import DomainMask, LinearProjection
from tfmtmd.layers.transformer import Transformer

__all__ = ["CRF", "BiLSTM", "DomainMask", "LinearProjection", "Transformer"]
