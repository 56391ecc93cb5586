"""A corpus as ids in a temporary file. The text is read once, and every epoch streams the ids."""

import dataclasses
import hashlib
import itertools
import json
import os
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import tqdm

from tfmtmd.corpus.raw import texts
from tfmtmd.errors import UserError
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.vectors.interning import Interner
from tfmtmd.vectors.settings import VectorSettings, resolve_unit

Corpus = str | Path | Iterable[str | Path]
"""A path, or any number of lines of text (`str`) and of files or folders (`Path`)."""

_BLOCK_LENGTH = 1 << 20
_SAMPLE_LENGTH = 1 << 17

LINE_END = -1
RARE = -2
"""Stands for a unit that is too rare to have a vector."""

_ID = np.dtype(np.int32)


def paths_of(corpus: Corpus) -> list[Path]:
    """Lists the files and folders that a corpus names, unless that would use up an iterator."""
    parts = _parts(corpus)
    known = parts if isinstance(parts, Collection) else ()
    return [part.expanduser() for part in known if isinstance(part, Path)]


def read_text(corpus: Corpus, encoding: str | None) -> Iterator[str]:
    """Yields the text in blocks of about a million characters, which may end anywhere."""
    held: list[str] = []
    length = 0
    for piece in _pieces(corpus, encoding):
        held.append(piece)
        length += len(piece)
        if length >= _BLOCK_LENGTH // 2:
            yield "".join(held)
            held, length = [], 0
    yield "".join(held)


def start_reading(corpus: Corpus, settings: VectorSettings) -> tuple[VectorSettings, Iterator[str]]:
    """Resolves `unit` and `normalize` from the start of a corpus, and returns all its blocks."""
    blocks = read_text(corpus, settings.encoding)
    first = next(blocks)
    settings = resolve_unit(settings, first[:_SAMPLE_LENGTH])
    normalize = ",".join(sorted(settings.folds)) or "none"
    return dataclasses.replace(settings, normalize=normalize), itertools.chain([first], blocks)


def _pieces(corpus: Corpus, encoding: str | None) -> Iterator[str]:
    size = sum(os.path.getsize(f) for path in paths_of(corpus) for f in texts.list_files(path))
    with tqdm.tqdm(
        desc="Reading", total=size, unit="B", unit_scale=True, leave=False, disable=None
    ) as bar:
        for part in _parts(corpus):
            if isinstance(part, Path):
                yield from texts.read_text(part, encoding, bar.update)
            else:
                for start in range(0, len(part), _BLOCK_LENGTH):
                    yield part[start : start + _BLOCK_LENGTH]
                yield "\n"


def _parts(corpus: Corpus) -> Iterable[str | Path]:
    return [Path(corpus)] if isinstance(corpus, str | Path) else corpus


class Spool:
    """The units of a corpus, in order, with a `LINE_END` after each line.

    Attributes:
        words: The units that get a vector, by falling count, then by first occurrence.
        counts: How often each of `words` occurs.
        total: How many units the corpus has, rare ones included.
        length: How many entries the spool has, line ends included.
        fingerprint: A hash of everything that training sees.
    """

    def __init__(self, blocks: Iterable[str], settings: VectorSettings, file: IO[bytes]) -> None:
        """Reads the text in `blocks` into `file`, which is empty and stays the caller's."""
        self._file, self._lock = file, threading.Lock()
        interner, digest = Interner(), hashlib.sha256()
        for units in _tokenize(blocks, settings):
            ids = interner.intern(units.points, units.starts, units.ends)
            data = np.insert(ids, units.line_ends, LINE_END).data
            digest.update(data)
            self._write(data)
        self.length = file.tell() // _ID.itemsize
        self.total = int(interner.counts.sum())

        frequent = np.flatnonzero(interner.counts >= settings.min_count)
        frequent = frequent[np.argsort(-interner.counts[frequent], kind="stable")]
        self.words, self.counts = interner.spell(frequent), interner.counts[frequent]
        self._rows = np.full(len(interner.counts) + 1, RARE, _ID)
        self._rows[frequent] = np.arange(len(frequent))
        self._rows[LINE_END] = LINE_END
        digest.update(json.dumps(self.words).encode())
        self.fingerprint = digest.hexdigest()

    def read(self, start: int, stop: int) -> np.ndarray:
        """Returns entries as indices into `words`, `RARE` or `LINE_END`. Any thread may call it."""
        with self._lock:
            self._file.seek(start * _ID.itemsize)
            data = self._file.read((stop - start) * _ID.itemsize)
        return self._rows.take(np.frombuffer(data, _ID))

    def _write(self, data: memoryview) -> None:
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise UserError(
                f"Cannot keep the corpus in {tempfile.gettempdir()}: {error.strerror}. It takes "
                f"{_ID.itemsize} bytes a unit; set TMPDIR to a folder with that much room."
            ) from None


class _Units(NamedTuple):
    """Units as stretches of normalised code points."""

    points: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    line_ends: np.ndarray  # For each line that ends here, how many units come before its end.


def _tokenize(blocks: Iterable[str], settings: VectorSettings) -> Iterator[_Units]:
    """Tokenizes text into the units that are not white space and hold none.

    A unit that reaches the end of a block may go on in the next, or form a bigram with its first
    character, so it is carried over.
    """
    tokenizer = Tokenizer(settings.rules)
    carried = ""
    for block in itertools.chain(blocks, ["\n"]):
        text = carried + block
        tokenized = tokenizer.tokenize([text])
        starts, ends = tokenized.starts[~tokenized.spaces], tokenized.ends[~tokenized.spaces]
        is_open = len(ends) > 0 and ends[-1] == len(text)
        carried = text[starts[-1] :] if is_open else ""
        if settings.unit == "bigram":
            starts = starts[:-1][ends[:-1] == starts[1:]]
            ends = starts + 2
        elif is_open:
            starts, ends = starts[:-1], ends[:-1]
        line_ends = np.searchsorted(starts, np.flatnonzero(tokenized.points == ord("\n")))
        yield _Units(tokenized.points, starts, ends, line_ends)
