"""Reads a user dictionary: a phrase, a label and a weight on each line."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tfmtmd import errors
from tfmtmd.corpus.lists import Item, read_list
from tfmtmd.errors import UserError
from tfmtmd.text.spaces import UNSPACED
from tfmtmd.text.tagset import Tagset

_log = logging.getLogger(__name__)

OUTSIDE = "O"
# Matching takes a step for each character, and past this weight float32 blurs the model's scores.
LONGEST, HEAVIEST = 200, 50

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_WEIGHT = re.compile(_NUMBER)
_PART_OF_SPEECH = re.compile(r"[a-z]{1,2}|nr(?:fg|t)|eng")  # As jieba and LAC spell them.
_SEPARATOR = re.compile(r"[\s,;|/\uff0c\uff1b]+")
# How the lines of jieba's dictionaries and of CSV end: a number, a class, both, or an empty field.
_FOREIGN_END = re.compile(
    rf'(?:\s|\D[,;|\uff0c\uff1b])"?(?:{_NUMBER}|\d+)"?(?:[\s,;|]+[a-z_]+)?$'
    rf"|{UNSPACED.pattern}{_SEPARATOR.pattern}(?:[a-z_]+|[A-Z][A-Z_.-]+)$"
    r"|\s(?:n[rstz]?|eng)$|[,;]$"
)
_ON_TABS = re.compile(r" A tab [^.]*\.$")

Phrasebook = str | os.PathLike[str] | Mapping[str, str] | Iterable[str | Sequence[Any]]
"""A file, labels by phrase, or rows of a phrase with up to a label and a weight."""


class Entry(NamedTuple):
    """What a line asks of one task. Without a weight, it forces."""

    line: int
    phrase: str
    task: str
    label: str
    weight: float | None


def name_of(source: Phrasebook) -> str:
    """Returns what messages call a dictionary."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "`dictionary`"


def read_entries(source: Phrasebook, tagsets: Mapping[str, Sequence[Tagset]]) -> list[Entry]:
    """Reads a dictionary for a model that has these tagsets for each task."""
    reader, entries, path = _LineReader(tagsets), list[Entry](), name_of(source)
    if isinstance(source, str | os.PathLike):
        items, place = read_list(source, reader.labels, reader.needs_labels), "line"
    else:
        items, place = list(_from_memory(source)), "entry"
    for item in items:
        try:
            entries += reader.read(item)
        except UserError as error:
            problem = str(error) if place == "line" else _ON_TABS.sub("", str(error))
            raise UserError(f"{path}, {place} {item.line}: {problem}") from None
    for unread, what in (
        (
            [i for i in items if i.frequency],
            "frequency, which is left out. A weight follows the label",
        ),
        ([i for i in items if reader.is_foreign(i.label)], "part of speech, which is left out"),
    ):
        if unread:
            _log.warning(
                "%s: %d line(s), the first %d, have a %s.", path, len(unread), unread[0].line, what
            )
    if not entries and place == "line":
        raise UserError(f"{path} is empty. A dictionary has a phrase on each line.")
    return entries


def _from_memory(source: Mapping[str, Any] | Iterable[Any]) -> Iterator[Item]:
    if not isinstance(source, Iterable) or isinstance(source, bytes) or hasattr(source, "columns"):
        kind = type(source).__name__
        raise TypeError(f"`dictionary` must be a file's path, a dict or a list; received {kind}.")
    rows = source.items() if isinstance(source, Mapping) else source
    for number, row in enumerate(rows, 1):
        fields = [*row, None, None][:3] if isinstance(row, tuple | list) else [row, None, None]
        phrase, label, weight = fields
        is_whole = isinstance(row, str) or (isinstance(row, tuple | list) and len(row) <= 3)
        if not (is_whole and isinstance(phrase, str) and isinstance(label, str | None)):
            raise TypeError(
                f"`dictionary`, entry {number}: give a phrase, (phrase, label) or "
                f"(phrase, label, weight); received {row!r:.60}."
            )
        if not phrase.strip():
            raise UserError(f"`dictionary`, entry {number}: the phrase is empty.")
        yield Item(
            number, phrase.strip(), label or "", weight="" if weight is None else str(weight)
        )


