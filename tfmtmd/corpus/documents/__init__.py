"""Streams the texts that `tag` is given: lines, records, or a folder with a document a file."""

import contextlib
import io
import itertools
import logging
import os
import re
import sys
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from tfmtmd.corpus.documents import records
from tfmtmd.corpus.documents.records import Document, Group
from tfmtmd.errors import UserError
from tfmtmd.io import compression, decoding, lines, signatures, streams
from tfmtmd.text.units import chunks

_log = logging.getLogger(__name__)

STDIN = "-"

_RECORDS_BY_NAME = re.compile(r"\.(csv|tsv|jsonl?|ndjson|parquet)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_OBJECT = re.compile(r'\s*\[?\s*\{\s*"[^"]*"\s*:')
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_RECORDS_WITHOUT_FIELD = 1000  # So many at a file's start show that the field's name is wrong.


class _File(NamedTuple):
    name: str
    path: Path | None  # None for stdin.
    inner: str = ""  # Its path within a folder that was named.


class DocumentReader:
    """Reads some inputs in order. It finds their files at once, so that a wrong name fails early.

    Attributes:
        has_folders, has_files: Whether any input is a folder, and whether any is not.
        size: The bytes of all files; None if one is a pipe, which can also be read only once.
    """

    def __init__(self, inputs: Sequence[str], field: str | None, encoding: str | None) -> None:
        self._field, self._encoding, self._has_seen_field = field, encoding, False
        decoding.choose_encoding(b"", encoding)
        self._files = [file for name in inputs for file in self._find(name, len(inputs) > 1)]
        self.has_folders = any(file.inner for file in self._files)
        self.has_files = not all(file.inner for file in self._files)
        paths = [file.path for file in self._files if file.path and file.path.is_file()]
        is_sized = len(paths) == len(self._files)
        self.size = sum(path.stat().st_size for path in paths) if is_sized else None

    def read(self, progress: compression.Progress = lambda size: None) -> Iterator[Group]:
        """Yields documents, and a `UserError` in the place of each that cannot be read."""
        numbers = itertools.count(1)
        for in_folder, files in itertools.groupby(self._files, lambda file: bool(file.inner)):
            if in_folder and not self._field:
                documents = (self._whole(file, next(numbers), progress) for file in files)
                yield from chunks(documents, records.size_of)
            else:
                for file in files:
                    try:
                        yield from _with_partition(self._streamed(file, numbers, progress), file)
                    except UserError as error:
                        if not in_folder:
                            raise
                        yield [error]

    def _find(self, name: str, has_others: bool) -> list[_File]:
        if name == STDIN:
            return [_File("stdin", None)]
        root = Path(os.path.expanduser(name))
        if _is_stdout(root):
            raise UserError(f"{name} is both the input and the output. Write to another file.")
        if not root.is_dir():
            return [_File(name, root)]
        # Spark and Hadoop leave `_SUCCESS` beside their records.
        paths, hidden = _walk(root, (".", "_") if self._field else (".",))
        if hidden:
            _log.info(
                "%s: %d hidden entries are left out, such as %s.", name, len(hidden), hidden[0]
            )
        if not paths:
            raise UserError(f"{name} holds no file to tag.")
        if not self._field and (
            table := next(filter(_RECORDS_BY_NAME.search, map(str, paths)), "")
        ):
            _warn_of_records(table, "one document")
        base = Path(name) if has_others else Path()
        return [_File(str(p), p, (base / p.relative_to(root)).as_posix()) for p in paths]

    def _whole(
        self, file: _File, number: int, progress: compression.Progress
    ) -> Document | UserError:
        try:
            text = lines.read_text(file.name, self._encoding, streams.ADVICE).content
            progress(os.path.getsize(file.name))
        except UserError as error:
            return error
        if len(text := text.removeprefix("\ufeff")) > streams.LONGEST_TEXT:
            return UserError(f"{file.name} has over {streams.LONGEST_TEXT:,} characters. Split it.")
        return Document(file.name, number, text, {"path": file.inner, "text": text})

    def _streamed(
        self, file: _File, numbers: Iterator[int], progress: compression.Progress
    ) -> Iterator[Group]:
        name, field = file.name, self._field
        with file.path.open("rb") if file.path else contextlib.nullcontext() as opened:
            stream = cast(io.BufferedIOBase, opened or sys.stdin.buffer)
            head, content = streams.content(stream, name, progress, readable=["parquet"])
            if signatures.kind_of(head[: signatures.HEAD_BYTES]):
                yield from self._parquet(stream, name, len(head), progress)
                return
            encoding = decoding.choose_encoding(head, self._encoding)
            groups = streams.line_groups(content, name, encoding, ends_at_cr=bool(field))
            if field:
                yield from self._checked(records.read_records(groups, name, field), name, field)
            else:
                yield from _plain_lines(groups, name, numbers)

    def _parquet(
        self, stream: io.BufferedIOBase, name: str, read: int, progress: compression.Progress
    ) -> Iterator[Group]:
        if not self._field:
            raise UserError(f"{name} is a Parquet file. Name its column of text with --text_field.")
        if not stream.seekable():
            raise UserError(f"{name} is a pipe, and Parquet is read from its end. Give the file.")
        from tfmtmd.corpus.documents.parquet import read_parquet

        left = stream.seek(0, os.SEEK_END) - read
        return read_parquet(stream, name, self._field, lambda share: progress(share * left))

    def _checked(self, groups: Iterator[Group], name: str, field: str) -> Iterator[Group]:
        """Holds the first records back until one shows that the field's name is right."""
        held: Group = []
        known: dict[str, object] = {}
        while not self._has_seen_field and len(held) < _RECORDS_WITHOUT_FIELD:
            if (group := next(groups, None)) is None:
                break
            held += group
            for each in group:
                known |= (each.fields or {}) if isinstance(each, Document) else {}
            self._has_seen_field = field in known
        if known and field not in known and not any(isinstance(each, UserError) for each in held):
            raise records.no_such_field(name, field, known)
        yield from itertools.chain([held] if held else [], groups)


def _with_partition(groups: Iterator[Group], file: _File) -> Iterator[Group]:
    """Spark and pandas move the columns that they partition by into folders such as `lang=en`."""
    pairs = (urllib.parse.unquote(part).partition("=") for part in file.inner.split("/")[:-1])
    moved = {key: None if value == _NULL_PARTITION else value for key, mark, value in pairs if mark}

    def restored(each: Document | UserError) -> Document | UserError:
        if isinstance(each, UserError):
            return each
        return each._replace(fields=moved | (each.fields or {}), raw="")

    return (list(map(restored, group)) for group in groups) if moved else groups


def _walk(
    folder: Path, hiding: tuple[str, ...], above: Sequence[Path] = ()
) -> tuple[list[Path], list[Path]]:
    """Returns the files below a folder in the order of their names, and what is hidden."""
    paths, hidden, above = [], [], [*above, folder.resolve()]
    for path in sorted(folder.iterdir()):
        if path.name.startswith(hiding):
            hidden.append(path)
        elif not path.is_dir():
            paths += [] if path.exists() and _is_stdout(path) else [path]
        elif path.resolve() not in above:  # A link may lead back up.
            inner = _walk(path, hiding, above)
            paths += inner[0]
            hidden += inner[1]
    return paths, hidden


def _is_stdout(path: Path) -> bool:
    """A shell makes the output's file before the command starts, and perhaps among its input."""
    own = path.stat()
    with contextlib.suppress(OSError):
        return path.is_file() and os.path.samestat(own, os.fstat(sys.stdout.fileno()))
    return False


def _plain_lines(
    groups: Iterator[list[streams.Line]], name: str, numbers: Iterator[int]
) -> Iterator[Group]:
    for index, group in enumerate(groups):
        if not index and (_RECORDS_BY_NAME.search(name) or _starts_records(group)):
            _warn_of_records(name, "a text a line")
        yield [
            fault or Document(f"{name}, line {own}", number, _without_end(text))
            for (own, text, fault), number in zip(group, numbers, strict=False)
        ]


def _without_end(line: str) -> str:
    return line[:-1].rstrip("\r") if line.endswith("\n") else line


def _starts_records(group: Sequence[streams.Line]) -> bool:
    first, *others = (line.text for line in group[:3])
    delimiter = max(",;\t", key=first.count)
    names = first.strip().replace('"', "").split(delimiter)
    is_header = len(names) > 1 and all(
        re.fullmatch(r"\w[\w.-]*( \w+)?", n, re.ASCII) for n in names[1:]
    )
    fits = others and others[0].count(delimiter) >= len(names) - 1
    return bool(_OBJECT.match(first) or (is_header and fits))


def _warn_of_records(name: str, reading: str) -> None:
    _log.warning(
        "%s looks like records, but is read as %s. To tag one field and keep the others, name it "
        "with --text_field.",
        *(name, reading),
    )
