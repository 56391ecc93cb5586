"""Turns word lists into a model's lexicon."""

import itertools
import logging
from collections.abc import Sequence

import numpy as np

from tfmtmd.corpus.wordlist import Entry, read_word_list
from tfmtmd.errors import UserError
from tfmtmd.model.config import Lexicon
from tfmtmd.model.features import make_trie
from tfmtmd.text.rules import TextRules
from tfmtmd.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)

_BANDS, _MOST_CLASSES = 12, 1000
# Matching takes a step for each unit of an entry.
_LONGEST = 64


def make_lexicon(names: Sequence[str], rules: TextRules) -> tuple[Lexicon, dict[str, np.ndarray]]:
    """Merges the lists, and returns the lexicon with the arrays of its trie."""
    lists = [read_word_list(name) for name in names]
    entries = list(itertools.chain.from_iterable(lists))
    classes = {name: i for i, name in enumerate(dict.fromkeys(e.word_class for e in entries))}
    if len(classes) > _MOST_CLASSES:
        raise UserError(
            f"--lexicon has {len(classes)} classes, such as {list(classes)[-1]!r}; the limit is "
            f"{_MOST_CLASSES}. Give each line a word, a frequency and a class, parted by tabs."
        )

    units = Tokenizer(rules).cut([entry.word for entry in entries])
    lengths = units.counts
    if lengths.max() > _LONGEST:
        raise UserError(
            f"The --lexicon entry {entries[lengths.argmax()].word[:30]!r}... is {lengths.max()} "
            f"units long; the limit is {_LONGEST}. A word list has one word or phrase on each line."
        )
    symbols: dict[str, int] = {}
    ids = np.array([symbols.setdefault(key, len(symbols) + 1) for key in units.spell()])
    bands = np.concatenate([_bands(its_entries) for its_entries in lists])
    codes = bands * len(classes) + [classes[entry.word_class] + 1 for entry in entries]
    edges, codes = make_trie(ids, lengths, codes, radix=len(symbols) + 1)
    if repeats := len(entries) - np.count_nonzero(codes):
        _log.info("--lexicon: %d entries repeat an earlier one once normalised.", repeats)
    lexicon = Lexicon(tuple(symbols), len(edges), _BANDS + 1, tuple(classes))
    return lexicon, {"edges": edges, "codes": codes}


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
