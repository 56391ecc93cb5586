"""Finds out which vectors, and which lambda, serve a task best.

    python -m tfmtmd.compare --study_dir=DIR --dataset=train=FILE,test=FILE \\
        --corpus=TARGET --source_corpus=SOURCE [--vectors=FILE]
    python -m tfmtmd.compare --study_dir=DIR --flagfile=configs/compare/genia.flags

It trains vectors by each method, adds them to a linear model's discrete features, and prints the
scores. The same command resumes a study that was stopped.
"""

import dataclasses
import sys
from collections.abc import Sequence

from absl import flags

from tfmtmd.cli import command, settings_flags, text_flags
from tfmtmd.studies.settings import StudySettings
from tfmtmd.vectors.settings import VectorSettings

_VECTOR_FLAGS = [f.name for f in dataclasses.fields(VectorSettings) if f.name != "transfer_lambda"]


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("study_dir", None, "The folder for the results and the cache.", values)
    settings_flags.define(values, of=StudySettings)
    text_flags.define(values)
    settings_flags.define(values, only=_VECTOR_FLAGS, of=VectorSettings)


def _compare(values: flags.FlagValues) -> None:
    command.require(values, "dataset", "study_dir")
    text_flags.check(values)
    settings = StudySettings(**settings_flags.given(values, StudySettings))
    vectors = VectorSettings(**{name: values[name].value for name in _VECTOR_FLAGS})
    if any(spec.tfds or spec.test_tfds for spec in settings.specs.values()):
        command.start_tensorflow()
    from tfmtmd.studies import results, study  # Numba and scikit-learn are slow to import.

    found = study.run(
        values.study_dir,
        settings,
        vectors,
        target=text_flags.read(values, "corpus"),
        source=text_flags.read(values, "source_corpus"),
        source_vectors=values.source_vectors,
        manual_dir=values.manual_dir,
        data_dir=values.data_dir,
    )
    print(results.as_text(found), end="")


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _compare, args)


if __name__ == "__main__":
    sys.exit(main())
