"""Reads lines and rows from a file or a pipe as they arrive.

Each reader yields what one read completes: much from a file, and one line from a terminal. A bad
line or row comes as a `UserError` in its place, so that the caller may go on.
"""

import collections
import csv
import io
import itertools
import logging
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tfmtmd.errors import UserError
from tfmtmd.io import compression, decoding, signatures

_log = logging.getLogger(__name__)

LONGEST_TEXT = 50_000_000
ADVICE = "Save it as UTF-8, or name its encoding with --encoding=NAME."

_BYTES_PER_READ = 1 << 19
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


class Line(NamedTuple):
    """A line with its end. `fault` tells what is wrong with its bytes, if anything is."""

    number: int
    text: str
    fault: UserError | None = None


class Row(NamedTuple):
    """The cells of a row, and the line on which it starts."""

    number: int
    cells: list[str]


def content(
    stream: io.BufferedIOBase,
    name: str,
    progress: compression.Progress,
    readable: Collection[str] = (),
) -> tuple[bytes, Iterator[bytes]]:
    """Returns the start of a stream's content, and all of it, unpacked. Waits for one read only."""

    def reads() -> Iterator[bytes]:
        while data := stream.read1(_BYTES_PER_READ):
            progress(len(data))
            yield data

    head, chunks = compression.peek(reads(), 1, whole=True)
    if re.match(b"|".join(signatures.COMPRESSIONS.values()), head):
        return compression.peek(compression.unpack(chunks, name)[1], 1, whole=True)
    signatures.check(head[: signatures.HEAD_BYTES], name, readable)
    return head, chunks


def line_groups(
    chunks: Iterator[bytes], name: str, encoding: str, ends_at_cr: bool = False
) -> Iterator[list[Line]]:
    """Cuts at LF, as `wc -l` counts. All lines before one that is too long are yielded."""
    pending: list[str] = []
    count = length = 0

    def numbered(texts: list[str]) -> list[Line]:
        lines = list(map(Line, itertools.count(count + 1), texts))
        if _STRAY_BYTE.search("".join(texts)):
            for index, (number, text, _) in enumerate(lines):
                if _STRAY_BYTE.search(text):
                    fault = UserError(f"{name}, line {number}: not valid {encoding}. {ADVICE}")
                    lines[index] = Line(number, text, fault)
        return lines

    for text in decoding.decode_verbatim(chunks, name, encoding, ADVICE, raw=True):
        text = text if count or pending else text.removeprefix("\ufeff")
        ended = io.StringIO(text, newline="" if ends_at_cr else "\n").readlines()
        is_open = ended and not text.endswith(("\n", "\r") if ends_at_cr else "\n")
        rest = ended.pop() if is_open else ""
        length += len(ended[0].rstrip("\n") if ended else rest)
        if length > LONGEST_TEXT:
            raise UserError(
                f"{name}, line {count + 1}: over {LONGEST_TEXT:,} characters. Give each text a "
                "line of its own, ended by LF or CRLF."
            )
        if ended:
            ended[0] = "".join(pending) + ended[0]
            yield numbered(ended)
            pending, count, length = [], count + len(ended), len(rest)
        pending.append(rest)
    if last := "".join(pending):
        yield numbered([last])


class RowReader:
    """Cuts lines into rows of `width` cells, as a spreadsheet does.

    Between tabs, quotes are often plain text. So there a line with the right number of tabs is
    taken as it stands, unless its quotes make a whole row that swallows no other such line.
    """

    def __init__(
        self, groups: Iterator[list[Line]], name: str, delimiter: str, width: int, spaced: bool
    ) -> None:
        self._groups, self._name, self._delimiter, self._width = groups, name, delimiter, width
        self._spaced = spaced  # Whether a space follows each delimiter.
        self._pending, self._has_overruled = collections.deque[Line](), False

    def __iter__(self) -> Iterator[list[Row | UserError]]:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))
        while self._fill():
            rows, last = [], self._pending[-1].number
            while self._pending and self._pending[0].number <= last:
                if (line := self._pending.popleft()).text.strip("\r\n "):
                    rows.append(self._row(line))
            yield rows

    def _fill(self) -> bool:
        while not self._pending and (group := next(self._groups, None)) is not None:
            self._pending += group
        return bool(self._pending)

    def _row(self, line: Line) -> Row | UserError:
        plain, taken = line.text.rstrip("\r\n").split(self._delimiter), [line]
        if '"' not in line.text and not self._spaced:
            return line.fault or Row(line.number, plain)
        try:
            cells, problem = self._quoted(taken), None
        except csv.Error as error:
            cells, problem = [], error
        if self._is_whole(line) and (len(cells) != self._width or self._swallows(taken[1:])):
            if len(cells) == self._width and not self._has_overruled:
                self._has_overruled = True
                _log.warning(
                    "%s, line %d: a quote is taken as plain text, since the lines after it are "
                    "rows of their own. If they are all one cell, save the table as CSV.",
                    *(self._name, line.number),
                )
            cells, problem = plain, None
        elif not problem:
            return next((each.fault for each in taken if each.fault), Row(line.number, cells))
        self._pending.extendleft(reversed(taken[1:]))
        if problem:
            return UserError(
                f"{self._name}, line {line.number}: the quotes of this row do not pair up "
                f'({problem}). Put double quotes around the whole text, and write one in it as "".'
            )
        return line.fault or Row(line.number, cells)

    def _is_whole(self, line: Line) -> bool:
        return self._delimiter == "\t" and line.text.count("\t") == self._width - 1

    def _swallows(self, lines: list[Line]) -> bool:
        return self._width > 1 and any(map(self._is_whole, lines))

    def _quoted(self, taken: list[Line]) -> list[str]:
        """Reads the row that starts with the line in `taken`, and adds its other lines to that."""

        def lines() -> Iterator[str]:
            yield taken[0].text
            while self._fill():
                taken.append(self._pending.popleft())
                yield taken[-1].text

        return next(
            csv.reader(
                lines(), delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True
            )
        )
