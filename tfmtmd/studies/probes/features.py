"""Tokens laid end to end, so that a feature is an array; their discrete features and vectors.

A template is an array with a value for each token, and each of its values is a feature. The
templates of one group share their features, as the places of a bag of words do.
"""

import dataclasses
import itertools
import logging
import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np
from sklearn.preprocessing import normalize

from tfmtmd.text.rules import FOLDS, TextRules
from tfmtmd.text.spans import Sentence, Span
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)

Group = Sequence[np.ndarray]

_NEAR = range(-2, 3)
_BAG = 5
_AFFIXES = range(1, 5)
_DIGITS = re.compile(r"\d+")
_RUN = re.compile(r"(.)\1+", re.DOTALL)


def encode(values: Iterable[Hashable]) -> np.ndarray:
    """Numbers the values from 1, by first occurrence."""
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(value, len(codes) + 1) for value in values], np.int64)


@dataclasses.dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of some sentences, laid end to end.

    Attributes:
        words: The different spellings.
        ids: For each token, its index in `words`.
        starts: For each token, its offset in its sentence's text.
        ends: Likewise.
        edges: Sentence `i` has the tokens from `edges[i]` to `edges[i + 1]`.
        columns: Further knowledge, such as parts of speech: in each, a number for each token.
    """

    words: list[str]
    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    edges: np.ndarray
    columns: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(cls, sentences: Sequence[Sentence], rules: TextRules) -> "Tokens":
        """Takes a sentence's own tokens, or else the units of `rules` that are not white space."""
        tokenizer = Tokenizer(rules)
        offsets = [sentence.tokens or _units(sentence.text, tokenizer) for sentence in sentences]
        spelt = [s.text[a:b] for s, its in zip(sentences, offsets, strict=True) for a, b in its]
        starts, ends = np.array(list(itertools.chain(*offsets)), np.int64).reshape(-1, 2).T
        edges = np.cumsum([0, *map(len, offsets)])
        return cls(list(dict.fromkeys(spelt)), encode(spelt) - 1, starts, ends, edges)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.edges)

    def positions(self, sentences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns where the tokens of these sentences are, and how many each has."""
        lengths = self.edges[sentences + 1] - self.edges[sentences]
        shifts = self.edges[sentences + 1] - np.cumsum(lengths)
        return np.arange(lengths.sum()) + np.repeat(shifts, lengths), lengths

    def shifted(self, values: np.ndarray, offset: int) -> np.ndarray:
        """Returns for each token the value of the one `offset` further on; 0 past its sentence."""
        places = np.arange(len(values)) + offset
        firsts, stops = (
            np.repeat(each, self.lengths) for each in (self.edges[:-1], self.edges[1:])
        )
        return np.where((firsts <= places) & (places < stops), values.take(places, mode="clip"), 0)

    def labels(self, spans: Iterable[Iterable[Span]]) -> np.ndarray:
        """Given each sentence's spans, returns the label under each token's start, or else ""."""
        labels = np.full(len(self.ids), "", object)
        for its_spans, (first, stop) in zip(spans, itertools.pairwise(self.edges), strict=False):
            starts, own = self.starts[first:stop].tolist(), labels[first:stop]
            for start, end, label in its_spans:
                own[bisect_left(starts, start) : bisect_left(starts, end)] = label
        return labels

    def covered(self, sentences: Sequence[Sentence]) -> list[list[Span]]:
        """Returns each sentence's spans with offsets that count tokens.

        A span that cuts a token takes all of it, unless the span before has taken it.
        """
        found: list[list[Span]] = []
        inexact = 0
        for sentence, own in zip(sentences, itertools.pairwise(self.edges), strict=True):
            starts, ends, spans = self.starts[slice(*own)], self.ends[slice(*own)], []
            taken = 0
            for start, end, label in sentence.spans:
                first = max(int(ends.searchsorted(start, "right")), taken)
                stop = int(starts.searchsorted(end))
                inexact += first >= stop or (starts[first], ends[stop - 1]) != (start, end)
                if first < stop:
                    spans.append(Span(first, stop, label))
                    taken = stop
            found.append(spans)
        if inexact:
            _log.warning(
                "%d span(s) do not start and end with a token. They are learnt as the tokens "
                "that they touch, and scored as they are annotated.",
                inexact,
            )
        return found

    def in_text(self, sentence: int, spans: Iterable[Span]) -> list[Span]:
        """Turns offsets that count a sentence's tokens into those of its text."""
        first = self.edges[sentence]
        return [
            Span(int(self.starts[first + start]), int(self.ends[first + end - 1]), label)
            for start, end, label in spans
        ]


def _units(text: str, tokenizer: Tokenizer) -> list[tuple[int, int]]:
    tokenized = tokenizer.tokenize([text])
    return list(
        zip(
            tokenized.starts[~tokenized.spaces].tolist(),
            tokenized.ends[~tokenized.spaces].tolist(),
            strict=True,
        )
    )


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
    """A bag of the words on each side, and which neighbours it touches without white space."""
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


def vectors_of(words: Sequence[str], tables: Sequence[Vectors], rules: TextRules) -> np.ndarray:
    """Returns for each word its vector from each table, side by side, each of length 1 or 0.

    A word is looked up as it is written, then as `rules` spell it, then whatever its width, case
    and digits. Failing that it gets the mean of its units' vectors: `IL-2` has three.
    """
    return np.hstack([_from_table(words, table, rules) for table in tables])


def _from_table(words: Sequence[str], table: Vectors, rules: TextRules) -> np.ndarray:
    strict, loose = Tokenizer(rules), Tokenizer(TextRules.create(rules.unit, FOLDS))
    exact, folded = _first_rows(table.words), _first_rows(loose.normalize(table.words))

    def rows_of(words: Sequence[str]) -> np.ndarray:
        spellings = zip(words, strict.normalize(words), loose.normalize(words), strict=True)
        return np.array(
            [exact.get(a, exact.get(b, folded.get(c, -1))) for a, b, c in spellings], int
        )

    rows = rows_of(words)
    missing = np.flatnonzero(rows < 0)
    tokenized = strict.tokenize([words[index] for index in missing.tolist()])
    owners = np.concatenate([np.arange(len(words)), np.repeat(missing, tokenized.counts)])
    rows = np.concatenate([rows, rows_of(tokenized.spell())])
    sums = np.zeros((len(words), table.dim), np.float32)
    if (known := rows >= 0).any():
        np.add.at(sums, owners[known], normalize(table.matrix[rows[known]]))
    return normalize(sums)


def _first_rows(words: Sequence[str]) -> dict[str, int]:
    return {word: row for row, word in reversed(list(enumerate(words)))}
