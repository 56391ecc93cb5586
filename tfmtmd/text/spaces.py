"""White space: the scripts that do without it, and taking it out of texts and off spans."""

import re

UNSPACED = re.compile(
    "["
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar, Khmer
    "\u2e80-\u312f\u31f0-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Han, kana, their marks
    "\ufe30-\ufe4f\uff00-\uffef"  # vertical and full-width forms
    "]"
)
"""Matches a character of a script that is written without spaces between words."""


def is_spaced(text: str) -> bool:
    """Tells whether most letters are of scripts that separate their words by spaces."""
    return 2 * (len(text) - len(UNSPACED.sub("", text))) < sum(map(str.isalpha, text))


def squeezed(text: str) -> str:
    """Returns the text without white space, in which formats and tools differ."""
    return "".join(text.split())


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """Returns the edges of a stretch that is not blank, without the white space at its ends."""
    covered = text[start:end]
    return end - len(covered.lstrip()), start + len(covered.rstrip())
