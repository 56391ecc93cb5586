"""Reads the table of a dictionary or a word list: a phrase on each line, and what goes with it."""

import functools
import itertools
import logging
import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from tfmtmd.corpus.list_fields import DELIMITERS, Fields, unquoted
from tfmtmd.errors import UserError
from tfmtmd.io import compression, records, signatures
from tfmtmd.io.decoding import choose_encoding
from tfmtmd.io.lines import check_lengths, split_lines, to_text
from tfmtmd.io.records import plain_name
from tfmtmd.io.workbooks import workbook_lines
from tfmtmd.text.spaces import UNSPACED

_log = logging.getLogger(__name__)

# What a header or a key may call each field.
_NAMES = {
    "phrase": "phrase word term name entity text pattern token keyword entry surface"
    " 词 词语 词条 名称 实体",
    "label": "label type class tag category pos ner nature 标签 类型 类别 词性 实体类型",
    "frequency": "frequency freq count 词频 频率 频次",
    "weight": "weight score boost 权重",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_BLANK = re.compile(rf'\s*(?:[{DELIMITERS}"][\s{DELIMITERS}"]+)?')
_COMMENT = re.compile(r"\s*(?:#+ (?![-+]?\d+(?: [a-z]+)?\s*$)|#{2,}\s*$|// |\"?sep=.\"?$)")
_ARRAY = re.compile(r"""\s*(?:[\[(]\s*){1,2}(["'])[^\n]*?\1\s*[],]""")
_OBJECTS = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_SHORT_FIELD = re.compile(r" (?:\d+|[A-Z_]+|[a-z]{1,3})\s*$")
_HEADING = re.compile(r"\s*\[(.+)\]\s*")
_OPEN_QUOTE = re.compile(r'\A[^"]*[,;\t]"\w[^"]*\Z')
_TAGGED = re.compile(r"(\S+)/([A-Za-z]+)")
_LEFT_OVER = re.compile(
    rf"{UNSPACED.pattern}(?:[,;|] ?|[\uff0c\uff1b](?=[!-~]+$))"
    r"(?:[\d.]+|[a-z_]+|[A-Z][A-Z_.-]+)?(?:[,;|].*)?$"
)

_SAMPLE, _WIDEST = 1000, 8  # Rows, and columns.

_Row = tuple[int, list[str]]


class Item(NamedTuple):
    """An entry as it is written, with "" for what it lacks.

    Without a header, a number is a `frequency` before the label and a `weight` after it.
    `is_whole` tells that no tab or other mark ends the phrase, which is then all of its line.
    """

    line: int
    phrase: str
    label: str = ""
    frequency: str = ""
    weight: str = ""
    is_whole: bool = False


def read_list(
    path: str | os.PathLike[str], labels: Collection[str] | None = None, needs_labels: bool = False
) -> list[Item]:
    """Reads a word list, or a dictionary that may name these `labels`. Warns of what it leaves out.

    Where every entry `needs_labels`, a first line without one can only be a title.
    """
    name, fields = os.fspath(path), Fields(labels)
    lines = _lines(name)
    rows = [(n, line) for n, line in enumerate(lines, 1) if not _BLANK.fullmatch(line)]
    if comments := [number for number, line in rows if _COMMENT.match(line)]:
        _log.info(
            "%s: %d comment(s) are left out, from line %d on.", name, len(comments), comments[0]
        )
        rows = [row for row in rows if not _COMMENT.match(row[1])]
    start = "\n".join(line[:1000] for _, line in rows[:4])
    if _OBJECTS.match(start):
        return list(_from_objects(records.json_objects(lines, name), name))
    if _ARRAY.match(start):
        return list(_items(_array(lines, name), [], name, fields))

    _check_layout(rows, name, fields)
    index, delimiter, roles = _header(rows)
    _warn(name, [number for number, _ in rows[:index]], "above the header are left out")
    header = rows[index][1] if roles else None
    rows = [row for row in rows[index:] if row[1] != header]
    cut = fields.cutter([line for _, line in rows], delimiter)
    cells = [(number, cut(line)) for number, line in rows]
    if not roles:
        cells = _without_title(cells, lines, name, fields, needs_labels)
    return list(_items(cells, roles if delimiter != " " else [], name, fields))


def _lines(name: str) -> list[str]:
    data, _ = compression.read_whole(name, ["xlsx"])
    if signatures.kind_of(data[: signatures.HEAD_BYTES]):
        return [line and f"{line}\t" for line in workbook_lines(data, name)]
    lines = split_lines(to_text(data, choose_encoding(data, None), name, "Save it as UTF-8."))
    check_lengths(lines, name)
    return lines


def _check_layout(rows: Sequence[tuple[int, str]], name: str, fields: Fields) -> None:
    """Refuses the lists that do not have an entry on each line."""

    def is_phrase(cell: str) -> bool:
        cell = unquoted(cell)
        return bool(cell) and not (fields.is_class(cell, cell) or fields.is_number(cell))

    for number, line in rows[:_SAMPLE]:
        heading = _HEADING.fullmatch(line)
        cells = re.split("[,;\u3001\uff0c]", line) if len(rows) == 1 and "\t" not in line else []
        if heading and fields.is_label(heading[1]):
            problem = "heads a section. Put the label after each phrase instead"
        elif len(cells) > 2 and all(map(is_phrase, cells)):
            problem = "has several phrases. Give each a line of its own"
        elif _OPEN_QUOTE.search(line):
            problem = "opens a quote that it does not close. Keep each cell on one line"
        else:
            continue
        raise UserError(f"{name}, line {number}: {line[:60]!r} {problem}.")


def _warn(name: str, lines: Sequence[int], what: str) -> None:
    if lines:
        _log.warning("%s: %d line(s) %s, the first on line %d.", name, len(lines), what, lines[0])


def _role(name: str) -> str:
    """Of several words, as in `Company Name`, the last one tells."""
    last = plain_name(re.split(r"[ _]", name.strip(' "'))[-1])
    return _ROLES.get(last) or _ROLES.get(last.removesuffix("s"), "")


def _header(rows: Sequence[tuple[int, str]]) -> tuple[int, str, list[str]]:
    """Returns its index, its delimiter and the role of each column; no roles if there is none."""
    for index, (_, line) in enumerate(rows[: records.LINES_BEFORE_HEADER]):
        for delimiter in f"\t{DELIMITERS} ":
            roles = list(map(_role, line.split(delimiter)))
            if "phrase" not in roles or not set(roles) - {"phrase", ""}:
                continue
            if delimiter == " ":  # `word count` may well be a phrase.
                ends = (_SHORT_FIELD.search(below) for _, below in rows[1:20])
                is_header = not index and all(roles) and all(ends)
            else:
                above = (list(filter(unquoted, x.split(delimiter))) for _, x in rows[:index])
                is_header = all(len(cells) < 2 for cells in above)
            if is_header:
                return index, delimiter, roles
    return 0, "", []


def _without_title(
    rows: list[_Row], lines: Sequence[str], name: str, fields: Fields, needs_labels: bool
) -> list[_Row]:
    """Leaves out first lines that are unlike all others, or warns if they may be entries."""
    count, is_clear = _titles(rows, lines, fields, needs_labels)
    numbers = [number for number, _ in rows[:count]]
    if is_clear:
        _warn(name, numbers, "are taken for a title or a header, and left out")
        return rows[count:]
    _warn(name, numbers, "may be a title, but are read as entries; `# ` starts a comment")
    return rows


def _titles(
    rows: Sequence[_Row], lines: Sequence[str], fields: Fields, needs_labels: bool
) -> tuple[int, bool]:
    """Returns how many of the first rows stand out, and whether they are clearly no entries."""

    def is_bare(row: _Row) -> bool:
        return sum(map(bool, row[1])) < 2

    def is_counted(row: _Row) -> bool:
        return any(map(fields.is_number, row[1]))

    if len(rows) < 2:
        return 0, False
    first = rows[0][1]
    if not is_bare(rows[0]):  # A header of unusual names stands above a column of numbers.
        is_header = not (is_counted(rows[0]) or fields.is_class(first[-1], first[0]))
        return int(is_header and len(rows) > 2 and all(map(is_counted, rows[1:]))), True
    if _role(first[0]) == "phrase" and " " not in first[0]:
        return 1, any(UNSPACED.search(cells[0]) for _, cells in rows[:2])
    count = len(list(itertools.takewhile(is_bare, rows[:3])))
    if len(rows) < 2 * count + (not needs_labels) or any(map(is_bare, rows[count:])):
        return 0, False
    # With tabs or spaces, a phrase has always been allowed to stand alone.
    number, cells = rows[count]
    has_marks = lines[number - 1].split() != " ".join(cells).split()
    is_apart = not fields.is_dictionary and number > rows[count - 1][0] + 1
    return count, needs_labels or has_marks or is_apart


def _items(rows: Sequence[_Row], roles: Sequence[str], name: str, fields: Fields) -> Iterator[Item]:
    first = roles.index("phrase") if roles else _phrase_column(rows[:_SAMPLE], fields)
    if first and not roles:
        _log.warning("%s: the phrases are taken from column %d.", name, first + 1)
    numeric = {i for i in range(_WIDEST) if _is_numeric(rows[:_SAMPLE], i, fields)}
    noted = []

    @functools.lru_cache(1 << 16)  # The fields beside a phrase repeat.
    def by_role(*others: str) -> tuple[str, str, str, bool]:
        found: dict[str, str] = {}
        cells = [*others[:first], "", *others[first:]]
        for index, cell in enumerate(cells):
            if roles:
                role = roles[index] if index < len(roles) else ""
            elif not (fields.is_number(cell) or (index in numeric and "label" in found)):
                role = "label"
            elif index > first + 1 and ("label" in found or not cells[index - 1]):
                role = "weight"
            else:
                role = "frequency"
            # A number before the phrase counts the rows, if another follows it.
            if cell and (role not in found or (index == first + 1 and role == "frequency")):
                found[role] = cell
        own = [found.get(role, "") for role in ("label", "frequency", "weight")]
        return own[0], own[1], own[2], sum(map(bool, others[first:])) > sum(map(bool, own))

    for line, cells in rows:
        if not (phrase := cells[first] if first < len(cells) else ""):
            raise UserError(
                f"{name}, line {line}: the phrase is empty. Put it first, or fill it in."
            )
        if len(cells) == 1 and _LEFT_OVER.search(phrase[-100:]):
            raise UserError(
                f"{name}, line {line}: {phrase[:60]!r} seems to end in a field, unlike most lines. "
                "Use one separator throughout. If it is all one phrase, put a tab after it."
            )
        label, frequency, weight, has_more = by_role(*cells[:first], *cells[first + 1 :])
        noted += [line] * has_more
        item = Item(line, phrase, label, frequency, weight, len(cells) == 1)
        yield from _pieces(item, name, fields) if " " in phrase and "/" in phrase else [item]
    _warn(name, noted, "have more fields, such as notes, which are left out")


def _is_numeric(rows: Sequence[_Row], index: int, fields: Fields) -> bool:
    numbers = sum(index < len(cells) and fields.is_number(cells[index]) for _, cells in rows)
    return 2 * numbers > len(rows)


def _phrase_column(rows: Sequence[_Row], fields: Fields) -> int:
    """Passes over empty columns, counts, row numbers and labels that stand before the phrases."""

    def may_be_phrases(cells: Sequence[str]) -> bool:
        are_classes = any(
            not c or fields.is_label(c) or (c.isascii() and c.isupper()) for c in cells
        )
        return not (are_classes or all(map(fields.is_number, cells)))

    columns = list(zip(*(cells for _, cells in rows), strict=False))
    for index, (own, following) in enumerate(itertools.pairwise(columns)):
        if all(map(fields.is_number, own)) and len(rows) > 1:
            is_passed = may_be_phrases(following) or index + 2 < len(columns)
        elif all(map(fields.is_label, own)):
            is_passed = not all(
                fields.is_label(c) or fields.is_number(c) or not c for c in following
            )
        else:
            is_passed = not any(own)
        if not is_passed:
            return index
    return max(len(columns) - 1, 0)


def _pieces(item: Item, name: str, fields: Fields) -> Iterator[Item]:
    """LAC gives several tagged words on a line, to say how their phrase is cut."""
    words = [_TAGGED.fullmatch(word) for word in f"{item.phrase}/{item.label}".split()]
    if not all(words):
        yield item
    elif fields.is_dictionary:
        raise UserError(
            f"{name}, line {item.line}: several tagged words, as LAC has them. An entry here holds "
            "in every context, so give each word a line of its own, or remove this one."
        )
    else:
        yield from (Item(item.line, word[1], word[2]) for word in filter(None, words))


def _array(lines: Sequence[str], name: str) -> list[_Row]:
    """Reads a list of phrases, or of rows, in JSON or as Python prints it."""
    # Importing the readers of labelled files would add a tenth to every start of `tag`.
    from tfmtmd.corpus.formats import json_files

    try:
        values = list(json_files.literal("\n".join(lines)))
    except (ValueError, TypeError) as error:
        raise UserError(f"{name} is not one whole list ({error!s:.100}). Correct it.") from None
    rows = (value if isinstance(value, list | tuple) else [value, ""] for value in values)
    return [(number, [str(cell).strip() for cell in row]) for number, row in enumerate(rows, 1)]


def _from_objects(found: Sequence[records.Record], name: str) -> Iterator[Item]:
    """Reads spaCy's patterns and other objects, or one object of all phrases."""
    for line, place, own in found:
        if (
            len(found) == len(own) == 1
            and _role(key := next(iter(own))) == "phrase"
            and isinstance(own[key], list)
        ):
            inner = (each if isinstance(each, dict) else {"phrase": each} for each in own[key])
            yield from _from_objects([records.Record(line, place, each) for each in inner], name)
            continue
        named = {_role(key): value for key, value in reversed(own.items())}
        if "phrase" in named and (len(found) > 1 or len(own) < 6):
            phrase = _phrase(own.get("pattern", named["phrase"]), f"{name}, {place}")
            given = {role: str(value).strip() for role, value in named.items() if value is not None}
            label, frequency, weight = (given.get(r, "") for r in ("label", "frequency", "weight"))
            yield Item(line, phrase, label, frequency, weight)
            continue
        for key, value in own.items():
            if isinstance(value, list):
                yield from (Item(line, _phrase(each, f"{name}, {place}"), key) for each in value)
            elif type(value) in (int, float):
                yield Item(line, _phrase(key, f"{name}, {place}"), frequency=str(value))
            else:
                yield Item(
                    line, _phrase(key, f"{name}, {place}"), _phrase(value, f"{name}, {place}")
                )


def _phrase(pattern: Any, place: str) -> str:
    """Takes a string, or spaCy's list of tokens if it says no more than how each is spelt."""
    if isinstance(pattern, list):
        from tfmtmd.corpus.formats.table import join_tokens

        spelt = [
            value
            for token in pattern
            if isinstance(token, dict) and len(token) == 1
            for key, value in token.items()
            if key.upper() in ("ORTH", "TEXT", "LOWER") and isinstance(value, str)
        ]
        if len(spelt) == len(pattern):
            pattern = join_tokens(spelt, [], characters=False).text if all(spelt) else ""
    if not (isinstance(pattern, str) and pattern.strip()):
        raise UserError(
            f"{place}: {pattern!r:.80} is not a phrase. Write out each text that it matches."
        )
    return pattern.strip()
