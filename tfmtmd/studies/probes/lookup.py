"""Finds a vector for a token, however the vectors' corpus was spelt and cut."""

from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import normalize

from tfmtmd.text.rules import FOLDS, TextRules
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.vectors.table import Vectors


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
    cut = strict.cut([words[index] for index in missing.tolist()])
    owners = np.concatenate([np.arange(len(words)), np.repeat(missing, cut.counts)])
    rows = np.concatenate([rows, rows_of(cut.spell())])
    sums = np.zeros((len(words), table.dim), np.float32)
    if (known := rows >= 0).any():
        np.add.at(sums, owners[known], normalize(table.matrix[rows[known]]))
    return normalize(sums)


def _first_rows(words: Sequence[str]) -> dict[str, int]:
    return {word: row for row, word in reversed(list(enumerate(words)))}
