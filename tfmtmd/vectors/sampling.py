"""Skip-gram's random choices: which units are kept, how far windows reach, and the negatives.

Each choice is a hash of a key and a position in the corpus. It therefore does not depend on which
thread makes it, and a checkpoint needs no generator's state.
"""

from typing import NamedTuple

import numpy as np

from tfmtmd.kernels.compiling import compiled
from tfmtmd.vectors.settings import VectorSettings
from tfmtmd.vectors.spool import LINE_END, RARE, Spool

CHUNK = 1 << 14
"""Entries of the spool that a thread takes at once: few enough for their windows to stay cached."""

# Rare and subsampled units take no place in a window, so it may reach much further than `window`.
_MARGIN_PER_WINDOW = 64
_NOISE_POWER = 0.75
_ALWAYS = 1 << 32


class Windows(NamedTuple):
    """Training examples. Window `i` holds `words[firsts[i] : stops[i]]`, less its centre."""

    words: np.ndarray
    centres: np.ndarray
    firsts: np.ndarray
    stops: np.ndarray
    targets: np.ndarray  # `[windows, 1 + negatives]`: the centre's word, then the negatives.


class Sampler:
    """Draws the windows of a corpus, chunk by chunk."""

    def __init__(self, spool: Spool, settings: VectorSettings) -> None:
        self._spool, self._settings = spool, settings
        kept = keep_probabilities(spool.counts, settings.subsample)
        self._keep_below = (kept * _ALWAYS).astype(np.int64)
        self._noise = alias_table(spool.counts**_NOISE_POWER)

    def draw(self, chunk: int, key: int) -> tuple[Windows, int]:
        """Returns the windows whose centres lie in a chunk, and how many units the chunk has.

        A window reaches into the neighbouring chunks, so a line of any length is trained on whole.
        """
        window, negatives = self._settings.window, self._settings.negatives
        start, margin = chunk * CHUNK, window * _MARGIN_PER_WINDOW
        lead = min(start, margin)
        entries = self._spool.read(start - lead, start + CHUNK + margin)
        words, places = _subsample(entries, self._keep_below, key + start - lead)
        first, stop = np.searchsorted(places, (lead, lead + CHUNK))
        windows = _draw_windows(words, first, stop, window, negatives, self._noise, ~key - start)
        return windows, int(np.count_nonzero(entries[lead : lead + CHUNK] != LINE_END))


def keep_probabilities(counts: np.ndarray, subsample: float) -> np.ndarray:
    """Returns the probability that an occurrence of each word is trained on, as word2vec has it."""
    if not subsample:
        return np.ones(len(counts))
    ratios = subsample * counts.sum() / counts
    return np.minimum(np.sqrt(ratios) + ratios, 1)


def alias_table(weights: np.ndarray) -> np.ndarray:
    """Returns Walker's table for drawing an index by its weight in constant time.

    Draw a row `(bound, alias)` and 32 bits evenly. Below the bound take the row, else its alias.
    """
    shares = (weights * (len(weights) / weights.sum())).tolist()
    aliases = list(range(len(shares)))
    small = [index for index in aliases if shares[index] < 1]
    large = [index for index in aliases if shares[index] >= 1]
    while small and large:
        taker, giver = small.pop(), large[-1]
        aliases[taker] = giver
        shares[giver] -= 1 - shares[taker]
        if shares[giver] < 1:
            small.append(large.pop())
    bounds = np.clip(np.array(shares) * _ALWAYS, 0, _ALWAYS - 1)
    return np.column_stack([bounds, aliases]).astype(np.uint32)


@compiled
def _subsample(
    entries: np.ndarray, keep_below: np.ndarray, key: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the words and line ends that are kept, and their positions."""
    words, places = np.empty_like(entries), np.empty_like(entries)
    size = 0
    for place, entry in enumerate(entries):
        # Writing first and counting afterwards spares a branch that cannot be predicted.
        words[size], places[size] = entry, place
        if entry != RARE:
            size += entry == LINE_END or _halves(_mix(key + place))[0] < keep_below[entry]
    return words[:size], places[:size]


@compiled
def _draw_windows(
    words: np.ndarray,
    first: int,
    stop: int,
    window: int,
    negatives: int,
    noise: np.ndarray,
    key: int,
) -> Windows:
    centres = np.empty(stop - first, np.int32)
    firsts, stops = np.empty_like(centres), np.empty_like(centres)
    targets = np.empty((stop - first, 1 + negatives), np.int32)
    line_start = line_stop = size = 0
    for centre in range(first, stop):
        while line_stop <= centre:
            line_start = line_stop + (words[line_stop] == LINE_END)
            line_stop += 1
            while line_stop < len(words) and words[line_stop] != LINE_END:
                line_stop += 1
        if centre < line_start:
            continue
        bits = _mix(key - (centre - first))
        reach = 1 + (_halves(bits)[0] * window >> 32)
        centres[size], targets[size, 0] = centre, words[centre]
        firsts[size] = max(centre - reach, line_start)
        stops[size] = min(centre + reach + 1, line_stop)
        for column in range(1, 1 + negatives):
            high, low = _halves(_mix(bits + column))
            row = high * len(noise) >> 32
            bound, alias = noise[row, 0], noise[row, 1]
            targets[size, column] = alias + (low < bound) * (row - alias)
        size += 1
    return Windows(words, centres[:size], firsts[:size], stops[:size], targets[:size])


@compiled
def _mix(number: int) -> int:
    """SplitMix64: the `number`th output of that generator."""
    bits = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits ^ bits >> np.uint64(31)))


@compiled
def _halves(bits: int) -> tuple[int, int]:
    return (bits >> 32) & (_ALWAYS - 1), bits & (_ALWAYS - 1)
