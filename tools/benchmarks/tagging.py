"""Measures how fast a trained model tags a file of raw text, in one process.

python tools/benchmark.py tagging --model_dir=DIR --input=FILE [--task=T]
"""

import functools
import statistics
import timeit
from collections.abc import Sequence

from absl import flags

from tfmtmd.cli import command
from tfmtmd.corpus.lines import read_lines

_SENTENCE_LENGTH = 50


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "The folder that training wrote.", values)
    flags.DEFINE_string("input", None, "A file with a text a line.", values)
    flags.DEFINE_string("task", None, "The one task to do; by default all.", values)


def _benchmark(values: flags.FlagValues) -> None:
    command.require(values, "model_dir", "input")
    texts = read_lines(values.input)
    command.start_tensorflow()
    from tfmtmd import Tagger

    tagger = Tagger.load(values.model_dir)

    def median_seconds(texts: list[str], scores: bool, repeats: int) -> float:
        tag = functools.partial(tagger.tag, texts, values.task, scores=scores)
        tag()  # The first call traces the graph.
        return statistics.median(timeit.repeat(tag, number=1, repeat=repeats))

    text = "".join(texts)
    for scores in (False, True):
        rate = len(text) / median_seconds(texts, scores, repeats=3)
        wait = median_seconds([text[:_SENTENCE_LENGTH]], scores, repeats=50)
        print(f"scores={scores}: {rate:,.0f} characters/s; one sentence in {1000 * wait:.1f} ms")


def main(args: Sequence[str]) -> int:
    return command.run(__doc__, _define_flags, _benchmark, args)
