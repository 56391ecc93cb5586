"""Names the columns of CoNLL-U, and makes a column of an attribute in its last one, MISC."""

import dataclasses
import re

from tfmtmd.corpus.diagnostics import Column, Diagnostics, Notice
from tfmtmd.corpus.formats.table import Block, Row, Table

_NAMES = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_SPAN_TAG = re.compile(r"(?:^|\|)\w+=[BS]-[A-Z]")


def with_names(table: Table, tag_column: Column, diagnostics: Diagnostics) -> Table:
    """Returns a table in which `tag_column` can be looked up. A word without the attribute is O."""
    if tag_column is None and table.find_tag_column() == _NAMES.index("UPOS"):
        for block in table.blocks:
            for line, cells in block:
                diagnostics.note(Notice.TAGS_IN_MISC, line, bool(_SPAN_TAG.search(cells[-1])))
    if isinstance(tag_column, str) and tag_column.upper() not in _NAMES:
        attribute = re.compile(rf"(?:^|\|){re.escape(tag_column)}=([^|]+)", re.IGNORECASE)

        def extended(row: Row) -> Row:
            found = attribute.search(row.cells[-1])
            return Row(row.line, [*row.cells, found[1] if found and found[1] != "_" else "O"])

        if any(attribute.search(cells[-1]) for block in table.blocks for cells in block.cells):
            blocks = [Block(map(extended, block)) for block in table.blocks]
            return dataclasses.replace(table, blocks=blocks, names=(*_NAMES, tag_column))
    return dataclasses.replace(table, names=_NAMES)
