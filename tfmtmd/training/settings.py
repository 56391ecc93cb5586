"""Everything that decides a training run, in groups. Each field is a flag of `tfmtmd.train`."""

import dataclasses
import logging
from collections.abc import Iterator, Mapping
from typing import Any

from tfmtmd import errors, fields
from tfmtmd.corpus.dataset import MEAN, Dataset
from tfmtmd.errors import UserError
from tfmtmd.fields import FACTOR, NOT_NEGATIVE, POSITIVE, RATE, SEED, setting
from tfmtmd.model.inputs import INPUTS
from tfmtmd.model.settings import ModelSettings

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class DataSettings:
    """The datasets, where built-in corpora lie, and who labels raw text."""

    dataset: tuple[Dataset, ...] = setting(
        (),
        "A corpus, as task=ner,domain=news,tfds=BUILDER or task=...,domain=...,train=FILE. Repeat "
        "it for each; a later one replaces an earlier one of the same name.",
    )
    manual_dir: str | None = setting(None, "A folder of corpus files, used before any download.")
    data_dir: str | None = setting(None, "Where TFDS keeps prepared corpora.")
    teacher: str | None = setting(
        None,
        "Who labels each dataset's unlabelled= text: a tfmtmd model, a published token classifier, "
        "or a bare encoder, which is first fine-tuned into DIR/teacher. Each is a folder, or "
        "owner/model[@revision] on the Hugging Face hub. A labelled file can take its place.",
    )
    teacher_budget: int = setting(
        400_000, "How many units the teacher labels, over all datasets.", rule=POSITIVE
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "teacher", self.teacher or None)  # Empty takes back a flagfile's.
        fields.check(self)
        by_name = {spec.name: spec for spec in self.dataset}
        for spec in self.dataset:
            if spec != by_name[spec.name]:
                _log.info("A later --dataset replaces %s; another name= keeps both.", spec)
        object.__setattr__(self, "dataset", tuple(by_name.values()))


@dataclasses.dataclass(frozen=True)
class OptimizationSettings:
    """The optimizer, its schedule, early stopping and the noise in a batch."""

    epochs: int = setting(30, "The most epochs to train.", rule=POSITIVE)
    passes: int = setting(
        1, "How often an epoch goes through the data, before dev is scored.", rule=POSITIVE
    )
    batch_size: int = setting(
        32, "Sentences in a batch; fewer where they are over 64 units long.", rule=POSITIVE
    )
    optimizer: str = setting("adam", "How the weights are updated.", "adam", "adamw", "sgd")
    lr: float | None = setting(
        None,
        "The learning rate of a dataset that names none; by default 0.004 for adam, 0.002 for "
        "adamw and 0.3 for sgd.",
        rule=POSITIVE,
    )
    encoder_lr: float | None = setting(
        None, "Another rate for the encoder. A dataset's own lr scales it too.", rule=POSITIVE
    )
    warmup: float = setting(
        0.0, "The share of --epochs over which the rates rise from zero.", rule=RATE
    )
    lr_schedule: str = setting(
        "linear", "Whether the rates fall to zero over --epochs.", "linear", "constant"
    )
    decay: float = setting(0.5, "What a dev plateau multiplies the rates by.", rule=FACTOR)
    decay_patience: int = setting(
        10, "Epochs without a better dev score that make a plateau; 0 never.", rule=NOT_NEGATIVE
    )
    patience: int = setting(
        20,
        "Early stopping: epochs without a better dev score that end training; 0 never.",
        rule=NOT_NEGATIVE,
    )
    monitor: str = setting(MEAN, "The dataset whose dev F1 picks the best epoch, or mean.")
    unseen_dev: bool = setting(
        False, "Pick the best epoch on only those dev sentences that their training set lacks."
    )
    rare_dropout: float = setting(
        0.5, "How often a unit that occurs once is read as unknown.", rule=RATE
    )
    unknown_dropout: float = setting(
        0.0, "How often a unit is read as unknown, by each table or word list.", rule=RATE
    )
    average: float = setting(
        0.0,
        "Score and keep a moving average of the weights over about this many epochs; 0 for none.",
        rule=NOT_NEGATIVE,
    )
    clip_norm: float = setting(5.0, "The largest gradient norm; 0 for any.", rule=NOT_NEGATIVE)
    init: str = setting(
        "scaled", "Initial weights: scaled by layer, or uniform in [-1, 1].", "scaled", "uniform"
    )
    seed: int = setting(1, "The random seed.", rule=SEED)

    def __post_init__(self) -> None:
        fields.check(self)


