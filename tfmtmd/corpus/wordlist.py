"""Reads word lists: `word [frequency] [class]` on each line."""

import importlib.util
import logging
import re
from pathlib import Path
from typing import NamedTuple

from tfmtmd import collector
from tfmtmd.corpus.lists import Item, read_list
from tfmtmd.errors import UserError

_log = logging.getLogger(__name__)

JIEBA = "jieba"

_FREQUENCY = re.compile(r"(?:\d{1,30}|\d{1,3}(?:[,\s]\d{3}){1,9})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?")


class Entry(NamedTuple):
    """A word or a phrase, with None and "" for what its list does not say."""

    word: str
    frequency: float | None = None
    word_class: str = ""


def read_word_list(name: str) -> list[Entry]:
    """Reads the file `name`, or the list of the jieba package."""
    with collector.paused():
        items = read_list(_jieba_list() if name == JIEBA else name)
    if not (entries := [Entry(item.phrase, _frequency(item, name), item.label) for item in items]):
        raise UserError(f"{name} is empty. A word list has a word on each line.")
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


def _frequency(item: Item, name: str) -> float | None:
    if not (number := item.frequency or item.weight):
        return None
    if not _FREQUENCY.fullmatch(number):
        raise UserError(
            f"{name}, line {item.line}: expected a frequency of 0 or more; found {number[:60]!r}. "
            "Write it in plain digits, as in 1200."
        )
    return float(re.sub(r"[,\s]", "", number))
