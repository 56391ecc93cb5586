"""The entries of a word list, or gazetteer, that each unit lies in."""

import dataclasses
import functools
import itertools
import logging
from collections.abc import Iterator, Sequence

import numpy as np

from tfmtmd.corpus.wordlist import Entry, read_word_list
from tfmtmd.errors import UserError
from tfmtmd.model.inputs.base import (
    Arrays,
    Context,
    Embedder,
    Input,
    Prepared,
    Reader,
    Weight,
    lookup,
    spread,
)
from tfmtmd.model.inputs.vectors import key_reader
from tfmtmd.text.rules import TextRules
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.trie import make_trie, search
from tfmtmd.text.units import Units

_log = logging.getLogger(__name__)

MATCH_COLUMNS = np.array([[0, 0, 0], [1, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10, 11]], np.int32)
"""The column for a match by its length, up to "5 or more", and by where the unit stands in it:
first, inside or last. Places that cannot occur repeat a neighbour."""
MATCH_DIM = 6
_BANDS, _MOST_CLASSES = 12, 1000
# Matching takes a step for each unit of an entry.
_LONGEST = 64


@dataclasses.dataclass(frozen=True)
class Lexicon(Input):
    """Describes, for each length of match and place in it, the most frequent entry that fits.

    An id is that entry's code, `1 + frequency band * classes + class`, or 0 for no match. The
    entries are stored with the weights, as the two arrays of `make_trie`.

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

    name, flag, file = "lexicon", "lexicon", "word list"
    columns, may_be_unknown, is_sparse = 12, True, True

    @classmethod
    def prepare(cls, context: Context) -> Prepared:
        lists = [read_word_list(name) for name in context.settings.lexicon]
        entries = list(itertools.chain.from_iterable(lists))
        classes = {name: i for i, name in enumerate(dict.fromkeys(e.word_class for e in entries))}
        if len(classes) > _MOST_CLASSES:
            raise UserError(
                f"--lexicon has {len(classes)} classes, such as {list(classes)[-1]!r}; the limit "
                f"is {_MOST_CLASSES}. Give each line a word, a frequency and a class, "
                "tab-separated."
            )

        units = Tokenizer(context.rules).tokenize([entry.word for entry in entries])
        lengths = units.counts
        if lengths.max() > _LONGEST:
            raise UserError(
                f"The --lexicon entry {entries[lengths.argmax()].word[:30]!r}... is "
                f"{lengths.max()} units long; the limit is {_LONGEST}. A word list has one word or "
                "phrase on each line."
            )
        symbols: dict[str, int] = {}
        ids = np.array([symbols.setdefault(key, len(symbols) + 1) for key in units.spell()])
        bands = np.concatenate([_bands(its_entries) for its_entries in lists])
        codes = bands * len(classes) + [classes[entry.word_class] + 1 for entry in entries]
        edges, codes = make_trie(ids, lengths, codes, radix=len(symbols) + 1)
        if repeats := len(entries) - np.count_nonzero(codes):
            _log.info("--lexicon: %d entries repeat an earlier one once normalised.", repeats)
        lexicon = cls(tuple(symbols), len(edges), _BANDS + 1, tuple(classes))
        owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        for index, name in enumerate(context.settings.lexicon):
            own = owners == index
            trie = (
                (edges, codes)
                if own.all()
                else make_trie(
                    ids[own.repeat(lengths)], lengths[own], np.ones(own.sum(), int), lexicon.radix
                )
            )
            read = lexicon.reader(context.rules, dict(zip(("edges", "codes"), trie, strict=True)))
            if not any(read(units).any() for units in context.chunks()):
                _log.warning(
                    "%s matches nothing in the training text, so it cannot help. Check that its "
                    "entries, such as %r, are spelt as that text would have them.",
                    *(name, lists[index][0].word[:60]),
                )
        return Prepared(lexicon, {"edges": edges, "codes": codes}, lambda ids: ids.max(axis=1) > 0)

    def grow(self, weights: Arrays, context: Context) -> Prepared:
        if context.settings.lexicon:
            given = self.prepare(context)
            if given.input != self or not all(
                np.array_equal(array, weights[name]) for name, array in given.weights.items()
            ):
                raise UserError(
                    f"--lexicon is not the word list of the model in {context.settings.init_from}. "
                    "Leave it out to keep that one, or train anew without --init_from."
                )
        return Prepared(self, weights)

    @property
    def size(self) -> int:
        return self.columns * MATCH_DIM

    @property
    def radix(self) -> int:
        return len(self.symbols) + 1

    def weights(self) -> dict[str, Weight]:
        trie = Weight((self.edges,), "zeros", trainable=False, dtype="int64")
        bands, classes = Weight((self.bands, MATCH_DIM)), Weight((len(self.classes), MATCH_DIM))
        return {"bands": bands, "classes": classes, "edges": trie, "codes": trie}

    def reader(self, rules: TextRules, weights: Arrays) -> Reader:
        trie = weights["edges"], weights["codes"]
        return functools.partial(self._matches, key_reader(self.symbols, rules), *trie)

    def embedder(self, weights: Arrays) -> Embedder:
        by_code = (weights["bands"][:, None] + weights["classes"]).reshape(-1, MATCH_DIM)
        return lookup(np.pad(by_code, [(1, 0), (0, 0)]))

    def samples(self, weights: Arrays, most: int) -> Iterator[tuple[str, ...]]:
        """Walks the trie from some entries' ends back to its root."""
        for node in spread(np.flatnonzero(weights["codes"]) + 1, most):
            symbols = []
            while node:
                node, symbol = divmod(weights["edges"][node - 1], self.radix)
                symbols.append(self.symbols[symbol - 1])
            yield tuple(reversed(symbols))

    def _matches(
        self, read_symbols: Reader, edges: np.ndarray, codes: np.ndarray, units: Units
    ) -> np.ndarray:
        """Walks the trie from every unit at once."""
        symbols = read_symbols(units)
        stops = units.counts.cumsum().repeat(units.counts)
        best = np.zeros((len(symbols), self.columns), np.int32)
        starts, nodes, length = np.arange(len(symbols)), np.zeros(len(symbols), np.int64), 0
        while len(starts):
            edge, found = search(edges, nodes * self.radix + symbols[starts + length])
            starts, edge, length = starts[found], edge[found], length + 1
            first, inside, last = MATCH_COLUMNS[min(length, len(MATCH_COLUMNS)) - 1]
            code = codes[edge]
            matched, code = starts[code > 0], code[code > 0]
            for place in range(length):
                column = first if place == 0 else last if place == length - 1 else inside
                best[matched + place, column] = np.maximum(best[matched + place, column], code)
            onward = starts + length < stops[starts]
            starts, nodes = starts[onward], edge[onward] + 1
        return best


def _bands(entries: Sequence[Entry]) -> np.ndarray:
    """Sorts frequencies into equal steps of their logarithm, so that their unit does not matter.

    Band 0 is for entries without one.
    """
    frequencies = np.array([entry.frequency or 0 for entry in entries], float)
    bands = np.zeros(len(entries), np.int64)
    if (counted := frequencies > 0).any():
        logs = np.log(frequencies[counted])
        bands[counted] = np.digitize(logs, np.linspace(logs.min(), logs.max(), _BANDS + 1)[:-1])
    return bands
