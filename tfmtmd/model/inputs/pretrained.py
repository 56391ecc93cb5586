"""Takes from a file of pretrained vectors those that a model can look up."""

import collections
import itertools
import logging
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.text.rules import TextRules
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.vectors.files import read_blocks

_log = logging.getLogger(__name__)

_NAMES = {("char", 1): "one character", ("char", 2): "two characters", ("word", 1): "one token"}


class VectorSource:
    """What `--embeddings` names.

    Attributes:
        path: As the user named it, with the commit if it is from the hub.
        dim: The size of its vectors.
        is_lower_case: Whether it knows words in lower case only.
    """

    path: str
    dim: int
    is_lower_case: bool

    def check_size(self, continued: int) -> None:
        """Refuses vectors that are not of the size that the model of `--init_from` reads."""
        if self.dim != continued:
            raise UserError(
                f"{self.path} has vectors of size {self.dim}, and the model of --init_from reads "
                f"{continued}. Leave the file out: the model has its own vectors."
            )

    def select(
        self, rules: TextRules, seen: Collection[str], width: int, limit: int
    ) -> dict[str, np.ndarray]:
        """Returns vectors by normalised key: of all that training sees, and of some others.

        Args:
            rules: The model's rules.
            seen: The keys in the training text.
            width: How many units make a key: 1, or 2 for bigrams.
            limit: How many other keys to keep, the most useful first.
        """
        raise NotImplementedError


class VectorFile(VectorSource):
    """A file that is read once, keeping only what the model takes from it."""

    def __init__(self, path: str) -> None:
        self.path = path
        blocks = read_blocks(path)
        first = next(blocks)
        self._blocks = itertools.chain([first], blocks)
        self.dim = first.dim
        self.is_lower_case = "".join(filter(str.isalpha, first.words)).islower()

    def select(
        self, rules: TextRules, seen: Collection[str], width: int, limit: int
    ) -> dict[str, np.ndarray]:
        """Takes others from the top. A word that it has in lower case only takes that vector."""
        stand_ins = {key.lower() for key in seen} if rules.unit == "word" else set()
        kept: dict[str, np.ndarray] = {}
        spare: dict[str, np.ndarray] = {}
        left_out: collections.Counter[str] = collections.Counter()
        room = limit
        for block in self._blocks:
            for key, vector in zip(
                lookup_keys(block.words, rules, width), block.matrix, strict=True
            ):
                if key is None:
                    left_out[f"are not {_NAMES[rules.unit, width]}"] += 1
                elif key in kept:
                    left_out["repeat an earlier one once normalised"] += 1
                elif key in seen or room:
                    kept[key] = vector.copy()
                    room -= key not in seen
                else:
                    left_out[f"are beyond --unseen_vectors={limit}"] += 1
                    if key in stand_ins:
                        spare.setdefault(key, vector.copy())
        if stand_ins:
            lowered = collections.ChainMap(kept, spare)
            kept |= {k: lowered[k.lower()] for k in seen if k not in kept and k.lower() in lowered}

        reasons = "".join(f"; {count} {reason}" for reason, count in left_out.items())
        if kept.keys().isdisjoint(seen):
            raise UserError(
                f"{self.path} has no vector for anything in the training text{reasons}. Make one "
                f"with python -m tfmtmd.embed --unit={rules.unit if width == 1 else 'bigram'}."
            )
        _log.info(
            "%s: %d vectors of size %d are used, %d of them for what training lacks%s.",
            *(self.path, len(kept), self.dim, limit - room, reasons),
        )
        return kept


def lookup_keys(words: Sequence[str], rules: TextRules, width: int) -> Iterator[str | None]:
    """Yields the key that the model looks each word up by, or None if it never would."""
    tokenizer = Tokenizer(rules)
    for key, count in zip(
        tokenizer.normalize(words), tokenizer.tokenize(words).counts.tolist(), strict=True
    ):
        yield key if count == width and (rules.unit == "char" or key == key.strip()) else None
