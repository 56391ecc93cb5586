"""Measures what documents and records cost, against the same text as a sentence a line.

    python tools/benchmark.py documents --model_dir=DIR --test=FILE [--records=1000000] [--json]

The test sentences are joined into documents and scored. Then `tag` runs on their first words, as
plain lines and in each format of records.
"""

import csv
import itertools
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from absl import flags

from benchmarks.process import run_python
from benchmarks.speed import table
from benchmarks.timing import Figure
from tfmtmd import Example, Tagger, read
from tfmtmd.cli import command

_GAPS = {"line ends": "\n", "spaces": " ", "blank lines": "\n\n"}
_SENTENCES_PER_DOCUMENT = 20
_WORDS_PER_RECORD = 8
_RUNS = {
    "lines": ["--input={}/lines"],
    "JSON Lines": ["--input={}/jsonl", "--text_field=text"],
    "CSV": ["--input={}/csv", "--text_field=text"],
    "CSV to CSV": ["--input={}/csv", "--text_field=text", "--output_format=csv"],
    "Parquet": ["--input={}/parquet", "--text_field=text"],
}
_TO_PARQUET = (
    "import sys; from pyarrow import json, parquet;"
    "parquet.write_table(json.read_json(sys.argv[1]), sys.argv[2])"
)


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "A model with one task.", values)
    flags.DEFINE_string("test", None, "Labelled sentences.", values)
    flags.DEFINE_multi_integer("records", [], "How many to time. Repeat it.", flag_values=values)
    flags.DEFINE_boolean("json", False, "Print JSON instead of a table.", values)


def _benchmark(values: flags.FlagValues) -> None:
    command.require(values, "model_dir", "test")
    examples = read(values.test)
    # These come first, since a child's peak memory counts from this process's.
    figures = [x for count in values.records for x in _records(values.model_dir, examples, count)]
    figures += _joined(Tagger.load(values.model_dir), examples)
    print(json.dumps([f._asdict() for f in figures], indent=2) if values.json else table(figures))


def _joined(tagger: Tagger, examples: Sequence[Example]) -> Iterator[Figure]:
    yield Figure("a sentence a text", _f1(tagger, examples, 1, ""), "F1")
    for name, gap in _GAPS.items():
        yield Figure(f"joined by {name}", _f1(tagger, examples, _SENTENCES_PER_DOCUMENT, gap), "F1")


def _f1(tagger: Tagger, examples: Sequence[Example], size: int, gap: str) -> float:
    right = total = 0
    for first in range(0, len(examples), size):
        own = examples[first : first + size]
        starts = itertools.accumulate((len(each.text + gap) for each in own), initial=0)
        gold = {
            (start + span.start, start + span.end, span.label)
            for each, start in zip(own, starts, strict=False)
            for span in each.spans
        }
        [found] = tagger.tag([gap.join(each.text for each in own)], scores=False)
        right += sum((span.start, span.end, span.label) in gold for span in found)
        total += len(gold) + len(found)
    return 200 * right / total


def _records(model_dir: str, examples: Sequence[Example], count: int) -> Iterator[Figure]:
    texts = [" ".join(each.text.split()[:_WORDS_PER_RECORD]) for each in examples]
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), texts, count)
        plain = 0.0
        Path(folder, "one").write_text(texts[0], encoding="utf-8")  # To compile the kernels.
        run_python("-m", "tfmtmd.tag", f"--model_dir={model_dir}", f"--input={folder}/one")
        for name, own in _RUNS.items():
            arguments = [f"--model_dir={model_dir}", *(flag.format(folder) for flag in own)]
            cost = run_python("-m", "tfmtmd.tag", *arguments, keep_stdout=False)
            plain, title = plain or cost.seconds, f"{count:,} records, {name}"
            yield Figure(title, count / cost.seconds, "records/s", {"lines": plain / cost.seconds})
            yield Figure(f"{title}, peak memory", cost.peak_megabytes, "MB")


def _write(folder: Path, texts: Sequence[str], count: int) -> None:
    def records() -> Iterator[dict[str, object]]:
        for number, text in zip(range(count), itertools.cycle(texts)):
            yield {"id": number, "source": f"feed {number % 7}", "text": text}

    with (folder / "lines").open("w", encoding="utf-8") as file:
        file.writelines(f"{record['text']}\n" for record in records())
    with (folder / "jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records())
    with (folder / "csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "source", "text"])
        writer.writeheader()
        writer.writerows(records())
    run_python("-c", _TO_PARQUET, folder / "jsonl", folder / "parquet")


def main(args: Sequence[str]) -> int:
    return command.run(__doc__, _define_flags, _benchmark, args)
