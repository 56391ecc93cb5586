"""Reads a sheet with a row for each entity, whose columns are told by what they hold."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tfmtmd.corpus.diagnostics import Notice
from tfmtmd.corpus.formats import json_spans, offsets
from tfmtmd.corpus.formats.base import LabelledFile, share
from tfmtmd.corpus.formats.checks import PREDICTIONS
from tfmtmd.corpus.formats.counting import Mark, Marked
from tfmtmd.corpus.formats.table import Row
from tfmtmd.errors import UserError
from tfmtmd.io.records import plain_name
from tfmtmd.text import schemes
from tfmtmd.text.spaces import is_spaced, squeezed
from tfmtmd.text.spans import Sentence

_START = re.compile(rf"{json_spans.START.pattern}|(?:实体)?[起开]始(?:位置|索引|下标)?")
_END = re.compile(rf"{json_spans.END.pattern}|(?:实体)?(?:结束|终止)(?:位置|索引|下标)?")
_LABEL = re.compile(r"ner|\w*(?:labels?|type|tag|category|class|entitygroup|类型|类别|标签)")
_QUOTE = re.compile(r"entity(?:text|name)?|mention|span|surface|实体(?:名称?|文本|内容)?")
_OTHER = re.compile(r"id|text|sentence|文本|句子")
_SCORE = re.compile(r"score|confidence|probability")
_NUMBER = re.compile(r"\s*[-+]?[\d.]+\s*")


class Sheet(NamedTuple):
    """The rows below a header, all as wide as that. Without a header the names are empty."""

    names: list[str]
    rows: list[Row]

    def column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.rows]

    def texts(self, index: int) -> list[str]:
        """An empty cell, such as a merged one, has the text above it."""
        filled: Iterator[str] = itertools.accumulate(self.column(index), lambda a, own: own or a)
        return list(filled)

    def holding(self, fits: Callable[[str], object], least: float = 0.8) -> list[int]:
        """Returns the columns in which over the share `least` of the filled cells fit."""
        filled = (filter(str.strip, self.column(index)) for index in range(len(self.names)))
        return [index for index, cells in enumerate(filled) if share(map(fits, cells)) > least]

    def named(self, name: re.Pattern[str], among: Iterable[int]) -> int | None:
        return next((i for i in among if name.fullmatch(plain_name(self.names[i]))), None)


class Roles(NamedTuple):
    """The columns that may hold each part of a span. Offsets or the entity may be missing."""

    text: int
    labels: list[int]
    entities: list[int]
    edges: tuple[int, int] | None


def is_name(cell: str) -> bool:
    """Tells whether a cell is one that such a sheet's header often has."""
    return any(name.fullmatch(plain_name(cell)) for name in (_START, _END, _QUOTE, _OTHER))


def find_roles(sheet: Sheet, text: int | None = None, label: int | None = None) -> Roles | None:
    """The text is the longest column, and an entity is a part of it, with other words around."""
    numbers = sheet.holding(_NUMBER.fullmatch)
    wordy = [index for index in sheet.holding(str.strip) if index not in numbers]
    if len(wordy) < 2 or sheet.holding(schemes.parse_tag):
        return None
    if text is None:
        text = max(wordy, key=lambda index: sum(map(len, sheet.texts(index))))
    texts = sheet.texts(text)
    # A word has parts too, such as its stem, which some tables have a column for.
    if share(" " in t.strip() or (len(t) > 3 and not is_spaced(t)) for t in texts) < 0.5:
        return None
    start, end = sheet.named(_START, numbers), sheet.named(_END, numbers)
    edges = None if start is None or end is None else (start, end)
    if edges and share(map(_may_end_in, texts, sheet.column(edges[1]))) < 0.8:
        return None  # The offsets of tokens in a document that the sheet lacks.

    entities = [i for i in wordy if i not in (text, label) and _quotes(sheet, i, texts)]
    others = [index for index in wordy if index != text and index not in entities]
    named = [index for index in others if sheet.named(_LABEL, [index]) is not None]
    checked = [index for index in named if not PREDICTIONS.search(sheet.names[index])]
    labels = (checked or named or others) if label is None else [label]
    if len(entities) > 1 and (entity := sheet.named(_QUOTE, entities)) is not None:
        entities = [entity]
    if not ((entities or edges) and (labels or entities[1:])):
        return None
    # Rows that are tagged O are those of tokens.
    quotes = sheet.column(entities[0] if entities else text)
    tags = zip(sheet.column(labels[0]), quotes, strict=True) if labels else ()
    is_of_tokens = share(tag == "O" for tag, quote in tags if quote.strip()) > 0.4
    return None if is_of_tokens else Roles(text, labels, entities, edges)


