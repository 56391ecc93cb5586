"""What a search varies: the paper's parameters, and those that `--space` names.

A parameter is a training setting by name: `FLAG`, or `DATASET.KEY`.
"""

import collections
import dataclasses
import logging
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfmtmd import errors, fields
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.errors import UserError
from tfmtmd.fields import POSITIVE, setting
from tfmtmd.model.encoders import TransformerConfig, encoder_class
from tfmtmd.training.continuing.origin import Origin
from tfmtmd.training.settings import Settings
from tfmtmd.tuning import ranges
from tfmtmd.tuning.jobs import DataSummary
from tfmtmd.tuning.ranges import Interval, Range, Value, significant

_log = logging.getLogger(__name__)

_NOTHING_TO_SEARCH = "Nothing is left to search. Add a range, as in --space=hidden_dim=100:300."
_BEAM_WIDTH = 2
_RANGE_FACTOR = 4  # A default range runs from a setting divided by this to the setting times this.
_MAX_DROPOUT = 0.6
_DECIDED = ("encoder", "epochs", "passes", "batch_size")
_FOR_WORDS = ("char_encoder", "word_shape", "normalize")
_LARGE = 5  # A dataset is large with over this many times the sentences of the smallest.
# Trials that differed in these would not be scored on the same sentences.
_FIXED = {
    *("dataset", "manual_dir", "data_dir", "teacher", "teacher_budget", "monitor", "unseen_dev"),
    "breaks",
    *("name", "tfds", "test_tfds", "train", "dev", "test", "split"),
    *("format", "encoding", "token_column", "tag_column", "relabel", "annotates"),
}


@dataclasses.dataclass(frozen=True)
class SearchSettings:
    """How a search is run. Each field is also a flag of `tfmtmd.tune`."""

    trials: int = setting(
        20, "How many trials the search has in all; raise it to extend a search.", rule=POSITIVE
    )
    oracle: str = setting(
        "bayesian", "What chooses the trials.", "bayesian", "random", "hyperband", "beam"
    )
    space: tuple[str, ...] = setting(
        (),
        "A training flag, or DATASET.KEY, and what to try for it: NAME=LOW:HIGH, NAME=LOW:HIGH:log "
        "or NAME=A,B,C. NAME=A pins it, and NAME= keeps it as the flags give it. Repeat for more.",
    )
    default_space: bool = setting(
        True,
        "Also search each dataset's lr, both dropouts, and the sample of large datasets; for a "
        "transformer, encoder_lr and state_dropout in place of the first two.",
    )
    beam_width: int | None = setting(
        None,
        f"How many configurations --oracle=beam carries on with; by default {_BEAM_WIDTH}.",
        rule=POSITIVE,
    )

    def __post_init__(self) -> None:
        fields.check(self)
        if self.oracle == "beam":
            object.__setattr__(self, "beam_width", self.beam_width or _BEAM_WIDTH)
        elif self.beam_width:
            raise UserError(f"--oracle={self.oracle} has no beam. Leave --beam_width out.")


@dataclasses.dataclass(frozen=True)
class SearchPlan:
    """A search, with all that its data decides.

    Attributes:
        base: The settings that all trials share, with nothing resolved.
        ranges: By parameter, the values to try.
        start: The values of the first trial.
        search: How the space is searched.
        fingerprints: Those of its `DataSummary`.
    """

    base: Settings
    ranges: dict[str, Range]
    start: dict[str, Value]
    search: SearchSettings
    fingerprints: dict[str, str]

    def settings(self, values: Mapping[str, Value]) -> Settings:
        return assign(self.base, values)

    def rounded(self, values: Mapping[str, Value]) -> dict[str, Value]:
        return {name: allowed.rounded(values[name]) for name, allowed in self.ranges.items()}


