"""Mentions of entities in English news, speech and web text: ACE 2005 (Walker et al. 2006)."""

import collections
import logging
from collections.abc import Mapping
from importlib.resources.abc import Traversable
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from tfmtmd.errors import UserError
from tfmtmd.text import flattening
from tfmtmd.text.spans import Sentence, Span, split_by_position

from ..span_builder import Annotated, SpanBuilder, Splits, spans_feature, spans_value, vector
from . import ace_files, ace_sentences, layout

_log = logging.getLogger(__name__)

_GENRES = {
    "bn": "Broadcast news",
    "bc": "Broadcast conversation",
    "cts": "Telephone speech",
    "nw": "Newswire",
    "un": "Usenet",
    "wl": "Weblogs",
    "all": "All six genres",
}


class Builder(SpanBuilder):
    """Reads the LDC's archive or its unpacked folder."""

    BUILDER_CONFIGS = tuple(
        tfds.core.BuilderConfig(genre + suffix, description=f"{title}; the mentions' {part}.")
        for genre, title in _GENRES.items()
        for suffix, part in (("", "heads"), ("_extents", "extents"))
    )
    HOMEPAGE = "https://catalog.ldc.upenn.edu/LDC2006T06"
    TERMS = "Under a licence from the Linguistic Data Consortium; not to be passed on."
    MANUAL_DOWNLOAD_INSTRUCTIONS = f"Get a licence and the archive from the LDC, at {HOMEPAGE}."
    SHARES: ClassVar = {"train": 81, "dev": 9, "test": 10}
    ALTERNATIVES: ClassVar = {layout.ARCHIVE: layout.UNPACKED}

    def _file_names(self) -> dict[str, str]:
        return {"corpus": layout.ARCHIVE}

    def _extra_features(self) -> dict[str, Any]:
        mentions = {"heads": spans_feature(), "extents": spans_feature(), "kinds": vector(np.str_)}
        return {"document": tfds.features.Text(), "mentions": mentions}

    def _read_splits(self, files: Mapping[str, Traversable]) -> Splits:
        source, chosen = files["corpus"], self.builder_config.name.removesuffix("_extents")
        genres = layout.read_genres(source, list(layout.SIZES) if chosen == "all" else [chosen])
        splits: dict[str, list[Annotated]] = {split: [] for split in self.SHARES}
        counts: collections.Counter[str] = collections.Counter()
        for genre, documents in genres.items():
            if len(documents) < len(splits):
                raise UserError(
                    f"{source} has too few documents of {genre} to split. Get the whole corpus."
                )
            # Each genre is cut alone, so that no config trains on what another tests.
            parts = split_by_position(list(documents), list(self.SHARES.values()))
            for sentences, ids in zip(splits.values(), parts, strict=True):
                for id in ids:
                    sentences += self._annotate(id, documents[id], counts)
        summary = ", ".join(f"{count} {what}" for what, count in counts.items())
        _log.info("%s, mentions: %s.", self._title, summary)
        return splits

    def _annotate(
        self, id: str, document: ace_files.Document, counts: collections.Counter[str]
    ) -> list[Annotated]:
        sentences = []
        for text, mentions in ace_sentences.read_sentences(document):
            heads = [Span(*mention.head, mention.label) for mention in mentions]
            extents = [Span(*mention.extent, mention.label) for mention in mentions]
            outer = flattening.outermost(
                extents if self.builder_config.name.endswith("_extents") else heads
            )
            spans = flattening.whole_words(text, outer)
            counts["in all"] += len(mentions)
            counts["left out of spans for overlapping another"] += len(mentions) - len(spans)
            counts["widened to whole words"] += len(set(spans) - set(outer))
            stored = {
                "heads": spans_value(heads),
                "extents": spans_value(extents),
                "kinds": [mention.kind for mention in mentions],
            }
            sentences.append(Annotated(Sentence(text, spans), {"document": id, "mentions": stored}))
        return sentences
