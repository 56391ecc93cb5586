"""Reads JNLPBA as standoff: each abstract's text, and a file of offsets into it."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable

from tfmtmd.errors import UserError
from tfmtmd.io.lines import split_lines
from tfmtmd.text import flattening
from tfmtmd.text.spans import Sentence, Span

from .. import sources
from ..genia.abstracts import Abstract
from ..span_builder import Annotated

_log = logging.getLogger(__name__)

# The second copy of an abstract has `-2` after its id.
_FILE = r"train/\d+(-\d)?\.(txt|ann)"
_MENTION = re.compile(r"T\d+\t(\S+) (\d+) (\d+)\t(.+)")
# A full stop ends a sentence, except after a usual abbreviation or, before a small letter, an
# initial as in `E. coli`.
_BORDER = re.compile(
    r"\s*\n\s*|(?<=[.?!])(?<!\b(?:al|vs|cf)\.)(?<!\b(?:e\.g|i\.e)\.)(?!(?<=\b\w\.) +[a-z]+ ) +"
)


def read_abstracts(source: Traversable) -> list[Abstract]:
    """Reads the training abstracts of the archive or its folder, and cuts them into sentences."""
    members = {member.path: member for member in sources.read_members(source, _FILE)}
    abstracts = []
    changed = 0
    for stem in sorted({path.rpartition(".")[0] for path in members}):
        if absent := {f"{stem}.txt", f"{stem}.ann"} - members.keys():
            raise UserError(f"{source} lacks {absent.pop()}. Get the whole corpus.")
        text = members[f"{stem}.txt"].text()
        exact = list(_mentions(members[f"{stem}.ann"], text))
        spans = flattening.whole_words(text, exact)
        changed += len(set(exact) - set(spans))
        id = stem.rpartition("/")[2].partition("-")[0]
        abstracts.append(Abstract(id, [Annotated(s, {}) for s in _sentences(text, spans)]))
    if changed:
        _log.info("%s: %d mention(s) are widened to whole words, or lost to that.", source, changed)
    return abstracts


def _mentions(file: sources.Member, text: str) -> Iterator[Span]:
    for number, line in enumerate(split_lines(file.text()), 1):
        found = _MENTION.fullmatch(line)
        if found and text[int(found[2]) : int(found[3])] == found[4]:
            yield Span(int(found[2]), int(found[3]), found[1])
        elif line.strip():
            raise UserError(
                f"{file.name}, line {number}: {line[:60]!r} is not a mention at those offsets of "
                "the text. Replace both files with those that are distributed."
            )


def _sentences(text: str, spans: Sequence[Span]) -> Iterator[Sentence]:
    borders = [
        border.span()
        for border in _BORDER.finditer(text)
        if not any(span.start < border.end() and border.start() < span.end for span in spans)
    ]
    for (_, start), (end, _) in itertools.pairwise([(0, 0), *borders, (len(text), 0)]):
        if text[start:end].strip():
            own = (Span(a - start, b - start, label) for a, b, label in spans if start <= a < end)
            yield Sentence(text[start:end], tuple(own))
