"""The subword pieces that a pretrained transformer reads."""

import dataclasses
import functools
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfmtmd.model.checkpoints import Checkpoint
from tfmtmd.model.inputs.base import (
    Arrays,
    Context,
    Embedder,
    Input,
    Prepared,
    Reader,
    Weight,
    spread,
)
from tfmtmd.model.settings import ModelSettings
from tfmtmd.text.rules import TextRules
from tfmtmd.text.tokenizer import spell
from tfmtmd.text.units import Units, places

MOST_PIECES = 31
"""A unit of more, such as a long gene sequence, is read by its first so many."""
ROLES = 8


@dataclasses.dataclass(frozen=True)
class Pieces(Input):
    """Tokenizes whole texts as they were written, and gives each piece to the unit where it starts.

    A unit's first id is its role: the sum of 1 if it has no piece, 2 if the next unit has none
    though it is no space, and 4 if it is a space itself. Roles tell apart the characters that one
    piece covers. The other ids are its pieces' plus one, and then zeros.

    Attributes:
        tokenizer: As the package `tokenizers` stores it.
        first, last: The pieces that open and close a sequence.
    """

    tokenizer: str = dataclasses.field(repr=False)
    first: int
    last: int

    name, flag, columns = "pieces", "encoder", 1 + MOST_PIECES

    @classmethod
    def is_wanted(cls, settings: ModelSettings) -> bool:
        return False  # The encoder asks for it.

    @classmethod
    def prepare(cls, context: Context) -> Prepared:
        declared = cls(*Checkpoint.open(context.settings.encoder).tokenizer())
        unknown = declared.unknown + 1 or -1
        return Prepared(declared, covered=lambda ids: (ids[:, 1:] != unknown).all(axis=1))

    @functools.cached_property
    def parsed(self) -> Any:
        import tokenizers

        try:
            return tokenizers.Tokenizer.from_str(self.tokenizer)
        except Exception as error:  # It raises nothing more exact.
            raise ValueError("The tokenizer is damaged.") from error

    @property
    def unknown(self) -> int:
        """The piece for what the vocabulary cannot spell; -1 if it can spell anything."""
        model = json.loads(self.tokenizer)["model"]
        return model.get("unk_id") or dict(model["vocab"]).get(model.get("unk_token"), -1)

    @property
    def size(self) -> int:
        """The ids themselves: the encoder has the table, since it looks up more than one a unit."""
        return self.columns

    def weights(self) -> dict[str, Weight]:
        return {}

    def embedder(self, weights: Arrays) -> Embedder:
        return lambda ids: ids.astype(np.float32)

    def reader(self, rules: TextRules, weights: Arrays) -> Reader:
        return self._read

    def samples(self, weights: Arrays, most: int) -> Iterable[tuple[str, ...]]:
        return ((piece,) for piece in spread(sorted(self.parsed.get_vocab()), most))

    def check(self) -> None:
        if not {self.first, self.last} <= set(range(self.parsed.get_vocab_size())):
            raise ValueError("A special piece is wrong.")

    def _read(self, units: Units) -> np.ndarray:
        texts, text_starts, ends = _written(units)
        found = [self.parsed.encode(text, add_special_tokens=False) for text in texts]
        pieces = np.array([piece for each in found for piece in each.ids], np.int32)
        starts = np.array([start for each in found for start, _ in each.offsets], int)
        starts += np.repeat(text_starts, [len(each.ids) for each in found])
        owners = np.maximum.accumulate(ends.searchsorted(starts, "right"))
        counts = np.bincount(owners, minlength=len(ends))
        place = places(counts)[1]
        ids, kept = np.zeros((len(ends), self.columns), np.int32), place < MOST_PIECES
        ids[owners[kept], 1 + place[kept]] = pieces[kept] + 1

        spaces = units.text.spaces
        goes_on = (counts == 0) & ~spaces & (places(units.counts)[1] > 0)
        ids[:, 0] = (counts == 0) + 2 * np.roll(goes_on, -1) + 4 * spaces
        return ids


def _written(units: Units) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Spells the texts, with one space wherever words have any between them.

    Returns:
        The texts; and among all their characters, where each text starts and each unit ends.
    """
    text = units.text
    gaps = (units.starts > np.roll(units.ends, 1)) & (places(units.counts)[1] > 0)
    lengths = text.ends - text.starts + gaps
    unit, place = places(lengths)
    place -= gaps[unit]
    points = np.where(place < 0, ord(" "), text.written[text.starts[unit] + place])
    ends = lengths.cumsum()
    bounds = np.append(0, ends)[np.append(0, units.counts.cumsum())]
    return spell(points, bounds[:-1], bounds[1:]), bounds[:-1], ends
