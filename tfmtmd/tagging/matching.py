"""Finds a dictionary's phrases among units, as `serving.graph.matching` does in a graph."""

from typing import NamedTuple

import numpy as np

from tfmtmd.dictionary.phrases import RADIX, Alphabet
from tfmtmd.dictionary.tables import Trie
from tfmtmd.text.passages import Break
from tfmtmd.text.trie import search
from tfmtmd.text.units import Units, places


class Matches(NamedTuple):
    """For each unit: the code of the match that it lies in, or 0, and whether it is at an edge."""

    codes: np.ndarray
    opens: np.ndarray
    closes: np.ndarray


class Matcher:
    """Some texts, spelt out in symbols."""

    def __init__(self, alphabet: Alphabet, units: Units) -> None:
        lengths = units.text.ends - units.text.starts
        self._symbols = alphabet.symbols(units.text)
        self._firsts = lengths.cumsum() - lengths
        self._units, place = places(lengths)
        first_in_text = units.breaks == Break.PARAGRAPH  # A phrase may span sentences.
        self._may_open = ~(units.glued | alphabet.joined(units.text, first_in_text))
        ends_unit = np.roll(place == 0, -1)
        self._may_close = ends_unit & np.roll(self._may_open, -1)[self._units]
        self._goes_on = ~(ends_unit & np.roll(first_in_text, -1)[self._units])

    def match(self, trie: Trie | None, taken: Matches | None = None) -> Matches:
        """Returns the leftmost longest matches, of those that share no unit with `taken`."""
        size = len(self._firsts)
        ends, codes = np.zeros((2, size + 1), int)
        ends[size] = size  # An empty match after all others ends the search.
        if trie is not None:
            free = True if taken is None else taken.codes[self._units] == 0
            self._walk(trie, self._symbols * free, ends, codes)
        starts = np.append(np.flatnonzero(codes), size)
        starts = starts[_leftmost(starts, ends[starts])]
        units = np.arange(size)
        start = starts[ends[starts].searchsorted(units, "right")]
        return Matches(codes[start] * (start <= units), start == units, ends[start] == units + 1)

    def _walk(self, trie: Trie, symbols: np.ndarray, ends: np.ndarray, codes: np.ndarray) -> None:
        """Writes the end and the code of the longest match from each unit."""
        starts = np.flatnonzero(self._may_open)
        at, nodes = self._firsts[starts], np.zeros(len(starts), np.int64)
        while len(starts):
            edge, found = search(trie.edges, nodes * RADIX + symbols[at])
            whole = found & (trie.codes[edge] > 0) & self._may_close[at]
            ends[starts[whole]] = self._units[at[whole]] + 1
            codes[starts[whole]] = trie.codes[edge[whole]]
            onward = found & self._goes_on[at]
            starts, at, nodes = starts[onward], at[onward] + 1, edge[onward] + 1


def _leftmost(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Picks the first match, the first after that, and so on: twice as many in each round."""
    picked, jumps = np.zeros(1, int), starts.searchsorted(ends)
    while picked[-1] < len(starts) - 1:
        picked, jumps = np.append(picked, jumps[picked]), jumps[jumps]
    return picked
