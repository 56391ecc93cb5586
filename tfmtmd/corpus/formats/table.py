"""Holds sentences of rows, and finds which column holds what."""

import array
import collections
import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfmtmd import errors
from tfmtmd.corpus.diagnostics import Column
from tfmtmd.errors import UserError
from tfmtmd.io.records import plain_name
from tfmtmd.text import schemes
from tfmtmd.text.spans import UNKNOWN

_CONLLU_WIDTH = 10
_CONLLU_POS = 3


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
                "parted by a tab or a space."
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