@dataclasses.dataclass(frozen=True)
class Request:
    """A space as the flags describe it, checked as far as can be without the data.

    Attributes:
        base: The training settings, with the pinned values.
        named: By parameter that `--space` names, its range; None if it is not to vary.
        search: How the space is searched.
    """

    base: Settings
    named: dict[str, Range | None]
    search: SearchSettings

    @classmethod
    def read(cls, settings: Settings, search: SearchSettings) -> "Request":
        named = _parse(settings, search.space)
        _check_continuable(settings, [name for name in named if named[name]])
        kind, encoders = encoder_class(settings.model.encoder), named.get("encoder")
        if encoders and any(
            encoder_class(str(each)).defaults != kind.defaults for each in encoders.extremes
        ):
            raise UserError(
                "--space names an encoder with other defaults than --encoder has. Give one of its "
                "values as --encoder, and run a search for each kind of encoder."
            )
        pins = {name: r.extremes[0] for name, r in named.items() if r and len(r.extremes) == 1}
        base = _checked(settings, pins)
        named |= dict.fromkeys(pins)
        for name, allowed in named.items():
            for value in allowed.extremes if allowed else ():
                _checked(base, {name: value})

        if not (search.default_space or any(named.values())):
            raise UserError(_NOTHING_TO_SEARCH)
        if named.get("epochs") and search.oracle == "hyperband":
            raise UserError("--oracle=hyperband shares out the epochs itself. Take epochs out.")
        if named.get("lr") and all(s.lr or named.get(f"{s.name}.lr") for s in base.dataset):
            raise UserError(
                "--space names lr, but every dataset has a rate of its own. Search that instead, "
                f"as {base.dataset[0].name}.lr."
            )
        return cls(base, named, search)

    def plan(self, summary: DataSummary) -> SearchPlan:
        """Adds what depends on the data: the default ranges, and where to start."""
        asked = dict(self._defaults(summary) if self.search.default_space else ()) | self.named
        varied = {name: allowed for name, allowed in asked.items() if allowed}
        if not varied:
            raise UserError(_NOTHING_TO_SEARCH)
        # What the data and the hub decide for one run stays so for all, and for best.flags.
        decided = {name: value_of(summary.resolved, name) for name in _DECIDED}
        decided |= summary.resolved.chosen
        if "unit" in varied:  # What was chosen for words would not suit characters.
            decided |= {name: value_of(self.base, name) for name in _FOR_WORDS}
        if "epochs" in varied:  # As where --epochs is given.
            decided["passes"] = value_of(self.base, "passes")
        base, start = self.base.replace(**decided), {}
        for name, allowed in varied.items():
            own = value_of(base, name)
            own = own if allowed.contains(own) else value_of(summary.resolved, name)
            start[name] = allowed.nearest(own)
            if not allowed.contains(own):
                _log.warning(
                    "The flags give %s=%s, which is outside its range; the first trial has %s.",
                    *(name, ranges.to_text(own), start[name]),
                )
        return SearchPlan(base, varied, start, self.search, summary.fingerprints)

    def _defaults(self, summary: DataSummary) -> Iterator[tuple[str, Range | None]]:
        """Yields the space of Peng and Dredze (2016), laid around the flags' own values."""
        # The datasets' rates would override --lr, and no one range suits two optimizers.
        is_pretrained = encoder_class(self.base.model.encoder) is TransformerConfig
        if is_pretrained:  # Its trials are long and few, and this rate matters most.
            yield "encoder_lr", _around(value_of(self.base, "encoder_lr"))
        elif "lr" not in self.named and not self.named.get("optimizer"):
            for name in (f"{spec.name}.lr" for spec in self.base.dataset):
                yield name, _around(value_of(summary.resolved, name))
        for name in ("embedding_dropout", "state_dropout")[is_pretrained:]:
            yield name, Interval(0.0, max(_MAX_DROPOUT, value_of(self.base, name)))
        smallest = min(summary.sizes.values())
        for spec in self.base.dataset:
            size = summary.sizes[spec.name]
            if spec.sample < 1:
                yield f"{spec.name}.sample", _around(spec.sample, most=1.0)
            elif size > _LARGE * smallest:
                yield f"{spec.name}.sample", Interval(significant(smallest / size), 1.0, log=True)


def _parse(settings: Settings, texts: Sequence[str]) -> dict[str, Range | None]:
    named = {}
    for text in texts:
        name, equals, values = (part.strip() for part in text.partition("="))
        try:
            kind = kind_of(settings, name)
            if not equals:
                raise UserError(f"No values follow. Write {name}=LOW:HIGH or {name}=A,B,C.")
            named[name] = ranges.parse(values, kind) if values else None
        except UserError as error:
            raise UserError(f"--space={text}: {error}") from None
    return named


def _check_continuable(settings: Settings, names: Sequence[str]) -> None:
    if "init_from" in names:
        raise UserError(
            "--space cannot name init_from, since other flags follow from its model. Give "
            "--init_from, and run a search for each model."
        )
    init_from = settings.model.init_from
    decided = Origin.load(init_from).fixed() if init_from else {}
    if taken := [name for name in names if name in decided]:
        raise UserError(
            f"--space names {taken[0]}, which the model of --init_from decides. Take it out."
        )


def _checked(settings: Settings, values: Mapping[str, Value]) -> Settings:
    try:
        return assign(settings, values)
    except UserError as error:
        raise UserError(f"--space includes {describe(values)}: {error}") from None


def describe(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def _around(center: float, most: float = float("inf")) -> Interval:
    low, high = significant(center / _RANGE_FACTOR), significant(center * _RANGE_FACTOR)
    return Interval(low, min(high, most), log=True)


def kind_of(settings: Settings, name: str) -> type:
    """Returns the type of a parameter's values; `UserError` if there is no such parameter."""
    annotations = _annotations(settings)
    free = [each for each in annotations if each.rpartition(".")[2] not in _FIXED]
    if name not in annotations:
        raise errors.unknown("parameter", name, free)
    if name not in free:
        raise UserError(
            f"{name} decides which data is scored, so trials that differ in it could not be "
            "compared. Run a search for each value."
        )
    return (typing.get_args(annotations[name]) or [annotations[name]])[0]


def value_of(settings: Settings, name: str) -> Any:
    """Returns a parameter's setting. A dataset without a rate of its own has that of `--lr`."""
    owner, _, key = name.rpartition(".")
    owners = {"": settings.values()} | {spec.name: vars(spec) for spec in settings.dataset}
    return owners[""]["lr"] if key == "lr" and owners[owner][key] is None else owners[owner][key]


def assign(settings: Settings, values: Mapping[str, Value]) -> Settings:
    """Returns the settings with these values; `UserError` if that breaks one of their rules."""
    annotations = _annotations(settings)
    changes: dict[str, dict[str, Any]] = collections.defaultdict(dict)
    for name, value in values.items():
        owner, _, key = name.rpartition(".")
        typed = ranges.from_text(value, kind_of(settings, name))
        changes[owner][key] = (typed,) if typing.get_origin(annotations[name]) is tuple else typed
    datasets = tuple(dataclasses.replace(spec, **changes[spec.name]) for spec in settings.dataset)
    return settings.replace(dataset=datasets, **changes[""])


def _annotations(settings: Settings) -> dict[str, Any]:
    return {name: field.type for name, field in Settings.fields().items()} | {
        f"{spec.name}.{field.name}": field.type
        for spec in settings.dataset
        for field in dataclasses.fields(Dataset)
    }
