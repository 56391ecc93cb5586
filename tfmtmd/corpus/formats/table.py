"""Sentences as rows of tokens and tags, which every format with tags is read into."""

import array
import collections
import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tfmtmd import errors
from tfmtmd.corpus import partial
from tfmtmd.corpus.diagnostics import Column, Diagnostics, Notice
from tfmtmd.errors import UserError
from tfmtmd.io.records import plain_name
from tfmtmd.text import schemes
from tfmtmd.text.spaces import UNSPACED
from tfmtmd.text.spans import UNKNOWN, Sentence, Span, shared_span

_CONLLU_WIDTH = 10
_CONLLU_POS = 3

_LIST = re.compile(r"""\[[\[{"'].*\]$""")


class Row(NamedTuple):
    """The cells of one line, and its number."""

    line: int
    cells: list[str]


class Block:
    """The rows of a sentence, kept without an object for each."""

    __slots__ = ("cells", "lines")

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.lines = array.array("I")
        self.cells: list[list[str]] = []
        for row in rows:
            self.add(*row)

    def add(self, line: int, cells: list[str]) -> None:
        self.lines.append(line)
        self.cells.append(cells)

    def __iter__(self) -> Iterator[Row]:
        return map(Row, self.lines, self.cells)

    def __len__(self) -> int:
        return len(self.lines)


@dataclasses.dataclass(frozen=True)
class Table:
    """Sentences of rows that are all equally wide, from any format that has tags.

    Attributes:
        source: The file's name, for messages.
        blocks: The rows of each sentence.
        numbered: Whether the first column counts each sentence's tokens.
        names: Of the columns, where the file or its format names them.
        tokens: The column of tokens, if it is settled.
        tags: Likewise.
    """

    source: str
    blocks: list[Block]
    numbered: bool = False
    names: tuple[str, ...] = ()
    tokens: int | None = None
    tags: int | None = None

    def __post_init__(self) -> None:
        if not self.blocks:
            raise UserError(f"{self.source} holds no sentences.")

    @property
    def width(self) -> int:
        return len(self.blocks[0].cells[0])

    @property
    def token_column(self) -> int:
        return int(self.numbered) if self.tokens is None else self.tokens

    @property
    def is_conllu(self) -> bool:
        return self.numbered and self.width == _CONLLU_WIDTH

    def choose(self, tokens: Column, tags: Column) -> "Table":
        """Returns the table with these columns settled."""
        return dataclasses.replace(
            self, tokens=self._index(tokens, self.tokens), tags=self._index(tags, self.tags)
        )

    def _index(self, column: Column, default: int | None) -> int | None:
        if column is None:
            return default
        if isinstance(column, int):
            self._check(column)
            return column
        if not self.names:
            raise UserError(
                f"{self.source} has no header with {column!r}. Give the column's number."
            )
        if plain_name(column) not in (names := list(map(plain_name, self.names))):
            raise errors.unknown(f"column of {self.source}", column, self.names)
        return names.index(plain_name(column))

    def _check(self, index: int) -> None:
        if not -self.width <= index < self.width:
            raise UserError(
                f"{self.source} has {self.width} column(s), so column {index + 1} cannot be read."
            )

    def describe(self, index: int) -> str:
        """Names a column for a message."""
        name = self.names[index] if self.names else ""
        return f"column {index % self.width + 1}" + (f" ({name})" if name else "")

    def column(self, index: int) -> list[list[str]]:
        """Returns one column, a list for each sentence. No cell of it may be empty."""
        self._check(index)
        column = [[cells[index] for cells in block.cells] for block in self.blocks]
        for block, cells in zip(self.blocks, column, strict=True):
            if "" in cells:
                raise UserError(
                    f"{self.source}, line {block.lines[cells.index('')]}: "
                    f"{self.describe(index)} is empty. Fill it in or remove the row."
                )
        return column

    def find_tag_column(self) -> int:
        """Returns the last column of span tags, else CoNLL-U's part of speech, else the last."""
        if self.tags is not None:
            return self.tags
        if self.width < 2:
            raise UserError(
                f"{self.source} has one column. Each row needs a token and its tag, "
                "separated by a tab or a space."
            )
        tagged = [index for index in range(self.width) if self.holds_tags(index)]
        if tagged and tagged[-1] > self.numbered:
            return tagged[-1]
        if tagged:
            raise UserError(
                f"{self.source} has its tags in column {tagged[-1] + 1}, where the tokens should "
                "be. Name both with token_column= and tag_column= in --dataset."
            )
        return _CONLLU_POS if self.is_conllu else self.width - 1

    def holds_tags(self, index: int) -> bool:
        """Tells whether most cells of a column, but for `?`, are span tags."""
        counts = collections.Counter(row[index] for block in self.blocks for row in block.cells)
        del counts[UNKNOWN]
        return 2 * sum(n for cell, n in counts.items() if schemes.parse_tag(cell)) > counts.total()


def usual_width(widths: collections.Counter[int]) -> int:
    """Returns the number of cells that most rows have; of equals, the largest."""
    return max(widths, key=lambda width: (widths[width], width))


def holds_characters(sequences: Sequence[Sequence[str]]) -> bool:
    """Tells whether the tokens are characters. One in a hundred may be longer, as emoji are."""
    longer = sum(len(token) > 1 for tokens in sequences for token in tokens)
    return 100 * longer <= sum(map(len, sequences))


