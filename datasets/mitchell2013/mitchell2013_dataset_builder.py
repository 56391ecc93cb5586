"""Targeted sentiment in English and Spanish tweets (Mitchell et al. 2013)."""

import dataclasses
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from tfmtmd.corpus.formats.columns import parse_table
from tfmtmd.corpus.formats.table import Block, Row, read_tagged
from tfmtmd.errors import UserError
from tfmtmd.io.decoding import join_surrogates
from tfmtmd.text import schemes
from tfmtmd_datasets.span_builder import Annotated, SpanBuilder, vector

_log = logging.getLogger(__name__)

_WIDTH = 10
# Counted from 0. Column 7 is gold as well: the polarity alone.
_ENTITY_COLUMN, _TARGET_COLUMN = 1, 9
_COLUMNS = {
    "pos": 8,
    "cluster": 2,
    "form": 3,
    "coarse_cluster": 4,
    "lexicon": 5,
    "second_lexicon": 6,
}
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[nrt\\])")


class Builder(SpanBuilder):
    """Reads a token and nine more columns a row."""

    VERSION = tfds.core.Version("1.0.1")
    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("en", description="English: targets with their polarity."),
        tfds.core.BuilderConfig("es", description="Spanish: targets with their polarity."),
        tfds.core.BuilderConfig("en_ner", description="English: entities with their type."),
        tfds.core.BuilderConfig("es_ner", description="Spanish: entities with their type."),
    )
    HOMEPAGE = "https://www.aclweb.org/anthology/D13-1171"
    TERMS = "Not stated."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Get the ten-column files that come with the code of Li and Lu (2017), from "
        "http://statnlp.org/research/st/, and look in data/Twitter_en and data/Twitter_es."
    )
    SHARES: ClassVar = {"train": 8, "dev": 1}

    @property
    def _language(self) -> str:
        return self.builder_config.name.removesuffix("_ner")

    def _file_names(self) -> dict[str, str]:
        return {split: f"{self._language}/{split}.1.coll" for split in ("train", "test")}

    def _extra_features(self) -> dict[str, Any]:
        return {"columns": {name: vector(np.str_) for name in _COLUMNS}}

    def _parse(self, lines: Sequence[str], source: str) -> list[Annotated]:
        table = parse_table(lines, source)
        if table.width != _WIDTH:
            raise UserError(
                f"{source} has {table.width} column(s), not {_WIDTH}. "
                f"{self.MANUAL_DOWNLOAD_INSTRUCTIONS}"
            )
        repair = _decode_again if self._language == "en" else _unescape
        written = [token for tokens in table.column(0) for token in tokens]
        repaired = {token: repair(token).strip() for token in set(written)}
        changed = sum(repaired[token] != token for token in written)
        blank = sum(not repaired[token] for token in written)
        _log.info(
            "%s: %d token(s) are repaired, of which %d are only white space and left out.",
            *(source, changed, blank),
        )
        blocks = (Block(_filled_rows(block, repaired)) for block in table.blocks)
        table = dataclasses.replace(table, blocks=list(filter(None, blocks)))
        tags = _ENTITY_COLUMN if self.builder_config.name.endswith("_ner") else _TARGET_COLUMN
        sentences = read_tagged(table.choose(0, tags), scheme=schemes.Scheme.BIO)
        values = zip(*map(table.column, _COLUMNS.values()), strict=True)
        return [
            Annotated(sentence, {"columns": dict(zip(_COLUMNS, own, strict=True))})
            for sentence, own in zip(sentences, values, strict=True)
        ]


def _filled_rows(block: Block, repaired: Mapping[str, str]) -> Iterator[Row]:
    """Yields the rows whose repaired token is not empty. A span starts at its first such row."""
    started: set[int] = set()
    for line, (token, *rest) in block:
        cells = [repaired[token], *rest]
        if not cells[0]:
            started |= {n for n in (_ENTITY_COLUMN, _TARGET_COLUMN) if cells[n].startswith("B-")}
            continue
        while started:
            column = started.pop()
            cells[column] = re.sub("^I-", "B-", cells[column])
        yield Row(line, cells)


def _decode_again(token: str) -> str:
    """Undoes reading UTF-8 as Latin-1, as often as it was done."""
    while not token.isascii():
        try:
            token = token.encode("latin-1").decode("utf-8")
        except UnicodeError:
            break
    return token


def _unescape(token: str) -> str:
    """Reads Python's escapes. A surrogate without its other half becomes U+FFFD."""
    token = _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), token)
    return join_surrogates(token)
