"""Reads column files, such as CoNLL's: a token a row, and a blank line after each sentence."""

import collections
import dataclasses
import re
from collections.abc import Sequence

from tfmtmd.corpus.diagnostics import Column, Diagnostics, Notice
from tfmtmd.corpus.formats.base import LabelledFile, share
from tfmtmd.corpus.formats.segmented import ITEM
from tfmtmd.corpus.formats.table import Block, Row, Table, usual_width
from tfmtmd.errors import UserError
from tfmtmd.text import schemes
from tfmtmd.text.spaces import UNSPACED
from tfmtmd.text.spans import UNKNOWN

_METADATA = re.compile(
    r"# ?(?:[\w.:-]+(?: [\w.:-]+)? = |newdoc\b|newpar\b|(?:begin|end) document\b)"
)
# CoNLL-U's multiword ranges and empty nodes: rows that are not among a sentence's words.
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")
_QUOTED = re.compile(r'"(?:.*"".*|.*[,;].*)"')
_NUMBER = re.compile(r"[0-9]{1,9}")
_DATE = re.compile(r"\[\d{4}-\d\d-\d\d\]")
_POSITION = re.compile(r"[0-9]+(?:[-:.][0-9]+)*")
# Label Studio writes a label as it is, spaces too, after these two cells.
_LABEL_STUDIO = " -X- _ "

_CONLLU_NAMES = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_SPAN_TAG = re.compile(r"(?:^|\|)\w+=[BS]-[A-Z]")


def matches(file: LabelledFile) -> bool:
    """Holds where rows are equally wide and end in tags, or where the user names a column."""
    options, lines = file.options, file.sample
    if options.format == "words" or (options.token_column, options.tag_column) != (None, None):
        return True
    rows = [ITEM.findall(line) or [line] for line in lines]
    widths = collections.Counter(map(len, rows))
    width = usual_width(widths)
    even = width > 1 and widths[width] > 0.7 * len(rows)
    tabs = share("\t" in line.strip("\t") for line in lines) > 0.5
    are_tags = share(len(row) > 1 and all(map(schemes.parse_tag, row)) for row in rows[1::2])
    if are_tags == 1 and not (
        tabs or all(map(schemes.parse_tag, rows[0][-1:]))
    ):  # Every second line has the tags of the one above it.
        return False
    if share(len(row) == width > 1 and any(map(schemes.parse_tag, row)) for row in rows) >= 0.5:
        return True
    labelled = share(row[-1][0].isascii() and any(map(str.isalnum, row[-1])) for row in rows)
    if unknown := share(len(row) == width > 1 and row[-1] == UNKNOWN for row in rows):
        # Segmented questions end alike, so these rows count only among labelled ones.
        labelled += unknown * (even and 2 * labelled > 1 - unknown)
    endings = len({row[-1] for row in rows})
    if even and share(schemes.means_outside(row[-1]) for row in rows) > 0.5:
        return True
    if (
        even
        and width == 2
        and 10 * endings < len(rows)
        and share(r[-1].isalnum() for r in rows) > 0.8
    ):
        return True
    if tabs:
        numbered = all(row[0][0].isdigit() for row in rows)
        return numbered or labelled > 0.5 or (even and 5 * endings < len(rows))
    like_words = share(_is_word(row[-1]) and not UNSPACED.match(row[0]) for row in rows) > 0.5
    has_label_studio = any(_LABEL_STUDIO in line for line in lines)
    return has_label_studio or (
        even and labelled > 0.5 and (2 * endings <= len(rows) or not like_words)
    )


def _is_word(cell: str) -> bool:
    return cell[1:].islower()


def parse(file: LabelledFile) -> Table:
    """Returns the file as a table whose columns are chosen."""
    lines, options, diagnostics = file.lines, file.options, file.diagnostics
    table = parse_table(lines, file.name)
    if table.is_conllu and options.format != "words":
        table = _with_conllu_names(table, options.tag_column, diagnostics)
    else:
        table = table.choose(_token_column(table), None)
    table = table.choose(options.token_column, options.tag_column)
    if not options.format and any(line.startswith('"') or '\t"' in line for line in lines):
        for block, tokens in zip(table.blocks, table.column(table.token_column), strict=True):
            for line, token in zip(block.lines, tokens, strict=True):
                diagnostics.note(Notice.QUOTED, line, bool(_QUOTED.fullmatch(token[:200])))
    return table


def _token_column(table: Table) -> int:
    """Passes over the columns before the tokens that name a document, a sentence or a position."""
    blocks = table.blocks[:200]
    for index in range(table.token_column, table.width - 2):
        column = [[cells[index] for cells in block.cells] for block in blocks]
        are_alike = all(len(set(cells)) == 1 for cells in column) and max(map(len, column)) > 2
        are_alike = are_alike and (len(column) > 1 or not column[0][0].istitle())
        count = all(_POSITION.fullmatch(cell) for cells in column for cell in cells)
        if not (are_alike or (count and sum(map(len, column)) > 2)) or table.holds_tags(index + 1):
            return index
    return max(table.width - 2, table.token_column)


def _split_cells(line: str, tabs: bool) -> list[str]:
    """Cuts a line at tabs, or at runs of ASCII spaces. A token may itself be white space."""
    line = line.rstrip(" \t")
    if tabs:
        return [cell.strip(" ") or cell for cell in line.split("\t")]
    if _LABEL_STUDIO in line and not line.startswith(" "):
        return line.split(maxsplit=3)
    return re.findall(r"[^ \t]+", line)


