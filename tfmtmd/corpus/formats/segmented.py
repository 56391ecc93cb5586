"""Reads segmented text: a sentence a line, with white space between its words."""

import re
from collections.abc import Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, ReaderOptions
from tfmtmd.errors import UserError
from tfmtmd.text.spans import Sentence

ITEM = re.compile("[^ \t\u3000]+")


def parse(lines: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics) -> list[Sentence]:
    return read_words(lines, diagnostics.source)


def read_words(lines: Sequence[str], source: str) -> list[Sentence]:
    """Returns a sentence for each line that is not blank, with each word as a span."""
    numbered = ((number, ITEM.findall(line)) for number, line in enumerate(lines, 1))
    sentences = [Sentence.from_words(words, number) for number, words in numbered if words]
    if not sentences:
        raise UserError(f"{source} holds no sentences.")
    return sentences