def join_tokens(
    tokens: Sequence[str], spans: Sequence[Span], *, characters: bool, line: int = 0
) -> Sentence:
    """Makes a sentence of tokens, and of spans whose offsets count them.

    Characters are run together. Words get a space between them, except beside a script that is
    written without spaces, and between two single characters in a sentence mostly of such a script.
    """
    unspaced = not characters and 3 * sum(bool(UNSPACED.match(t)) for t in tokens) > len(tokens)
    text = previous = ""
    offsets = []
    for token in tokens:
        if previous and not characters and _needs_space(previous, token, unspaced):
            text += " "
        offsets.append((len(text), len(text) + len(token)))
        text += token
        previous = token
    moved = tuple(shared_span(offsets[s.start][0], offsets[s.end - 1][1], s.label) for s in spans)
    return Sentence(text, moved, () if characters else tuple(offsets), line)


def _needs_space(left: str, right: str, unspaced: bool) -> bool:
    if unspaced and len(left) == len(right) == 1:
        return False
    return not any(side.isspace() or UNSPACED.match(side) for side in (left[-1], right[0]))


def read_tagged(
    table: Table,
    *,
    scheme: schemes.Scheme | None = None,
    strict: bool = False,
    diagnostics: Diagnostics | None = None,
    may_be_partial: bool = False,
) -> list[Sentence]:
    """Reads the spans that a column of tags marks.

    Args:
        table: The file's rows. `Table.choose` names other columns than the usual ones.
        scheme: By default recognised from the tags.
        strict: Leave out spans that break the scheme, where conlleval would repair them.
        diagnostics: Is told how the table was read. Without one, that is logged.
        may_be_partial: Whether `?` may occur among span tags, for unknown.
    """
    token_column, tag_column = table.token_column, table.find_tag_column()
    tags, tokens = table.column(tag_column), table.column(token_column)
    scheme = scheme or schemes.detect_scheme(tags)
    distinct = {tag for its_tags in tags for tag in its_tags}
    _check_tags(distinct, table.source)
    has_unknown = partial.marks_unknown(distinct, scheme)
    refused = {UNKNOWN} if has_unknown and not may_be_partial else set()
    characters = holds_characters(tokens)

    sentences = []
    told = diagnostics or Diagnostics(table.source)
    told.tokens, told.tags = table.describe(token_column), table.describe(tag_column)
    told.scheme = scheme.value
    for block, its_tokens, its_tags in zip(table.blocks, tokens, tags, strict=True):
        if misfits := schemes.misfits(its_tags, scheme) | refused.intersection(its_tags):
            row = next(row for row in block if row.cells[tag_column] in misfits)
            raise UserError(
                f"{table.source}, {told.place(row.line)}: {row.cells[tag_column]!r} is not a "
                f"{scheme.value} tag like the others. Write O, or a tag such as B-PER."
            )
        spans, repairs = schemes.tags_to_spans(its_tags, scheme)
        for span in repairs:
            told.note(
                Notice.ILL_FORMED_STRICT if strict else Notice.ILL_FORMED, block.lines[span.start]
            )
        if strict:
            spans = sorted(set(spans) - set(repairs))
        sentence = join_tokens(its_tokens, spans, characters=characters, line=block.lines[0])
        if has_unknown and may_be_partial:
            edges = schemes.open_edges(its_tags, spans, scheme)
            sentence = partial.with_open_edges(sentence, *edges)
        sentences.append(sentence)
    if diagnostics is None:
        told.log()
    return sentences


def name_numbers(table: Table, names: Mapping[str, str], diagnostics: Diagnostics) -> Table:
    """Returns the table with `names`, if any are given, for tags that are all numbers."""
    if not names:
        return table
    column = table.find_tag_column()
    if not _are_numbers({tag for tags in table.column(column) for tag in tags}):
        return table
    names = {UNKNOWN: UNKNOWN, **names}

    def named(row: Row) -> Row:
        cells = row.cells.copy()
        if (number := cells[column]) not in names:
            raise UserError(
                f"{table.source}, {diagnostics.place(row.line)}: the tag {number} has no name. "
                f"Add one to relabel=, such as {number}:B-PER or {number}:O."
            )
        cells[column] = names[number]
        return Row(row.line, cells)

    diagnostics.has_numbers = True
    blocks = [Block(map(named, block)) for block in table.blocks]
    return dataclasses.replace(table, blocks=blocks, tags=column)


def _are_numbers(tags: set[str]) -> bool:
    return tags != {UNKNOWN} and all(tag.isdecimal() for tag in tags - {UNKNOWN})


def _check_tags(tags: set[str], source: str) -> None:
    """Refuses what would pass as bare labels, and train a model that means nothing."""
    if _are_numbers(tags):
        raise UserError(
            f"{source} has numbers for tags. Write their names, such as O and B-PER, or give them "
            "in --dataset, as in relabel=0:O,1:B-PER,2:I-PER."
        )
    for tag in sorted(tags):
        if (" " in tag and all(map(schemes.parse_tag, tag.split()))) or _LIST.match(tag):
            raise UserError(
                f"{source} has several tags in one cell: {tag[:40]!r}. Give each token a row."
            )


def read_words(table: Table) -> list[Sentence]:
    """Reads the tokens alone, as a segmentation."""
    tokens = table.column(table.token_column)
    return [
        Sentence.from_words(words, block.lines[0])
        for block, words in zip(table.blocks, tokens, strict=True)
    ]
