"""The discrete features of a token.

A template is an array with a value for each token, and each of its values is a feature. The
templates of one group share their features, as the places of a bag of words do.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from tfmtmd.studies.probes.tokens import Tokens, encode

Group = Sequence[np.ndarray]

_NEAR = range(-2, 3)
_BAG = 5
_AFFIXES = range(1, 5)
_DIGITS = re.compile(r"\d+")
_RUN = re.compile(r"(.)\1+", re.DOTALL)


def local(tokens: Tokens) -> list[Group]:
    """The spelling of a token; words, shapes and columns within two of it, alone and in pairs."""
    words, shapes = _by_word(tokens, _plain), _by_word(tokens, _shape)
    templates = [np.ones_like(words), tokens.ids]
    templates += [_by_word(tokens, _affix(slice(size))) for size in _AFFIXES]
    templates += [_by_word(tokens, _affix(slice(-size, None))) for size in _AFFIXES]
    for values in (words, shapes, *tokens.columns):
        templates += [tokens.shifted(values, offset) for offset in _NEAR]
        pairs = _pairs(values, tokens.shifted(values, 1))
        templates += [pairs, tokens.shifted(pairs, -1)]
    return [[template] for template in templates]


def context(tokens: Tokens) -> list[Group]:
    """A bag of the words on each side, and which neighbours no white space parts it from."""
    words = _by_word(tokens, _plain)
    groups: list[Group] = [
        [tokens.shifted(words, side * offset) for offset in range(1, _BAG + 1)] for side in (-1, 1)
    ]
    glued = (tokens.starts == tokens.shifted(tokens.ends, -1)) & (tokens.starts > 0)
    sides = _pairs(glued.astype(np.int64), tokens.shifted(glued, 1))
    stretches = np.split(words, np.flatnonzero(~glued)[1:])
    whole = encode(stretch.tobytes() for stretch in stretches)[np.cumsum(~glued) - 1]
    return [*groups, [_pairs(sides, words)], [_pairs(sides, _by_word(tokens, _shape))], [whole]]


def sentiment(tokens: Tokens) -> list[Group]:
    """What a token tells about the polarity of its scope: its word and its columns."""
    return [[values] for values in (_by_word(tokens, _plain), *tokens.columns)]


def number(groups: Sequence[Group]) -> np.ndarray:
    """Returns `[tokens, templates]`: the index of each feature among those of all groups."""
    columns, count = [], 0
    for group in groups:
        columns += [(values + count).astype(np.int32) for values in group]
        count += max(values.max(initial=0) for values in group) + 1
    return np.stack(columns, axis=1)


def _by_word(tokens: Tokens, describe: Callable[[str], str]) -> np.ndarray:
    return encode(map(describe, tokens.words))[tokens.ids]


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.unique(first * (second.max(initial=0) + 1) + second, return_inverse=True)[1] + 1


def _plain(word: str) -> str:
    return _DIGITS.sub("0", word.lower())


def _affix(part: slice) -> Callable[[str], str]:
    return lambda word: _plain(word)[part]


def _shape(word: str) -> str:
    """Makes `Aa-0` of `Interleukin-12`."""
    kinds = (
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    return _RUN.sub(r"\1", "".join(kinds))[:6]
