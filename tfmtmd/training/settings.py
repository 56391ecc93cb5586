"""Everything that decides a training run. Each field is also a flag of `tfmtmd.train`."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Callable
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus.rules import FOLDS
from tfmtmd.errors import UserError
from tfmtmd.training.spec import MEAN, DatasetSpec

_log = logging.getLogger(__name__)

Rule = tuple[Callable[[Any], bool], str]

_POSITIVE: Rule = (lambda value: 0 < value < math.inf, "positive")
_NOT_NEGATIVE: Rule = (lambda value: 0 <= value < math.inf, "0 or more")
_RATE: Rule = (lambda value: 0 <= value < 1, "at least 0 and below 1")
_FACTOR: Rule = (lambda value: 0 < value <= 1, "above 0 and at most 1")
_WINDOW: Rule = (lambda value: 16 <= value <= 8192, "from 16 to 8192")
_SEED: Rule = (lambda value: 0 <= value < 2**32, "from 0 to 2**32 - 1")


def _setting(default: Any, help: str, *choices: str, rule: Rule | None = None) -> Any:
    return dataclasses.field(
        default=default, metadata={"help": help, "choices": choices, "rule": rule}
    )


@dataclasses.dataclass(frozen=True)
class Settings:
    """The data, the model's shape and the recipe. "auto" and None are resolved from the data."""

    dataset: tuple[DatasetSpec, ...] = _setting(
        (),
        "A corpus, as task=ner,domain=news,tfds=BUILDER or task=...,domain=...,train=FILE. Repeat "
        "it for each; a later one replaces an earlier one of the same name.",
    )
    manual_dir: str | None = _setting(None, "A folder of corpus files, used before any download.")
    data_dir: str | None = _setting(None, "Where TFDS keeps prepared corpora.")

    unit: str = _setting("auto", "What the model reads.", "auto", "char", "word")
    normalize: str = _setting(
        "auto",
        "Differences that the model does not see: any of width,case,digits, or none. auto is all "
        "three for characters, and width,digits for words; with case too if --embeddings is in "
        "lower case and --char_encoder or --word_shape keeps it in view.",
    )
    window: int = _setting(512, "The most units that are read at once.", rule=_WINDOW)
    embedding_dim: int | None = _setting(
        None,
        "The size of a unit's vector; by default that of --embeddings, or 100.",
        rule=_POSITIVE,
    )
    hidden_dim: int = _setting(150, "The BiLSTM's states in each direction.", rule=_POSITIVE)
    projection: str = _setting("mask", "What each domain has of its own.", "mask", "linear", "none")
    decoders: str = _setting("per_task", "What has a CRF of its own.", "per_task", "per_dataset")
    default_domain: str | None = _setting(
        None, "The domain when tagging names none; by default the monitored or the first dataset's."
    )

    embeddings: str | None = _setting(None, "A vector file that the units' vectors start from.")
    freeze_embeddings: bool = _setting(False, "Keep the vectors of --embeddings as they are.")
    bigrams: str | None = _setting(
        None, "A vector file of character bigrams, which a character model then reads too."
    )
    freeze_bigrams: bool = _setting(True, "Keep the vectors of --bigrams as they are.")
    unseen_vectors: int = _setting(
        200_000,
        "The most vectors to keep, from the top of each file, for what the training text lacks.",
        rule=_NOT_NEGATIVE,
    )
    lexicon: tuple[str, ...] = _setting(
        (),
        "A list of `word [frequency] [class]` whose matches the model reads, or jieba for that "
        "package's. Repeat it to merge several; of equal entries the first counts.",
    )
    char_encoder: bool = _setting(False, "Let a word model read the characters of each word.")
    word_shape: bool = _setting(False, "Let a word model read capitals, digits and length.")

    epochs: int = _setting(30, "The most epochs to train.", rule=_POSITIVE)
    batch_size: int = _setting(
        32, "Sentences in a batch; fewer where they are over 64 units long.", rule=_POSITIVE
    )
    optimizer: str = _setting("adam", "How the weights are updated.", "adam", "sgd")
    lr: float | None = _setting(
        None,
        "The learning rate of a dataset that names none; by default 0.004 for adam, 0.3 for sgd.",
        rule=_POSITIVE,
    )
    lr_schedule: str = _setting(
        "linear", "Whether the rates fall to zero over --epochs.", "linear", "constant"
    )
    decay: float = _setting(0.5, "What a dev plateau multiplies the rates by.", rule=_FACTOR)
    decay_patience: int = _setting(
        10, "Epochs without a better dev score that make a plateau; 0 never.", rule=_NOT_NEGATIVE
    )
    patience: int = _setting(
        20, "Epochs without a better dev score that end training; 0 never.", rule=_NOT_NEGATIVE
    )
    monitor: str = _setting(MEAN, "The dataset whose dev F1 picks the best epoch, or mean.")
    unseen_dev: bool = _setting(
        False, "Pick the best epoch on only those dev sentences that their training set lacks."
    )
    embedding_dropout: float = _setting(0.3, "Dropout on the embeddings.", rule=_RATE)
    state_dropout: float = _setting(0.4, "Dropout on the BiLSTM's states.", rule=_RATE)
    rare_dropout: float = _setting(
        0.5, "How often a unit that occurs once stands in for the unknown ones.", rule=_RATE
    )
    clip_norm: float = _setting(5.0, "The largest gradient norm; 0 for any.", rule=_NOT_NEGATIVE)
    init: str = _setting(
        "scaled", "The first weights: scaled by layer, or uniform in [-1, 1].", "scaled", "uniform"
    )
    seed: int = _setting(1, "Decides every random choice.", rule=_SEED)

    crf: str = _setting(
        "auto",
        "Who computes the likelihood; auto is tensorflow-addons where it is installed.",
        *("auto", "addons", "native"),
    )
    xla: str = _setting(
        "auto", "Compile the step; auto where the run is long enough to gain.", "auto", "on", "off"
    )

    def __post_init__(self) -> None:
        by_name = {spec.name: spec for spec in self.dataset}
        for spec in self.dataset:
            if spec != by_name[spec.name]:
                _log.info("A later --dataset replaces %s; another name= keeps both.", spec)
        object.__setattr__(self, "dataset", tuple(by_name.values()))
        # An empty value takes back what a flagfile has set.
        object.__setattr__(self, "embeddings", self.embeddings or None)
        object.__setattr__(self, "bigrams", self.bigrams or None)
        lists = tuple(itertools.takewhile(bool, reversed(self.lexicon)))[::-1]
        object.__setattr__(self, "lexicon", lists)
        for field in dataclasses.fields(self):
            value, choices = getattr(self, field.name), field.metadata["choices"]
            if choices and value not in choices:
                raise errors.unknown(f"--{field.name}", value, choices)
            if (rule := field.metadata["rule"]) and value is not None and not rule[0](value):
                raise UserError(f"--{field.name} must be {rule[1]}; received {value}.")
        if not self.dataset:
            raise UserError(
                "No corpus is named. Add --dataset=task=ner,domain=news,train=FILE, "
                "or a --flagfile that has one."
            )
        if self.monitor not in (MEAN, *by_name):
            raise errors.unknown("--monitor", self.monitor, (MEAN, *by_name))
        domains = dict.fromkeys(spec.domain for spec in self.dataset)
        if self.default_domain not in (None, *domains):
            raise errors.unknown("--default_domain", self.default_domain, domains)
        if self.projection == "mask" and self.hidden_dim <= len(domains) > 1:
            raise UserError(
                f"--hidden_dim={self.hidden_dim} leaves no state for each of {len(domains)} "
                "domains and one to share. Raise it, or use --projection=linear."
            )
        if self.freeze_embeddings and not self.embeddings:
            raise UserError("--freeze_embeddings has nothing to freeze. Add --embeddings=FILE.")
        for fold in self.folds if self.normalize != "auto" else ():
            if fold not in FOLDS:
                raise errors.unknown("--normalize", fold, (*FOLDS, "none"))

    @property
    def folds(self) -> tuple[str, ...]:
        """The members of a resolved `normalize`."""
        names = [name.strip() for name in self.normalize.split(",")]
        return () if names in ([""], ["none"]) else tuple(names)

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return values | {"dataset": list(map(str, self.dataset)), "lexicon": list(self.lexicon)}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Settings":
        others = {name: value for name, value in values.items() if name != "dataset"}
        return cls(tuple(map(DatasetSpec.parse, values["dataset"])), **others)

    def to_flags(self) -> str:
        """Returns the flagfile that gives these settings."""
        return "".join(
            f"--{name}={str(item).lower() if isinstance(item, bool) else item}\n"
            for name, value in self.to_json().items()
            for item in (value if isinstance(value, list) else [value])
            if item is not None
        )
