"""Reads corpora through TFDS's registry."""

import contextlib
import importlib
import itertools
import logging
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from tfmtmd import errors
from tfmtmd.corpus.sentence import Sentence, shared_span
from tfmtmd.errors import UserError

_log = logging.getLogger(__name__)

_FEATURES = {"text", "spans", "tokens"}


class BuiltCorpus:
    """The splits of one builder, prepared on first use.

    Args:
        name: `BUILDER` or `BUILDER/CONFIG`.
        manual_dir: A folder of corpus files, used before any download.
        data_dir: Where TFDS keeps prepared corpora.
    """

    def __init__(self, name: str, manual_dir: str | None, data_dir: str | None) -> None:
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

    def read(self, split: str) -> list[Sentence]:
        if split not in self.splits:
            advice = getattr(self._builder, "missing_split_advice", None)
            raise UserError(advice(split) if advice else f"{self._name} has no {split} split.")
        examples = self._builder.as_dataset(split=split, shuffle_files=False).ragged_batch(4096)
        return [sentence for batch in examples for sentence in _sentences(batch)]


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
    if missing := _FEATURES - set(builder.info.features):
        raise UserError(f"The builder {name} lacks the features: {', '.join(sorted(missing))}.")
    return builder


def _sentences(batch: dict[str, Any]) -> Iterator[Sentence]:
    def rows(feature: str, *keys: str) -> Iterator[tuple[Any, ...]]:
        return zip(*(_lists(batch[feature][key]) for key in keys), strict=True)

    spans, tokens = rows("spans", "start", "end", "label"), rows("tokens", "start", "end")
    for text, (starts, ends, labels), edges in zip(
        batch["text"].numpy(), spans, tokens, strict=True
    ):
        names = (sys.intern(label.decode()) for label in labels)
        its_spans = tuple(map(shared_span, starts, ends, names))
        yield Sentence(text.decode(), its_spans, tuple(zip(*edges, strict=True)))


def _lists(rows: tf.RaggedTensor) -> list[list[Any]]:
    values, splits = rows.flat_values.numpy().tolist(), rows.row_splits.numpy().tolist()
    return [values[start:end] for start, end in itertools.pairwise(splits)]
