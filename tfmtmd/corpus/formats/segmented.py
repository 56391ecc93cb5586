"""Reads segmented text: a sentence a line, with white space between its words."""

import re
from collections.abc import Sequence

from tfmtmd.corpus.formats.base import LabelledFile, share
from tfmtmd.errors import UserError
from tfmtmd.text.spaces import UNSPACED, is_spaced
from tfmtmd.text.spans import Sentence

ITEM = re.compile("[^ \t\u3000]+")

_SAMPLE = 500  # Lines.
_LONGEST_MEAN = 8  # Characters of a word. Raw text has a space only after a clause, if at all.
_INSIDE_A_WORD = re.compile(r"\w[，。！？；]\w")
_LABELS = re.compile(
    r"(?:^|\s)(?:O(?: O)+|[BI]-[A-Z]{2,}|[BMES](?: [BMES]){2,})(?:\s|$)|\[[A-Z]{2,}[ :]"
    rf"|{UNSPACED.pattern}(?:[/_|][A-Za-z]+(?:\s|$)|</\w+>|\]\(?[A-Za-z][A-Za-z])"
)


def matches(file: LabelledFile) -> bool:
    """Holds for short words without labels, of a script that is written without spaces."""
    lines = [line[:2000] for line in file.sample[:_SAMPLE]]
    rows = [ITEM.findall(line) for line in lines]
    words = [word for row in rows for word in row]
    text, single = "".join(words), share(len(row) < 2 for row in rows)
    return (
        bool(UNSPACED.search(text) and not is_spaced(text))
        and single < 1
        and len(text) <= (5 if single > 0.5 else _LONGEST_MEAN) * len(words)
        and not (len(text) == len(words) > 100)  # Spaced characters, whose tags are elsewhere.
        and share(map(_INSIDE_A_WORD.search, lines)) < 0.2
        and share(map(_LABELS.search, lines)) < 0.2
    )


def parse(file: LabelledFile) -> list[Sentence]:
    return read_words(file.lines, file.name)


def read_words(lines: Sequence[str], source: str) -> list[Sentence]:
    """Returns a sentence for each line that is not blank, with each word as a span."""
    numbered = ((number, ITEM.findall(line)) for number, line in enumerate(lines, 1))
    sentences = [Sentence.from_words(words, number) for number, words in numbered if words]
    if not sentences:
        raise UserError(f"{source} holds no sentences.")
    return sentences
