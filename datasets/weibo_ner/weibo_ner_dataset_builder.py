"""Named entities in Weibo messages (Peng and Dredze 2015), and their revision (He and Sun 2016)."""

import dataclasses
import re
from collections.abc import Sequence

import tensorflow_datasets as tfds

from tfmtmd.corpus.formats.columns import parse_table
from tfmtmd.corpus.formats.table import Block, Row, read_tagged
from tfmtmd.io.decoding import join_surrogates
from tfmtmd.text import schemes
from tfmtmd.text.spans import Sentence
from tfmtmd_datasets.span_builder import SpanBuilder

_NAMED = {"PER.NAM": "PER", "LOC.NAM": "LOC", "GPE.NAM": "LOC", "ORG.NAM": "ORG"}
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


class Builder(SpanBuilder):
    """Reads a character and its BIO tag a row."""

    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("original", description="2015 labels: names, with GPE as LOC."),
        tfds.core.BuilderConfig("revised", description="Revised labels: names, with GPE as LOC."),
        tfds.core.BuilderConfig("original_all", description="2015 labels, as in the files."),
        tfds.core.BuilderConfig("revised_all", description="Revised labels, as in the files."),
    )
    HOMEPAGE = "https://github.com/hltcoe/golden-horse"
    TERMS = "The labels are under CC BY-SA 3.0, and the text under Weibo's terms."

    def _file_names(self) -> dict[str, str]:
        revised = self.builder_config.name.startswith("revised")
        stem = "weiboNER_2nd_conll" if revised else "weiboNER.conll"
        return {split: f"{stem}.{split}" for split in ("train", "dev", "test")}

    def _decode(self, data: bytes) -> str:
        return data.decode("utf-8", "surrogatepass")

    def _parse(self, lines: Sequence[str], source: str) -> list[Sentence]:
        table = parse_table(lines, source)
        table.column(0)  # Refuses a row without a token.
        table = dataclasses.replace(table, blocks=list(map(_characters, table.blocks)))
        sentences = read_tagged(table, scheme=schemes.Scheme.BIO)
        if self.builder_config.name.endswith("_all"):
            return sentences
        return list(map(_keep_names, sentences))


def _characters(block: Block) -> Block:
    """Leaves one real character in each row.

    The revised files follow a character with its position in a word. The 2015 files give an emoji
    as two surrogate halves, one a row: it takes the first one's tag. A lone half becomes U+FFFD.
    """
    rows: list[Row] = []
    previous = ""
    for line, (token, *tags) in block:
        character = token[0]
        if _SURROGATE_PAIR.fullmatch(previous + character):
            rows[-1].cells[0] = join_surrogates(previous + character)
        else:
            rows.append(Row(line, [join_surrogates(character), *tags]))
        previous = character
    return Block(rows)


def _keep_names(sentence: Sentence) -> Sentence:
    spans = (s._replace(label=_NAMED[s.label]) for s in sentence.spans if s.label in _NAMED)
    return dataclasses.replace(sentence, spans=tuple(spans))
