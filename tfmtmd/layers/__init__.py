"""Keras layers that work in any Keras model on the TensorFlow back end. No files, no flags."""

from tfmtmd.layers.bilstm import BiLSTM
from tfmtmd.layers.crf import CRF
from tfmtmd.layers.projections import DomainMask, LinearProjection

__all__ = ["CRF", "BiLSTM", "DomainMask", "LinearProjection"]
