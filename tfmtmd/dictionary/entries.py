"""Reads a user dictionary: a phrase, a label and a weight on each line, tab-separated."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tfmtmd import errors
from tfmtmd.errors import UserError
from tfmtmd.io.lines import read_lines
from tfmtmd.text.spaces import UNSPACED
from tfmtmd.text.tagset import Tagset

OUTSIDE = "O"
# Matching takes a step for each character, and past this weight float32 blurs the model's scores.
LONGEST, HEAVIEST = 200, 50

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_WEIGHT = re.compile(_NUMBER)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SEPARATOR = re.compile(r"[\s,;|/\uff0c\uff1b]+")
# How the lines of jieba's dictionaries and of CSV end: a number, a class, both, or an empty field.
_FOREIGN_END = re.compile(
    rf'(?:\s|\D[,;|\uff0c\uff1b])"?(?:{_NUMBER}|\d+)"?(?:[\s,;|]+[a-z_]+)?$'
    rf"|{UNSPACED.pattern}{_SEPARATOR.pattern}(?:[a-z_]+|[A-Z][A-Z_.-]+)$"
    r"|\s(?:n[rstz]?|eng)$|[,;]$"
)


class Entry(NamedTuple):
    """What a line asks of one task. Without a weight, it forces."""

    line: int
    phrase: str
    task: str
    label: str
    weight: float | None


def read_entries(
    path: str | os.PathLike[str], tagsets: Mapping[str, Sequence[Tagset]]
) -> list[Entry]:
    """Reads the file for a model that has these tagsets for each task."""
    reader, entries = _LineReader(tagsets), list[Entry]()
    for number, line in enumerate(read_lines(path, advice="Save it as UTF-8."), 1):
        try:
            entries += reader.read(number, line)
        except UserError as error:
            raise UserError(f"{path}, line {number}: {error}") from None
    if not entries:
        raise UserError(f"{path} is empty. A dictionary has a phrase on each line.")
    return entries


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

    def read(self, number: int, line: str) -> Iterator[Entry]:
        phrase, label, weighed, *others = (*map(_unquoted, line.split("\t")), "", "")
        if not (phrase or label or weighed or any(others)):
            return
        if not phrase or any(others):
            raise UserError(
                f"expected a phrase, a label and a weight at most; found {line[:60]!r}. Put the "
                "phrase first, and remove any other columns."
            )
        if len(phrase) > LONGEST:
            raise UserError(
                f"{phrase[:30]!r}... has {len(phrase):,} characters; the limit is {LONGEST}. Give "
                "each phrase a line of its own."
            )
        if "\t" not in line:
            self._refuse_other_formats(phrase)
        targets = self._resolve(label)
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
                f"{phrase[:60]!r} seems to end in a label, a weight or a frequency, but only tabs "
                "part fields. If it is all one phrase, put a tab after it. Of a jieba dictionary, "
                "keep just the words: sed -E 's/( [0-9]+)?( [a-z]+)?$//' FILE"
            )
        if phrase.startswith('"') and phrase.count('"') % 2:
            raise UserError(
                f"{phrase[:60]!r} opens a quote that its line does not close. Keep a phrase on one "
                "line; if the quote belongs to it, put a tab after it."
            )

    def _resolve(self, field: str) -> list[tuple[str, str]]:
        if targets := self._targets.get(field) if field else self._unlabelled:
            return targets
        known = [name for name, targets in self._targets.items() if name == targets[0][1]]
        if not field:
            raise UserError(f"no label. After a tab, give one of: {', '.join(known)}.")
        if _WEIGHT.fullmatch(field):
            raise UserError(
                f"the second field is for a label, but holds {field}. A weight is the third, even "
                "where the label is left empty. Remove frequencies: they are not weights."
            )
        task, colon, label = field.partition(":")
        if colon and task not in self._labels:
            raise errors.unknown("task", task, self._labels)
        if colon:
            raise errors.unknown(f"{task} label", label, self._labels[task])
        raise UserError(f"{errors.unknown('label', field, known)} A dictionary has no header.")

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


def _unquoted(field: str) -> str:
    """Removes the quotes that a spreadsheet puts round a field."""
    field = field.strip()
    quoted = field.startswith('"') and _QUOTED.fullmatch(field)
    return quoted[1].replace('""', '"').strip() if quoted else field


def _weight(field: str) -> float:
    if not _WEIGHT.fullmatch(field) or abs(float(field)) > HEAVIEST:
        raise UserError(
            f"a weight is a number from -{HEAVIEST} to {HEAVIEST}, such as 2 or -0.5, and not a "
            f"frequency; found {field[:30]!r}. Leave it out to force the phrase."
        )
    return float(field)
