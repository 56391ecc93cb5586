"""Cuts paragraphs into sentences, well enough for text that only a model will label."""

import re
from collections.abc import Iterable, Iterator

_END = re.compile(
    r"""
    [。！？]+ [”’」』）】]* \s*
    # No initial and no short title, as in "J. Smith" or "St. Louis", and then no small letter.
    | [.!?] (?<!\b[A-Z]\.) (?<!\b[A-Z][a-z]\.) ["'”’)\]]* \s+ (?= ["'“‘(\[¿¡]* [^\W\d_a-z] )
    """,
    re.VERBOSE,
)
_SHORTEST = 40  # Characters. A shorter sentence gives too little context, and joins its neighbour.


def split_sentences(paragraph: str, longest: int) -> Iterator[str]:
    """Yields all of a paragraph in stretches of up to `longest` characters, without outer space."""
    start = 0
    for end in (*(found.end() for found in _END.finditer(paragraph)), len(paragraph)):
        if end == len(paragraph) or min(end - start, len(paragraph) - end) >= _SHORTEST:
            yield from _cut(paragraph[start:end].strip(), longest)
            start = end


def stream_sentences(blocks: Iterable[str], longest: int) -> Iterator[str]:
    """Splits each line of a text that comes in blocks. No line is held whole, however long."""
    rest = ""
    for block in blocks:
        *lines, rest = (rest + block).split("\n")
        for line in lines:
            yield from split_sentences(line, longest)
        if len(rest) > 100 * longest:
            *whole, last = [*split_sentences(rest, longest)] or [""]
            yield from whole
            rest = last + rest[len(rest.rstrip()) :][:1]
    yield from split_sentences(rest, longest)


def _cut(text: str, longest: int) -> Iterator[str]:
    """Cuts at a space, where the second half of a stretch has one."""
    start = 0
    while start < len(text):
        end = start + longest
        if end < len(text) and (space := text.rfind(" ", end - longest // 2, end + 1)) > 0:
            end = space
        if stretch := text[start:end].strip():
            yield stretch
        start = end
