"""The flags that name unlabelled text of a target domain and a source domain."""

from pathlib import Path

from absl import flags

from tfmtmd.cli import command
from tfmtmd.errors import UserError

_TFDS = "tfds:"


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "corpus",
        [],
        "Text of the target domain: a file, a folder, or tfds:BUILDER for the training sentences "
        "of a dataset. Repeat it for more.",
        values,
    )
    flags.DEFINE_multi_string(
        "source_corpus", [], "Text of the source domain, given like --corpus.", values
    )
    for name, text in {
        "source_vectors": "A vector file of the source domain, instead of --source_corpus.",
        "manual_dir": "For TFDS corpora, a folder of their files, used before any download.",
        "data_dir": "Where TFDS keeps prepared corpora.",
    }.items():
        flags.DEFINE_string(name, None, text, values)


def check(values: flags.FlagValues) -> None:
    if values.source_corpus and values.source_vectors:
        raise UserError("--source_corpus and --source_vectors both name the source. Give one.")


def read(values: flags.FlagValues, flag: str) -> list[str | Path]:
    """Returns the paths that a flag names, and the sentences of the datasets."""
    parts: list[str | Path] = []
    for name in values[flag].value:
        if not name.removeprefix(_TFDS):
            raise UserError(f"{name!r} names no corpus. Give a file, a folder or tfds:BUILDER.")
        parts += _sentences(name, values) if name.startswith(_TFDS) else [Path(name)]
    return parts


def _sentences(name: str, values: flags.FlagValues) -> list[str]:
    command.start_tensorflow()
    from tfmtmd.corpus.dataset import Dataset
    from tfmtmd.training.prepare import open_corpus

    spec = Dataset("text", "any", tfds=name.removeprefix(_TFDS))
    corpus = open_corpus(spec, values.manual_dir, values.data_dir, labels_texts=None)
    return [sentence.text for sentence in corpus.train]
