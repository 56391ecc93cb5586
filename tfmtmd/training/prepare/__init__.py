"""From datasets to batches."""

from tfmtmd.corpus.dataset import Dataset
from tfmtmd.corpus.splits import Builder, Corpus


def open_corpus(
    spec: Dataset,
    manual_dir: str | None = None,
    data_dir: str | None = None,
    tested: bool = True,
    labels_texts: bool | None = False,
    has_teacher: bool = False,
) -> Corpus:
    """Returns a dataset's splits, with the TFDS builders that it names prepared in `data_dir`."""

    def builder(name: str) -> Builder:
        from tfmtmd.training.prepare.builders import BuiltCorpus  # TFDS takes seconds to import.

        return BuiltCorpus(name, manual_dir, data_dir)

    return Corpus(spec, builder, tested, labels_texts, has_teacher)
