"""Compares tfmtmd.embed with gensim on English text, and checks how it scales.

    python tools/benchmark.py vectors --corpus=FILE --wordsim=DIR [--json]

Both get the same tokens, settings and threads. Words/s counts every token of every epoch, rare and
subsampled ones included. The whole command favours gensim: it starts from a plain file of tokens,
while tfmtmd.embed decompresses and tokenises the corpus, and saves a checkpoint every epoch.
"""

import dataclasses
import importlib.util
import itertools
import json
import logging
import os
import re
import statistics
import string
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from benchmarks.process import Measured, run_python
from tfmtmd.cli import command
from tfmtmd.corpus.raw.texts import read_text
from tfmtmd.errors import UserError
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.vectors.settings import VectorSettings

_log = logging.getLogger("tfmtmd.benchmark")

_PAIRS = {"wordsim353": "wordsim353.tsv", "simlex": "simlex999.txt"}
_ANALOGIES = "questions-words.txt"
_ANALOGY_VOCABULARY = 30_000
_FORMATS = {"words_per_second": ",.0f", "wordsim353": ".3f", "simlex": ".3f"}

Row = dict[str, Any]


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("corpus", None, "A file of raw English text.", values)
    names = ", ".join([*_PAIRS.values(), _ANALOGIES])
    flags.DEFINE_string("wordsim", None, f"A folder with {names}; without it, no scores.", values)
    flags.DEFINE_list("runs", "50:5,100:5,300:1", "What to compare, as DIM:EPOCHS.", values)
    flags.DEFINE_integer("threads", os.cpu_count(), "Threads for both.", 1, flag_values=values)
    flags.DEFINE_integer(
        "scale", 10, "Copies of the corpus in the scale check; 0 skips it.", 0, flag_values=values
    )
    flags.DEFINE_boolean("json", False, "Print JSON instead of tables.", values)


