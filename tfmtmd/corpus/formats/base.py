"""What every reader is given, and what it must offer."""

import functools
import os
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from tfmtmd.corpus.diagnostics import Diagnostics, ReaderOptions
from tfmtmd.corpus.formats.table import Table
from tfmtmd.errors import UserError
from tfmtmd.io import compression, signatures
from tfmtmd.io.decoding import choose_encoding
from tfmtmd.io.files import locate
from tfmtmd.io.lines import check_lengths, split_lines, to_text
from tfmtmd.io.workbooks import workbook_lines
from tfmtmd.text.spans import Sentence

Content = Table | list[Sentence]
"""A table where the format has tags, and else the sentences."""

_SAMPLED_LINES = 5000


class LabelledFile:
    """A file or a folder, read once and only as far as a reader asks.

    Attributes:
        name: Its path, as the user gave it.
        options: What the user has said of it.
        diagnostics: Is told how it is read.
    """

    def __init__(self, path: str | os.PathLike[str], options: ReaderOptions) -> None:
        self.name, self.options = os.fspath(path), options
        self.diagnostics = Diagnostics(self.name, options.format or "")

    @functools.cached_property
    def is_folder(self) -> bool:
        return isinstance(place := locate(self.name), Path) and os.path.isdir(place)

    @functools.cached_property
    def data(self) -> bytes:
        """Its content, unpacked. That of a text file is let go once it has `lines`."""
        readable = ("xlsx", "parquet", "spacy")
        data, self.diagnostics.compression = compression.read_whole(self.name, readable)
        return data

    @functools.cached_property
    def kind(self) -> str:
        """One of the binary kinds of `signatures`; "" for text."""
        return "" if self.is_folder else signatures.kind_of(self.data[: signatures.HEAD_BYTES])

    @functools.cached_property
    def lines(self) -> list[str]:
        """Those of a workbook are its rows, tab-separated."""
        if self.kind == "xlsx":
            self.diagnostics.encoding = self.kind
            return workbook_lines(self.data, self.name)
        if self.kind:
            raise UserError(f"{self.name} is a {self.kind} file, and not text. Drop format=.")
        self.diagnostics.encoding = encoding = choose_encoding(self.data, self.options.encoding)
        lines = split_lines(to_text(vars(self).pop("data"), encoding, self.name))
        # A whole export may be one line. Its objects are limited.
        if not next(filter(str.strip, lines), "").lstrip().startswith(("[{", "[[", "[ {")):
            check_lengths(lines, self.name)
        return lines

    @functools.cached_property
    def sample(self) -> list[str]:
        """The early lines that are not blank, and not comments unless all are."""
        filled = [line for line in self.lines[:_SAMPLED_LINES] if line.strip(" \t")]
        filled = filled or [line for line in self.lines if line.strip(" \t")][:_SAMPLED_LINES]
        return [line for line in filled if not line.startswith(("#", "-DOCSTART-"))] or filled


class Reader(NamedTuple):
    """How a format is read and recognised.

    Attributes:
        parse: Reads a file, or raises a `UserError`.
        matches: Tells whether a file shows signs of the format. Without it, the user must name it.
    """

    parse: Callable[[LabelledFile], Content]
    matches: Callable[[LabelledFile], bool] | None = None


def share(findings: Iterable[object]) -> float:
    """Returns the fraction that is true; 0 if there are none."""
    return statistics.fmean(list(map(bool, findings)) or [0])
