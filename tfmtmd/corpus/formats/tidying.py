"""Brings the ways in which files spell tokens and tags to the one that `table` reads."""

import re
from collections.abc import Iterator, Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats import levels
from tfmtmd.corpus.formats.table import Block, Row, Table
from tfmtmd.corpus.relabelling import is_number
from tfmtmd.errors import UserError
from tfmtmd.text import schemes
from tfmtmd.text.spaces import UNSPACED
from tfmtmd.text.spans import UNKNOWN

_OTHER_DASH = re.compile(r"(?P<role>[BIESLUM])(?:\s*[-\u2010-\u2015\u2212\uff0d:./]\s*| )(?=\w)")
_GAP = re.compile(r"[\s\x02]+")  # LAC and PaddleNLP write U+0002.
# WikiANN names each token's language, and Weibo NER gives each character's place in its word.
_AFFIXED = (
    re.compile(r"[a-z]{2,6}(?:-[a-z]+)*:(?P<token>.+)", re.DOTALL),
    re.compile(r"(?P<token>.|\ufffd+)[0-9]{1,2}", re.DOTALL),
)
_SKIPPED_PIECE = "-100"


def tidy(table: Table, options: ReaderOptions, diagnostics: Diagnostics) -> Table:
    """Returns the table with its columns settled, and with plain tokens and tags in them."""
    tags = levels.around(table, options) if table.tags is None else table.tags
    table = _unstacked(_spread(table.choose(table.token_column, tags), diagnostics))
    return bare_tokens(tidy_tags(table, options, diagnostics), diagnostics)


def tidy_tags(table: Table, options: ReaderOptions, diagnostics: Diagnostics) -> Table:
    column = table.find_tag_column()
    for respelling in (_numbers, _dashes, _outside, _unknown):
        if cells := respelling(table, options, diagnostics):
            table = table.replaced(column, cells)
    return table


def bare_tokens(table: Table, diagnostics: Diagnostics) -> Table:
    """Removes what a corpus has added to every token."""
    tokens = table.counts(table.token_column)
    for index, affixed in enumerate(_AFFIXED):
        if len(tokens) > 1 and all(map(affixed.fullmatch, tokens)):
            bare = {token: affixed.sub(r"\g<token>", token, 1) for token in tokens}
            if not index or UNSPACED.search("".join(bare.values())):  # Else they are like B12.
                diagnostics.note(Notice.AFFIX, table.blocks[0].lines[0], tokens.total())
                return table.replaced(table.token_column, bare)
    return table


def _spread(table: Table, diagnostics: Diagnostics) -> Table:
    """Makes a sentence of each row, where one cell has all its tokens and another their tags."""
    columns = table.token_column, table.find_tag_column()
    if not any(map(_holds_several, table.counts(columns[1]))):
        return table

    def rows(row: Row) -> Iterator[Row]:
        text, tags = (row.cells[index] for index in columns)
        tokens, own = _GAP.split(text.strip()), _split_tags(tags)
        tokens = list(text) if len(tokens) != len(own) == len(text) else tokens
        if len(tokens) != len(own):
            raise UserError(
                f"{table.source}, {diagnostics.place(row.line)}: {len(tokens)} token(s), but "
                f"several tags in one cell: {tags[:40]!r}. Give each token one tag."
            )
        return (Row(row.line, list(pair)) for pair in zip(tokens, own, strict=True))

    blocks = [Block(rows(row)) for block in table.blocks for row in block]
    return Table(table.source, blocks, tokens=0, tags=1)


def _split_tags(cell: str) -> list[str]:
    return _GAP.split(cell.replace(",", " ").strip())


def _holds_several(cell: str) -> bool:
    tags = _split_tags(cell)
    return len(tags) > 1 and all(map(schemes.parse_tag, tags))


