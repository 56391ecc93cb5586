"""Reads a labelled file in any of the formats."""

import os
import re
from collections.abc import Sequence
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
from tfmtmd.text.spans import Sentence

FORMATS = ("columns", "segmented", "words", "word_tag", "csv", "json", "doccano", "brat")

_JSON_ARRAY = re.compile(r"[\s\ufeff]*\[\s*\{")
_QUOTED = re.compile(r'"(?:.*"".*|.*[,;].*)"')


def read_file(path: str | os.PathLike[str], **choices: Any) -> list[Sentence]:
    """Reads a labelled file, and logs how. The keywords are those of `ReaderOptions`."""
    sentences, diagnostics = read(path, ReaderOptions(**choices))
    diagnostics.log()
    return sentences


def read(
    path: str | os.PathLike[str], choices: ReaderOptions
) -> tuple[list[Sentence], Diagnostics]:
    """Returns a file's sentences and an account of how they were read. Logs nothing."""
    content, diagnostics = open_file(path, choices)
    if isinstance(content, Table):
        table = columns.name_numbers(content, choices.tag_names, diagnostics)
        content = columns.read_tagged(table, diagnostics=diagnostics, may_be_partial=True)
    return partial.set_apart(content, diagnostics), diagnostics


def open_file(
    path: str | os.PathLike[str], choices: ReaderOptions
) -> tuple[Table | list[Sentence], Diagnostics]:
    """Reads as far as a table, where the format has tags, and else to the sentences."""
    if choices.format not in (None, *FORMATS):
        raise errors.unknown("format", choices.format, FORMATS)
    diagnostics = Diagnostics(os.fspath(path), choices.format or "")
    lines: list[str] = []
    if choices.format == "brat" or (not choices.format and brat.is_folder(diagnostics.source)):
        diagnostics.format = "brat"
    else:
        lines = _read_lines(choices, diagnostics)
    if diagnostics.format in ("", "words"):
        diagnostics.format = detect_format(lines, choices, diagnostics)

    content = _parse(lines, choices, diagnostics)
    if not content:
        raise UserError(
            " ".join([f"{diagnostics.source} holds no sentences.", *diagnostics.warnings()])
        )
    if choices.format == "words":
        if not isinstance(content, Table):
            raise UserError(
                f"{diagnostics.source} has no tokens to be read as words. Drop format=."
            )
        diagnostics.format, diagnostics.tokens = "words", content.describe(content.token_column)
        content = columns.read_words(content)
    return content, diagnostics


def _read_lines(choices: ReaderOptions, diagnostics: Diagnostics) -> list[str]:
    text, diagnostics.encoding, diagnostics.compression = read_text(
        diagnostics.source, choices.encoding
    )
    lines = split_lines(text)
    if not _JSON_ARRAY.match(text):  # A whole export may be one line. Its objects are limited.
        check_lengths(lines, diagnostics.source)
    return lines


def _parse(
    lines: Sequence[str], choices: ReaderOptions, diagnostics: Diagnostics
) -> Table | list[Sentence]:
    match diagnostics.format:
        case "brat":
            return brat.read(choices.encoding, diagnostics)
        case "json" | "doccano":
            return json_files.parse(lines, choices, diagnostics)
        case "csv":
            return sheets.parse(lines, choices, diagnostics)
        case "word_tag":
            return word_tags.parse(lines, diagnostics).choose(
                choices.token_column, choices.tag_column
            )
        case "segmented":
            return read_segmentation(lines, diagnostics.source)
    table = parse_table(lines, diagnostics.source)
    if table.is_conllu and choices.format != "words":
        table = conllu.with_names(table, choices.tag_column, diagnostics)
    table = table.choose(choices.token_column, choices.tag_column)
    if not choices.format and any(line.startswith('"') or '\t"' in line for line in lines):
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
