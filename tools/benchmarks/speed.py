"""Measures the tagger beside its peers: stock Keras, PyTorch with pytorch-crf, and jieba.

    python tools/benchmark.py speed --model_dir=DIR --input=FILE --dataset=... [--json]

Each part runs if its flags are given. A peer that is not installed is left out; the extra `bench`
has them all.
"""

import importlib.util
import json
import logging
from collections.abc import Iterator, Sequence

from absl import flags

from benchmarks import scale
from benchmarks.timing import Figure, product_rate
from tfmtmd.cli import command, settings_flags
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.errors import UserError
from tfmtmd.io.lines import read_lines
from tfmtmd.training.settings import Settings

_log = logging.getLogger("tfmtmd.benchmark")


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "A trained model, to time tagging.", values)
    flags.DEFINE_string(
        "rich_model_dir", None, "Another, with more inputs, for its first task.", values
    )
    flags.DEFINE_string("input", None, "A file with a text a line, to tag.", values)
    flags.DEFINE_string("task", None, "The task to time; by default the model's first.", values)
    flags.DEFINE_string(
        "dataset", None, "A corpus as tfmtmd.train names it, to time steps.", values
    )
    settings_flags.define(values, only=("manual_dir", "data_dir"))
    flags.DEFINE_string("run", None, "All arguments of a tfmtmd.train, to time it whole.", values)
    flags.DEFINE_boolean("scale_tagging", False, "Run `tag` on 100 MB and on long lines.", values)
    flags.DEFINE_multi_string(
        "scale_training", [], "A labelled file to train on tenfold.", flag_values=values
    )
    flags.DEFINE_integer("rounds", 5, "How often each rival is timed.", 1, flag_values=values)
    flags.DEFINE_boolean("json", False, "Print JSON instead of a table.", values)


def _benchmark(values: flags.FlagValues) -> None:
    if not (values.model_dir or values.dataset or values.run or values.scale_training):
        raise UserError("Nothing to measure. Give --model_dir and --input, or --dataset.")
    if values.model_dir or values.scale_tagging:
        command.require(values, "model_dir", "input")
    figures = list(_measure(values))
    print(json.dumps([f._asdict() for f in figures], indent=2) if values.json else table(figures))


def _measure(values: flags.FlagValues) -> Iterator[Figure]:
    """Whole commands come first, while this process is too small to hide their peaks."""
    texts = read_lines(values.input) if values.input else []
    if values.run:
        yield from scale.of_run(values.run)
    if values.scale_tagging:
        yield from scale.of_tagging(values.model_dir, texts, values.task)
    for path in values.scale_training:
        yield from scale.of_training(path)
    if not (values.dataset or values.model_dir):
        return

    for peer in ("torchcrf", "jieba", "tensorflow_addons"):
        if not importlib.util.find_spec(peer):
            _log.warning("%s is not installed, so its figures are left out.", peer)
    limit = product_rate()
    yield Figure("matrix products", limit / 1e9, "GFLOPS")
    command.start_tensorflow()
    from benchmarks import tagging, training

    if values.dataset:
        places = {"manual_dir": values.manual_dir, "data_dir": values.data_dir}
        settings = Settings.create(dataset=(Dataset.parse(values.dataset),), **places)
        yield from training.measure(settings, values.rounds, limit)
    if values.model_dir:
        folders = values.model_dir, values.rich_model_dir
        yield from tagging.measure(*folders, texts, values.task, values.rounds, limit)


def table(figures: Sequence[Figure]) -> str:
    rows = [
        ("measure", "median", "speed against", "share of the limit"),
        ("---", "--:", "---", "--:"),
    ]
    for measure, value, unit, ratios, share in figures:
        digits = 2 if unit == "%" else 0 if value >= 100 or isinstance(value, int) else 1
        number = f"{value:,.{digits}f}"
        against = "; ".join(f"{ratio:.2f}x {name}" for name, ratio in ratios.items())
        rows.append((measure, f"{number} {unit}", against, "" if share is None else f"{share:.0%}"))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(args: Sequence[str]) -> int:
    return command.run(__doc__, _define_flags, _benchmark, args)
