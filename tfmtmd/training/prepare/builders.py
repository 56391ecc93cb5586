"""Reads corpora through TFDS's registry."""

import contextlib
import dataclasses
import functools
import importlib
import itertools
import logging
import operator
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from tfmtmd import errors
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.text.spans import Sentence, Span, shared_span

_log = logging.getLogger(__name__)

_FEATURES = {"text", "spans", "tokens"}
_Paths = dict[str, Any]  # The type of each stored value, by its path among the features.
_TEXT_PATHS = {"text": tf.string, "label": tf.string}
_SPAN_PATHS = {"text": tf.string, "spans/label": tf.string} | {
    f"{feature}/{edge}": tf.int64 for feature in ("spans", "tokens") for edge in ("start", "end")
}
_TERM_PATHS = {"terms/label": tf.string, "terms/start": tf.int64, "terms/end": tf.int64}
_BATCH_SIZE = 4096


class BuiltCorpus:
    """The splits of one builder, prepared on first use.

    Args:
        name: `BUILDER` or `BUILDER/CONFIG`.
        manual_dir: A folder of corpus files, used before any download.
        data_dir: Where TFDS keeps prepared corpora.
    """

    def __init__(self, name: str, manual_dir: str | None, data_dir: str | None) -> None:
        if manual_dir and files.in_bucket(manual_dir):
            raise UserError(f"--manual_dir cannot be in a bucket. Copy {manual_dir} to a folder.")
        self._name = name
        self._builder = _find_builder(name, data_dir)
        if (
            manual_dir
            and self._builder.is_prepared()
            and not Path(manual_dir).expanduser().is_dir()
        ):
            _log.warning("There is no folder %s; using %s as prepared before.", manual_dir, name)
        config = tfds.download.DownloadConfig(manual_dir=manual_dir)
        with contextlib.nullcontext() if sys.stderr.isatty() else _no_progress_bars():
            self._builder.download_and_prepare(download_config=config)

    @property
    def splits(self) -> Collection[str]:
        return self._builder.info.splits

    @property
    def labels_texts(self) -> bool:
        """Whether each text has one label, as reviews do. `read` gives it as a span of it all."""
        return _labels_texts(self._builder)

    def summary(self) -> str:
        """Says in a line what is read, as `Diagnostics.summary` does for a file."""
        builder = self._builder
        return f"{self._name}: TFDS builder {builder.version}, as prepared in {builder.data_dir}."

    def read(self, split: str, depth: int = 1) -> list[Sentence]:
        """A builder that stores nested `terms` has a method `level` that picks among them."""
        paths, make = (_TEXT_PATHS, _texts) if self.labels_texts else (_SPAN_PATHS, _sentences)
        sentences = [sentence for batch in self._batches(split, paths) for sentence in make(batch)]
        if not hasattr(self._builder, "level") or "terms" not in self._builder.info.features:
            if depth > 1:
                raise UserError(f"{self._name} has no nested spans. Take depth= out.")
        elif depth != 1:
            batches = self._batches(split, _TERM_PATHS)
            terms = (row for batch in batches for row in _rows(batch, "terms", Span._fields, _span))
            return [
                dataclasses.replace(each, spans=self._builder.level(each.text, its_terms, depth))
                for each, its_terms in zip(sentences, terms, strict=True)
            ]
        return sentences

    def read_columns(self, split: str) -> dict[str, list[list[str]]]:
        """Returns the builder's `columns` by name: a value for each token of each sentence."""
        self._check(split)
        features = self._builder.info.features
        if "columns" not in features:
            return {}
        columns: dict[str, list[list[str]]] = {name: [] for name in sorted(features["columns"])}
        for batch in self._batches(split, {f"columns/{name}": tf.string for name in columns}):
            for name, rows in columns.items():
                rows += map(list, _rows(batch, "columns", [name], bytes.decode))
        return columns

    def _check(self, split: str) -> None:
        if split not in self.splits:
            advice = getattr(self._builder, "missing_split_advice", None)
            raise UserError(advice(split) if advice else f"{self._name} has no {split} split.")

    def _batches(self, split: str, paths: _Paths) -> Iterator[dict[str, Any]]:
        self._check(split)
        return (self._parsed if self._has_plain_records(paths) else self._decoded)(split, paths)

    def _has_plain_records(self, paths: _Paths) -> bool:
        """Tells whether the files hold the features as they are, in the order TFDS gives them."""
        info = self._builder.info
        if info.file_format != tfds.core.FileFormat.TFRECORD or not info.disable_shuffling:
            return False
        stored = {name: spec.dtype for name, spec in info.features.tf_example_spec.items()}
        return stored.items() >= paths.items()

    def _parsed(self, split: str, paths: _Paths) -> Iterator[dict[str, Any]]:
        """Parses records a batch at a time, which is thirty times as fast as `_decoded`."""
        features = {
            path: tf.io.RaggedFeature(dtype) if "/" in path else tf.io.FixedLenFeature([], dtype)
            for path, dtype in paths.items()
        }
        shards = list(map(str, self._builder.info.splits[split].filepaths))
        for records in tf.data.TFRecordDataset(shards).batch(_BATCH_SIZE):
            yield tf.io.parse_example(records, features)

    def _decoded(self, split: str, paths: _Paths) -> Iterator[dict[str, Any]]:
        examples = self._builder.as_dataset(split=split, shuffle_files=False)
        for batch in examples.ragged_batch(_BATCH_SIZE):
            yield {p: functools.reduce(operator.getitem, p.split("/"), batch) for p in paths}


