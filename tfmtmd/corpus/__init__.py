"""Sentences and spans, tag schemes, file formats and text rules. No TensorFlow."""
