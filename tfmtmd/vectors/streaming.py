"""A corpus as a stream of text, whether it is given as files or as strings."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import tqdm

from tfmtmd.corpus.raw import texts

Corpus = str | Path | Iterable[str | Path]
"""A path, or any number of lines of text (`str`) and of files or folders (`Path`)."""

_BLOCK_LENGTH = 1 << 20


def paths_of(corpus: Corpus) -> list[Path]:
    """Lists the files and folders that a corpus names, unless that would use up an iterator."""
    parts = _parts(corpus)
    known = parts if isinstance(parts, Collection) else ()
    return [part.expanduser() for part in known if isinstance(part, Path)]


def read_blocks(corpus: Corpus, encoding: str | None) -> Iterator[str]:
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