def parse_table(lines: Sequence[str], source: str) -> Table:
    """Groups the rows between blank lines, leaving out comments and `-DOCSTART-` rows."""
    # Most lines repeat, so each distinct one is cut once.
    counts = collections.Counter(lines)
    filled = [line for line in counts if line.strip(" \t") and not _METADATA.match(line)]
    plain = [line for line in filled if not line.startswith("#")] or filled
    if not plain:
        raise UserError(f"{source} holds no sentences.")
    tabs = sum(counts[line] * (1 if "\t" in line.rstrip(" \t") else -1) for line in plain) >= 0
    widths: collections.Counter[int] = collections.Counter()
    for line in plain:
        widths[len(_split_cells(line, tabs))] += counts[line]
    width = usual_width(widths)
    unambiguous = (line for line in filled if not line.startswith("# "))
    last_cells = {_split_cells(line, tabs)[-1] for line in unambiguous}
    fitted = {line: _fit(line, tabs, width) for line in counts}

    blocks: list[Block] = [Block()]
    for number, line in enumerate(lines, 1):
        if not line.strip(" \t") or line.startswith("-DOCSTART-"):
            blocks.append(Block())
            continue
        cells = fitted[line]
        if not blocks[-1] and _is_comment(line, cells, tabs, last_cells):
            continue
        if cells is None:
            raise UserError(
                f"{source}, line {number}: {line[:60]!r} has {len(_split_cells(line, tabs))} "
                f"column(s) where the other rows have {width}, separated by "
                f"{'tabs' if tabs else 'spaces'}. Correct the row."
            )
        blocks[-1].add(number, cells)

    blocks = [block for block in blocks if block]
    if width > 2:
        words = [
            Block(row for row in rows if not _NOT_A_WORD.fullmatch(row.cells[0])) for rows in blocks
        ]
        if all(words) and _is_numbered(words):
            return Table(source, words, numbered=True)
    return Table(source, blocks, numbered=False)


def _fit(line: str, tabs: bool, width: int) -> list[str] | None:
    """Returns the line's `width` cells, or None if it has another number."""
    cells = _split_cells(line, tabs)
    if len(cells) == width:
        return cells
    loose = _split_cells(line, tabs=False)
    # A row typed with spaces in a file of tabs, as opposed to a token with a space and no tag.
    if len(loose) == width and len(cells) == 1 and schemes.is_tag(loose[-1]):
        return loose
    # A row aligned with more tabs.
    if len(filled := [cell for cell in cells if cell]) == width:
        return filled
    # The rows of names have more columns, such as links.
    if (
        tabs
        and len(cells) > width
        and _is_typed(cells[width - 1])
        and not any(map(schemes.is_tag, cells[width:]))
    ):
        return cells[:width]
    # A label with spaces, in a file of spaces.
    if not tabs and len(loose) > width > 1 and _starts_a_label(loose[width - 1 :]):
        return [*loose[: width - 1], " ".join(loose[width - 1 :])]
    # The token is a space, in a file of spaces.
    if not tabs and len(loose) == width - 1 and line.startswith("  "):
        return [" ", *loose]
    return None


def _is_typed(cell: str) -> bool:
    return cell[1:2] == "-" and bool(schemes.parse_tag(cell))


def _starts_a_label(cells: Sequence[str]) -> bool:
    first, *others = cells
    return _is_typed(first) and all(c.isalpha() and not schemes.parse_tag(c) for c in others)


def _is_comment(line: str, cells: list[str] | None, tabs: bool, last_cells: set[str]) -> bool:
    """Tells a comment above a sentence from a first token that starts with `#`."""
    if _METADATA.match(line):
        return True
    if line.startswith(("#\t", "# \t")) and (
        cells is None or _DATE.search(line)
    ):  # As in GermEval.
        return not any(map(schemes.parse_tag, line.split("\t")))
    if line.startswith("## "):  # As in KLUE, with a tab before the sentence.
        return not schemes.parse_tag(line.split()[-1]) and (cells is None or len(cells[0]) > 3)
    if cells is None:
        return line.startswith(("# ", "##")) and "\t" not in line
    if tabs or not line.startswith("# "):
        return False
    return cells[-1] not in last_cells | {"#"} and not schemes.parse_tag(cells[-1])


def _is_numbered(blocks: list[Block]) -> bool:
    """Tells whether the first column counts, allowing for slips and for no restart at 1."""
    previous = in_step = 0
    for block in blocks:
        for place, row in enumerate(block):
            number = int(row.cells[0]) if _NUMBER.fullmatch(row.cells[0]) else -2
            in_step += number == previous + 1 or (place == 0 and number in (0, 1))
            previous = number
    return in_step > 0.7 * sum(map(len, blocks))


def _with_conllu_names(table: Table, tag_column: Column, diagnostics: Diagnostics) -> Table:
    """Names the columns, and makes one of an attribute in MISC. A word that lacks it is O."""
    if tag_column is None and table.find_tag_column() == _CONLLU_NAMES.index("UPOS"):
        for block in table.blocks:
            for line, cells in block:
                diagnostics.note(Notice.TAGS_IN_MISC, line, bool(_SPAN_TAG.search(cells[-1])))
    if isinstance(tag_column, str) and tag_column.upper() not in _CONLLU_NAMES:
        attribute = re.compile(rf"(?:^|\|){re.escape(tag_column)}=([^|]+)", re.IGNORECASE)

        def extended(row: Row) -> Row:
            found = attribute.search(row.cells[-1])
            return Row(row.line, [*row.cells, found[1] if found and found[1] != "_" else "O"])

        if any(attribute.search(cells[-1]) for block in table.blocks for cells in block.cells):
            blocks = [Block(map(extended, block)) for block in table.blocks]
            return dataclasses.replace(table, blocks=blocks, names=(*_CONLLU_NAMES, tag_column))
    return dataclasses.replace(table, names=_CONLLU_NAMES)
