"""Sentences as rows of tokens and tags, which every format with tags is read into."""

import array
import collections
import dataclasses
import itertools
import operator
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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

# What files have for O or for ?, and so says nothing of a column.
_BLANKS = (UNKNOWN, "", "_", "-", "0")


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
    _counts: dict[int, collections.Counter[str]] = dataclasses.field(
        default_factory=dict, init=False, repr=False, compare=False
    )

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
        chosen = dataclasses.replace(
            self, tokens=self._index(tokens, self.tokens), tags=self._index(tags, self.tags)
        )
        object.__setattr__(chosen, "_counts", self._counts)
        return chosen

    def counts(self, index: int) -> collections.Counter[str]:
        """Returns how often a column has each of its cells."""
        if (index := index % self.width) not in self._counts:
            cells = (row[index] for block in self.blocks for row in block.cells)
            self._counts[index] = collections.Counter(cells)
        return self._counts[index]

    def first_line(self, index: int, wanted: Collection[str]) -> int:
        """Returns the first line on which a column has one of the `wanted` cells."""
        return next(row.line for rows in self.blocks for row in rows if row.cells[index] in wanted)

    def replaced(self, index: int, cells: Mapping[str, str]) -> "Table":
        """Returns the table with some `cells` of a column spelt anew."""

        def changed(row: Row) -> Row:
            own = row.cells.copy()
            own[index] = cells.get(own[index], own[index])
            return Row(row.line, own)

        return dataclasses.replace(self, blocks=[Block(map(changed, b)) for b in self.blocks])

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
        tagged = next((i for i in reversed(range(self.width)) if self.holds_tags(i)), None)
        if tagged is not None and tagged > self.numbered:
            return tagged
        if tagged is not None:
            raise UserError(
                f"{self.source} has its tags in column {tagged + 1}, where the tokens should "
                "be. Name both with token_column= and tag_column= in --dataset."
            )
        return _CONLLU_POS if self.is_conllu else self.width - 1

    def holds_tags(self, index: int) -> bool:
        """Tells whether most cells of a column that say anything are span tags."""
        counts = self.counts(index)
        tagged = sum(n for cell, n in counts.items() if schemes.parse_tag(cell))
        return 2 * tagged > counts.total() - sum(counts[cell] for cell in _BLANKS)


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
    text = ("" if characters else " ").join(tokens)
    if characters or (text.isascii() and text.split() == list(tokens)):
        gaps = [not characters] * len(tokens)  # By far the commonest cases.
    else:
        unspaced = 3 * sum(bool(UNSPACED.match(t)) for t in tokens) > len(tokens)
        gaps = [*(_needs_space(*pair, unspaced) for pair in itertools.pairwise(tokens)), False]
        text = "".join(token + " " * gap for token, gap in zip(tokens, gaps, strict=False))
    starts = itertools.accumulate(map(operator.add, map(len, tokens), gaps), initial=0)
    offsets = [(start, start + len(token)) for start, token in zip(starts, tokens, strict=False)]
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
    has_unknown = partial.marks_unknown(set(table.counts(tag_column)), scheme)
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


def read_words(table: Table) -> list[Sentence]:
    """Reads the tokens alone, as a segmentation."""
    tokens = table.column(table.token_column)
    return [
        Sentence.from_words(words, block.lines[0])
        for block, words in zip(table.blocks, tokens, strict=True)
    ]
