"""The builders that store texts with labelled spans."""

from collections.abc import Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple

import numpy as np
import tensorflow_datasets as tfds

from tfmtmd.io.lines import split_lines
from tfmtmd.text.spans import Sentence, Span
from tfmtmd_datasets import sources
from tfmtmd_datasets.file_builder import FileBuilder


class Annotated(NamedTuple):
    """A sentence, and the value of each of its builder's extra features."""

    sentence: Sentence
    extras: Mapping[str, Any]


Splits = Mapping[str, Sequence[Sentence | Annotated]]


class SpanBuilder(FileBuilder):
    """A corpus stored as texts with labelled spans, in the order of its files.

    A subclass with a file for each split implements `_parse`. Any other replaces `_read_splits`.
    One that has `_extra_features` gives its sentences as `Annotated`.
    """

    def _parse(self, lines: Sequence[str], source: str) -> Sequence[Sentence | Annotated]:
        """Reads the lines of one file. `source` names it in messages."""
        raise NotImplementedError

    def _decode(self, data: bytes) -> str:
        """Turns a file into text."""
        return data.decode("utf-8")

    def _extra_features(self) -> dict[str, Any]:
        """Returns the features that are stored beside the text, spans and tokens."""
        return {}

    def _read(self, file: Traversable) -> Sequence[Sentence | Annotated]:
        return self._parse(split_lines(sources.only_member(file).text(self._decode)), str(file))

    def _features(self) -> dict[str, Any]:
        return {
            "text": tfds.features.Text(),
            "spans": spans_feature(),
            "tokens": {"start": vector(np.int32), "end": vector(np.int32)},
            **self._extra_features(),
        }

    def _example(self, item: Sentence | Annotated) -> dict[str, Any]:
        sentence, extras = item if isinstance(item, Annotated) else (item, {})
        tokens = {
            "start": [start for start, _ in sentence.tokens],
            "end": [end for _, end in sentence.tokens],
        }
        spans = spans_value(sentence.spans)
        return {"text": sentence.text, "spans": spans, "tokens": tokens, **extras}


def vector(dtype: type) -> tfds.features.Tensor:
    """Returns the feature for a list of any length, of `np.int32` or `np.str_`."""
    return tfds.features.Tensor(shape=(None,), dtype=dtype)


def spans_feature() -> dict[str, tfds.features.Tensor]:
    """Returns the feature for a list of spans."""
    return {"start": vector(np.int32), "end": vector(np.int32), "label": vector(np.str_)}


def spans_value(spans: Sequence[Span]) -> dict[str, list[Any]]:
    """Returns spans as `spans_feature` stores them."""
    return {field: [span[index] for span in spans] for index, field in enumerate(Span._fields)}
