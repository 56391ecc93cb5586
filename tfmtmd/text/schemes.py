"""Reads the tag schemes that files use into spans."""

import collections
import enum
import functools
import itertools
import re
from collections.abc import Iterable, Sequence

from tfmtmd.text.spans import UNKNOWN, WORD, Span

_PREFIXED = re.compile(r"(?P<role>[BIESLUM])(?:[-_](?P<label>\S(?:.*\S)?))?", re.IGNORECASE)
_SUFFIXED = re.compile(r"(?P<label>\S.*)[-_](?P<role>[BIESLUM])")
_OUTSIDE = re.compile(
    r"|0|_|--?|others?|out(?:side)?|none?|null|nil|n/?a|not?(?:[-_ ]?entity)?|non[-_ ]?entity"
    r"|其他|其它|无|非实体|\u043e|\uff4f",
    re.IGNORECASE,
)
_SYNONYMS = {"M": "I", "L": "E", "U": "S"}


class Scheme(enum.Enum):
    """How tags mark spans."""

    BIO = "BIO"
    IOB1 = "IOB1"  # B only separates two neighbouring spans of one label.
    IOE = "IOE"
    BIOES = "BIOES"  # Also spelt BILOU and BMES.
    IO = "IO"  # Bare labels among O: a run of one label is a span.
    PLAIN = "plain"  # Bare labels, as for parts of speech: every token is a span.


@functools.lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str] | None:
    """Returns a tag's role (B, I, E, S or O) and label, or None for a bare label."""
    if tag in ("O", "o"):
        return "O", ""
    match = _PREFIXED.fullmatch(tag) or _SUFFIXED.fullmatch(tag)
    if not match:
        return None
    role = match["role"].upper()
    return _SYNONYMS.get(role, role), match["label"] or WORD


def is_tag(cell: str) -> bool:
    """Tells whether a cell can occur in a column of span tags."""
    return cell == UNKNOWN or bool(parse_tag(cell))


def means_outside(cell: str) -> bool:
    """Tells what people write in place of O."""
    return bool(_OUTSIDE.fullmatch(cell))


def detect_scheme(sequences: Sequence[Sequence[str]]) -> Scheme:
    """Names the scheme that most of the tags follow; `misfits` finds the others."""
    counts = collections.Counter(tag for tags in sequences for tag in tags)
    del counts[UNKNOWN]
    bare = [tag for tag in counts if not parse_tag(tag)]
    marked = {tag: found[0] for tag in counts if (found := parse_tag(tag)) and found[0] != "O"}
    roles: collections.Counter[str] = collections.Counter()
    for tag, role in marked.items():
        roles[role] += counts[tag]

    # A few bare tags among span tags are mistakes, however often they occur: 0 for O, say.
    few_bare = len(bare) <= len(marked) or 2 * sum(counts[tag] for tag in bare) <= counts.total()
    if bare and not (few_bare and ("B" in roles or any(len(tag) > 1 for tag in marked))):
        # Some sets of parts of speech have a tag O, but none uses it this often.
        return Scheme.IO if 5 * (counts["O"] + counts["o"]) >= counts.total() else Scheme.PLAIN
    if roles["E"] and not roles["B"] and not roles["S"]:
        return Scheme.IOE
    if 2 * (roles["E"] + roles["S"]) > roles["B"]:
        return Scheme.BIOES
    if "I" in roles and not any(map(_has_needless_begin, sequences)):
        return Scheme.IOB1
    return Scheme.BIO


def misfits(tags: Iterable[str], scheme: Scheme) -> set[str]:
    """Returns the tags that `scheme` cannot read."""
    if scheme in (Scheme.IO, Scheme.PLAIN):
        return set()
    return {tag for tag in tags if not is_tag(tag)}


def tags_to_spans(tags: Sequence[str], scheme: Scheme) -> tuple[list[Span], list[Span]]:
    """Reads spans as conlleval does, with offsets that count tags. A run of `?` is one too.

    Returns:
        All spans, and those among them that break `scheme` and so are repairs, such as one that
        starts with I under BIO.
    """
    parts = [_role_and_label(tag, scheme) for tag in tags]
    spans: list[Span] = []
    previous = ("O", "")
    for position, (role, label) in enumerate(parts):
        if role in "IE" and previous[0] in "BI" and previous[1] == label:
            spans[-1] = Span(spans[-1].start, position + 1, label)
        elif role != "O":
            spans.append(Span(position, position + 1, label))
        previous = (role, label)
    first, last = {Scheme.BIO: ("B", "BI"), Scheme.BIOES: ("BS", "ES")}.get(scheme, ("BIES",) * 2)
    starts, ends = open_edges(tags, spans, scheme) if _has_unknown(spans) else (set(), set())
    repairs = [
        span
        for index, span in enumerate(spans)
        if (parts[span.start][0] not in first and index not in starts)
        or (parts[span.end - 1][0] not in last and index not in ends)
        if span.label != UNKNOWN
    ]
    return spans, repairs


def open_edges(
    tags: Sequence[str], spans: Sequence[Span], scheme: Scheme
) -> tuple[set[int], set[int]]:
    """Returns the indices of the spans whose tags let them start, and end, in a `?` beside them."""
    starts, ends = set(), set()
    for index, (left, right) in enumerate(itertools.pairwise(spans)):
        if left.end == right.start and (left.label == UNKNOWN) != (right.label == UNKNOWN):
            if left.label == UNKNOWN and _role_and_label(tags[right.start], scheme)[0] in "IE":
                starts.add(index + 1)
            if right.label == UNKNOWN and _role_and_label(tags[left.end - 1], scheme)[0] in "BI":
                ends.add(index)
    return starts, ends


def _has_unknown(spans: Sequence[Span]) -> bool:
    return any(span.label == UNKNOWN for span in spans)


def _role_and_label(tag: str, scheme: Scheme) -> tuple[str, str]:
    if scheme is Scheme.PLAIN:
        return "S", tag
    if scheme is Scheme.IO or tag == UNKNOWN:
        return ("O", "") if tag in ("O", "o") else ("I", tag)
    parsed = parse_tag(tag)
    if parsed is None:
        raise ValueError(f"{tag!r} is not a {scheme.value} tag.")
    return parsed


def _has_needless_begin(tags: Sequence[str]) -> bool:
    """Tells whether a B occurs where IOB1 would write I."""
    previous = ""
    for role, label in filter(None, (parse_tag("O" if t == UNKNOWN else t) for t in tags)):
        if role == "B" and label != previous:
            return True
        previous = label
    return False
