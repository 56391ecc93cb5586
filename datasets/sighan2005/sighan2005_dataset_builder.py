"""Word segmentation: the four corpora of the SIGHAN 2005 bakeoff (Emerson 2005)."""

import zipfile
from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable

import tensorflow_datasets as tfds

from tfmtmd.corpus.formats import segmented
from tfmtmd.errors import UserError
from tfmtmd.text.spans import Sentence
from tfmtmd_datasets.span_builder import SpanBuilder


class Builder(SpanBuilder):
    """Reads a sentence a line from loose files, the bakeoff's archive, or its unpacked folder."""

    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("pku", description="Peking University; simplified."),
        tfds.core.BuilderConfig("msr", description="Microsoft Research; simplified."),
        tfds.core.BuilderConfig("cityu", description="City University of Hong Kong; traditional."),
        tfds.core.BuilderConfig("as", description="Academia Sinica; traditional."),
    )
    HOMEPAGE = "http://sighan.cs.uchicago.edu/bakeoff2005/"
    TERMS = "For non-commercial use only."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Download http://sighan.cs.uchicago.edu/bakeoff2005/data/icwb2-data.zip and look in its "
        "training and gold folders. The archive itself, in the folder below, serves as well."
    )
    PARTIAL = True

    def is_prepared(self) -> bool:
        """Is false while a split is missing, so that `tfds.load` looks for its file again."""
        return super().is_prepared() and self._file_names().keys() <= self.info.splits.keys()

    def _file_names(self) -> dict[str, str]:
        corpus = self.builder_config.name
        gold = "testing_gold" if corpus == "as" else "test_gold"
        return {"train": f"{corpus}_training.utf8", "test": f"{corpus}_{gold}.utf8"}

    def _places(self, name: str) -> Iterator[Traversable]:
        yield from super()._places(name)
        member = f"{'gold' if 'gold' in name else 'training'}/{name}"
        for folder in (self._manual_dir / self.name, self._manual_dir):
            yield folder / member
            yield folder / "icwb2-data" / member
            if (archive := folder / "icwb2-data.zip").is_file():
                try:
                    yield zipfile.Path(archive, f"icwb2-data/{member}")
                except zipfile.BadZipFile:
                    raise UserError(f"{archive} is damaged. Download it again.") from None

    def _parse(self, lines: Sequence[str], source: str) -> list[Sentence]:
        return segmented.read_words(lines, source)
