"""Everything that decides a training run. Each field is also a flag of `tfmtmd.train`."""

import dataclasses
import itertools
import logging
from typing import Any

from tfmtmd import errors, fields
from tfmtmd.corpus.dataset import MEAN, Dataset
from tfmtmd.errors import UserError
from tfmtmd.fields import FACTOR, NOT_NEGATIVE, POSITIVE, RATE, SEED, between, setting
from tfmtmd.text.rules import FOLDS, parse_folds

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Settings:
    """The data, the model's shape and the recipe. "auto" and None are resolved from the data."""

    dataset: tuple[Dataset, ...] = setting(
        (),
        "A corpus, as task=ner,domain=news,tfds=BUILDER or task=...,domain=...,train=FILE. Repeat "
        "it for each; a later one replaces an earlier one of the same name.",
    )
    manual_dir: str | None = setting(None, "A folder of corpus files, used before any download.")
    data_dir: str | None = setting(None, "Where TFDS keeps prepared corpora.")
    init_from: str | None = setting(
        None, "The folder of a trained model to continue from. It decides the model's shape."
    )

    unit: str = setting("auto", "What the model reads.", "auto", "char", "word")
    normalize: str = setting(
        "auto",
        "Differences that the model does not see: any of width,case,digits, or none. auto is all "
        "three for characters, and width,digits for words; with case too if --embeddings is in "
        "lower case and --char_encoder or --word_shape keeps it in view.",
    )
    window: int = setting(512, "The most units that are read at once.", rule=between(16, 8192))
    embedding_dim: int | None = setting(
        None,
        "The size of a unit's vector; by default that of --embeddings, or 100.",
        rule=POSITIVE,
    )
    hidden_dim: int = setting(150, "The BiLSTM's states in each direction.", rule=POSITIVE)
    projection: str = setting("mask", "What each domain has of its own.", "mask", "linear", "none")
    decoders: str = setting("per_task", "What has a CRF of its own.", "per_task", "per_dataset")
    default_domain: str | None = setting(
        None, "The domain when tagging names none; by default the monitored or the first dataset's."
    )

    embeddings: str | None = setting(None, "A vector file that the units' vectors start from.")
    freeze_embeddings: bool = setting(False, "Keep the vectors of --embeddings as they are.")
    bigrams: str | None = setting(
        None, "A vector file of character bigrams, which a character model then reads too."
    )
    freeze_bigrams: bool = setting(True, "Keep the vectors of --bigrams as they are.")
    unseen_vectors: int = setting(
        200_000,
        "The most vectors to keep, from the top of each file, for what the training text lacks.",
        rule=NOT_NEGATIVE,
    )
    lexicon: tuple[str, ...] = setting(
        (),
        "A list of `word [frequency] [class]` whose matches the model reads, or jieba for that "
        "package's. Repeat it to merge several; of equal entries the first counts.",
    )
    char_encoder: bool = setting(False, "Let a word model read the characters of each word.")
    word_shape: bool = setting(False, "Let a word model read capitals, digits and length.")

    epochs: int = setting(30, "The most epochs to train.", rule=POSITIVE)
    batch_size: int = setting(
        32, "Sentences in a batch; fewer where they are over 64 units long.", rule=POSITIVE
    )
    optimizer: str = setting("adam", "How the weights are updated.", "adam", "sgd")
    lr: float | None = setting(
        None,
        "The learning rate of a dataset that names none; by default 0.004 for adam, 0.3 for sgd.",
        rule=POSITIVE,
    )
    lr_schedule: str = setting(
        "linear", "Whether the rates fall to zero over --epochs.", "linear", "constant"
    )
    decay: float = setting(0.5, "What a dev plateau multiplies the rates by.", rule=FACTOR)
    decay_patience: int = setting(
        10, "Epochs without a better dev score that make a plateau; 0 never.", rule=NOT_NEGATIVE
    )
    patience: int = setting(
        20, "Epochs without a better dev score that end training; 0 never.", rule=NOT_NEGATIVE
    )
    monitor: str = setting(MEAN, "The dataset whose dev F1 picks the best epoch, or mean.")
    unseen_dev: bool = setting(
        False, "Pick the best epoch on only those dev sentences that their training set lacks."
    )
    embedding_dropout: float = setting(0.3, "Dropout on the embeddings.", rule=RATE)
    state_dropout: float = setting(0.4, "Dropout on the BiLSTM's states.", rule=RATE)
    recurrent_dropout: float = setting(
        0.0, "Dropout on the BiLSTM's recurrent weights, drawn once a batch.", rule=RATE
    )
    rare_dropout: float = setting(
        0.5, "How often a unit that occurs once stands in for the unknown ones.", rule=RATE
    )
    unknown_dropout: float = setting(
        0.0, "How often any unit, its bigram or its matches are read as unknown.", rule=RATE
    )
    average: float = setting(
        0.0,
        "Score and keep a moving average of the weights over about this many epochs; 0 for none.",
        rule=NOT_NEGATIVE,
    )
    clip_norm: float = setting(5.0, "The largest gradient norm; 0 for any.", rule=NOT_NEGATIVE)
    init: str = setting(
        "scaled", "The first weights: scaled by layer, or uniform in [-1, 1].", "scaled", "uniform"
    )
    seed: int = setting(1, "Decides every random choice.", rule=SEED)

    crf: str = setting(
        "auto",
        "Who computes the likelihood; auto is tensorflow-addons where it is installed.",
        *("auto", "addons", "native"),
    )
    engine: str = setting(
        "auto",
        "What runs the loops: kernels compiled for a CPU, or TensorFlow's graph; auto is the "
        "kernels for float32 on one CPU.",
        *("auto", "kernels", "graph"),
    )
    xla: str = setting(
        "auto",
        "Compile the loops that the graph runs, or the whole step; auto where the run is long "
        "enough to gain, and then whole on a GPU. A TPU always takes whole.",
        *("auto", "on", "off", "whole"),
    )
    precision: str = setting(
        "float32",
        "What the BiLSTM computes in. The weights and the CRF are always float32.",
        *("float32", "mixed_bfloat16", "mixed_float16"),
    )
    distribute: str = setting(
        "auto",
        "What shares each batch: this machine's GPUs (mirrored), the machines in TF_CONFIG, or a "
        "TPU's cores; auto is mirrored where there are several GPUs.",
        *("auto", "one", "mirrored", "multi_worker", "tpu"),
    )
    tpu: str | None = setting(
        None, "For --distribute=tpu, a name or a grpc:// address; by default local, this machine's."
    )

    def __post_init__(self) -> None:
        by_name = {spec.name: spec for spec in self.dataset}
        for spec in self.dataset:
            if spec != by_name[spec.name]:
                _log.info("A later --dataset replaces %s; another name= keeps both.", spec)
        object.__setattr__(self, "dataset", tuple(by_name.values()))
        # An empty value takes back what a flagfile has set.
        for name in ("init_from", "embeddings", "bigrams", "tpu"):
            object.__setattr__(self, name, getattr(self, name) or None)
        lists = tuple(itertools.takewhile(bool, reversed(self.lexicon)))[::-1]
        object.__setattr__(self, "lexicon", lists)
        fields.check(self)
        if not self.dataset:
            raise UserError(
                "No corpus is named. Add --dataset=task=ner,domain=news,train=FILE, "
                "or a --flagfile that has one."
            )
        if self.monitor not in (MEAN, *by_name):
            raise errors.unknown("--monitor", self.monitor, (MEAN, *by_name))
        if not self.init_from:
            self._check_new_model()
        for fold in self.folds if self.normalize != "auto" else ():
            if fold not in FOLDS:
                raise errors.unknown("--normalize", fold, (*FOLDS, "none"))
        self._check_hardware()

    def _check_new_model(self) -> None:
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

    def _check_hardware(self) -> None:
        on_tpu = self.distribute == "tpu"
        if self.tpu and not on_tpu:
            raise UserError("--tpu needs --distribute=tpu. Add that, or take it back with --tpu=.")
        if on_tpu and self.xla in ("on", "off"):
            raise UserError("A TPU runs only steps that are compiled whole. Use --xla=auto.")
        if on_tpu and self.precision == "mixed_float16":
            raise UserError("A TPU has no float16. Use --precision=mixed_bfloat16.")
        if self.engine == "kernels" and self.graph_flag:
            raise UserError(
                f"--engine=kernels cannot run with {self.graph_flag}. Use --engine=auto."
            )

    @property
    def graph_flag(self) -> str | None:
        """A flag among these that only the graph engine can serve, if there is one."""
        needs = {
            "distribute": self.distribute == "tpu",
            "xla": self.xla == "whole",
            "precision": self.precision != "float32",
        }
        return next((f"--{name}={getattr(self, name)}" for name in needs if needs[name]), None)

    @property
    def folds(self) -> tuple[str, ...]:
        """The members of a resolved `normalize`."""
        return parse_folds(self.normalize)

    @classmethod
    def fields(cls) -> dict[str, dataclasses.Field[Any]]:
        """Returns every setting's field, by the name of its flag."""
        return {field.name: field for field in dataclasses.fields(cls)}

    def values(self) -> dict[str, Any]:
        """Returns every setting, by the name of its flag."""
        return {name: getattr(self, name) for name in self.fields()}

    def replace(self, **values: Any) -> "Settings":
        return dataclasses.replace(self, **values)

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return values | {"dataset": list(map(str, self.dataset)), "lexicon": list(self.lexicon)}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Settings":
        others = {name: value for name, value in values.items() if name != "dataset"}
        return cls(tuple(map(Dataset.parse, values["dataset"])), **others)

    def to_flags(self) -> str:
        """Returns the flagfile that gives these settings."""
        return "".join(
            f"--{name}={str(item).lower() if isinstance(item, bool) else item}\n"
            for name, value in self.to_json().items()
            for item in (value if isinstance(value, list) else [value])
            if item is not None
        )
