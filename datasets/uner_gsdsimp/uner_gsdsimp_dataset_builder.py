"""Words and named entities in Chinese Wikipedia: Universal NER on UD Chinese GSDSimp."""

from collections.abc import Sequence

import tensorflow_datasets as tfds

from tfmtmd.corpus.formats.columns import parse_table
from tfmtmd.corpus.formats.table import read_tagged, read_words
from tfmtmd.errors import UserError
from tfmtmd.text import schemes
from tfmtmd.text.spans import Sentence, Span
from tfmtmd_datasets.span_builder import SpanBuilder

_TOKEN_COLUMN = 1
_TAG_COLUMN = 2
_TEXT = "# text = "


class Builder(SpanBuilder):
    """Reads a numbered word and its BIO tag a row, under a comment with the sentence's text."""

    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("ner", description="Names, with the words as tokens."),
        tfds.core.BuilderConfig("seg", description="Words."),
    )
    HOMEPAGE = "https://github.com/UniversalNER/UNER_Chinese-GSDSIMP"
    TERMS = "CC BY-SA 4.0."

    def _file_names(self) -> dict[str, str]:
        return {split: f"zh_gsdsimp-ud-{split}.iob2" for split in ("train", "dev", "test")}

    def _parse(self, lines: Sequence[str], source: str) -> list[Sentence]:
        table = parse_table(lines, source).choose(_TOKEN_COLUMN, None)
        if self.builder_config.name == "seg":
            return read_words(table)
        sentences = []
        for joined in read_tagged(table.choose(None, _TAG_COLUMN), scheme=schemes.Scheme.BIO):
            text = lines[joined.line - 2].removeprefix(_TEXT)
            if text.replace(" ", "") != joined.text.replace(" ", ""):
                raise UserError(
                    f"{source}, line {joined.line}: the line above this sentence is not "
                    f"{_TEXT!r} and its words. Correct the line."
                )
            sentences.append(_respace(joined, text))
        return sentences


def _respace(sentence: Sentence, text: str) -> Sentence:
    """Moves the spans and tokens onto `text`, which differs only in where it has spaces."""
    moved = dict(zip(_non_spaces(sentence.text), _non_spaces(text), strict=True))
    spans = tuple(Span(moved[s.start], moved[s.end - 1] + 1, s.label) for s in sentence.spans)
    tokens = tuple((moved[start], moved[end - 1] + 1) for start, end in sentence.tokens)
    return Sentence(text, spans, tokens, sentence.line)


def _non_spaces(text: str) -> list[int]:
    return [offset for offset, character in enumerate(text) if character != " "]
