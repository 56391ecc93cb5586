"""Cuts the lines of a dictionary or a word list into fields.

A phrase may hold spaces and punctuation itself. So only a tab always separates; any other mark does
where what follows it is clearly a field.
"""

import collections
import csv
import functools
import re
from collections.abc import Callable, Collection, Iterable, Sequence

from tfmtmd.text.spaces import UNSPACED, is_spaced

DELIMITERS = ",;|\uff0c\uff1b"
# Digits as spreadsheets and input methods write them: signed, grouped or full-width.
_NUMERAL = re.compile(r"[-+]?\.?\d[\d,.\xa0\u202f]*(?:[eE][-+]?\d+)?")

_USUAL_LABELS = {
    *("PER", "PERSON", "LOC", "LOCATION", "ORG", "GPE", "MISC"),
    *("人名", "人物", "地名", "地点", "机构", "机构名", "组织"),
}
_CAPITALS = re.compile(r"[A-Z][A-Z_.-]+")
_LOWER = re.compile(r"[a-z][a-z_]*")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
# As in LAC's `word/tag`, `name: ORG`, `name (ORG)` and `name - ORG`.
_MARKED = re.compile(
    r"(.*\S) ?(?:[/:\uff1a=(\uff08]|[-=]>| [-\u2013\u2014] ) ?([^ /:=()\uff09]+)[)\uff09]?"
)
_MARK = re.compile(r"[-/:\uff1a=(\uff08\u2013\u2014]")
_PART_OF_SPEECH = re.compile(r"/[a-z]{1,3}\s*$")
_SAMPLE, _LONGEST = 1000, 1000  # Lines, and characters of one.


def unquoted(field: str) -> str:
    """Removes the quotes that a spreadsheet puts round a field."""
    field = field.strip()
    quoted = field.startswith('"') and _QUOTED.fullmatch(field)
    return quoted[1].replace('""', '"').strip() if quoted else field


def _most(findings: Iterable[object]) -> bool:
    counts = collections.Counter(map(bool, findings))
    return counts[True] > counts[False]


