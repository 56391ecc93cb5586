"""Unlabelled text that can be read many times, whole or as a sample."""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tfmtmd.corpus.raw import texts
from tfmtmd.errors import UserError
from tfmtmd.studies.folder import file_key, key
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.vectors.settings import VectorSettings
from tfmtmd.vectors.spool import read_text

_LONGEST_LINE = 10_000


@dataclasses.dataclass(frozen=True, eq=False)
class Text:
    """Lines (`str`) and files or folders (`Path`), of which only the `kept` lines count."""

    parts: Sequence[str | Path]
    settings: VectorSettings
    kept: np.ndarray | None = None

    @functools.cached_property
    def key(self) -> str:
        digest = hashlib.sha256(b"" if self.kept is None else self.kept.tobytes())
        for part in self.parts:
            named = [part] if isinstance(part, str) else list(map(file_key, texts.list_files(part)))
            digest.update(key(isinstance(part, str), named).encode())
        return digest.hexdigest()

    @property
    def corpus(self) -> Iterable[str | Path]:
        """What `train_vectors` takes."""
        return self.parts if self.kept is None else itertools.compress(self._lines(), self.kept)

    @property
    def size(self) -> int:
        """The number of words in the whole text."""
        return int(self._line_sizes.sum())

    def sample(self, size: int) -> "Text":
        """Draws lines until they have `size` words. A larger sample holds every smaller one."""
        if size >= self.size:
            raise UserError(
                f"--corpus_sizes has {size:,}, and the target text only {self.size:,} "
                f"{self.settings.unit}s. Name smaller sizes: the whole text is always tried."
            )
        order = np.random.default_rng(self.settings.seed).permutation(len(self._line_sizes))
        kept = np.zeros(len(order), bool)
        kept[order[: np.cumsum(self._line_sizes[order]).searchsorted(size) + 1]] = True
        return dataclasses.replace(self, kept=kept)

    @functools.cached_property
    def _line_sizes(self) -> np.ndarray:
        tokenizer, lines, sizes = Tokenizer(self.settings.rules), self._lines(), []
        while batch := list(itertools.islice(lines, 1000)):
            tokenized = tokenizer.tokenize(batch)
            owners = np.repeat(np.arange(len(batch)), tokenized.counts)
            sizes.append(np.bincount(owners[~tokenized.spaces], minlength=len(batch)))
        return np.concatenate(sizes)

    def _lines(self) -> Iterator[str]:
        """A very long line comes in pieces, so that a corpus of one line can be sampled too."""
        rest = ""
        for block in read_text(self.parts, self.settings.encoding):
            *lines, rest = itertools.chain(*map(_pieces, (rest + block).split("\n")))
            yield from lines
        yield rest


def _pieces(line: str) -> Iterator[str]:
    start = 0
    while len(line) - start > _LONGEST_LINE:
        end = line.rfind(" ", start, start + _LONGEST_LINE) + 1 or start + _LONGEST_LINE
        yield line[start:end]
        start = end
    yield line[start:]
