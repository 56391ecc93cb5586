"""Reads WebAnno TSV 3, which INCEpTION writes too: a token a row, and a column for each feature."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfmtmd.corpus.diagnostics import Notice
from tfmtmd.corpus.formats import offsets
from tfmtmd.corpus.formats.base import LabelledFile, share
from tfmtmd.corpus.formats.counting import UTF16, Mark, Marked
from tfmtmd.corpus.formats.table import Block, Table
from tfmtmd.errors import UserError
from tfmtmd.text import schemes
from tfmtmd.text.spans import Sentence

_ROW = re.compile(
    r"(?P<sentence>\d+)-\d+(?P<part>\.\d+)?\t(?P<start>\d{1,12})-(?P<end>\d{1,12})\t.+"
)
_LAYER = re.compile(r"#T_(SP|CH|RL)=(?:[^|]*\.)?([^|]*)\|?(.*)")
# Stacked annotations are parted by |, and one of several tokens has a number in brackets.
_VALUE = re.compile(r"(?P<label>(?:\\.|[^\\|\[])+)(?:\[(?P<id>\d+)\])?")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}
_FIXED = ("token number", "offsets", "token")
_WIDEST_GAP = 1000


class _Token(NamedTuple):
    """A row. A `part` of a token has a row where a span starts or ends inside that."""

    line: int
    start: int
    end: int
    is_part: bool
    cells: list[str]


def matches(file: LabelledFile) -> bool:
    """Rows like these that have span tags are columns."""
    rows = [line.rstrip("\t").split("\t") for line in file.sample if _ROW.fullmatch(line)]
    if file.lines[0].startswith("#FORMAT=WebAnno TSV 3"):
        return True
    return (
        2 * len(rows) > len(file.sample)
        and share(any(map(schemes.parse_tag, r[3:])) for r in rows) < 0.5
    )


def parse(file: LabelledFile) -> list[Sentence]:
    sentences = list(_sentences(file))
    if not sentences:
        return []
    column = _column(file, [token for _, tokens in sentences for token in tokens])
    texts = [_marked(text, tokens, column, file) for text, tokens in sentences]
    return [
        offsets.settle(each, file.diagnostics, file.options.depth, (UTF16, UTF16)) for each in texts
    ]


def _sentences(file: LabelledFile) -> Iterator[tuple[str, list[_Token]]]:
    """Yields each sentence's rows, with the text that stands above them, if any does."""
    above, text, tokens, number = list[str](), "", list[_Token](), ""
    for index, line in enumerate(file.lines, 1):
        if line.startswith("#") or not line.strip():
            above += [_unescaped(line.removeprefix("#Text="))] * line.startswith("#Text=")
            number = "" if line.startswith("#Text=") else number
            continue
        if not (row := _ROW.fullmatch(line)) or int(row["start"]) > int(row["end"]):
            raise UserError(
                f"{file.name}, line {index}: {line[:60]!r} is not a row of WebAnno TSV 3, such as "
                "1-1, 0-4, Oslo and LOC with tabs between them. Export the document again."
            )
        if row["sentence"] != number:
            yield from [(text, tokens)] * bool(tokens)
            above, text, tokens, number = [], "\n".join(above), [], row["sentence"]
        cells = line.rstrip("\t").split("\t")
        tokens.append(_Token(index, int(row["start"]), int(row["end"]), bool(row["part"]), cells))
    yield from [(text, tokens)] * bool(tokens)


def _names(lines: Sequence[str]) -> list[str]:
    """Names the columns of the layers of spans, which come first, as `Layer.feature`."""
    layers = [layer for line in lines[:100] if (layer := _LAYER.match(line)) and layer[1] == "SP"]
    own = (f"{layer[2]}.{feature}" for layer in layers for feature in layer[3].strip().split("|"))
    return [*_FIXED, *own]


def _column(file: LabelledFile, tokens: Sequence[_Token]) -> int:
    """Takes the column that is named, or that of named entities, or the only one with labels."""
    names, width = _names(file.lines), min(len(token.cells) for token in tokens)
    own = (
        names[:width]
        if len(names) > len(_FIXED)
        else [*_FIXED[:width], *[""] * (width - len(_FIXED))]
    )
    row = Block()
    row.add(1, own)
    table = Table(file.name, [row], names=tuple(own)).choose(None, file.options.tag_column)
    features = range(len(_FIXED), len(own))
    filled = [i for i in features if any(label for t in tokens for label, _ in _values(t.cells[i]))]
    usual = [i for i in features if own[i] == "NamedEntity.value" and (i in filled or not filled)]
    choices = [table.tags] if table.tags is not None else usual or filled or [*features[-1:]]
    if len(choices) != 1:
        listed = ", ".join(map(table.describe, choices)) or "no column"
        raise UserError(
            f"{file.name} has labels in {listed}. Export one layer of spans with a feature for "
            "their type, or name its column with tag_column=."
        )
    file.diagnostics.spans = table.describe(choices[0])
    return choices[0]


def _values(cell: str) -> list[tuple[str, str]]:
    """Returns each annotation's label, which is empty if it has none, and its number."""
    values = [] if cell == "_" else _VALUE.findall(cell)
    return [("" if label == "*" else _unescaped(label).strip(), id) for label, id in values]


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text)


def _marked(text: str, tokens: Sequence[_Token], column: int, file: LabelledFile) -> Marked:
    """Offsets count UTF-16 from the start of the document."""
    first = tokens[0].start
    spans: dict[object, Mark] = {}
    for token in tokens:
        if not first <= token.start <= token.end <= tokens[0].end + _WIDEST_GAP * len(tokens):
            raise UserError(
                f"{file.name}, line {token.line}: the offsets lie outside their sentence. Export "
                "the document again."
            )
        for label, id in _values(token.cells[column]):
            new = Mark(((token.start - first, token.end - first),), label, f"line {token.line}")
            mark = spans.setdefault(id or new, new)
            (start, end), own = mark.fragments[0], new.fragments[0]
            spans[id or new] = mark._replace(fragments=((min(start, own[0]), max(end, own[1])),))
    for mark in spans.values():
        file.diagnostics.note(Notice.NOT_A_SPAN, mark.place, not mark.label)
    marks = [mark for mark in spans.values() if mark.label]
    return Marked(_text(text, tokens, file), marks, tokens[0].line, f"line {tokens[0].line}")


def _text(given: str, tokens: Sequence[_Token], file: LabelledFile) -> str:
    """Returns the `given` text if the tokens fit it, and else puts spaces between them."""
    first, built = tokens[0].start, bytearray()
    for token in (token for token in tokens if not token.is_part):
        spelt = _unescaped(token.cells[2]).encode("utf-16-le")
        if len(spelt) != 2 * (token.end - token.start) or len(built) > 2 * (token.start - first):
            raise UserError(
                f"{file.name}, line {token.line}: {token.cells[2][:40]!r} does not fit the offsets "
                f"{token.cells[1]}. Export the document again, and do not edit its tokens."
            )
        built += " ".encode("utf-16-le") * (token.start - first - len(built) // 2) + spelt
    text = built.decode("utf-16-le")
    return given if re.sub(r"\s", " ", given).rstrip() == re.sub(r"\s", " ", text) else text
