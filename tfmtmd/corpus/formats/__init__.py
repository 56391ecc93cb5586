"""Reads a labelled file in any of the formats.

A format is a module and a line in `READERS`. A reader claims only a file that shows signs of its
format, and `unrecognised` refuses what none claims. `tidying` and `table` turn tags into spans,
`offsets` settles the spans that a file gives, and `checks` looks at what came out of either.
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tfmtmd import collector, errors
from tfmtmd.corpus import partial
from tfmtmd.corpus.diagnostics import Diagnostics, ReaderOptions
from tfmtmd.corpus.formats import (
    brat,
    checks,
    columns,
    docbin,
    inline,
    json_files,
    json_records,
    levels,
    parquet,
    pubtator,
    segmented,
    sheets,
    text_rows,
    tidying,
    unrecognised,
    webanno,
    word_tags,
)
from tfmtmd.corpus.formats.base import Content, LabelledFile, Reader
from tfmtmd.corpus.formats.table import Table, read_words
from tfmtmd.errors import UserError
from tfmtmd.io.records import from_memory
from tfmtmd.text.spans import Sentence

# The first that matches a file reads it, so the stricter signs come first.
READERS = {
    "parquet": Reader(parquet.parse, parquet.matches),
    "spacy": Reader(docbin.parse, docbin.matches),
    "brat": Reader(brat.parse, brat.matches),
    "json": Reader(json_files.parse, json_files.matches),
    "doccano": Reader(json_files.parse),
    "webanno": Reader(webanno.parse, webanno.matches),
    "pubtator": Reader(pubtator.parse, pubtator.matches),
    "text_rows": Reader(text_rows.parse, text_rows.matches),
    "csv": Reader(sheets.parse, sheets.matches),
    "inline": Reader(inline.parse, inline.matches),
    "word_tag": Reader(word_tags.parse, word_tags.matches),
    "columns": Reader(columns.parse, columns.matches),
    "segmented": Reader(segmented.parse, segmented.matches),
    "words": Reader(columns.parse),
}
FORMATS = tuple(READERS)


def read_file(path: str | os.PathLike[str], **options: Any) -> list[Sentence]:
    """Reads a labelled file, and logs how. The keywords are those of `ReaderOptions`."""
    sentences, diagnostics = read(path, ReaderOptions(**options))
    diagnostics.log()
    return sentences


def read(
    path: str | os.PathLike[str], options: ReaderOptions
) -> tuple[list[Sentence], Diagnostics]:
    """Returns a file's sentences and diagnostics of how they were read. Logs nothing."""
    with collector.paused():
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
    content = _tidy(json_records.parse(objects, options, diagnostics), options, diagnostics)
    sentences = _sentences(content, options, diagnostics)
    return [dataclasses.replace(sentence, line=0) for sentence in sentences], diagnostics


def open_file(path: str | os.PathLike[str], options: ReaderOptions) -> tuple[Content, Diagnostics]:
    """Reads as far as a table, where the format has tags, and else to the sentences."""
    if options.format not in (None, *READERS):
        raise errors.unknown("format", options.format, READERS)
    file = LabelledFile(path, options)
    diagnostics = file.diagnostics
    if options.format in (None, "words"):
        diagnostics.format = _recognise(file)
    return _tidy(READERS[diagnostics.format].parse(file), options, diagnostics), diagnostics


def _recognise(file: LabelledFile) -> str:
    if file.kind or file.is_folder or file.sample:
        for name, reader in READERS.items():
            if reader.matches and reader.matches(file):
                return name
    raise unrecognised.refusal(file)


def _tidy(content: Content, options: ReaderOptions, diagnostics: Diagnostics) -> Content:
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
        return read_words(tidying.bare_tokens(content, diagnostics))
    if isinstance(content, Table):
        content = tidying.tidy(content, options, diagnostics)
        checks.check_table(content, options, diagnostics)
    return content


def _sentences(
    content: Content, options: ReaderOptions, diagnostics: Diagnostics
) -> list[Sentence]:
    if isinstance(content, Table):
        content = levels.read(content, options, diagnostics)
    checks.check(content, options, diagnostics)
    return partial.set_apart(content, diagnostics)
