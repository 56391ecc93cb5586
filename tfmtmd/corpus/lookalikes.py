"""Guesses which labels of different corpora are spellings of one."""

import re
from collections.abc import Collection, Sequence

from tfmtmd.io.records import plain_name

_SPELLINGS = {
    "per": ("per", "pers", "person", "nr", "人名"),
    "loc": ("loc", "location", "ns", "地名"),
    "org": ("org", "organization", "organisation", "nt", "机构名"),
}
_USUAL = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_SHORTEST_STEM = 3


def suggest(own: Collection[str], others: Sequence[Collection[str]]) -> dict[str, str]:
    """Returns for each of a corpus's `own` labels a better spelling that the `others` have.

    The better one is that of more corpora, then the usual one, then the shorter, so that all
    corpora agree on it.
    """

    def rank(label: str) -> tuple[int, bool, int, str]:
        uses = sum(label in labels for labels in (own, *others))
        return -uses, label.casefold() not in _SPELLINGS, len(label), label

    def best(label: str) -> str:
        alike = [o for o in theirs if _is_like(label, o)]
        # A corpus that has both NNP and NNPS means two things by them.
        alike += [o for o in theirs.difference(own) if _is_short_for(o, label)]
        return min((label, *alike), key=rank)

    theirs = set[str]().union(*others)
    differing = sorted(label for label in own if not all(label in labels for labels in others))
    return {label: better for label in differing if (better := best(label)) != label}


def _is_like(label: str, other: str) -> bool:
    """Tells whether `other` is the same name, or a part of it, as PER is of PER.NAM."""
    name, parts = _name(other), map(_name, re.split(r"[\W_]+", label))
    return name == _name(label) or (len(name) >= _SHORTEST_STEM and name in parts)


def _is_short_for(short: str, label: str) -> bool:
    """Tells an abbreviation. The usual labels' spellings are known, and PERCENT is none of them."""
    stem = _name(short)
    return len(stem) >= _SHORTEST_STEM and stem not in _SPELLINGS and _name(label).startswith(stem)


def _name(label: str) -> str:
    name = plain_name(label) or label
    return _USUAL.get(name, name)
