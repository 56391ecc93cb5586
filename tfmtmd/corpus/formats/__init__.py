"""Reads a labelled file in any of the formats.

A format is a module and a line in `READERS`. `table` turns its tags into spans, or `offsets` checks
the spans that it gives.
"""

import dataclasses
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tfmtmd import errors
from tfmtmd.corpus import partial
from tfmtmd.corpus.diagnostics import Diagnostics, ReaderOptions
from tfmtmd.corpus.formats import brat, columns, detection, json_files, segmented, sheets, word_tags
from tfmtmd.corpus.formats.table import Table, name_numbers, read_tagged, read_words
from tfmtmd.errors import UserError
from tfmtmd.io.lines import check_lengths, read_text, split_lines
from tfmtmd.io.records import from_memory
from tfmtmd.text.spans import Sentence


class Reader(NamedTuple):
    """How a format is read and recognised.

    Attributes:
        parse: Turns a file's lines into a table where the format has tags, and else into sentences.
        matches: Tells whether lines, not all blank, are in the format. The first match in `READERS`
            wins. Without it, the format is read if the user or `detection.plain_format` names it.
    """

    parse: Callable[[Sequence[str], ReaderOptions, Diagnostics], Table | list[Sentence]]
    matches: Callable[[Sequence[str], ReaderOptions], bool] | None = None


READERS = {
    "columns": Reader(columns.parse),
    "segmented": Reader(segmented.parse),
    "words": Reader(columns.parse),
    "word_tag": Reader(word_tags.parse),
    "json": Reader(json_files.parse, json_files.matches),
    "doccano": Reader(json_files.parse),
    "brat": Reader(brat.parse, brat.matches),
    "csv": Reader(sheets.parse, sheets.matches),
}
FORMATS = tuple(READERS)

_JSON_ARRAY = re.compile(r"[\s\ufeff]*\[\s*\{")


def read_file(path: str | os.PathLike[str], **options: Any) -> list[Sentence]:
    """Reads a labelled file, and logs how. The keywords are those of `ReaderOptions`."""
    sentences, diagnostics = read(path, ReaderOptions(**options))
    diagnostics.log()
    return sentences


def read(
    path: str | os.PathLike[str], options: ReaderOptions
) -> tuple[list[Sentence], Diagnostics]:
    """Returns a file's sentences and diagnostics of how they were read. Logs nothing."""
    content, diagnostics = open_file(path, options)
    return _sentences(content, options, diagnostics), diagnostics


def read_records(
    records: Sequence[Mapping[str, Any]], options: ReaderOptions, source: str
) -> tuple[list[Sentence], Diagnostics]:
    """Reads dicts in memory as `read` reads them from the lines of a JSON Lines file.

    Offsets count code points, unless the format is `doccano` or the spans' quotes say otherwise.
    Messages start with `source`, and name an example by its index. No sentence has a `line`.
    """
    options = dataclasses.replace(options, format=options.format or "json")
    if options.format not in (known := ("json", "doccano", "words")):
        raise errors.unknown(f"format of {source}", options.format, known)
    diagnostics = Diagnostics(source, str(options.format), in_memory=True)
    objects = [
        from_memory(record, line, diagnostics.place(line), source)
        for line, record in enumerate(records, 1)
    ]
    content = json_files.parse_objects(objects, options, diagnostics)
    sentences = _sentences(_checked(content, options, diagnostics), options, diagnostics)
    return [dataclasses.replace(sentence, line=0) for sentence in sentences], diagnostics


def _sentences(
    content: Table | list[Sentence], options: ReaderOptions, diagnostics: Diagnostics
) -> list[Sentence]:
    if isinstance(content, Table):
        table = name_numbers(content, options.tag_names, diagnostics)
        content = read_tagged(table, diagnostics=diagnostics, may_be_partial=True)
    return partial.set_apart(content, diagnostics)


def open_file(
    path: str | os.PathLike[str], options: ReaderOptions
) -> tuple[Table | list[Sentence], Diagnostics]:
    """Reads as far as a table, where the format has tags, and else to the sentences."""
    if options.format not in (None, *READERS):
        raise errors.unknown("format", options.format, READERS)
    diagnostics = Diagnostics(os.fspath(path), options.format or "")
    lines: list[str] = []
    if options.format == "brat" or (not options.format and brat.is_folder(diagnostics.source)):
        diagnostics.format = "brat"
    else:
        text, diagnostics.encoding, diagnostics.compression = read_text(path, options.encoding)
        lines = split_lines(text)
        if not _JSON_ARRAY.match(text):  # A whole export may be one line. Its objects are limited.
            check_lengths(lines, diagnostics.source)
        del text
    if diagnostics.format in ("", "words"):
        diagnostics.format = _detect(lines, options, diagnostics)
    content = READERS[diagnostics.format].parse(lines, options, diagnostics)
    return _checked(content, options, diagnostics), diagnostics


def _detect(lines: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics) -> str:
    if detection.sample(lines):
        for name, reader in READERS.items():
            if reader.matches and reader.matches(lines, options):
                return name
    return detection.plain_format(lines, options, diagnostics)


def _checked(
    content: Table | list[Sentence], options: ReaderOptions, diagnostics: Diagnostics
) -> Table | list[Sentence]:
    """Refuses an empty source, and applies `format=words`."""
    if not content:
        raise UserError(
            " ".join([f"{diagnostics.source} holds no sentences.", *diagnostics.warnings()])
        )
    if options.format == "words":
        if not isinstance(content, Table):
            raise UserError(
                f"{diagnostics.source} has no tokens to be read as words. Drop format=."
            )
        diagnostics.format, diagnostics.tokens = "words", content.describe(content.token_column)
        content = read_words(content)
    return content
