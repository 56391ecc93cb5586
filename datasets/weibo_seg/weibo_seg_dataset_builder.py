"""Word segmentation of Weibo messages: the Chinese Weibo Treebank, and NLPCC 2016."""

from collections.abc import Iterator, Sequence
from importlib.resources.abc import Traversable

import tensorflow_datasets as tfds

from tfmtmd.corpus.formats import segmented
from tfmtmd.corpus.formats.columns import parse_table
from tfmtmd.corpus.formats.table import read_words
from tfmtmd.text.spans import Sentence
from tfmtmd_datasets.span_builder import SpanBuilder


class Builder(SpanBuilder):
    """Reads the treebank's CoNLL-X rows, or NLPCC's lines of words."""

    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("treebank", description="The Chinese Weibo Treebank."),
        tfds.core.BuilderConfig("nlpcc2016", description="NLPCC 2016, which has no test gold."),
    )
    HOMEPAGE = "https://github.com/hankcs/multi-criteria-cws/tree/master/data/other/wtb"
    TERMS = (
        "treebank: for research only; pass it on only with its README. "
        "nlpcc2016: by signed agreement with the organisers."
    )
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Sign the agreement at https://github.com/FudanNLP/NLPCC-WordSeg-Weibo to get the "
        "NLPCC 2016 files."
    )

    @property
    def _is_treebank(self) -> bool:
        return self.builder_config.name == "treebank"

    def _file_names(self) -> dict[str, str]:
        if self._is_treebank:
            return {split: f"{split}.conll" for split in ("train", "dev", "test")}
        return {"train": "nlpcc2016-word-seg-train.dat", "dev": "nlpcc2016-wordseg-dev.dat"}

    def _places(self, name: str) -> Iterator[Traversable]:
        own, loose = super()._places(name)
        yield own
        # A train.conll outside the builder's folder could belong to any corpus.
        if not self._is_treebank or (loose.is_file() and self._is_as_published(loose)):
            yield loose

    def _parse(self, lines: Sequence[str], source: str) -> list[Sentence]:
        if self._is_treebank:
            return read_words(parse_table(lines, source).choose(1, None))
        return segmented.read_words(lines, source)
