"""Chooses from raw text of any size the sentences that are most like a domain's."""

import collections
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfmtmd.corpus.overlap import comparable
from tfmtmd.text.spaces import UNSPACED
from tfmtmd.text.units import chunks

_WORD = re.compile(rf"{UNSPACED.pattern}|[^\W{UNSPACED.pattern[1:]}+")
_ALIKE = 48  # Sentences that start with so many equal bytes are copies, or come from a template.
_PRIOR_WORDS = 10  # Of average likeness, lest a few lucky words put a short sentence on top.


def words(text: str) -> list[str]:
    """Returns the words in lower case. In a script without spaces, each character is one."""
    return _WORD.findall(text.lower())


class Selection(NamedTuple):
    """Distinct sentences, the most like the domain first, and of how many they were chosen."""

    sentences: list[str]
    total: int


def select(sentences: Iterable[str], domain: Sequence[str], size: int) -> Selection:
    """Keeps about `size` words, in one pass, and never holds more than twice as many.

    Without any text of the `domain`, it keeps a uniform sample, always the same.
    """
    likeness, total, held, least = _Likeness(domain), 0, 0, -np.inf
    kept: dict[bytes, tuple[str, np.ndarray]] = {}
    for chunk in chunks(sentences, len):
        total += len(chunk)
        rows = likeness.count(chunk)
        for row in itertools.compress(rows, likeness.scores(rows) > least):
            if len(row[1]) and (key := comparable(row[0])[:_ALIKE]) not in kept:
                kept[key], held = row, held + len(row[1])
        if held > 2 * size:
            keys, rows = list(kept), list(kept.values())
            best, scores = zip(*_best(likeness, rows, size), strict=True)
            kept, least = {keys[index]: rows[index] for index in best}, scores[-1]
            held = sum(len(ids) for _, ids in kept.values())
    rows = list(kept.values())
    return Selection([rows[index][0] for index, _ in _best(likeness, rows, size)], total)


class _Likeness:
    """How much likelier a sentence's words are in the domain than in the raw text read so far.

    This is the criterion of Moore and Lewis (2010), with unigram models. The domain's is mixed half
    and half with the other, so all words that the domain lacks weigh alike and need no count.
    """

    def __init__(self, domain: Sequence[str]) -> None:
        counts = collections.Counter(word for text in domain for word in words(text))
        self._ids = {word: index for index, word in enumerate(counts, 1)}
        self._in_domain = np.array([0, *counts.values()]) / max(counts.total(), 1)
        self._counts = np.ones(len(self._in_domain))

    def count(self, texts: Sequence[str]) -> list[tuple[str, np.ndarray]]:
        """Takes in more of the raw text, and returns each sentence with its words' ids."""
        absent = itertools.repeat(0)
        rows = [np.fromiter(map(self._ids.get, words(text), absent), np.int32) for text in texts]
        self._counts += np.bincount(np.concatenate(rows), minlength=len(self._counts))
        return list(zip(texts, rows, strict=True))

    def scores(self, rows: Sequence[tuple[str, np.ndarray]]) -> np.ndarray:
        shares = self._counts / self._counts.sum()
        weights = np.log1p(self._in_domain / shares)
        weights -= (weights * shares).sum()
        means = [weights[ids].sum() / (len(ids) + _PRIOR_WORDS) for _, ids in rows]
        ties = [zlib.crc32(text.encode(errors="surrogatepass")) for text, _ in rows]
        return np.array(means) + 1e-16 * np.array(ties)


def _best(
    likeness: _Likeness, rows: Sequence[tuple[str, np.ndarray]], size: int
) -> Iterator[tuple[int, float]]:
    """Yields the index and the score of the best rows, until they have `size` words."""
    scores = likeness.scores(rows)
    for index in np.argsort(-scores, kind="stable"):
        yield index, scores[index]
        if (size := size - len(rows[index][1])) <= 0:
            return
