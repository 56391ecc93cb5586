"""What `tag` reads: the flags for its input, and the records that they give."""

import contextlib
import itertools
import logging
import os
import sys
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from typing import Any

from absl import flags

from tfmtmd.corpus.documents import STDIN, DocumentReader
from tfmtmd.corpus.documents.records import Document, Group
from tfmtmd.errors import UserError
from tfmtmd.io import console
from tfmtmd.tagging.results import renamed
from tfmtmd.tagging.writers import Record

_log = logging.getLogger(__name__)

_FAULTS_SHOWN = 20


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "input",
        None,
        "A file with a text a line, or a folder with a document a file; by default stdin. It may "
        "be compressed. Repeat it for more.",
        values,
    )
    flags.DEFINE_string(
        "text_field",
        None,
        "Read records (JSON Lines, CSV, TSV or Parquet), tag this field, and keep the others.",
        values,
    )
    flags.DEFINE_string("encoding", None, "The input's encoding; by default UTF-8.", values)
    flags.DEFINE_boolean(
        "skip_bad_records", False, "Warn of what cannot be read or written, and go on.", values
    )


class Input:
    """The command's input, with a count of what it lacks.

    Args:
        values: The flags.
        reserved: The names that the output has beside a record's own.
        keeps_text: Whether the text stays among a record's fields.

    Attributes:
        name: What to call it in a title.
    """

    def __init__(
        self, values: flags.FlagValues, reserved: Collection[str], keeps_text: bool
    ) -> None:
        inputs = values.input or [STDIN]
        if "" in inputs or values.text_field == "":
            raise UserError(f"--{'input' if '' in inputs else 'text_field'} is empty. Give a name.")
        self._reader = DocumentReader(inputs, values.text_field, values.encoding)
        self._field, self._skips = values.text_field, values.skip_bad_records
        self._reserved, self._keeps_text = frozenset(reserved), keeps_text
        names = ("stdin" if x == STDIN else os.path.basename(os.path.abspath(x)) for x in inputs)
        self.name = ", ".join(names)
        self._renamed: set[str] = set()
        self._skipped = self._empty = 0
        self._first_empty = ""

    def columns(self) -> list[str] | None:
        """Returns the names of all records' fields; None if only reading a pipe could tell."""
        if not self._field:
            return ["path"] * self._reader.has_folders + ["line"] * self._reader.has_files
        if self._reader.size is None:
            return None
        layouts: dict[tuple[str, ...], None] = {}
        # The reading that tags will tell of any fault, after the records before it.
        with console.silenced(), contextlib.suppress(UserError):
            for each in itertools.chain.from_iterable(self._reader.read()):
                layouts[tuple(each.fields or ()) if isinstance(each, Document) else ()] = None
        names = (self._fields(dict.fromkeys(layout)) for layout in layouts)
        return list(dict.fromkeys(itertools.chain.from_iterable(names)))

    def records(self) -> Generator[list[Record], None, None]:
        """Yields groups of records. A bad one is reported after all those before it."""
        with _progress(self._reader.size) as advance:
            for group in self._reader.read(advance):
                yield from self._split(group)

    def reject(self, fault: UserError) -> None:
        """Raises the fault of one record, or counts it."""
        if not self._skips:
            raise UserError(f"{fault} To go on without it, add --skip_bad_records.")
        self._skipped += 1
        if self._skipped <= _FAULTS_SHOWN:
            _log.warning("Skipped: %s", fault)

    def report(self) -> None:
        if self._empty:
            _log.warning(
                "%d record(s) have no text in %r, and so no spans. The first is %s.",
                *(self._empty, self._field, self._first_empty),
            )
        if self._skipped:
            _log.warning("%d bad record(s) were skipped.", self._skipped)

    def _split(self, group: Group) -> Iterable[list[Record]]:
        records = []
        for each in group:
            if isinstance(each, Document):
                records.append(self._record(each))
                continue
            if not self._skips:
                yield records
            self.reject(each)
        if records:
            yield records

    def _record(self, document: Document) -> Record:
        place, line, text, fields, raw = document
        if self._field and not text:
            self._empty, self._first_empty = self._empty + 1, self._first_empty or place
        if fields is not None and not (self._keeps_text and self._reserved.isdisjoint(fields)):
            fields, raw = self._fields(fields), ""
        return Record(line, text or "", place=place, fields=fields, raw=raw)

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        dropped = None if self._keeps_text else self._field or "text"
        kept = {name: value for name, value in fields.items() if name != dropped}
        if self._reserved.isdisjoint(kept):
            return kept
        names = renamed(kept, self._reserved)
        for name in sorted(names.keys() - self._renamed):
            self._renamed.add(name)
            _log.warning("The output has its own %r, so the input's is %r.", name, names[name])
        return {names.get(name, name): value for name, value in kept.items()}


@contextlib.contextmanager
def _progress(size: int | None) -> Iterator[Callable[[int], object]]:
    """Yields what moves a bar on by some bytes."""
    # On one terminal with the output, a bar would only be in its way.
    if not console.is_watched() or sys.stdout.isatty():
        yield lambda _: None
        return
    import tqdm.contrib.logging  # It takes a tenth of the time that one line does.

    bar = tqdm.tqdm(total=size, unit="B", unit_scale=True, leave=False)
    with bar, tqdm.contrib.logging.logging_redirect_tqdm([logging.getLogger("tfmtmd")]):
        yield bar.update
