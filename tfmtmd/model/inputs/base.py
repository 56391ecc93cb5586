"""What every input declares."""

import collections
import dataclasses
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tfmtmd.model.inputs.pretrained import VectorSource
from tfmtmd.model.settings import ModelSettings
from tfmtmd.text.rules import TextRules
from tfmtmd.text.units import Units

UNKNOWN_ID = 0

Arrays = Mapping[str, np.ndarray]
Reader = Callable[[Units], np.ndarray]
Embedder = Callable[[np.ndarray], np.ndarray]


class Weight(NamedTuple):
    """An array that an input stores. By default its rows start at random, each about one long."""

    shape: tuple[int, ...]
    initializer: str | None = None  # The name of one of Keras's.
    trainable: bool = True
    dtype: str = "float32"


@dataclasses.dataclass(frozen=True)
class Context:
    """What an input is prepared from.

    Attributes:
        settings: With nothing left to resolve.
        rules: How text becomes units.
        counts: How often the training text has each normalised unit.
        chunks: Goes through the training text once more.
        vectors: What `--embeddings` names, which is open since it decides other settings.
        seed: The run's.
    """

    settings: ModelSettings
    rules: TextRules
    counts: collections.Counter[str]
    chunks: Callable[[], Iterable[Units]]
    vectors: VectorSource | None = None
    seed: int = 0


class Prepared(NamedTuple):
    """An input that is ready to be trained.

    Attributes:
        input: Its declaration.
        weights: Those that do not start at random.
        covered: If a user's file went into it: tells from the ids which units the file knows.
        rare: For each id, whether `--rare_dropout` applies. Only a model's first input has a say.
    """

    input: "Input"
    weights: Arrays = types.MappingProxyType({})
    covered: Callable[[np.ndarray], np.ndarray] | None = None
    rare: np.ndarray | None = None


@dataclasses.dataclass(frozen=True)
class Input:
    """One way to describe a unit: text becomes `columns` ids, and those a vector of `size` floats.

    The fields of a subclass are stored in `model.json`, so they hold numbers, strings and tuples.

    Attributes:
        name: Its key in `model.json`, and the prefix of its weights.
        flag: The setting that asks for it; without one, `--extra_input=NAME` does.
        file: What to call the file that this setting names, if it names one.
        unit: "char" or "word", if it serves only such models.
        columns: How many ids a unit has.
        may_be_unknown: Whether `--unknown_dropout` may replace its ids by `UNKNOWN_ID`.
        is_sparse: Whether its vector is the sum of those that each id gives when the others are 0,
            and most are. Tagging is then faster.
    """

    name: ClassVar[str]
    flag: ClassVar[str | None] = None
    file: ClassVar[str | None] = None
    unit: ClassVar[str | None] = None
    columns: ClassVar[int] = 1
    may_be_unknown: ClassVar[bool] = False
    is_sparse: ClassVar[bool] = False

    @classmethod
    def is_wanted(cls, settings: ModelSettings) -> bool:
        return bool(getattr(settings, cls.flag)) if cls.flag else cls.name in settings.extra_input

    @classmethod
    def prepare(cls, context: Context) -> Prepared:
        """Makes the input of a new model."""
        return Prepared(cls())

    def grow(self, weights: Arrays, context: Context) -> Prepared:
        """Makes the input of a model that continues from this one, with these `weights`."""
        return Prepared(self, weights)

    @property
    def size(self) -> int:
        """How many floats it adds to a unit's vector."""
        raise NotImplementedError

    def weights(self) -> dict[str, Weight]:
        raise NotImplementedError

    def reader(self, rules: TextRules, weights: Arrays) -> Reader:
        """Returns the function from units to ids, `[units, columns]`. It has no learnt weights."""
        raise NotImplementedError

    def embedder(self, weights: Arrays) -> Embedder:
        """Returns the function from those ids to vectors, `[units, size]`, in NumPy."""
        raise NotImplementedError

    def fixed_settings(self) -> dict[str, Any]:
        """Returns the settings that its weights depend on, which a continued run must keep."""
        return {}

    def samples(self, weights: Arrays, most: int) -> Iterable[tuple[str, ...]]:
        """Returns up to `most` texts that it knows, in pieces, for an export to be tested on."""
        return ()

    def check(self) -> None:
        """Raises `ValueError` if fields from a file are wrong in a way that nothing else shows."""


@dataclasses.dataclass(frozen=True)
class Table(Input):
    """An input that looks one id up in a learnt table. A subclass need only say how it reads.

    @dataclasses.dataclass(frozen=True)
    class Length(Table):
        name, rows, dim = "length", 8, 4

        def reader(self, rules, weights):
            return lambda units: np.minimum(units.ends - units.starts, 7)[:, None]
    """

    rows: ClassVar[int]
    dim: ClassVar[int]
    initializer: ClassVar[str | None] = None

    @property
    def size(self) -> int:
        return self.dim

    def weights(self) -> dict[str, Weight]:
        return {"embeddings": Weight((self.rows, self.dim), self.initializer)}

    def embedder(self, weights: Arrays) -> Embedder:
        return lookup(weights["embeddings"])


def lookup(table: np.ndarray) -> Embedder:
    """Returns the function that lays the rows of a unit's ids side by side."""
    return lambda ids: table.take(ids, axis=0).reshape(len(ids), ids.shape[1] * table.shape[1])


def spread(items: Any, most: int) -> Any:
    """Returns up to `most` of a sequence's items, from all over it."""
    return items[:: len(items) // most + 1]
