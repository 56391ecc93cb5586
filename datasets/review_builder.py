"""The builders that store whole texts, each with a rating and its polarity."""

from importlib.resources.abc import Traversable
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from tfmtmd.corpus import reviews
from tfmtmd.corpus.reviews import Review
from tfmtmd.errors import UserError
from tfmtmd.io.lines import split_lines
from tfmtmd_datasets import sources
from tfmtmd_datasets.file_builder import FileBuilder

TANG_ADVICE = (
    "For tang2015, download and unpack http://ir.hit.edu.cn/~dytang/paper/acl2015/dataset.7z."
)


class ReviewBuilder(FileBuilder):
    """A corpus of reviews, labelled `positive` or `negative` by their ratings.

    Attributes:
        TOP: The best rating, 5 or 10.
    """

    TOP: ClassVar[int]

    def _read(self, file: Traversable) -> list[Review]:
        member = sources.only_member(file, r".*\.csv")
        rated = reviews.parse(split_lines(member.text()), member.name)
        if not rated or rated[0].label:
            raise UserError(f"{file} holds no ratings. Get the file as it is distributed.")
        return reviews.with_text(reviews.polarise(rated, self.TOP, member.name), member.name)

    def _features(self) -> dict[str, Any]:
        return {"text": tfds.features.Text(), "label": tfds.features.Text(), "rating": np.int32}

    def _example(self, item: Review) -> dict[str, Any]:
        return {"text": item.text, "label": item.label, "rating": round(item.rating)}
