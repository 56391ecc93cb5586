"""Trains skip-gram vectors on a corpus, pulled towards a source domain if one is given.

    python -m tfmtmd.embed --corpus=TARGET --output=FILE
    python -m tfmtmd.embed --corpus=TARGET --source_corpus=SOURCE --output=FILE
    python -m tfmtmd.embed --corpus=TARGET --source_vectors=FILE --output=FILE

The same command resumes a run that was stopped.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from tfmtmd.cli import command, settings_flags, text_flags
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.vectors.files import counts_path, read_vectors
from tfmtmd.vectors.report import PLOT_SUFFIXES
from tfmtmd.vectors.settings import VectorSettings
from tfmtmd.vectors.table import Vectors


def _define_flags(values: flags.FlagValues) -> None:
    text_flags.define(values)
    for name, text in {
        "source_counts": "The source's word counts; by default FILE.counts, else from ranks.",
        "output": "The word2vec file to write; binary if it ends in .bin.",
        "report": "A text file to write, which shows what was transferred.",
        "plot": "A picture of the same to write, as .png, .svg or .pdf.",
    }.items():
        flags.DEFINE_string(name, None, text, values)
    settings_flags.define(values, of=VectorSettings)


def _embed(values: flags.FlagValues) -> None:
    settings = VectorSettings(**settings_flags.given(values, VectorSettings))
    _check_flags(values)
    from tfmtmd.vectors.run import train_vectors  # Numba is slow to import.

    _check_outputs(values)
    sources: list[Vectors | list[str | Path]] = []
    if values.source_vectors:
        sources.append(read_vectors(values.source_vectors, values.source_counts))
    if values.source_corpus:
        sources.append(text_flags.read(values, "source_corpus"))
    corpus = text_flags.read(values, "corpus")
    trained = train_vectors(corpus, settings, sources=sources, output=values.output)
    vectors = trained.vectors
    print(f"{values.output}: {len(vectors.words):,} vectors of {vectors.dim} dimensions")
    if values.report or values.plot:
        report = trained.report()
        if values.report:
            files.write_text(Path(values.report).expanduser(), report.text())
        if values.plot:
            report.plot(values.plot)


def _check_flags(values: flags.FlagValues) -> None:
    command.require(values, "corpus", "output")
    text_flags.check(values)
    if values.source_counts and not values.source_vectors:
        raise UserError("--source_counts belongs to --source_vectors, which is missing.")
    if not (values.source_corpus or values.source_vectors):
        for name in ("report", "plot", "transfer_lambda", "weight", "top_k"):
            if values[name].present and values[name].value:
                raise UserError(
                    f"--{name} needs a source. Add --source_corpus or --source_vectors."
                )
    if values.plot and Path(values.plot).suffix.lower() not in PLOT_SUFFIXES:
        suffixes = " or ".join(PLOT_SUFFIXES)
        raise UserError(f"--plot must end in {suffixes}; received {values.plot}.")


def _check_outputs(values: flags.FlagValues) -> None:
    from tfmtmd.vectors.run import checkpoint_path

    names = [*values.corpus, *values.source_corpus, values.source_vectors, values.source_counts]
    if values.source_vectors:
        names.append(counts_path(values.source_vectors))
    inputs = [path for path in _paths(*names) if path.exists()]
    outputs = _paths(values.output, values.report, values.plot, counts_path(values.output))
    written = [*outputs, checkpoint_path(outputs[0])]
    if len({path.resolve() for path in written}) < len(written):
        raise UserError(
            "--output, its .counts and .checkpoint, --report and --plot must be different files."
        )
    for path in outputs:
        files.check_writable(path, inputs)


def _paths(*names: str | Path | None) -> list[Path]:
    return [Path(name).expanduser() for name in names if name]


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _embed, args)


if __name__ == "__main__":
    sys.exit(main())
