"""The description of one dataset, and its spelling as `key=value` pairs."""

import dataclasses
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from tfmtmd import errors, fields
from tfmtmd.corpus import partial
from tfmtmd.corpus.diagnostics import ReaderOptions
from tfmtmd.corpus.examples import Data, as_source
from tfmtmd.corpus.formats import FORMATS, counting
from tfmtmd.corpus.relabelling import Relabelling, escape
from tfmtmd.errors import UserError

MEAN = "mean"
"""Stands for all datasets where one could be named."""
ANY_TASK = "_"
"""The task of data that is only read, and so needs none."""

_NAME = re.compile(r"[a-z0-9_]+")
# A comma separates two pairs only if a key follows it, so a path may hold commas.
_BETWEEN_PAIRS = re.compile(r"\s*,\s*(?=\w+\s*=)")


def _number_or_name(text: str) -> int | str:
    return text if any(map(str.isalpha, text)) else int(text)


_PARSERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "depth": (int, "a whole number"),
    "lr": (float, "a number"),
    "sample": (float, "a number"),
    "split": (lambda text: tuple(map(float, text.split(":"))), "shares such as 8:1:1"),
    "token_column": (_number_or_name, "a column's number or name"),
    "tag_column": (_number_or_name, "a column's number or name"),
}


SOURCES = ("train", "dev", "test", "unlabelled")
_FILE_KEYS = ("format", "encoding", "token_column", "tag_column", "offsets")
READING_KEYS = (*_FILE_KEYS, "depth", "relabel", "annotates")


@dataclasses.dataclass(frozen=True)
class Dataset:
    """A corpus for one task in one domain. Its arguments are the keys of `--dataset`.

    Data is a path, or else a list of `Example`s, of `(text, [(start, end, label), ...])` pairs, or
    of dicts as in a JSON Lines file.

        tfmtmd.Dataset(task="ner", domain="papers", train="train.conll", split=(8, 1, 1))

    Attributes:
        task: A name of your choice, in lower-case letters, digits and `_`. A task has one CRF.
        domain: Another such name, for the kind of text. A domain has one projection.
        name: Its name in scores and in `monitor`; by default `TASK_DOMAIN`.
        tfds: A built-in corpus, in place of `train`. `dev` and `test` replace its own splits.
        test_tfds: Another built-in corpus, whose test split is used.
        train: The data to learn from. With a trained `teacher` it may be left out.
        dev: The data that picks the best epoch; by default the last tenth of `train`.
        test: The data that is scored once, at the end.
        split: Divides `train` by position into train:dev or train:dev:test, such as `8:1:1`. With
            `tfds` it divides that corpus's train and dev together.
        format: The files' format; by default it is detected.
        encoding: Any that Python knows; by default UTF-8. A byte order mark overrides it.
        token_column: Where the tokens or the text are: a number from 1, a name, or a key in JSON.
        tag_column: The same for the tags or the spans.
        lr: Its own learning rate.
        sample: The share of its training sentences that an epoch draws; by default 1.
        unlabelled: Raw text of the same kind, which the `teacher` labels, or else the model itself:
            a file, a folder, or a list of strings.
        relabel: Renames or drops labels: `PERSON:PER,DATE:O`, or a dict of such rules.
        annotates: The only labels that the corpus annotates: `PER,LOC`, or a list.
        depth: Which of nested spans to read: by default 1, the outermost; 2 for those directly
            inside them, which another task can learn.
        offsets: How a file counts them, where its spans do not show it: `exclusive` or `inclusive`
            for the end, in code points; `utf16`; or `graphemes`.
    """

    task: str
    domain: str
    name: str = ""
    tfds: str | None = None
    test_tfds: str | None = None
    train: Data | None = None
    dev: Data | None = None
    test: Data | None = None
    split: Sequence[float] | None = None
    format: str | None = None
    encoding: str | None = None
    token_column: int | str | None = None
    tag_column: int | str | None = None
    lr: float | None = None
    sample: float = 1.0
    unlabelled: Data | None = None
    relabel: str | Mapping[Any, str] | None = None
    annotates: str | Collection[str] | None = None
    depth: int | None = None
    offsets: str | None = None

    def __post_init__(self) -> None:
        for key, value in list(vars(self).items()):
            object.__setattr__(self, key, _plain(key, value))
        object.__setattr__(self, "name", self.name or f"{self.task}_{self.domain}")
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
            raise UserError(f"name={MEAN} is taken: it stands for all datasets, in monitor.")

    def _check_sources(self) -> None:
        files = self.train or self.dev or self.test
        if not (files or self.tfds or self.test_tfds or self.unlabelled):
            raise UserError("No data is named. Add tfds=BUILDER or train=FILE.")
        for first, second in (("tfds", "train"), ("test_tfds", "test")):
            if getattr(self, first) and getattr(self, second):
                raise UserError(f"{first} and {second} name the same split. Give one of them.")
        for key in _FILE_KEYS:
            value = getattr(self, key)
            if value is not None and not (files or (key == "encoding" and self.unlabelled)):
                raise UserError(f"{key} applies to files, and none is named.")
            if isinstance(value, int) and value < 1:
                raise UserError(f"{key} counts from 1; received {value}.")
        if self.format is not None and self.format not in FORMATS:
            raise errors.unknown("format", self.format, FORMATS)
        if self.offsets is not None and self.offsets not in counting.NAMED:
            raise errors.unknown("offsets", self.offsets, counting.NAMED)
        if self.depth is not None and self.depth < 1:
            raise UserError(f"depth counts from 1, for the outermost; received {self.depth}.")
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
        return Relabelling.parse(str(self.relabel)) if self.relabel else Relabelling()

    @property
    def annotated_labels(self) -> frozenset[str] | None:
        """Those that the corpus looked for, as they are after `relabel`; None for all."""
        return partial.parse_labels(str(self.annotates), "annotates") if self.annotates else None

    @property
    def reader_options(self) -> ReaderOptions:
        """What it tells the reader of its files."""
        columns = self.token_column, self.tag_column
        tokens, tags = (column - 1 if isinstance(column, int) else column for column in columns)
        task = None if self.task == ANY_TASK else self.task
        return ReaderOptions(
            *(self.format, self.encoding, tokens, tags, task),
            relabelling=self.relabelling,
            offsets=self.offsets,
            depth=self.depth or 1,
        )

    @property
    def files(self) -> list[str]:
        """Every path that it names."""
        return [path for key in SOURCES if isinstance(path := getattr(self, key), str)]

    def source(self, key: str) -> str:
        """Returns what messages call the data of one of the `SOURCES`."""
        given = getattr(self, key)
        part = f"{key} of " * (self.task != ANY_TASK)
        return given if isinstance(given, str) else part + self.name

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
            raise UserError(f"{key} is given twice. Give each corpus a --dataset of its own.")
        values[key] = _parsed(key, value)
    return values


