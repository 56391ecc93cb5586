"""Sentiment of IMDB reviews: the sets of Maas et al. (2011) and of Tang et al. (2015)."""

import collections
import re
from collections.abc import Iterable, Mapping
from importlib.resources.abc import Traversable
from typing import ClassVar

import tensorflow_datasets as tfds

from tfmtmd.corpus.reviews import Review, clean, interleave, with_text
from tfmtmd.errors import UserError
from tfmtmd_datasets import sources
from tfmtmd_datasets.review_builder import TANG_ADVICE, ReviewBuilder

_ARCHIVE = "aclImdb_v1.tar.gz"
_REVIEW = re.compile(r"(train|test)/(pos|neg)/(\d+)_(\d+)\.txt$")
_LABELS = {"pos": "positive", "neg": "negative"}


class Builder(ReviewBuilder):
    """Reads aclImdb's file for each review, or a `.ss` file for each split."""

    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("maas2011", description="The Large Movie Review Dataset."),
        tfds.core.BuilderConfig("tang2015", description="The tokenised reviews of Tang et al."),
    )
    HOMEPAGE = "http://ai.stanford.edu/~amaas/data/sentiment/"
    TERMS = "Not stated."
    MANUAL_DOWNLOAD_INSTRUCTIONS = TANG_ADVICE
    ALTERNATIVES: ClassVar = {_ARCHIVE: ["aclImdb-labelled.tar.gz", "aclImdb"]}
    TOP = 10

    def _file_names(self) -> dict[str, str]:
        if self.builder_config.name == "maas2011":
            return {"all": _ARCHIVE}
        return {split: f"imdb.{split}.txt.ss" for split in ("train", "dev", "test")}

    def _read_splits(self, files: Mapping[str, Traversable]) -> Mapping[str, Iterable[Review]]:
        if not (source := files.get("all")):
            return super()._read_splits(files)
        numbered = collections.defaultdict(list)
        for member in sources.read_members(source, _REVIEW.pattern):
            if found := _REVIEW.search(member.path):
                split, folder, number, rating = found.groups()
                review = Review(clean(member.text()), _LABELS[folder], int(rating))
                numbered[split, folder].append((int(number), review))

        def labelled(split: str, folder: str) -> list[Review]:
            if not numbered[split, folder]:
                raise UserError(f"{source} has no reviews in {split}/{folder}. Get all of aclImdb.")
            in_order = [review for _, review in sorted(numbered[split, folder])]
            return with_text(in_order, f"{source}, {split}/{folder}")

        splits = {
            split: interleave(labelled(split, folder) for folder in _LABELS)
            for split in ("train", "test")
        }
        return self._with_dev(splits, {"train": source})
