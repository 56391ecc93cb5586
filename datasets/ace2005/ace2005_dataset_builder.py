"""Mentions of entities in English news, speech and web text: ACE 2005 (Walker et al. 2006)."""

import collections
import logging
import re
from collections.abc import Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from tfmtmd.errors import UserError
from tfmtmd.text import flattening
from tfmtmd.text.spans import Sentence, Span, split_by_position
from tfmtmd_datasets import sources
from tfmtmd_datasets.ace2005.documents import RESTORE, Document, read_document, read_sentences
from tfmtmd_datasets.span_builder import (
    Annotated,
    SpanBuilder,
    Splits,
    spans_feature,
    spans_value,
    vector,
)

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

ARCHIVE = "ace_2005_td_v7_LDC2006T06.tgz"
UNPACKED = ("ace_2005_td_v7", "ace_2005_td_v7_LDC2006T06", "LDC2006T06")
SIZES = {"bn": 226, "bc": 60, "cts": 39, "nw": 106, "un": 49, "wl": 119}
"""How many documents the LDC distributes of each genre."""

# The folders beside timex2norm hold the same documents at earlier stages of annotation.
_FOLDER = "English/{}/timex2norm"
_SUFFIXES = (".sgm", ".apf.xml")

_Files = dict[str, sources.Member]  # A document's, by suffix.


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
    ALTERNATIVES: ClassVar = {ARCHIVE: UNPACKED}

    def _file_names(self) -> dict[str, str]:
        return {"corpus": ARCHIVE}

    def _extra_features(self) -> dict[str, Any]:
        mentions = {"heads": spans_feature(), "extents": spans_feature(), "kinds": vector(np.str_)}
        return {"document": tfds.features.Text(), "mentions": mentions}

    def _read_splits(self, files: Mapping[str, Traversable]) -> Splits:
        source, chosen = files["corpus"], self.builder_config.name.removesuffix("_extents")
        genres = _read_genres(source, list(SIZES) if chosen == "all" else [chosen])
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
        self, id: str, document: Document, counts: collections.Counter[str]
    ) -> list[Annotated]:
        sentences = []
        for text, mentions in read_sentences(document):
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


def _read_genres(source: Traversable, genres: Sequence[str]) -> dict[str, dict[str, Document]]:
    """Returns each genre's documents by id, sorted."""
    folder = _FOLDER.format(f"(?P<genre>{'|'.join(genres)})")
    pattern = rf"{folder}/(?P<id>[^/]+)(?P<suffix>{'|'.join(map(re.escape, _SUFFIXES))})"
    found: dict[str, dict[str, _Files]] = {genre: collections.defaultdict(dict) for genre in genres}
    for member in sources.read_members(source, pattern):
        if path := re.search(f"{pattern}$", member.path):
            first = found[path["genre"]][path["id"]].setdefault(path["suffix"], member)
            if first is not member:
                raise UserError(f"{first.name} is also at {member.name}. Keep one copy.")
    for genre, documents in found.items():
        _check_size(source, genre, len(documents))
    return {
        genre: {id: _document(id, documents[id]) for id in sorted(documents)}
        for genre, documents in found.items()
    }


def _check_size(source: Traversable, genre: str, size: int) -> None:
    if not size:
        raise UserError(
            f"{source} has no .sgm or .apf.xml files in data/{_FOLDER.format(genre)}. "
            "Replace it with the corpus as the LDC distributes it."
        )
    if size != SIZES[genre]:
        _log.warning(
            "%s has %d document(s) of %s, not the LDC's %d, which changes the splits.",
            *(source, size, genre, SIZES[genre]),
        )


def _document(id: str, files: _Files) -> Document:
    for suffix in _SUFFIXES:
        if suffix not in files:
            (other,) = files.values()
            raise UserError(f"{other.name} has no {id}{suffix} beside it. {RESTORE}")
    sgm, apf = (files[suffix] for suffix in _SUFFIXES)
    return read_document(sgm.text(), sgm.name, apf.text(), apf.name)
