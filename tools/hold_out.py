"""Copies unlabelled text to stdout, without the lines that hold a dev or test sentence.

    python tools/hold_out.py --corpus=pubmed.txt.xz --tfds=genia --tfds=jnlpba > vectors/abstracts

Sentences are compared by their letters and digits, whatever their case. One with fewer than 40 is
passed over, as it may recur by chance.
"""

import collections
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from absl import flags

from tfmtmd.cli import command, settings_flags
from tfmtmd.corpus.raw import texts

_log = logging.getLogger("tfmtmd.hold_out")

SHORTEST = 40
_NOT_COMPARED = re.compile(r"[\W_]+")


class HeldOut:
    """Tells whether a line holds any of some sentences."""

    def __init__(self, sentences: Iterable[str]) -> None:
        self._by_start = collections.defaultdict[str, list[str]](list)
        for sentence in map(_squeezed, sentences):
            self._by_start[sentence[:SHORTEST]].append(sentence)

    def stands_in(self, line: str) -> bool:
        line = _squeezed(line)
        return any(
            line.startswith(sentence, start)
            for start in range(len(line) - SHORTEST + 1)
            for sentence in self._by_start.get(line[start : start + SHORTEST], ())
        )


def _squeezed(text: str) -> str:
    return _NOT_COMPARED.sub("", text.lower())


def _scored_sentences(values: flags.FlagValues) -> Iterator[str]:
    command.start_tensorflow()
    from tfmtmd.training.prepare.builders import BuiltCorpus

    for name in values.tfds:
        built = BuiltCorpus(name, values.manual_dir, values.data_dir)
        for split in {"dev", "test"}.intersection(built.splits):
            yield from (sentence.text for sentence in built.read(split))


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("corpus", None, "A file of unlabelled text.", values)
    flags.DEFINE_multi_string("tfds", [], "A builder whose dev and test sets count.", values)
    settings_flags.define(values, only=("manual_dir", "data_dir"))


def _hold_out(values: flags.FlagValues) -> None:
    command.require(values, "corpus", "tfds")
    held_out = HeldOut(_scored_sentences(values))
    lines = "".join(texts.read_text(Path(values.corpus), None)).removesuffix("\n").split("\n")
    kept = [line for line in lines if not held_out.stands_in(line)]
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in kept)
    _log.info("%d of %d lines are left out.", len(lines) - len(kept), len(lines))


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _hold_out, args)


if __name__ == "__main__":
    sys.exit(main())
