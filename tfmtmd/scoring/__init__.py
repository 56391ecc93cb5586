"""Span scores. No TensorFlow."""