@dataclasses.dataclass(frozen=True)
class HardwareSettings:
    """The devices and the code that compute. These may change between two starts of one run."""

    crf: str = setting(
        "auto",
        "The CRF's back end; auto is tensorflow-addons where it is installed, but for a GPU.",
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
        "Compile the loops that the graph runs (of a transformer, the optimizer), or the whole "
        "step; auto where the run is long enough to gain, and then whole on a GPU. A TPU always "
        "takes whole.",
        *("auto", "on", "off", "whole"),
    )
    precision: str = setting(
        "float32",
        "What the encoder computes in. The weights and the CRF are always float32. Under a "
        "transformer the default is auto: mixed_bfloat16 where the processor has it.",
        *("auto", "float32", "mixed_bfloat16", "mixed_float16"),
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
        object.__setattr__(self, "tpu", self.tpu or None)  # Empty takes back a flagfile's.
        fields.check(self)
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
            "precision": self.precision.startswith("mixed"),
        }
        return next((f"--{name}={getattr(self, name)}" for name in needs if needs[name]), None)


@dataclasses.dataclass(frozen=True)
class Settings:
    """All groups, and the rules that span them. "auto" and None are resolved from the data.

    Attributes:
        given: The settings that the user gave, if that is known. The data may decide others.
        chosen: Those that it has decided.
    """

    data: DataSettings
    model: ModelSettings
    optimization: OptimizationSettings
    hardware: HardwareSettings
    given: frozenset[str] | None = dataclasses.field(default=None, compare=False)
    chosen: Mapping[str, Any] = dataclasses.field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if not self.dataset:
            raise UserError(
                "No corpus is named. Add --dataset=task=ner,domain=news,train=FILE, "
                "or a --flagfile that has one."
            )
        monitors = (MEAN, *(spec.name for spec in self.dataset))
        if self.optimization.monitor not in monitors:
            raise errors.unknown("--monitor", self.optimization.monitor, monitors)
        if not self.model.init_from:
            self._check_new_model()

    def _check_new_model(self) -> None:
        model, domains = self.model, dict.fromkeys(spec.domain for spec in self.dataset)
        if model.default_domain not in (None, *domains):
            raise errors.unknown("--default_domain", model.default_domain, domains)
        if model.projection == "mask" and model.hidden_dim <= len(domains) > 1:
            raise UserError(
                f"--hidden_dim={model.hidden_dim} leaves no state for each of {len(domains)} "
                "domains and one to share. Raise it, or use --projection=linear."
            )
        if model.freeze_embeddings and not (model.embeddings or self.data.teacher):
            raise UserError("--freeze_embeddings has nothing to freeze. Add --embeddings=FILE.")

    @property
    def dataset(self) -> tuple[Dataset, ...]:
        return self.data.dataset

    @property
    def monitored(self) -> Dataset:
        """The dataset that `--monitor` names, or else the first."""
        return min(self.dataset, key=lambda spec: spec.name != self.optimization.monitor)

    def unadapted(self) -> "Settings":
        """Keeps a BiLSTM's defaults as they are, for work that began before they followed data."""
        is_bilstm = self.model.encoder == ModelSettings.encoder
        return dataclasses.replace(self, given=None) if is_bilstm else self

    @classmethod
    def fields(cls) -> dict[str, dataclasses.Field[Any]]:
        """Returns every setting's field, by the name of its flag."""
        return {field.name: field for group in GROUPS for field in dataclasses.fields(group)}

    @classmethod
    def create(cls, **values: Any) -> "Settings":
        """Sorts values into their groups, by the names of their flags."""
        if unknown := values.keys() - cls.fields().keys():
            raise TypeError(f"No settings: {unknown}.")
        names = ({f.name for f in dataclasses.fields(group)} & values.keys() for group in GROUPS)
        groups = zip(GROUPS, names, strict=True)
        return cls(*(group(**{name: values[name] for name in own}) for group, own in groups))

    def values(self) -> dict[str, Any]:
        """Undoes `create`."""
        groups = self.data, self.model, self.optimization, self.hardware
        return {name: value for group in groups for name, value in vars(group).items()}

    def replace(self, **values: Any) -> "Settings":
        given = self.given and self.given | values.keys()
        return dataclasses.replace(self.create(**self.values() | values), given=given)

    def input_files(self) -> Iterator[tuple[str, str]]:
        """Yields each file that an input is made from, after what such a file is called."""
        for kind in INPUTS.values():
            if kind.file and (given := getattr(self.model, str(kind.flag))):
                yield from (
                    (kind.file, path) for path in (given if isinstance(given, tuple) else [given])
                )

    def to_json(self) -> dict[str, Any]:
        values = self.values().items()
        return {name: list(map(str, v)) if isinstance(v, tuple) else v for name, v in values}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Settings":
        """A setting that an older run lacks takes its default."""
        return cls.create(**values | {"dataset": tuple(map(Dataset.parse, values["dataset"]))})

    def to_flags(self) -> str:
        """Returns the flagfile that gives these settings."""
        values = self.to_json()
        if self.data.teacher and not self.model.embeddings:  # Or it would take the teacher's.
            values["embeddings"] = ""
        return "".join(
            f"--{name}={str(item).lower() if isinstance(item, bool) else item}\n"
            for name, value in values.items()
            for item in (value if isinstance(value, list) else [value])
            if item is not None
        )


GROUPS: tuple[type, ...] = (DataSettings, ModelSettings, OptimizationSettings, HardwareSettings)
