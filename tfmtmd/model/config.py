"""Everything about a model but its weights, and its spelling in `model.json`."""

import dataclasses
import itertools
import sys
import typing
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tfmtmd import errors
from tfmtmd.errors import UserError
from tfmtmd.model.encoders import ENCODERS, EncoderConfig
from tfmtmd.model.inputs import INPUTS, Input
from tfmtmd.model.inputs.base import Arrays, Reader
from tfmtmd.model.settings import PROJECTIONS
from tfmtmd.text.rules import Kind, Shape, TextRules, check_pairs
from tfmtmd.text.tagset import Tagset

FORMAT_VERSION = 3
_JSON_TYPES: dict[Any, list[type]] = {kind: [kind] for kind in (bool, int, str, tuple)}
_JSON_TYPES[float] = [int, float]

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Source:
    """A dataset that the model was trained on, and the name of the CRF that it trained."""

    name: str
    task: str
    domain: str
    head: str


class Route(NamedTuple):
    """The way from the encoder's states to a task's tags: a domain's projection, then a CRF."""

    domain: int
    head: str


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """The shape of a network, what it was trained on, and how it reads text.

    Attributes:
        sources: The training datasets, in the order given.
        heads: The tags of each CRF.
        default_domain: The domain of a caller that names none.
        rules: How text becomes units.
        inputs: What describes a unit.
        encoder: What makes a state of it, for all tasks and domains.
        projection: "mask", "linear" or "none".
        embedding_dropout: The share of the inputs' values dropped in training.
        state_dropout: Likewise for the states.
    """

    sources: tuple[Source, ...]
    heads: dict[str, Tagset]
    default_domain: str
    rules: TextRules
    inputs: tuple[Input, ...]
    encoder: EncoderConfig
    projection: str
    embedding_dropout: float
    state_dropout: float

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source.task for source in self.sources))

    @property
    def domains(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source.domain for source in self.sources))

    @property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """By task, the labels that any of its CRFs has."""
        found: dict[str, set[str]] = {task: set() for task in self.tasks}
        for source in self.sources:
            found[source.task].update(self.heads[source.head].labels)
        return {task: tuple(sorted(labels)) for task, labels in found.items()}

    @property
    def projects(self) -> bool:
        """A single domain has nothing to be mapped onto, and a mask would only waste states."""
        return self.projection != "none" and len(self.domains) > 1

    @property
    def columns(self) -> dict[str, slice]:
        """By input, where its ids are among those of a unit."""
        edges = itertools.accumulate((each.columns for each in self.inputs), initial=0)
        pairs = zip(self.inputs, itertools.pairwise(edges), strict=True)
        return {each.name: slice(*pair) for each, pair in pairs}

    @property
    def column_count(self) -> int:
        return sum(each.columns for each in self.inputs)

    def reader(self, weights: Arrays) -> Reader:
        """Returns the function from units to the ids of all inputs, `[units, columns]`."""
        readers = [each.reader(self.rules, under(each.name, weights)) for each in self.inputs]
        return lambda units: np.hstack([read(units) for read in readers], dtype=np.int32)

    def source(self, task: str, domain: str | None = None, dataset: str | None = None) -> Source:
        """Chooses the dataset whose projection and CRF serve a task.

        That is `dataset` if the model was trained on it, else the task's first dataset in the
        domain, else its first dataset: a CRF reads a projection that it was trained on better than
        that of a domain it has never seen.
        """
        domain = self.default_domain if domain is None else domain
        if task not in self.tasks:
            raise errors.unknown("task", task, self.tasks)
        if domain not in self.domains:
            raise errors.unknown("domain", domain, self.domains)
        return min(
            (source for source in self.sources if source.task == task),
            key=lambda source: (source.domain != domain, source.name != dataset),
        )

    def route(self, task: str, domain: str | None = None, dataset: str | None = None) -> Route:
        """Returns the projection and the CRF of the `source`."""
        source = self.source(task, domain, dataset)
        return Route(self.domains.index(source.domain), source.head)

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            **fields_of(self),
            "sources": list(map(fields_of, self.sources)),
            "heads": {head: fields_of(tagset) for head, tagset in self.heads.items()},
            "rules": fields_of(self.rules),
            "inputs": {each.name: fields_of(each) for each in self.inputs},
            "encoder": {self.encoder.name: fields_of(self.encoder)},
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ModelConfig":
        """Reads any format up to this one. What is damaged raises a built-in error."""
        fields = _frozen(migrated(stored, FORMAT_VERSION))
        del fields["format_version"]
        fields["sources"] = tuple(Source(**source) for source in fields["sources"])
        fields["heads"] = {head: Tagset(**tagset) for head, tagset in fields["heads"].items()}
        fields["rules"] = TextRules(**fields["rules"])
        fields["inputs"] = _declared("input", INPUTS, fields["inputs"])
        (fields["encoder"],) = _declared("encoder", ENCODERS, fields["encoder"])
        config = cls(**fields)
        config._check()
        return config

    def _check(self) -> None:
        """Raises on what JSON lets through, and what would otherwise fail only on some text."""
        for part in (self, self.rules, self.encoder, *self.sources, *self.inputs):
            _check_types(part)
        for tagset in self.heads.values():
            _check_types(tagset)
        if not {source.head for source in self.sources} <= self.heads.keys():
            raise ValueError("A dataset has no CRF.")
        if self.default_domain not in self.domains or self.projection not in PROJECTIONS:
            raise ValueError("A name is wrong.")
        if self.rules.unit not in ("char", "word") or not self.inputs:
            raise ValueError("It reads nothing.")
        check_pairs(self.rules.folds, sys.maxunicode)
        check_pairs(self.rules.kinds, max(Kind))
        check_pairs(self.rules.shapes, max(Shape))
        self.encoder.check()
        for each in self.inputs:
            each.check()


