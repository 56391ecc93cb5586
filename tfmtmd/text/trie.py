"""A trie as two arrays, which NumPy and a graph can both walk."""

import numpy as np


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


def search(ranked: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns a place in `ranked` for each wanted number, and whether it stands there."""
    # Searches in rising order follow one another through the cache.
    order, place = wanted.argsort(), np.empty(len(wanted), np.intp)
    place[order] = ranked[:-1].searchsorted(wanted[order])
    return place, ranked[place] == wanted
