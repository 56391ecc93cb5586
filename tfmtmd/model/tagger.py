"""Spans that users have pickled may name this module as the home of their class."""

from tfmtmd.tagging.tagger import TaggedSpan

__all__ = ["TaggedSpan"]