def _parsed(key: str, text: str) -> Any:
    parser, expected = _PARSERS.get(key, (str, ""))
    try:
        return parser(text)
    except ValueError:
        raise UserError(f"{key} must be {expected}; received {text!r}.") from None


def _plain(key: str, value: Any) -> Any:
    """Turns a Python argument into what parsing its spelling as a flag would give."""
    is_many = isinstance(value, Iterable) and not isinstance(value, str)
    if key in SOURCES and value is not None:
        value = as_source(value, key) or None  # A search may try an empty unlabelled=.
    elif key == "split" and value is not None:
        value = _parsed(key, ":".join(map(str, value)) if is_many else str(value))
    elif key == "relabel" and isinstance(value, Mapping):
        value = ",".join(f"{_rule_side(old)}:{_rule_side(new)}" for old, new in value.items())
    elif key == "annotates" and is_many:
        if not (value := partial.spell_labels(frozenset(map(str, value)))):
            raise UserError("annotates is empty. Name the labels that were looked for, or None.")
    else:
        value = fields.converted(key, value, Dataset.__annotations__[key])
    if isinstance(value, str) and re.search(rf"{_BETWEEN_PAIRS.pattern}|^\s|\s$|\n", value):
        cure = " Rename it, or pass what tfmtmd.read makes of it." * (key in SOURCES)
        raise UserError(f"{key}={value!r} cannot be recorded as a key=value pair.{cure}")
    return value


def _rule_side(label: object) -> str:
    """`O`, `?` and `*` mean in a dict what they do in a rule. All else is literal."""
    return re.sub("[%,:=]", lambda found: escape(found[0]), "O" if label is None else str(label))
