"""Reads spans in JSON, whose keys each tool and corpus names in its own way."""

import collections
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.corpus.formats.counting import Mark
from tfmtmd.errors import UserError
from tfmtmd.io.records import plain_name

# Keys, as their `plain_name`. Of several for labels, the first counts.
START = re.compile(
    r"(?:char|offset|span)?(?:start|begin)(?:offset|idx|index|pos|position|char)?|from"
)
END = re.compile(r"(?:char|offset|span)?(?:end|stop)(?:offset|idx|index|pos|position|char)?|to")
LABELS = (
    *("label", "labels", "type", "labeltype", "entitytype", "entitylabel", "entitygroup", "tag"),
    *("category", "class", "entity"),
)
_PAIRS = ("span", "offset", "offsets", "position", "pos", "charoffset")
_QUOTES = ("text", "mention", "surface", "quote", "word", "entitytext")
_NAMES = (*_QUOTES, "entity", "name", "value", "span")
# What these hold may look like a span's text, but need not be it. So may Rasa's `value`.
_NO_QUOTES = re.compile(r"id$|norm|canon|lemma|link|wiki|url|kb|task|answer|source|note|comment")

_LABEL = re.compile(r"[^\0-\x1f\ud800-\udfff]+")
_OFFSET = re.compile(r"(\d{1,12})(\.0)?")


class _Keys(NamedTuple):
    """What the keys of a span's object are for. `others` may hold its quote."""

    start: str | None
    end: str | None
    pair: str | None
    label: str | None
    others: tuple[str, ...]


@functools.lru_cache(1024)
def _keys(keys: tuple[str, ...]) -> _Keys:
    plain = {plain_name(key): key for key in reversed(keys)}

    def first(names: Iterable[str]) -> str | None:
        return next((plain[name] for name in names if name in plain), None)

    start = first(sorted(filter(START.fullmatch, plain), key=len))
    end, label = first(sorted(filter(END.fullmatch, plain), key=len)), first(LABELS)
    barred = {start, end, label, "value" if label == "entity" else None}
    others = [k for k in keys if k not in barred and not _NO_QUOTES.search(plain_name(k))]
    return _Keys(start, end, first(_PAIRS), label, tuple(others))


def members(value: Any) -> list[Any]:
    """Returns a record's spans, each as one object or list."""
    if _is_by_label(value):
        return list(_by_label(value))
    if isinstance(value, dict) and value.keys() == {"entities"}:  # As in spaCy's tuples.
        return members(value["entities"])
    if isinstance(value, dict) and value and all(isinstance(v, list) for v in value.values()):
        # Hugging Face's `datasets` has a list for each key.
        return [
            dict(zip(value, each, strict=False)) for each in itertools.zip_longest(*value.values())
        ]
    spans = value if isinstance(value, list) else [] if value in (None, {}) else [value]
    return [own for span in spans for own in _by_point(span)]


def _is_by_label(value: Any) -> bool:
    is_other = not isinstance(value, dict) or not value or value.keys() == {"entities"}
    return not (is_other or has_offsets(value))


def _by_label(value: dict[str, Any]) -> Iterator[Any]:
    """CLUENER has `{label: {quote: [[start, end], ...]}}`, and others `{label: [quote, ...]}`."""
    for label, found in value.items():
        if isinstance(found, dict) and all(isinstance(pairs, list) for pairs in found.values()):
            yield from ({"label": label, "text": q, "span": p} for q in found for p in found[q])
        elif isinstance(found, list) and all(isinstance(quote, str) for quote in found):
            yield from ({"label": label, "text": quote} for quote in found)
        else:
            yield {label: found}


def _by_point(span: Any) -> list[Any]:
    """Dataturks keeps the offsets under `points`."""
    points = span.get("points") if isinstance(span, dict) else None
    if not (isinstance(points, list) and all(isinstance(point, dict) for point in points)):
        return [span]
    return [point | {"label": span.get("label")} for point in points]


def ends_inclusively(value: Any) -> bool:
    """Tells the shapes of CLUENER and Dataturks, whose ends are always inclusive."""
    first = value[0] if isinstance(value, list) and value else None
    return _is_by_label(value) or (isinstance(first, dict) and "points" in first)


def _fields(span: Any, text: str = "") -> dict[str, Any]:
    """Names the items of a list: a start, an end and a label, and perhaps a quote."""
    if not isinstance(span, list):
        return span if isinstance(span, dict) else {}
    if len(span) == 3 and offset(span[0]) is not None:
        return dict(zip(("start", "end", "label"), span, strict=True))
    numbers = [item for item in span if type(item) is int]
    strings = [item for item in span if isinstance(item, str)]
    if len(numbers) != 2 or len(strings) not in (1, 2):
        return {}
    # Of two, the quote is the one that the text has, or else the one with small letters.
    strings.sort(key=lambda string: (string in text, not string.isupper()))
    return dict(zip(("start", "end", "label", "text"), [*numbers, *strings], strict=False))


