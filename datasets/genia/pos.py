"""Reads GENIA's parts of speech: a sentence a line, as `word/TAG` items."""

import collections
import logging
import re

from tfmtmd.corpus.formats import columns
from tfmtmd.errors import UserError
from tfmtmd.io.lines import split_lines
from tfmtmd.text.spans import Span

from ..sources import Member
from ..span_builder import Annotated
from .abstracts import Abstract

_log = logging.getLogger(__name__)

_ID = re.compile(r"UI/LS -/: (\d+)/CD\s*")
_MARKER = re.compile(r"\A(?:TI|AB)/LS -/: ")
_ITEM = re.compile(r"(?P<word>.+)/(?P<tag>[A-Z]+\$?|[.,:()]|``|'')(?P<others>\|[A-Z$|]+)?")
_MISTYPED = {"CT": "DT", "XT": "DT", "N": "NN", "PP": "PRP"}
# The rule that parts sentences in another release has twice stuck to an untagged full stop.
_STRAY_RULE = "." + "=" * 20


def read_abstracts(file: Member) -> list[Abstract]:
    """Returns sentences in which each token is a span, labelled with its tag."""
    abstracts: list[Abstract] = []
    repairs: collections.Counter[str] = collections.Counter()
    for number, line in enumerate(split_lines(file.text()), 1):
        if found := _ID.fullmatch(line):
            abstracts.append(Abstract(found[1], []))
        elif line.strip():
            place = f"{file.name}, line {number}"
            if not abstracts:
                raise UserError(f"{place}: no UI line with a MEDLINE id above. Get the whole file.")
            repairs["stray rules of = removed"] += line.count(_STRAY_RULE)
            for part in _MARKER.sub("", line).replace(_STRAY_RULE, "./.\n").split("\n"):
                abstracts[-1].sentences.append(_sentence(part, place, repairs))
    if repairs := +repairs:
        _log.info("%s: %s.", file.name, "; ".join(f"{n} {what}" for what, n in repairs.items()))
    return abstracts


def _sentence(line: str, place: str, repairs: collections.Counter[str]) -> Annotated:
    words: list[str] = []
    spans = []
    untagged = ""
    for item in line.split():
        if not (found := _ITEM.fullmatch(item)):
            untagged += f"{item} "
            repairs["untagged pieces joined to the next token"] += 1
            continue
        tag = found["tag"]
        if found["others"]:
            repairs["alternatives such as JJ|NN read as their first tag"] += 1
        if tag in _MISTYPED:
            repairs["mistyped tags corrected"] += 1
        spans.append(Span(len(words), len(words) + 1, _MISTYPED.get(tag, tag)))
        words.append(untagged + found["word"])
        untagged = ""
    if untagged:
        raise UserError(f"{place}: {untagged[:60]!r} has no tag. Write it as word/TAG.")
    return Annotated(columns.join_tokens(words, spans, characters=False), {})