def _quotes(sheet: Sheet, index: int, texts: list[str]) -> bool:
    pairs = [(q.strip(), t) for q, t in zip(sheet.column(index), texts, strict=True) if q.strip()]
    # The tokens of a sentence are parts of it too, but they leave nothing out.
    covered = len(squeezed("".join(quote for quote, _ in pairs)))
    whole = len(squeezed("".join(t for t, _ in itertools.groupby(t for _, t in pairs))))
    is_partial = covered < 0.8 * whole or sheet.named(_QUOTE, [index]) is not None
    return is_partial and share(quote in t and quote != t for quote, t in pairs) >= 0.5


def _may_end_in(text: str, end: str) -> bool:
    return (json_spans.offset(end.strip()) or 0) <= len(text.encode(errors="replace"))


def read(sheet: Sheet, roles: Roles, file: LabelledFile) -> list[Sentence]:
    def listed(columns: Iterable[int]) -> str:
        return ", ".join(sheet.names[index] or f"column {index + 1}" for index in columns)

    if roles.entities[1:]:
        raise UserError(
            f"{file.name} has entities in several columns: {listed(roles.entities)}. Give each "
            "entity a row, under the header text, entity, label."
        )
    if roles.labels[1:]:
        raise UserError(
            f"{file.name} may have its labels in {listed(roles.labels)}. Name one with tag_column=."
        )
    options, diagnostics, label = file.options, file.diagnostics, roles.labels[0]
    diagnostics.text, diagnostics.spans = listed([roles.text]), listed([label])
    is_scored = sheet.named(_SCORE, range(len(sheet.names))) is not None
    if (is_scored or PREDICTIONS.search(sheet.names[label])) and options.tag_column is None:
        times = len(sheet.rows) * (not options.are_predictions)
        diagnostics.note(Notice.SCORED, sheet.rows[0].line, times)
    return offsets.read(_by_text(sheet, roles, file), options, diagnostics, open_ends=True)


def _by_text(sheet: Sheet, roles: Roles, file: LabelledFile) -> list[Marked]:
    """Rows with the same text belong together. One without an entity says that it has none."""
    texts: dict[str, Marked] = {}
    for (line, cells), text in zip(sheet.rows, sheet.texts(roles.text), strict=True):
        place = f"line {line}"
        label, quote = (
            cells[own[0]].strip() if own else "" for own in (roles.labels, roles.entities)
        )
        edges = [cells[index].strip() for index in roles.edges] if roles.edges else ["", ""]
        if not text.strip():
            raise UserError(f"{file.name}, {place}: the row has no text. Fill it in.")
        marked = texts.setdefault(text, Marked(text, [], line, place))
        if not (quote or any(edges)) and label in ("", "O"):
            continue
        start, end = map(json_spans.offset, edges)
        fragments = (
            ((start, end),) if start is not None and end is not None and start <= end else ()
        )
        if not label or not (fragments or (quote and not any(edges))):
            raise UserError(
                f"{file.name}, {place}: the row is no whole span. Give it a label, and the entity "
                "or its start and end. For a text without spans, leave all of them empty."
            )
        marked.marks.append(Mark(fragments, label, place, quote or None))
    return list(texts.values())
