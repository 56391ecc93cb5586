"""Reads column files: a token a row, a blank line after each sentence."""

import dataclasses
import re
from collections.abc import Mapping, Sequence

from tfmtmd.corpus import partial
from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.corpus.formats.table import Block, Row, Table
from tfmtmd.errors import UserError
from tfmtmd.text import schemes
from tfmtmd.text.spaces import UNSPACED
from tfmtmd.text.spans import UNKNOWN, Sentence, Span, shared_span

"""Matches a character of a script that is written without spaces between words."""
_LIST = re.compile(r"""\[[\[{"'].*\]$""")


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
    token_column: int | None = None,
    tag_column: int | None = None,
    *,
    scheme: schemes.Scheme | None = None,
    strict: bool = False,
    diagnostics: Diagnostics | None = None,
    may_be_partial: bool = False,
) -> list[Sentence]:
    """Reads the spans that a column of tags marks.

    Args:
        table: The file's rows.
        token_column: Counted from 0; by default the first, or the one after the token numbers.
        tag_column: Counted from 0; by default `table.find_tag_column()`.
        scheme: By default recognised from the tags.
        strict: Leave out spans that break the scheme, where conlleval would repair them.
        diagnostics: Is told how the table was read. Without one, that is logged.
        may_be_partial: Whether `?` may stand among span tags, for unknown.
    """
    tag_column = table.find_tag_column() if tag_column is None else tag_column
    tags = table.column(tag_column)
    token_column = table.token_column if token_column is None else token_column
    tokens = table.column(token_column)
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
