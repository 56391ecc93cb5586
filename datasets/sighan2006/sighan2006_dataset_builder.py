"""Named entities in news: the MSRA corpus of the SIGHAN 2006 bakeoff (Levow 2006)."""

from collections.abc import Sequence

from tfmtmd.corpus.formats.columns import parse_table
from tfmtmd.corpus.formats.table import read_tagged
from tfmtmd.text import schemes
from tfmtmd.text.spans import Sentence
from tfmtmd_datasets.span_builder import SpanBuilder


class Builder(SpanBuilder):
    """Reads a character and its BIO tag a row."""

    HOMEPAGE = "http://sighan.cs.uchicago.edu/bakeoff2006/"
    TERMS = "Not stated."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Get the MSRA corpus as a character and its BIO tag a row, for example from "
        "https://github.com/lemonhu/NER-BERT-pytorch."
    )

    def _file_names(self) -> dict[str, str]:
        return {"train": "msra_train_bio", "test": "msra_test_bio"}

    def _parse(self, lines: Sequence[str], source: str) -> list[Sentence]:
        return read_tagged(parse_table(lines, source), scheme=schemes.Scheme.BIO)
