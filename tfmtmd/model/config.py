"""Everything about a model but its weights."""

import dataclasses
from typing import Any, NamedTuple

from tfmtmd import errors
from tfmtmd.text.rules import Pairs, TextRules
from tfmtmd.text.tagset import Tagset


@dataclasses.dataclass(frozen=True)
class Source:
    """A dataset that the model was trained on, and the name of the CRF that it trained."""

    name: str
    task: str
    domain: str
    head: str


class Route(NamedTuple):
    """The way from the BiLSTM's states to a task's tags: a domain's projection, then a CRF."""

    domain: int
    head: str


@dataclasses.dataclass(frozen=True)
class Embedding:
    """A table of vectors.

    Attributes:
        vocabulary: The normalised strings that have a vector. Entry `i` has id `i + 1`; all other
            strings have id 0.
        dim: The size of a vector.
        frozen: How many of the last entries have vectors that training does not change.
    """

    vocabulary: tuple[str, ...]
    dim: int
    frozen: int = 0

    @property
    def learnt(self) -> int:
        return len(self.vocabulary) - self.frozen


@dataclasses.dataclass(frozen=True)
class Lexicon:
    """The shape of a word list. Its entries are stored with the weights.

    Attributes:
        symbols: The normalised units that its entries are made of.
        edges: The size of its trie.
        bands: How many bands its frequencies are sorted into.
        classes: Its classes; "" for none.
    """

    symbols: tuple[str, ...]
    edges: int
    bands: int
    classes: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """The shape of a network, what it was trained on, and how it reads text.

    Attributes:
        sources: The training datasets, in the order given.
        heads: The tags of each CRF.
        default_domain: The domain of a caller that names none.
        projection: "mask", "linear" or "none".
        hidden_dim: The size of the BiLSTM's state in each direction.
        embedding_dropout: The share of embedding values dropped in training.
        state_dropout: Likewise for the states.
        rules: How text becomes units.
        embedding: The vectors of units.
        bigrams: The vectors of pairs of characters, if the model reads those.
        lexicon: The word list, if it reads one.
        alphabet: The ids of code points, if it has a character encoder.
        shapes: The shapes of code points, if it reads the shapes of words.
    """

    sources: tuple[Source, ...]
    heads: dict[str, Tagset]
    default_domain: str
    projection: str
    hidden_dim: int
    embedding_dropout: float
    state_dropout: float
    rules: TextRules
    embedding: Embedding
    bigrams: Embedding | None = None
    lexicon: Lexicon | None = None
    alphabet: Pairs | None = None
    shapes: Pairs | None = None

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source.task for source in self.sources))

    @property
    def domains(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(source.domain for source in self.sources))

    def route(self, task: str, domain: str | None = None, dataset: str | None = None) -> Route:
        """Chooses the projection and the CRF for a task.

        The CRF is that of `dataset` if the model was trained on it, else of the task's first
        dataset in the domain, else of its first dataset. The projection is that dataset's too: a
        CRF reads one that it was trained on better than that of a domain it has never seen.
        """
        domain = self.default_domain if domain is None else domain
        if task not in self.tasks:
            raise errors.unknown("task", task, self.tasks)
        if domain not in self.domains:
            raise errors.unknown("domain", domain, self.domains)
        source = min(
            (source for source in self.sources if source.task == task),
            key=lambda source: (source.domain != domain, source.name != dataset),
        )
        return Route(self.domains.index(source.domain), source.head)

    def to_json(self) -> dict[str, Any]:
        return _plain(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ModelConfig":
        fields = _frozen(stored)
        fields["sources"] = tuple(Source(**source) for source in fields["sources"])
        fields["heads"] = {name: Tagset(**tagset) for name, tagset in fields["heads"].items()}
        parts = {
            "rules": TextRules,
            "embedding": Embedding,
            "bigrams": Embedding,
            "lexicon": Lexicon,
        }
        fields |= {name: part(**fields[name]) for name, part in parts.items() if fields.get(name)}
        return cls(**fields)


def _plain(value: Any) -> Any:
    """Does what `dataclasses.asdict` does, without copying every entry of a vocabulary."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    nested = isinstance(value, tuple) and value and dataclasses.is_dataclass(value[0])
    return list(map(_plain, value)) if nested else value


def _frozen(value: Any) -> Any:
    """Turns JSON's lists back into tuples."""
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