class Fields:
    """Knows what a field looks like.

    Args:
        labels: All that a dictionary may name. A word list has None, as its classes are its own.
    """

    def __init__(self, labels: Collection[str] | None) -> None:
        self.is_dictionary = labels is not None
        known = _USUAL_LABELS if labels is None else labels
        folded = {label.casefold() for label in labels or () if len(label) > 1}
        # Most fields repeat.
        cached = functools.lru_cache(1 << 16)
        self.is_label = cached(lambda cell: cell in known or cell.casefold() in folded)
        self.is_number = cached(lambda cell: bool(_NUMERAL.fullmatch(cell)) and cell not in known)

    def is_class(self, cell: str, phrase: str) -> bool:
        """Tells a label, or what could hardly go on the `phrase`, such as jieba's `ns`."""
        if self.is_label(cell):
            return True
        if UNSPACED.match(phrase[-1:]):
            return bool(_LOWER.fullmatch(cell) or _CAPITALS.fullmatch(cell))
        return not self.is_dictionary and bool(_CAPITALS.fullmatch(cell))

    def cutter(self, lines: Sequence[str], delimiter: str = "") -> Callable[[str], list[str]]:
        """Returns what cuts each of the `lines`, by the `delimiter` of their header if any."""
        sample = [line[:_LONGEST] for line in lines[:: len(lines) // _SAMPLE + 1]]
        loose = [" ".join(line.split()) for line in sample if "\t" not in line]
        delimiter = delimiter.strip() or next((d for d in DELIMITERS if self._parts(d, loose)), "")
        by_spaces = _BySpaces(self, loose, len(sample))

        def cut(line: str) -> list[str]:
            if "\t" in line:
                return list(map(unquoted, line.split("\t")))
            if delimiter:
                return _cells(line, delimiter)
            is_quoted = '"' in line and _QUOTED.fullmatch(line.strip())
            return [unquoted(line)] if is_quoted else by_spaces(line)

        return cut

    def _parts(self, delimiter: str, lines: Sequence[str]) -> bool:
        """Tells whether the lines are CSV with this delimiter. The first may be a title."""
        lines = lines[len(lines) > 1 and delimiter not in lines[0].rstrip(delimiter) :]
        rows = [_cells(line, delimiter) for line in lines]
        if _most(self._has_fields(cells) for cells in rows):
            return True
        if len(rows) < 2 or len({len(cells) for cells in rows}) > 1 or len(rows[0]) < 2:
            return False
        if is_spaced("".join(cells[0] for cells in rows)):  # `Smith, John` is a phrase.
            is_tight = not any(f"{delimiter} " in line for line in lines)
            is_lower = all(_LOWER.fullmatch(cells[1]) for cells in rows)
            return not self.is_dictionary and (is_tight or is_lower)
        return delimiter.isascii() or 2 * len({cells[1] for cells in rows}) <= len(rows)

    def _has_fields(self, cells: Sequence[str]) -> bool:
        words = [cell for cell in cells if cell and not self.is_number(cell)]
        if len(cells) < 2 or not words:
            return False
        is_labelled = len(words) > 1 and (
            self.is_class(words[1], words[0]) or self.is_label(words[0])
        )
        return is_labelled or len(words) == 1 or self.is_number(cells[1])


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


class _BySpaces:
    """Cuts fields off the end of a line, where that is the likelier reading.

    `Apollo 11` and `iPhone SE` are phrases in a list where few lines end like that. A dictionary's
    phrases are cut less readily, as it forces them.

    Args:
        fields: What one looks like.
        lines: A sample of those without tabs.
        total: The size of that sample with the others.
    """

    def __init__(self, fields: Fields, lines: Sequence[str], total: int) -> None:
        self._fields, rows = fields, [line.split() for line in lines]

        def most(findings: Iterable[object]) -> bool:
            return 2 * sum(map(bool, findings)) > total - (total > 2)  # One may be a title.

        is_unspaced = bool(rows) and not is_spaced("".join(row[0] for row in rows))
        are_counted = most(any(map(fields.is_number, row[1:][-2:])) for row in rows)
        if fields.is_dictionary:
            self._has_counts = are_counted and is_unspaced
        else:
            self._has_counts = are_counted or (is_unspaced and len(rows) == total)
        self._has_classes = most(self._class_at(row, -1) or self._class_at(row, -2) for row in rows)
        self._has_marks = most(map(self._marked, lines))
        self._starts_with_field = (
            len(rows) > 1
            and not (are_counted or self._has_classes)
            and (
                all(len(row) > 1 and fields.is_label(row[0].rstrip(":")) for row in rows)
                or _are_counts(rows, fields)
            )
        )

    def __call__(self, line: str) -> list[str]:
        words = line.split()
        if self._starts_with_field:
            return [words[0].rstrip(":"), " ".join(words[1:])]
        if _MARK.search(line) and (cells := self._marked(" ".join(words))):
            is_field = self._fields.is_label(cells[1]) or _PART_OF_SPEECH.search(line)
            if self._has_marks or (is_field and UNSPACED.match(cells[0][-1])):
                return cells
        if count := self._fields_at_end(words):
            return [" ".join(words[:-count]), *words[-count:]]
        return [line.strip() if self._fields.is_dictionary else " ".join(words)]

    def _class_at(self, words: Sequence[str], index: int) -> bool:
        return len(words) > -index and self._fields.is_class(words[index], words[index - 1])

    def _marked(self, line: str) -> list[str] | None:
        if len(line) > _LONGEST or not (found := _MARKED.fullmatch(line)):
            return None
        phrase, last = found[1].rstrip(" :=-\uff1a"), found[2]
        if line[-1] in ")\uff09" and not self._fields.is_label(last):  # As an acronym is.
            return None
        if phrase and self._fields.is_number(last):
            return None if phrase[-1].isdigit() else [*(self._marked(phrase) or [phrase]), last]
        return [phrase, last] if phrase and self._fields.is_class(last, phrase) else None

    def _fields_at_end(self, words: Sequence[str]) -> int:
        """Counts them: a number, a class, or both in either order."""
        if len(words) < 2:
            return 0
        fields, (before, last) = self._fields, words[-2:]
        if fields.is_number(last):
            is_class = self._class_at(words, -2) and (fields.is_label(before) or before.islower())
            if is_class and _may_cut(words, 2, self._has_classes):
                return 2
            return _may_cut(words, 1, self._has_counts)
        is_class = (
            not fields.is_dictionary or fields.is_label(last) or _LOWER.fullmatch(last) is not None
        )
        if is_class and fields.is_number(before) and _may_cut(words, 2, self._has_counts):
            return 2
        return self._class_at(words, -1) and _may_cut(words, 1, self._has_classes)


def _are_counts(rows: Sequence[Sequence[str]], fields: Fields) -> bool:
    """Tells what `uniq -c` writes. Addresses are not sorted so, and a dictionary rarely is."""
    if not all(len(row) > 1 and row[0].isdecimal() and len(row[0]) < 20 for row in rows):
        return False
    counts = [int(row[0]) for row in rows]
    is_plain = all(len(row) == 2 for row in rows) or counts == sorted(counts, reverse=True)
    return is_plain and not (fields.is_dictionary and is_spaced("".join(row[1] for row in rows)))


def _may_cut(words: Sequence[str], count: int, is_usual: bool) -> bool:
    """A space after a script that has none is no part of the phrase."""
    return len(words) > count and (is_usual or bool(UNSPACED.match(words[-count - 1][-1])))