def has_offsets(span: Any) -> bool:
    """Tells whether `span` is meant as one, well formed or not."""
    keys = _keys(tuple(fields := _fields(span)))
    has_place = fields.get(keys.start or "") is not None or _fragments(fields, keys)
    return bool(has_place) and fields.get(keys.label or "") is not None


def has_quote(span: Any) -> bool:
    """Tells whether `span` has a label and a name, and so can be looked for in its text."""
    keys = _keys(tuple(fields := _fields(span)))
    names = (fields[key] for key in keys.others if plain_name(key) in _NAMES)
    return keys.label is not None and any(isinstance(name, str) for name in names)


def quote_keys(spans: Iterable[tuple[str, Any]]) -> set[str]:
    """Returns the keys under which most of some spans, each with its text, repeat a part of it."""
    present, quoting = collections.Counter[str](), collections.Counter[str]()
    for text, span in spans:
        fields = _fields(span)
        for key in _keys(tuple(fields)).others:
            if isinstance(value := fields[key], str) and value.strip():
                present[key] += 1
                is_chance = value.isdecimal() or (len(value) == 1 and value.isascii())
                quoting[key] += value in text and (not is_chance or _plain(key) in _NAMES)
    return {key for key in present if 2 * quoting[key] > present[key]}


def marks(
    spans: Iterable[Any], text: str, quoting: Collection[str], place: str, diagnostics: Diagnostics
) -> Iterator[Mark]:
    """Reads `members`. `quoting` are the `quote_keys` of their file."""
    for span in spans:
        keys = _keys(tuple(fields := _fields(span, text)))
        fragments, quote = _fragments(fields, keys), _quote(fields, keys, text, quoting)
        is_placed = keys.start or keys.end or not quote
        if (is_placed and not fragments) or any(start > end for start, end in fragments):
            raise UserError(
                f"{diagnostics.source}, {place}: {span!r:.80} is not a span. In a list, write "
                '[0, 4, "LOC"] or {"start": 0, "end": 4, "label": "LOC"}, the end after the start.'
            )
        if fields.get("answer", "accept") != "accept":
            diagnostics.note(Notice.NOT_ACCEPTED, place)
            continue
        labels, task = fields.get(keys.label or ""), fields.get("task")
        diagnostics.note(Notice.NOT_A_SPAN, place, labels == [])
        for label in labels if isinstance(labels, list) else [labels]:
            if not (isinstance(label, str) and _LABEL.fullmatch(label.strip())):
                raise UserError(
                    f"{diagnostics.source}, {place}: {span!r:.80} has no name for a label. Write "
                    "one, such as LOC. From an old doccano, export with text labels."
                )
            yield Mark(
                fragments, label.strip(), place, quote, task if isinstance(task, str) else None
            )


def _fragments(fields: dict[str, Any], keys: _Keys) -> tuple[tuple[int, int], ...]:
    """Returns the offsets; nothing if they are missing or no numbers."""
    pairs = [[fields.get(keys.start or ""), fields.get(keys.end or "")]]
    if not keys.start and isinstance(given := fields.get(keys.pair or ""), list):
        pairs = given if all(isinstance(pair, list) for pair in given) else [given]
    elif not keys.end and (length := offset(fields.get("length"))) is not None:
        start = offset(fields.get(keys.start or keys.pair or ""))
        pairs = [[start, None if start is None else start + length]]
    found = [tuple(map(offset, pair)) for pair in pairs]
    if any(len(pair) != 2 or None in pair for pair in found):
        return ()
    return tuple(found)  # type: ignore[arg-type]


def _quote(fields: dict[str, Any], keys: _Keys, text: str, quoting: Collection[str]) -> str | None:
    """Under an unusual key, a quote is in the text and about as long as its span. A head is not."""
    is_placed = keys.start or isinstance(fields.get(keys.pair or ""), list | int)
    for key in keys.others:
        if not (isinstance(value := fields[key], str) and value.strip()):
            continue
        if _plain(key) in (_QUOTES if is_placed else _NAMES):
            return value
        if key in quoting and value in text:
            size = sum(end - start for start, end in _fragments(fields, keys))
            if _plain(key).startswith("entity") or abs(size - len(value)) < 2:
                return value
    return None


_plain = functools.lru_cache(1024)(plain_name)


def offset(value: Any) -> int | None:
    """Takes 4, and the 4.0 and "4" that tables of data make of it."""
    if type(value) is int and 0 <= value < 10**12:
        return value
    found = isinstance(value, str | float) and _OFFSET.fullmatch(str(value))
    return int(found[1]) if found else None