def _benchmark(values: flags.FlagValues) -> None:
    command.require(values, "corpus")
    corpus, wordsim = Path(values.corpus), values.wordsim and Path(values.wordsim)
    runs = [_settings(run, values.threads) for run in values.runs]
    if runs and not importlib.util.find_spec("gensim"):
        raise UserError("gensim is missing. Install it with: pip install -e '.[bench]'")
    for name in [*_PAIRS.values(), _ANALOGIES] if wordsim else []:
        if not (wordsim / name).is_file():
            raise UserError(f"{wordsim} lacks {name}. Copy it from gensim/test/test_data.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # The scale check comes first, while this process is too small to hide a peak.
        results = {
            "scale": list(_scale(corpus, values.scale, values.threads, folder)),
            "comparison": list(_compare(corpus, runs, wordsim, folder)),
        }
    tables = "\n\n".join(_table(rows) for rows in results.values() if rows)
    print(json.dumps(results, indent=2) if values.json else tables)


def _settings(run: str, threads: int) -> VectorSettings:
    if not (numbers := re.fullmatch(r"(\d+):(\d+)", run)):
        raise UserError(f"--runs has {run!r}. Write each as DIM:EPOCHS, as in 50:5.")
    return VectorSettings("word", dim=int(numbers[1]), epochs=int(numbers[2]), threads=threads)


def _scale(corpus: Path, most: int, threads: int, folder: Path) -> Iterator[Row]:
    """Trains an epoch on one copy and on many. A higher min_count keeps the vocabulary equal."""
    settings = _settings("50:1", threads)
    for copies in (1, most) if most else ():
        _log.info("Copies of the corpus: %d.", copies)
        scaled = dataclasses.replace(settings, min_count=copies * settings.min_count)
        measured, speed = _run_ours([corpus] * copies, scaled, folder / "scale.bin")
        yield {
            "copies": copies,
            "words_per_second": speed,
            "command_seconds": measured.seconds,
            "peak_megabytes": measured.peak_megabytes,
        }


def _compare(
    corpus: Path, runs: Sequence[VectorSettings], wordsim: Path | None, folder: Path
) -> Iterator[Row]:
    if not runs:
        return
    tokens, output = folder / "tokens.txt", folder / "vectors.bin"
    words = _write_tokens(corpus, runs[0], tokens)
    for settings in runs:
        for engine in ("tfmtmd", "gensim"):
            _log.info("%s at %d dimensions.", engine, settings.dim)
            if engine == "tfmtmd":
                measured, speed = _run_ours([corpus], settings, output)
            else:
                measured, speed = _run_gensim(tokens, words, settings, output)
            row: Row = {"engine": engine, "dim": settings.dim, "epochs": settings.epochs}
            row |= {"words_per_second": speed, "command_seconds": measured.seconds}
            yield row | (_scores(output, wordsim) if wordsim else {})


def _run_ours(
    corpora: Sequence[Path], settings: VectorSettings, output: Path
) -> tuple[Measured, float]:
    """Returns the cost and words/s of a run that finds the kernel compiled, as all but one do."""
    given = {k: v for k, v in vars(settings).items() if v != getattr(VectorSettings, k)}
    embed = ["-m", "tfmtmd.embed", f"--output={output}", *(f"--{k}={v}" for k, v in given.items())]
    warm_up = output.with_name("warm_up.txt")
    # Enough different words that the code which grows the vocabulary's table is compiled too.
    warm_up.write_text(" ".join(map("".join, itertools.product(string.ascii_lowercase, repeat=3))))
    run_python(*embed, f"--corpus={warm_up}", "--min_count=1")
    measured = run_python(*embed, *(f"--corpus={corpus}" for corpus in corpora))
    speeds = re.findall(r"([\d,]+) words/s", measured.output)
    return measured, statistics.harmonic_mean([float(speed.replace(",", "")) for speed in speeds])


def _run_gensim(
    tokens: Path, words: int, settings: VectorSettings, output: Path
) -> tuple[Measured, float]:
    options = {
        "vector_size": settings.dim,
        "epochs": settings.epochs,
        "window": settings.window,
        "negative": settings.negatives,
        "sample": settings.subsample,
        "min_count": settings.min_count,
        "alpha": settings.lr,
        "workers": settings.threads,
        "seed": settings.seed,
    }
    peer = Path(__file__).with_name("gensim_peer.py")
    measured = run_python(peer, tokens, output, json.dumps(options))
    return measured, words * settings.epochs / float(measured.output.split()[-1])


def _write_tokens(corpus: Path, settings: VectorSettings, path: Path) -> int:
    """Writes the corpus as the tagger's tokens with spaces between, and counts them."""
    tokenizer, total = Tokenizer(settings.rules), 0
    with path.open("w", encoding="utf-8") as file:
        for line in "".join(read_text(corpus)).split("\n"):
            tokens = tokenizer.tokenize([line]).spell()
            total += len(tokens)
            file.write(" ".join(tokens) + "\n")
    return total


def _scores(path: Path, wordsim: Path) -> Row:
    """Scores by gensim's own code: Spearman's correlations, and analogies right in percent."""
    from gensim.models import KeyedVectors

    vectors = KeyedVectors.load_word2vec_format(path, binary=True)
    scores = {
        name: float(vectors.evaluate_word_pairs(wordsim / file)[1].statistic)
        for name, file in _PAIRS.items()
    }
    right, _ = vectors.evaluate_word_analogies(wordsim / _ANALOGIES, _ANALOGY_VOCABULARY)
    return scores | {"analogies": 100 * right}


def _table(rows: Sequence[Row]) -> str:
    def cell(name: str, value: object) -> str:
        return format(value, _FORMATS.get(name, ".1f") if isinstance(value, float) else "")

    lines = [list(rows[0]), ["---"] * len(rows[0])]
    lines += [[cell(*entry) for entry in row.items()] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(args: Sequence[str]) -> int:
    return command.run(__doc__, _define_flags, _benchmark, args)
