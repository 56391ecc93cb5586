"""The description of one dataset, and its spelling as `key=value` pairs."""

import dataclasses
import math
import re
from collections.abc import Callable
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus import partial
from tfmtmd.corpus.diagnostics import ReaderOptions
from tfmtmd.corpus.formats import FORMATS
from tfmtmd.corpus.relabelling import Relabelling
from tfmtmd.errors import UserError

MEAN = "mean"
"""Stands for all datasets where one could be named."""

_NAME = re.compile(r"[a-z0-9_]+")
# A comma parts two pairs only if a key follows it, so a path may hold commas.
_BETWEEN_PAIRS = re.compile(r"\s*,\s*(?=\w+\s*=)")


def _number_or_name(text: str) -> int | str:
    return text if any(map(str.isalpha, text)) else int(text)


_PARSERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "lr": (float, "a number"),
    "sample": (float, "a number"),
    "split": (lambda text: tuple(map(float, text.split(":"))), "shares such as 8:1:1"),
    "token_column": (_number_or_name, "a column's number or name"),
    "tag_column": (_number_or_name, "a column's number or name"),
}


@dataclasses.dataclass(frozen=True)
class Dataset:
    """A corpus for one task in one domain. `docs/your-data.md` explains each key."""

    task: str
    domain: str
    name: str = ""
    tfds: str | None = None
    test_tfds: str | None = None
    train: str | None = None
    dev: str | None = None
    test: str | None = None
    split: tuple[float, ...] | None = None
    format: str | None = None
    encoding: str | None = None
    token_column: int | str | None = None
    tag_column: int | str | None = None
    lr: float | None = None
    sample: float = 1.0
    unlabelled: str | None = None
    relabel: str | None = None
    annotates: str | None = None

    def __post_init__(self) -> None:
        if not self.name:
            object.__setattr__(self, "name", f"{self.task}_{self.domain}")
        object.__setattr__(self, "unlabelled", self.unlabelled or None)  # A search may try none.
        self._check_names()
        self._check_sources()
        _ = self.relabelling, self.annotated_labels
        if self.lr is not None and not 0 < self.lr < math.inf:
            raise UserError(f"lr must be positive; received {self.lr}.")
        if not 0 < self.sample <= 1:
            raise UserError(f"sample is a share, above 0 and at most 1; received {self.sample}.")

    def _check_names(self) -> None:
        for key in ("task", "domain", "name"):
            if not _NAME.fullmatch(getattr(self, key)):
                raise UserError(
                    f"{key} must be lower-case letters, digits and _; "
                    f"received {getattr(self, key)!r}."
                )
        if self.domain == "serving_default" or self.domain.endswith("_tokens"):
            raise UserError(f"domain={self.domain} would clash with an export's own signatures.")
        if self.name == MEAN:
            raise UserError(f"name={MEAN} would clash with --monitor={MEAN}.")

    def _check_sources(self) -> None:
        files = self.train or self.dev or self.test
        if not (files or self.tfds or self.test_tfds):
            raise UserError("No data is named. Add tfds=BUILDER or train=FILE.")
        for first, second in (("tfds", "train"), ("test_tfds", "test")):
            if getattr(self, first) and getattr(self, second):
                raise UserError(f"{first} and {second} name the same split. Give one of them.")
        for key in ("format", "encoding", "token_column", "tag_column"):
            value = getattr(self, key)
            if value is not None and not (files or (key == "encoding" and self.unlabelled)):
                raise UserError(f"{key} applies to files, and none is named.")
            if isinstance(value, int) and value < 1:
                raise UserError(f"{key} counts from 1; received {value}.")
        if self.format is not None and self.format not in FORMATS:
            raise errors.unknown("format", self.format, FORMATS)
        if self.split is None:
            return
        shares = self.split
        if len(shares) not in (2, 3) or not all(0 <= s < math.inf for s in shares) or not shares[0]:
            raise UserError("split must be the shares of train:dev or train:dev:test, as in 8:1:1.")
        for share, given in zip(shares[1:], (self.dev, self.test or self.test_tfds), strict=False):
            if share and given:
                raise UserError(f"split cuts off a part that {given} gives. Make that share 0.")

    @property
    def relabelling(self) -> Relabelling:
        return Relabelling.parse(self.relabel) if self.relabel else Relabelling()

    @property
    def annotated_labels(self) -> frozenset[str] | None:
        """Those that the corpus looked for, as they are after `relabel`; None for all."""
        return partial.parse_labels(self.annotates, "annotates") if self.annotates else None

    @property
    def choices(self) -> ReaderOptions:
        """What it tells the reader of its files."""
        columns = self.token_column, self.tag_column
        tokens, tags = (column - 1 if isinstance(column, int) else column for column in columns)
        names = self.relabelling.tag_names
        return ReaderOptions(self.format, self.encoding, tokens, tags, self.task, tag_names=names)

    @classmethod
    def parse(cls, text: str, flag: str = "dataset", **defaults: Any) -> "Dataset":
        """Reads the value of a `--dataset` flag, or of another that is written alike."""
        try:
            values = defaults | _parse_pairs(text)
            for key in ("task", "domain"):
                if key not in values:
                    raise UserError(f"{key}= is missing.")
            return cls(**values)
        except UserError as error:
            raise UserError(f"--{flag}={text}: {error}") from None

    def __str__(self) -> str:
        values = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}
        values["split"] = self.split and ":".join(f"{s!r}".removesuffix(".0") for s in self.split)
        return ",".join(f"{key}={value}" for key, value in values.items() if value is not None)


def _parse_pairs(text: str) -> dict[str, Any]:
    keys = [field.name for field in dataclasses.fields(Dataset)]
    values: dict[str, Any] = {}
    for pair in _BETWEEN_PAIRS.split(text.strip().removesuffix(",")):
        key, _, value = (part.strip() for part in pair.partition("="))
        if not value:
            raise UserError(f"{pair!r} is not key=value, as in task=ner,domain=news,train=FILE.")
        if key not in keys:
            raise errors.unknown("key", key, keys)
        if key in values:
            raise UserError(f"{key} stands twice. Give each corpus a --dataset of its own.")
        parser, expected = _PARSERS.get(key, (str, ""))
        try:
            values[key] = parser(value)
        except ValueError:
            raise UserError(f"{key} must be {expected}; received {value!r}.") from None
    return values
