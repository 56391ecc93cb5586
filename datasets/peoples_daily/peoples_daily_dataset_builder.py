"""Word segmentation of news: People's Daily, January 1998."""

import re
from collections.abc import Sequence

from tfmtmd.corpus.formats import segmented
from tfmtmd.corpus.formats.word_tags import PARAGRAPH_ID
from tfmtmd.errors import UserError
from tfmtmd.text.spans import Sentence
from tfmtmd_datasets.span_builder import SpanBuilder

# A compound name is bracketed and has a tag of its own: `[中央/n 电视台/n]nt`.
# Later revisions add the reading of some words: `为{wei4}/p`.
_TAGGED_WORD = re.compile(r"\[?(?P<word>.+?)(?:\{[a-z0-9]+\})?/[A-Za-z]+(?:\][A-Za-z]+)?")


class Builder(SpanBuilder):
    """Reads a paragraph a line: an id, then `word/POS` items."""

    HOMEPAGE = "https://doi.org/10.18170/DVN/SEYRX5"
    TERMS = "Not stated."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Get January 1998 of the tagged People's Daily (PFR) corpus from Peking University, "
        f"{HOMEPAGE}, or from the copy at https://github.com/chenhui-bupt/PeopleDaily1998."
    )

    def _file_names(self) -> dict[str, str]:
        return {"train": "199801.txt"}

    def _decode(self, data: bytes) -> str:
        try:
            return data.decode("utf-8")  # Many copies have been converted.
        except UnicodeDecodeError:
            return data.decode("gb18030")  # GBK and more.

    def _parse(self, lines: Sequence[str], source: str) -> list[Sentence]:
        paragraphs = segmented.read_words([PARAGRAPH_ID.sub("", x) for x in lines], source)
        return [_without_tags(paragraph, source) for paragraph in paragraphs]


def _without_tags(paragraph: Sentence, source: str) -> Sentence:
    words = []
    for item in paragraph.mentions():
        if not (match := _TAGGED_WORD.fullmatch(item)):
            raise UserError(
                f"{source}, line {paragraph.line}: {item[:60]!r} is not a word with its part of "
                "speech, such as 中国/ns. Correct the line."
            )
        words.append(match["word"])
    return Sentence.from_words(words, paragraph.line)
