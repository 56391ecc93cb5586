"""Reads a labelled file in any of the formats."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus import partial
from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import brat, columns, conllu, json_files, sheets, word_tags
from tfmtmd.corpus.formats.column_files import parse_table
from tfmtmd.corpus.formats.detection import detect_format
from tfmtmd.corpus.formats.table import Table
from tfmtmd.errors import UserError
from tfmtmd.io.lines import check_lengths, read_text, split_lines
from tfmtmd.io.records import from_memory
from tfmtmd.text.spans import Sentence

FORMATS = ("columns", "segmented", "words", "word_tag", "csv", "json", "doccano", "brat")

_JSON_ARRAY = re.compile(r"[\s\ufeff]*\[\s*\{")
_QUOTED = re.compile(r'"(?:.*"".*|.*[,;].*)"')


def read_file(path: str | os.PathLike[str], **options: Any) -> list[Sentence]:
    """Reads a labelled file, and logs how. The keywords are those of `ReaderOptions`."""
    sentences, diagnostics = read(path, ReaderOptions(**options))
    diagnostics.log()
    return sentences


def read(
    path: str | os.PathLike[str], options: ReaderOptions
) -> tuple[list[Sentence], Diagnostics]:
    """Returns a file's sentences and an account of how they were read. Logs nothing."""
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
        table = columns.name_numbers(content, options.tag_names, diagnostics)
        content = columns.read_tagged(table, diagnostics=diagnostics, may_be_partial=True)
    return partial.set_apart(content, diagnostics)


def open_file(
    path: str | os.PathLike[str], options: ReaderOptions
) -> tuple[Table | list[Sentence], Diagnostics]:
    """Reads as far as a table, where the format has tags, and else to the sentences."""
    if options.format not in (None, *FORMATS):
        raise errors.unknown("format", options.format, FORMATS)
    diagnostics = Diagnostics(os.fspath(path), options.format or "")
    lines: list[str] = []
    if options.format == "brat" or (not options.format and brat.is_folder(diagnostics.source)):
        diagnostics.format = "brat"
    else:
        lines = _read_lines(options, diagnostics)
    if diagnostics.format in ("", "words"):
        diagnostics.format = detect_format(lines, options, diagnostics)
    return _checked(_parse(lines, options, diagnostics), options, diagnostics), diagnostics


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
        content = columns.read_words(content)
    return content


def _read_lines(options: ReaderOptions, diagnostics: Diagnostics) -> list[str]:
    text, diagnostics.encoding, diagnostics.compression = read_text(
        diagnostics.source, options.encoding
    )
    lines = split_lines(text)
    if not _JSON_ARRAY.match(text):  # A whole export may be one line. Its objects are limited.
        check_lengths(lines, diagnostics.source)
    return lines


def _parse(
    lines: Sequence[str], options: ReaderOptions, diagnostics: Diagnostics
) -> Table | list[Sentence]:
    match diagnostics.format:
        case "brat":
            return brat.read(options.encoding, diagnostics)
        case "json" | "doccano":
            return json_files.parse(lines, options, diagnostics)
        case "csv":
            return sheets.parse(lines, options, diagnostics)
        case "word_tag":
            return word_tags.parse(lines, diagnostics).choose(
                options.token_column, options.tag_column
            )
        case "segmented":
            return read_segmentation(lines, diagnostics.source)
    table = parse_table(lines, diagnostics.source)
    if table.is_conllu and options.format != "words":
        table = conllu.with_names(table, options.tag_column, diagnostics)
    table = table.choose(options.token_column, options.tag_column)
    if not options.format and any(line.startswith('"') or '\t"' in line for line in lines):
        for block, tokens in zip(table.blocks, table.column(table.token_column), strict=True):
            for line, token in zip(block.lines, tokens, strict=True):
                diagnostics.note(Notice.QUOTED, line, bool(_QUOTED.fullmatch(token[:200])))
    return table


def read_segmentation(
    lines: Sequence[str], source: str, format: str = "segmented", token_column: int | None = None
) -> list[Sentence]:
    """Reads a sentence a line with its words parted by spaces, or (`words`) a word a row."""
    if format == "words":
        return columns.read_words(parse_table(lines, source).choose(token_column, None))
    numbered = ((number, word_tags.ITEM.findall(line)) for number, line in enumerate(lines, 1))
    sentences = [Sentence.from_words(words, number) for number, words in numbered if words]
    if not sentences:
        raise UserError(f"{source} holds no sentences.")
    return sentences