@contextlib.contextmanager
def _no_progress_bars() -> Iterator[None]:
    tfds.disable_progress_bar()
    try:
        yield
    finally:
        tfds.enable_progress_bar()


def _find_builder(name: str, data_dir: str | None) -> Any:
    package = importlib.import_module("tfmtmd_datasets")
    registered = tfds.list_builders(with_community_datasets=False)
    builder_name, _, config = name.partition("/")
    if builder_name not in registered:
        raise errors.unknown("TFDS builder", builder_name, package.NAMES)
    builder_class = tfds.builder_cls(builder_name)
    if config and config not in builder_class.builder_configs:
        choices = [f"{builder_name}/{config}" for config in builder_class.builder_configs]
        raise errors.unknown("TFDS config", name, choices or [builder_name])
    if builder_class.__module__.startswith("tensorflow_datasets."):
        raise UserError(
            f"{name} is one of TFDS's own datasets, which have no text and span features. "
            f"Choose from: {', '.join(package.NAMES)}."
        )
    builder = builder_class(config=config or None, data_dir=data_dir)
    if not _labels_texts(builder) and (missing := _FEATURES - set(builder.info.features)):
        raise UserError(f"The builder {name} lacks the features: {', '.join(sorted(missing))}.")
    return builder


def _labels_texts(builder: Any) -> bool:
    features = builder.info.features
    return "spans" not in features and all(
        name in features and isinstance(features[name], tfds.features.Text) for name in _TEXT_PATHS
    )


def _texts(batch: dict[str, Any]) -> Iterator[Sentence]:
    labels = batch["label"].numpy()
    for text, label in zip(map(bytes.decode, batch["text"].numpy()), labels, strict=True):
        yield Sentence(text, (_span(0, len(text), label),))


def _sentences(batch: dict[str, Any]) -> Iterator[Sentence]:
    spans = _rows(batch, "spans", ("start", "end", "label"), _span)
    tokens = _rows(batch, "tokens", ("start", "end"), lambda start, end: (start, end))
    return map(Sentence, map(bytes.decode, batch["text"].numpy()), spans, tokens)


def _span(start: int, end: int, label: bytes) -> Span:
    return shared_span(start, end, sys.intern(label.decode()))


def _rows(
    batch: dict[str, Any], feature: str, keys: Sequence[str], make: Callable[..., Any]
) -> list[tuple[Any, ...]]:
    """Returns each example's entries of a feature. Most recur, and each is made only once."""
    columns = [batch[f"{feature}/{key}"] for key in keys]
    entries = list(map(functools.cache(make), *(c.flat_values.numpy().tolist() for c in columns)))
    borders = itertools.pairwise(columns[0].row_splits.numpy().tolist())
    return [tuple(entries[first:last]) for first, last in borders]
