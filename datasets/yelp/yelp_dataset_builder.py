"""Sentiment of Yelp reviews: a sample of 10,000, and Yelp 2014 (Tang et al. 2015)."""

from typing import ClassVar

import tensorflow_datasets as tfds

from tfmtmd_datasets.review_builder import TANG_ADVICE, ReviewBuilder


class Builder(ReviewBuilder):
    """Reads a CSV file with `stars` and `text`, or a `.ss` file for each split."""

    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("csv", description="The reviews of yelp.csv."),
        tfds.core.BuilderConfig("tang2015", description="Yelp 2014, tokenised by Tang et al."),
    )
    HOMEPAGE = "https://www.yelp.com/dataset"
    TERMS = "Yelp's terms of use for its dataset."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "For csv, get the common sample of 10,000 reviews, or save the `stars` and `text` of "
        f"reviews from {HOMEPAGE} as CSV with a header. {TANG_ADVICE}"
    )
    SHARES: ClassVar = {"train": 8, "dev": 1, "test": 1}
    ALTERNATIVES: ClassVar = {"yelp.csv": ["yelp.csv.zip"]}
    TOP = 5

    def _file_names(self) -> dict[str, str]:
        if self.builder_config.name == "csv":
            return {"train": "yelp.csv"}
        return {split: f"yelp-2014-seg-20-20.{split}.ss" for split in self.SHARES}
