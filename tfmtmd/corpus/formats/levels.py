"""Tells which of a table's columns of span tags are levels of nested spans, and reads one."""

import dataclasses
from collections.abc import Iterator

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats.table import Table, read_tagged
from tfmtmd.errors import UserError
from tfmtmd.text import schemes
from tfmtmd.text.flattening import ALL_LEVELS
from tfmtmd.text.spans import WORD, Sentence

# Names lie inside phrases and inside words too, but those are no level of names.
_OF_ANOTHER_TASK = {"NP", "VP", WORD}
_SAMPLE = 1000  # Sentences.


def around(table: Table, options: ReaderOptions) -> int:
    """Returns the table's column of tags, or an earlier one whose spans hold those of that."""
    column = table.find_tag_column() % table.width
    # Predictions may be so few that they all lie inside the gold spans before them.
    if table.numbered or not options.are_predictions:
        # GermEval numbers its rows, and often has a place inside a club of the same name.
        is_around = (
            _fills_more if table.numbered and not options.are_predictions else _is_level_around
        )
        while column - 1 in others(table) and is_around(table, column - 1, column):
            column -= 1
    return column


def others(table: Table) -> list[int]:
    """Returns the columns of span tags beside the one that is read."""
    own = {table.token_column % table.width, table.find_tag_column() % table.width}
    return [index for index in range(table.width) if index not in own and table.holds_tags(index)]


def read(table: Table, options: ReaderOptions, diagnostics: Diagnostics) -> list[Sentence]:
    """Reads the level that `options.depth` names, and counts the tags that are not read."""
    columns, depth = [table.find_tag_column()], options.depth
    if depth != 1:
        columns += _inside(table, columns[0])
        if depth > len(columns):
            raise UserError(
                f"{table.source} has {len(columns)} level(s) of span tags, so depth={depth} cannot "
                "be read. If another column holds that level, name it with tag_column= instead."
            )
    elif options.tag_column is None:
        note_others(table, diagnostics)
    first, *inner = (
        read_tagged(table.choose(None, column), diagnostics=diagnostics, may_be_partial=True)
        for column in (columns if depth == ALL_LEVELS else [columns[depth - 1]])
    )
    if not inner:
        return first
    return [
        dataclasses.replace(same[0], spans=tuple(sorted({span for s in same for span in s.spans})))
        for same in zip(first, *inner, strict=True)
    ]


def note_others(table: Table, diagnostics: Diagnostics) -> None:
    for index in others(table):
        if tags := _tagged(table, index):
            place = f"{diagnostics.place(table.first_line(index, tags))} in {table.describe(index)}"
            diagnostics.note(Notice.SECOND_COLUMN, place, sum(tags.values()))


def _inside(table: Table, column: int) -> Iterator[int]:
    for later in others(table):
        if later > column % table.width and _holds(table, column, later):
            yield (column := later)


def _tagged(table: Table, index: int) -> dict[str, int]:
    """Counts the tags of a column that put a token in a span."""
    counts = table.counts(index)
    return {tag: n for tag, n in counts.items() if (schemes.parse_tag(tag) or "O")[0] != "O"}


def _holds(table: Table, outer: int, inner: int) -> bool:
    """Tells whether the spans of one column lie in those of another, but for a few slips."""
    around, within = _tagged(table, outer), _tagged(table, inner)
    labels = {parsed[1] for tag in around if (parsed := schemes.parse_tag(tag))}
    if not around or labels & _OF_ANOTHER_TASK:
        return False
    rows = (cells for block in table.blocks for cells in block.cells if cells[inner] in within)
    return 20 * sum(cells[outer] not in around for cells in rows) <= sum(within.values())


def _fills_more(table: Table, outer: int, inner: int) -> bool:
    around, within = (sum(_tagged(table, index).values()) for index in (outer, inner))
    return (3 * within < 2 * around and _holds(table, outer, inner)) or _is_level_around(
        table, outer, inner
    )


def _is_level_around(table: Table, outer: int, inner: int) -> bool:
    """Spans with the same edges are rather labelled anew, as by their sentiment or by a model."""

    def edges(index: int) -> set[tuple[int, int, int]]:
        found = set()
        for number, block in enumerate(table.blocks[:_SAMPLE]):
            tags = [c[index] if schemes.parse_tag(c[index]) else "O" for c in block.cells]
            spans, _ = schemes.tags_to_spans(tags, schemes.Scheme.BIO)
            found |= {(number, start, end) for start, end, _ in spans}
        return found

    return _holds(table, outer, inner) and 2 * len(edges(inner) & edges(outer)) <= len(edges(inner))