def _unstacked(table: Table) -> Table:
    """Gives each level of nested tags, as in `I-ORG|U-LOC`, a column."""
    column = table.find_tag_column()
    stacks = {cell: cell.split("|") for cell in table.counts(column) if "|" in cell}
    if not (stacks and all(_is_stack(tags) for tags in stacks.values())):
        return table
    depth, token = max(map(len, stacks.values())), table.token_column

    def cells(row: Row) -> Row:
        tags = stacks.get(row.cells[column]) or [row.cells[column]]
        return Row(row.line, [row.cells[token], *tags, *["O"] * (depth - len(tags))])

    return Table(table.source, [Block(map(cells, b)) for b in table.blocks], tokens=0, tags=1)


def _is_stack(tags: Sequence[str]) -> bool:
    return all(tag[1:2] == "-" and schemes.parse_tag(tag) for tag in tags)


def _numbers(table: Table, options: ReaderOptions, diagnostics: Diagnostics) -> dict[str, str]:
    """Names tags that are all numbers by the rules of `relabel=`."""
    column, names = table.find_tag_column(), options.relabelling.tag_names
    numbers = {tag: tag.removesuffix(".0") for tag in table.counts(column) if tag != UNKNOWN}
    if not (numbers and all(map(is_number, numbers.values()))):
        return {}
    pieces = (
        f" {_SKIPPED_PIECE} marks the subword pieces that a transformer skips, so export the words "
        f"from before it was tokenised, or add {_SKIPPED_PIECE}:?."
    ) * (_SKIPPED_PIECE in numbers.values() and _SKIPPED_PIECE not in names)
    if not names:
        raise UserError(
            f"{table.source} has numbers for tags. Write their names, such as O and B-PER, or give "
            f"them in --dataset, as in relabel=0:O,1:B-PER,2:I-PER.{pieces}"
        )
    for tag, number in numbers.items():
        if number not in names:
            raise UserError(
                f"{table.source}, {diagnostics.place(table.first_line(column, [tag]))}: the tag "
                f"{number} has no name. Add one to relabel=, such as {number}:B-PER or "
                f"{number}:O.{pieces}"
            )
    diagnostics.numbers = tuple(names)
    return {tag: names[number] for tag, number in numbers.items()}


def _dashes(table: Table, options: ReaderOptions, diagnostics: Diagnostics) -> dict[str, str]:
    """Mends such as `B:PER`, and the dash that a word processor makes of a hyphen."""
    counts = table.counts(column := table.find_tag_column())
    bare = {tag for tag in counts if not schemes.is_tag(tag)}
    mended = {tag: _OTHER_DASH.sub(r"\g<role>-", tag, 1) for tag in bare if _OTHER_DASH.match(tag)}
    if not mended or len(bare) > len(mended) + 1:  # Some parts of speech look like that.
        return {}
    diagnostics.note(
        Notice.RESPELT, table.first_line(column, mended), sum(map(counts.__getitem__, mended))
    )
    return mended


def _outside(table: Table, options: ReaderOptions, diagnostics: Diagnostics) -> dict[str, str]:
    """Finds what stands for O in a file that has none: by its name, or by a rule that drops it."""
    counts = table.counts(column := table.find_tag_column())
    if counts["O"] or counts["o"]:
        return {}
    for tag, times in counts.most_common():
        rule = options.relabelling.rule_for(tag)
        # An empty cell may just have been forgotten.
        if (5 if tag else 2) * times < counts.total() or tag == UNKNOWN or schemes.parse_tag(tag):
            continue
        is_named = schemes.means_outside(tag)
        is_dropped = rule is not None and rule.new == "O"
        if (is_named and not rule) or (is_dropped and (is_named or 2 * times > counts.total())):
            if tag == "-" and any(other[:2] in ("U-", "L-") for other in counts):
                continue
            diagnostics.outside = tag
            diagnostics.note(Notice.OUTSIDE, table.first_line(column, [tag]), times * (not rule))
            return {tag: "O"}
    return {}


def _unknown(table: Table, options: ReaderOptions, diagnostics: Diagnostics) -> dict[str, str]:
    counts = table.counts(column := table.find_tag_column())
    others = counts.keys() - {"-", "O"}
    if not (counts["-"] and others and all(map(schemes.is_tag, others))):
        return {}
    diagnostics.note(Notice.DASH, table.first_line(column, ["-"]), counts["-"])
    return {"-": UNKNOWN}
