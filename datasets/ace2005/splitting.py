"""Cuts English text into sentences, by a rule that also serves transcripts in lower case."""

import re
from collections.abc import Iterator

from tfmtmd.text.spaces import trimmed

_ABBREVIATIONS = (
    "mr mrs ms dr prof rev sen rep gov gen brig adm cmdr col maj capt lt sgt cpl pfc pvt spc jr sr "
    "st mt ft inc corp co ltd bros vs jan feb aug sept oct nov dec calif fla"
)
_CUT = re.compile(
    rf"""
    (?P<abbreviation> (?<![\w'’&;]) (?: [^\W\d_] | {"|".join(_ABBREVIATIONS.split())} ) \. )
    | [.?!] ["'’”)\]]* (?=\s)
    | \n [^\S\n]* \n
    """,
    re.VERBOSE | re.IGNORECASE,
)


def split_sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yields (start, end) of each sentence in `text[start:end]`, without white space around it.

    A sentence ends at a blank line, and at `.`, `?` or `!` with any closing quotes or brackets
    before white space. The full stop of a single letter or a common abbreviation ends none.
    """
    cuts = [cut.end() for cut in _CUT.finditer(text, start, end) if not cut["abbreviation"]]
    for first, last in zip([start, *cuts], [*cuts, end], strict=True):
        if text[first:last].strip():
            yield trimmed(text, first, last)
