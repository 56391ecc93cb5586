"""Units to the ids of a model's inputs, as `Input.read` does in a graph."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tfmtmd.model import features
from tfmtmd.model.config import ModelConfig
from tfmtmd.model.features import UNKNOWN_ID
from tfmtmd.text.rules import Shape
from tfmtmd.text.tokenizer import Cut, code_points
from tfmtmd.text.units import Units, places

_POINTS = sys.maxunicode + 1

Read = Callable[[Units], np.ndarray]


class IdReader:
    """Finds the ids `[units, columns]` of all inputs. Of `weights` it needs only a lexicon's."""

    def __init__(self, config: ModelConfig, weights: Mapping[str, np.ndarray]) -> None:
        self._inputs = [_lookup(config.embedding.vocabulary, config.rules.unit)]
        if config.bigrams:
            self._inputs.append(_bigrams(config.bigrams.vocabulary))
        if config.lexicon:
            symbols = _lookup(config.lexicon.symbols, config.rules.unit)
            trie = weights["lexicon/edges"], weights["lexicon/codes"]
            if any(array.shape != (config.lexicon.edges,) for array in trie):
                raise ValueError("The lexicon's arrays are not of its size.")
            radix = len(config.lexicon.symbols) + 1
            self._inputs.append(functools.partial(_matches, symbols, *trie, radix))
        if config.alphabet is not None:
            points, ids = np.array(config.alphabet, int).reshape(-1, 2).T
            alphabet = np.full(_POINTS, features.UNKNOWN_CHARACTER, np.int32)
            alphabet[points] = ids
            self._inputs.append(lambda units: _characters(alphabet, units.cut))
        if config.shapes:
            firsts, shapes = np.array(config.shapes).T
            table = shapes.astype(np.uint8).repeat(np.diff(firsts, append=_POINTS))
            self._inputs.append(lambda units: _shapes(table, units.cut))

    def read(self, units: Units) -> np.ndarray:
        parts = [read(units) for read in self._inputs]
        return np.hstack([p if p.ndim == 2 else p[:, None] for p in parts], dtype=np.int32)


def bigram_numbers(units: Units) -> np.ndarray:
    """Returns each character and the next as one number; -1 for the last of a text."""
    points = units.cut.points.astype(np.int64)
    numbers = points * _POINTS + np.concatenate([points[1:], points[:1]])
    numbers[units.counts.cumsum()[units.counts > 0] - 1] = -1
    return numbers


def bigram_key(number: int) -> str:
    return "".join(map(chr, divmod(number, _POINTS)))


def _lookup(vocabulary: Sequence[str], unit: str) -> Read:
    if unit == "word":
        ids = {key: its_id for its_id, key in enumerate(vocabulary, 1)}
        return lambda units: np.array([ids.get(key, UNKNOWN_ID) for key in units.cut.spell()], int)
    table = np.full(_POINTS, UNKNOWN_ID, np.int32)
    table[list(map(ord, vocabulary))] = np.arange(len(vocabulary)) + 1
    return lambda units: table.take(units.cut.points)


def _bigrams(vocabulary: Sequence[str]) -> Read:
    numbers = code_points("".join(vocabulary)).reshape(len(vocabulary), 2) @ [_POINTS, 1]
    order = np.argsort(numbers)
    ranked = numbers[order]

    def read(units: Units) -> np.ndarray:
        place, found = search(ranked, bigram_numbers(units))
        return np.where(found, order[place] + 1, UNKNOWN_ID)

    return read


def _matches(
    read_symbols: Read, edges: np.ndarray, codes: np.ndarray, radix: int, units: Units
) -> np.ndarray:
    """Walks the trie from every unit at once."""
    symbols = read_symbols(units)
    stops = units.counts.cumsum().repeat(units.counts)
    best = np.zeros((len(symbols), features.MATCH_SLOTS), np.int32)
    starts, nodes, length = np.arange(len(symbols)), np.zeros(len(symbols), np.int64), 0
    while len(starts):
        edge, found = search(edges, nodes * radix + symbols[starts + length])
        starts, edge, length = starts[found], edge[found], length + 1
        first, inside, last = features.MATCH_COLUMNS[min(length, len(features.MATCH_COLUMNS)) - 1]
        code = codes[edge]
        matched, code = starts[code > 0], code[code > 0]
        for place in range(length):
            cells = (
                matched + place,
                first if place == 0 else last if place == length - 1 else inside,
            )
            best[cells] = np.maximum(best[cells], code)
        onward = starts + length < stops[starts]
        starts, nodes = starts[onward], edge[onward] + 1
    return best


def search(ranked: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns a place in `ranked` for each wanted number, and whether it stands there."""
    # Searches in rising order follow one another through the cache.
    order, place = wanted.argsort(), np.empty(len(wanted), np.intp)
    place[order] = ranked[:-1].searchsorted(wanted[order])
    return place, ranked[place] == wanted


def _characters(alphabet: np.ndarray, cut: Cut) -> np.ndarray:
    lengths, place = (cut.ends - cut.starts)[:, None], np.arange(features.CHARACTERS)
    skipped = np.where(place < len(place) // 2, 0, np.maximum(lengths - len(place), 0))
    points = cut.written.take(cut.starts[:, None] + place + skipped, mode="clip")
    return np.where(place < lengths, alphabet[points], features.PADDING)


def _shapes(table: np.ndarray, cut: Cut) -> np.ndarray:
    lengths = cut.ends - cut.starts
    word, place = places(lengths - 1)
    rest = np.zeros(len(lengths), int)
    np.bitwise_or.at(rest, word, 1 << table[cut.written[cut.starts[word] + place + 1]].astype(int))
    firsts = table[cut.written[cut.starts]].astype(int)
    most = features.SHAPE_LENGTHS
    return (firsts * 2 ** len(Shape) + rest) * most + np.minimum(lengths, most) - 1
