"""The sizes and tables of the inputs, which the graph and NumPy share. No TensorFlow."""

import itertools

import numpy as np

from tfmtmd.model.config import ModelConfig
from tfmtmd.text.rules import Pairs, Shape

UNKNOWN_ID = 0

MATCH_COLUMNS = np.array([[0, 0, 0], [1, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10, 11]], np.int32)
"""The column for a lexicon match by its length, up to "5 or more", and by where the unit stands in
it: first, inside or last. Places that cannot occur repeat a neighbour."""
MATCH_SLOTS, MATCH_DIM = 12, 6

CHARACTERS, CHARACTER_DIM, FILTERS, FILTER_WIDTH = 20, 32, 64, 3
PADDING, UNKNOWN_CHARACTER = 0, 1

SHAPE_LENGTHS, SHAPE_DIM = 5, 16
SHAPE_COUNT = len(Shape) * 2 ** len(Shape) * SHAPE_LENGTHS


def columns_of(config: ModelConfig) -> dict[str, slice]:
    """Returns where each of a model's inputs has its ids, in the order that they are read."""
    kinds = {
        "embedding": (config.embedding, 1),
        "bigrams": (config.bigrams, 1),
        "lexicon": (config.lexicon, MATCH_SLOTS),
        "characters": (config.alphabet, CHARACTERS),
        "shape": (config.shapes, 1),
    }
    widths = {name: width for name, (shape, width) in kinds.items() if shape is not None}
    edges = itertools.pairwise(itertools.accumulate(widths.values(), initial=0))
    return {name: slice(*pair) for name, pair in zip(widths, edges, strict=True)}


def alphabet_size(alphabet: Pairs) -> int:
    return max((its_id for _, its_id in alphabet), default=UNKNOWN_CHARACTER) + 1


def make_trie(
    symbols: np.ndarray, lengths: np.ndarray, codes: np.ndarray, radix: int
) -> tuple[np.ndarray, np.ndarray]:
    """Builds the trie of some entries. Of equal entries the first counts.

    Args:
        symbols: The entries end to end, as ids from 1 and below `radix`.
        lengths: How many symbols each has; at least one.
        codes: What a match of each yields; above 0.
        radix: See `symbols`.

    Returns:
        The edges, sorted, each as `parent * radix + symbol`: the root is node 0, and edge `i` leads
        to node `i + 1`. And for each edge, the code of the entry that it ends, or 0.
    """
    starts = np.cumsum(lengths) - lengths
    nodes = np.zeros(len(lengths), np.int64)
    edges: list[np.ndarray] = []
    for depth in range(lengths.max()):
        longer = np.flatnonzero(lengths > depth)
        wanted = nodes[longer] * radix + symbols[starts[longer] + depth]
        level, rank = np.unique(wanted, return_inverse=True)
        nodes[longer] = sum(map(len, edges)) + rank + 1
        edges.append(level)
    ended = np.zeros(sum(map(len, edges)), np.int64)
    last_nodes, firsts = np.unique(nodes, return_index=True)
    ended[last_nodes - 1] = codes[firsts]
    return np.concatenate(edges), ended
