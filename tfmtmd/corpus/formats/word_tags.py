"""Reads `word/tag` text: a sentence a line, each word with its tag after `/`, `_`, `|` or `,`."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.corpus.formats.base import LabelledFile, share
from tfmtmd.corpus.formats.segmented import ITEM
from tfmtmd.corpus.formats.table import Block, Row, Table
from tfmtmd.errors import UserError
from tfmtmd.text.spaces import UNSPACED, is_spaced

_SEPARATORS = "/_|,"
_WIDEST = 5
_WORD_AND_TAG = re.compile(r".+(?:[/_|,][A-Za-z][\w$:/-]*|/[^\w\s]+|/[^\W\d]+|[_|,]\?)")
_SLASHED_WORDS = re.compile(rf"(?:{UNSPACED.pattern}+[/|]){{3}}")
_SPAN_TAG = re.compile(r"_(?=[BIESLUM]-.)")
# People's Daily starts a line with an id, and brackets compounds: `[中央/n 电视台/n]nt`.
PARAGRAPH_ID = re.compile(r"\A\d{8}-\d\d-\d{3}-\d{3}/m")
_COMPOUND_END = re.compile(r"(?<=[A-Za-z])\]/?[A-Za-z]+\Z")
_OUTSIDE = ("O", "o")


def matches(file: LabelledFile) -> bool:
    """Holds where most items end in a tag. Columns that the user numbers are those of rows."""
    options, lines = file.options, file.sample[:1000]
    if options.token_column is not None or options.tag_column is not None:
        return share(_has_fields(line[:2000]) for line in lines) > 0.7
    items = [item for line in lines for item in ITEM.findall(line) or [line]]
    tagged = share(_WORD_AND_TAG.fullmatch(item[-200:]) for item in items[:10_000])
    are_words = options.format == "words" and len(items) == len(lines) and tagged < 1  # New_York.
    return tagged > 0.7 and not are_words and share(map(_SLASHED_WORDS.match, items)) < 0.5


def _has_fields(line: str) -> bool:
    items = ITEM.findall(line)
    return "\t" not in line and all(_WORD_AND_TAG.fullmatch(item[-200:]) for item in items)


def parse(file: LabelledFile) -> Table:
    """Returns a table of words and tags, with any other tags between them."""
    diagnostics = file.diagnostics
    items = [ITEM.findall(PARAGRAPH_ID.sub("", line)) for line in file.lines]
    sample = list(itertools.islice(itertools.chain(*items), 5000))
    separator = max(_SEPARATORS, key=lambda mark: sum(mark in item[1:-1] for item in sample))
    has_rows = all(len(its) < 2 for its in items)  # Then blank lines separate the sentences.
    width = max(min((len(_cut(item, separator, _WIDEST)) for item in sample), default=2), 2)

    blocks = [Block()]
    cut = functools.cache(lambda item: _cut(item, separator, width))
    for number, its_items in enumerate(items, 1):
        if not (its_items and has_rows):
            blocks.append(Block())
        for item in _unbracketed(its_items, number, diagnostics):
            if len(cells := cut(item)) < width:
                example = separator.join(["Oslo", *["NNP"] * (width - 2), "B-LOC"])
                raise UserError(
                    f"{diagnostics.source}, line {number}: {item[:60]!r} is not a word with its "
                    f"tag, such as {example}. Give it one, and put no space in a word."
                )
            blocks[-1].add(number, cells)
    blocks = [block for block in blocks if block]
    if width == 2 and _holds_phrases(blocks):
        blocks = [Block(_characters(block)) for block in blocks]
    names = ("word", *[""] * (width - 2), "tag")
    table = Table(diagnostics.source, blocks, names=names, tokens=0, tags=1 if width == 2 else None)
    return table.choose(file.options.token_column, file.options.tag_column)


def _cut(item: str, separator: str, width: int) -> list[str]:
    """Returns a word and its tags, `width` at most, which are cut off from the right."""
    tags: list[str] = []
    while len(tags) + 1 < width:
        word, _, tag = item.rpartition(separator)
        if separator == "_" and (found := _SPAN_TAG.search(item, 1)):  # As in a_B-cell_line.
            word, tag = item[: found.start()], item[found.end() :]
        if not (word and tag):
            break
        item, tags = word, [tag, *tags]
    return [item, *tags]


def _unbracketed(items: list[str], line: int, diagnostics: Diagnostics) -> list[str]:
    items, opened = items.copy(), None
    for index, item in enumerate(items):
        if item.startswith("[") and item[1:2] not in _SEPARATORS:
            opened = index
        if opened is not None and (end := _COMPOUND_END.search(item)):
            items[index] = item[: end.start()]
            items[opened], opened = items[opened][1:], None
            diagnostics.note(Notice.COMPOUND, line)
    return items


def _holds_phrases(blocks: Sequence[Block]) -> bool:
    """Tells MSRA's style, in which an item is a whole name or all the text between two names."""
    outside = [word for block in blocks for word, tag in block.cells if tag in _OUTSIDE]
    neighbours = sum(
        left[1] in _OUTSIDE and right[1] in _OUTSIDE
        for block in blocks
        for left, right in itertools.pairwise(block.cells)
    )
    text = "".join(outside)
    return (
        5 * len(outside) >= sum(map(len, blocks))
        and 20 * neighbours < len(outside)
        and len(text) > 2 * len(outside)
        and not is_spaced(text)
    )


def _characters(block: Block) -> Iterator[Row]:
    for line, (phrase, tag) in block:
        for index, char in enumerate(phrase):
            yield Row(line, [char, "O" if tag in _OUTSIDE else f"{'I' if index else 'B'}-{tag}"])
