"""Reads unlabelled text as a bounded number of sentences."""

import logging
import random
from collections.abc import Iterator

from tfmtmd.corpus.raw.texts import read_text
from tfmtmd.errors import UserError

_log = logging.getLogger(__name__)

MOST_LINES = 500_000
_LONGEST_LINE = 10_000


def sample_lines(path: str, encoding: str | None) -> list[str]:
    """Returns the lines that are not blank; of more than `MOST_LINES`, always the same sample."""
    chance, count = random.Random(0), 0
    kept: list[str] = []
    for count, line in enumerate(_lines(path, encoding), 1):
        if count <= MOST_LINES:
            kept.append(line)
        elif (place := chance.randrange(count)) < MOST_LINES:
            kept[place] = line
    if not kept:
        raise UserError(f"{path} holds no text. Give unlabelled= a sentence or a post a line.")
    if count > MOST_LINES:
        _log.info("%s: using a sample of %d of its %d lines.", path, MOST_LINES, count)
    return kept


def _lines(path: str, encoding: str | None) -> Iterator[str]:
    rest = ""
    for block in read_text(path, encoding):
        *lines, rest = (rest + block).split("\n")
        if len(longest := max([*lines, rest], key=len)) > _LONGEST_LINE:
            raise UserError(
                f"{path}: the line that starts {longest[:20]!r} has over {_LONGEST_LINE} "
                "characters. Give unlabelled= a sentence or a post a line."
            )
        yield from filter(str.strip, lines)
