"""Reads word lists: `word [frequency] [class]` on each line."""

import importlib.util
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tfmtmd.errors import UserError
from tfmtmd.io.lines import read_lines
from tfmtmd.text.spaces import UNSPACED, is_spaced

_log = logging.getLogger(__name__)

JIEBA = "jieba"

_NUMBER = r"[0-9]{1,30}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?"
_FREQUENCY = re.compile(_NUMBER)
_WITH_FREQUENCY = re.compile(rf"(.*?\S) ({_NUMBER})(?: ([^\s\d]\S*))?")
# Digits as spreadsheets and input methods write them: signed, grouped, quoted or full-width.
_NUMERAL = re.compile(r'"?[-+]?\d[\d,.]*(?:[eE][-+]?\d+)?"?')
_CSV_FIELDS = re.compile(r"[,;\uff0c\uff1b] ?\d+(?:[,;\uff0c\uff1b] ?[A-Za-z_]*)?$")
_CAPITALS = re.compile(r"[A-Z][A-Z_.-]+")
_PLAIN_CLASS = re.compile(rf"[a-z][a-z_]*|{_CAPITALS.pattern}")


class Entry(NamedTuple):
    """A word or a phrase, with None and "" for what its list does not say."""

    word: str
    frequency: float | None = None
    word_class: str = ""


def read_word_list(name: str) -> list[Entry]:
    """Reads the file `name`, or the list of the jieba package.

    Where a file has tabs, they alone separate its fields. Otherwise spaces do, and a word may hold
    some too, so the end of a line is a field only where that is the likelier reading.
    """
    path = _jieba_list() if name == JIEBA else name
    lines = read_lines(path, advice="Save it as UTF-8.")
    rows = {number: line for number, line in enumerate(lines, 1) if line.strip()}
    if not rows:
        raise UserError(f"{name} is empty. A word list has a word on each line.")
    if any("\t" in line for line in rows.values()):
        entries = [_by_tabs(line, f"{name}, line {number}") for number, line in rows.items()]
        _refuse_stray_tabs(rows, name)
    elif _is_csv(list(rows.values())):
        raise UserError(f"{name} looks like CSV. Put tabs between word, frequency and class.")
    else:
        entries = _by_spaces([" ".join(line.split()) for line in rows.values()])

    for number, entry in zip(rows, entries, strict=True):
        if "\t" not in rows[number] and _holds_a_field(entry):
            raise UserError(
                f"{name}, line {number}: cannot tell the fields of {rows[number][:60]!r}. Write "
                "the word, its frequency in plain digits, then its class; end a phrase with a tab."
            )

    classes = list(dict.fromkeys(entry.word_class for entry in entries if entry.word_class))
    _log.info(
        "%s: %d entries, %d with a frequency; classes: %s%s",
        *(name, len(entries), sum(entry.frequency is not None for entry in entries)),
        ", ".join(classes[:8]) or "none",
        f" and {len(classes) - 8} more" if len(classes) > 8 else "",
    )
    return entries


def _jieba_list() -> Path:
    spec = importlib.util.find_spec("jieba")
    if spec is None or spec.origin is None:
        raise UserError(
            "--lexicon=jieba needs that package: pip install jieba, or install tfmtmd with its "
            "extra `jieba`. For a file of that name, write ./jieba."
        )
    return Path(spec.origin).with_name("dict.txt")


def _holds_a_field(entry: Entry) -> bool:
    """Tells whether a word of a script without spaces has taken in an odd or misplaced field."""
    first, *rest = entry.word.split(" ")
    if not rest or not UNSPACED.match(first[-1]):
        return False
    if entry.frequency is None:
        return bool(_NUMERAL.fullmatch(rest[0]))
    return not entry.word_class and bool(re.fullmatch("[a-z]+", " ".join(rest)))


def _is_csv(lines: Sequence[str]) -> bool:
    if len(lines) < 2:
        return False
    counted = sum(bool(_CSV_FIELDS.search(line.strip())) for line in lines)
    return 2 * counted > len(lines) or all(re.search(r"[,;]\S", line) for line in lines)


def _refuse_stray_tabs(rows: Mapping[int, str], name: str) -> None:
    """One tab in a space-separated list would make the fields of every line part of its word."""
    counted = [
        number
        for number, line in rows.items()
        if "\t" not in line and _WITH_FREQUENCY.fullmatch(" ".join(line.split()))
    ]
    if 2 * len(counted) > len(rows):
        tabbed = next(number for number, line in rows.items() if "\t" in line)
        raise UserError(
            f"{name}, line {tabbed}: a tab, but most lines, such as line {counted[0]}, are "
            "space-separated. Use spaces throughout, or give every line a tab."
        )


def _by_tabs(line: str, where: str) -> Entry:
    word, *fields = (field.strip() for field in line.split("\t"))
    fields = [field for field in fields if field]
    frequency = float(fields.pop(0)) if fields and _FREQUENCY.fullmatch(fields[0]) else None
    if not word or len(fields) > 1 or (fields and _NUMERAL.fullmatch(fields[0])):
        raise UserError(
            f"{where}: expected a word, then a frequency of 0 or more, a class, or both; found "
            f"{line[:60]!r}. Write frequencies in plain digits, as in 1200, and remove a header "
            "and any other columns."
        )
    return Entry(word, frequency, *fields)


def _by_spaces(lines: Sequence[str]) -> list[Entry]:
    """`Apollo 11` and `iPhone SE` are phrases in a list where few lines end like that."""
    counted = [_WITH_FREQUENCY.fullmatch(line) for line in lines]
    unspaced = not is_spaced("".join(line.split()[0] for line in lines))
    has_frequencies = unspaced or 2 * sum(map(bool, counted)) > len(lines)
    parts = [line.rpartition(" ") for line in lines]
    has_classes = 2 * sum(bool(w and _CAPITALS.fullmatch(c)) for w, _, c in parts) > len(lines)

    entries = []
    for line, match, (word, _, last) in zip(lines, counted, parts, strict=True):
        if match and has_frequencies:
            entries.append(Entry(match[1], float(match[2]), match[3] or ""))
        elif word and _PLAIN_CLASS.fullmatch(last) and (has_classes or UNSPACED.match(word[-1])):
            entries.append(Entry(word, None, last))
        else:
            entries.append(Entry(line))
    return entries