def _check_types(part: Any) -> None:
    """Compares a dataclass's plain fields with their annotations."""
    for field in dataclasses.fields(part):
        value, kind = getattr(part, field.name), typing.get_origin(field.type) or field.type
        if type(value) not in _JSON_TYPES.get(kind, [type(value)]):
            raise TypeError(f"{field.name} is {value!r:.20}.")
        if field.type == tuple[str, ...] and not set(map(type, value)) <= {str}:
            raise TypeError(f"{field.name} must be strings.")


def under(prefix: str, weights: Arrays) -> dict[str, np.ndarray]:
    """Returns the weights of one layer, by their names within it."""
    parts = ((*name.partition("/")[::2], array) for name, array in weights.items())
    return {name: array for layer, name, array in parts if layer == prefix}


def prefixed(prefix: str, weights: Arrays) -> dict[str, np.ndarray]:
    """Undoes `under`."""
    return {f"{prefix}/{name}": array for name, array in weights.items()}


def migrated(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """Brings the content of a `model.json` up to a format, unless it is there already."""
    stored = dict(stored)
    if stored["format_version"] < 2 <= version:
        table = {"vocabulary": stored.pop("vocabulary"), "dim": stored.pop("embedding_dim")}
        stored |= {"format_version": 2, "embedding": table | {"frozen": 0}}
        stored |= dict.fromkeys(("bigrams", "lexicon", "alphabet", "shapes"))
    if stored["format_version"] < 3 <= version:
        inputs = {"embedding": stored.pop("embedding")}
        inputs |= {name: its for name in ("bigrams", "lexicon") if (its := stored.pop(name, None))}
        for name, key in (("characters", "alphabet"), ("shape", "shapes")):
            if (pairs := stored.pop(key, None)) is not None:
                inputs[name] = {key: pairs}
        encoder = {"bilstm": {"hidden_dim": stored.pop("hidden_dim")}}
        stored |= {"format_version": 3, "inputs": inputs, "encoder": encoder}
    return stored


def _declared(kind: str, classes: Mapping[str, type[T]], stored: dict[str, Any]) -> tuple[T, ...]:
    """Only classes that the program has registered are made, so a file can run no code."""
    for name in stored.keys() - classes.keys():
        raise UserError(
            f"The model has the {kind} {name!r}, which is not among: {', '.join(classes)}. Import "
            "the code that declares it before you load the model."
        )
    return tuple(classes[name](**fields) for name, fields in stored.items())


def fields_of(value: Any) -> dict[str, Any]:
    """Unlike `dataclasses.asdict`, this does not copy every entry of a vocabulary."""
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _frozen(value: Any) -> Any:
    """Turns JSON's lists back into tuples."""
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