class _LineReader:
    """Knows the tasks and the label that each spelling of a line's second field stands for."""

    def __init__(self, tagsets: Mapping[str, Sequence[Tagset]]) -> None:
        self._tagsets = tagsets
        self._labels = {
            task: list(dict.fromkeys(label for tagset in own for label in tagset.labels))
            for task, own in tagsets.items()
        }
        self._targets: dict[str, list[tuple[str, str]]] = {}
        for task, labels in self._labels.items():
            for label in dict.fromkeys(labels if self._tiles(task) else [*labels, OUTSIDE]):
                for field in (label, f"{task}:{label}"):
                    self._targets.setdefault(field, []).append((task, label))

        only = [(task, labels[0]) for task, labels in self._labels.items() if len(labels) == 1]
        segmenters = [(task, label) for task, label in only if self._tiles(task)]
        self._unlabelled = segmenters or (only if len(tagsets) == 1 else [])
        self._folded = {name.casefold(): name for name in self._targets if len(name) > 1}
        self.labels, self.needs_labels = self._targets.keys(), not self._unlabelled

    def is_foreign(self, label: str) -> bool:
        """Tells a part of speech that is none of the labels, and that an entry can do without."""
        is_known = label in self._targets or label in self._folded
        return not (is_known or self.needs_labels) and bool(_PART_OF_SPEECH.fullmatch(label))

    def read(self, item: Item) -> Iterator[Entry]:
        number, phrase, label, _, weighed, is_whole = item
        if len(phrase) > LONGEST:
            raise UserError(
                f"{phrase[:30]!r}... has {len(phrase):,} characters; the limit is {LONGEST}. Give "
                "each phrase a line of its own."
            )
        if is_whole:
            self._refuse_other_formats(phrase)
        targets = self._resolve("" if self.is_foreign(label) else label)
        weight = _weight(weighed) if weighed else None
        for task, its_label in targets:
            if weight is not None:
                self._refuse_idle_weight(phrase, task, its_label, weight)
            yield Entry(number, phrase, task, its_label, weight)

    def _tiles(self, task: str) -> bool:
        return all(tagset.tiles for tagset in self._tagsets[task])

    def _refuse_other_formats(self, phrase: str) -> None:
        *before, last = _SEPARATOR.split(phrase)
        if (before and last.strip('"') in self._targets) or _FOREIGN_END.search(phrase):
            raise UserError(
                f"{phrase[:60]!r} may end in a label, a weight or a frequency. Put a tab before "
                "that, or after the phrase if it is all one."
            )
        if phrase.startswith('"') and phrase.count('"') % 2:
            raise UserError(
                f"{phrase[:60]!r} opens a quote that its line does not close. Keep a phrase on one "
                "line; if the quote belongs to it, put a tab after it."
            )

    def _resolve(self, field: str) -> list[tuple[str, str]]:
        name = field if field in self._targets else self._folded.get(field.casefold(), field)
        if targets := self._targets.get(name) if field else self._unlabelled:
            return targets
        known = [name for name, targets in self._targets.items() if name == targets[0][1]]
        if not field:
            raise UserError(f"no label. Give one of: {', '.join(known)}. A tab goes before it.")
        task, colon, label = field.partition(":")
        if colon and task not in self._labels:
            raise errors.unknown("task", task, self._labels)
        if colon:
            raise errors.unknown(f"{task} label", label, self._labels[task])
        raise UserError(f"{errors.unknown('label', field, known)} A tab ends a phrase that has it.")

    def _refuse_idle_weight(self, phrase: str, task: str, label: str, weight: float) -> None:
        if label not in self._labels[task]:
            raise UserError(
                f"{OUTSIDE} takes no weight. Remove it, or give a negative one to each label that "
                "the phrase should avoid."
            )
        parts = all(tagset.tiles and tagset.space_rule for tagset in self._tagsets[task])
        if weight > 0 and parts and len(phrase.split()) > 1:
            raise UserError(
                f"the task {task} never joins across white space, so no weight can favour "
                f"{phrase!r}. Remove the weight to force it."
            )


def _weight(field: str) -> float:
    if not _WEIGHT.fullmatch(field) or abs(float(field)) > HEAVIEST:
        raise UserError(
            f"a weight is a number from -{HEAVIEST} to {HEAVIEST}, such as 2 or -0.5, and not a "
            f"frequency; found {field[:30]!r}. Leave it out to force the phrase."
        )
    return float(field)
