"""Biomedical terms and parts of speech in MEDLINE abstracts: GENIA 3.02 (Ohta et al. 2002)."""

import collections
import logging
import re
from collections.abc import Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from tfmtmd.text import flattening
from tfmtmd.text.spans import Sentence, Span

from .. import sources
from ..span_builder import Annotated, SpanBuilder, Splits, spans_feature, spans_value
from . import abstracts, pos, terms

_log = logging.getLogger(__name__)

_FIVE = re.compile("DNA|RNA|protein|cell_line|cell_type")
_POS_FILES = {"first_pos": "GENIAtrain.pos", "second_pos": "GENIAtest.pos"}


class Builder(SpanBuilder):
    """Reads the XML, which also decides the splits of `pos`."""

    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("five", description="DNA, RNA, protein, cell_line and cell_type."),
        tfds.core.BuilderConfig("all", description="All 36 classes."),
        tfds.core.BuilderConfig("pos", description="Parts of speech, in the same splits."),
    )
    HOMEPAGE = "http://www.geniaproject.org"
    TERMS = "Corpus annotations (c) GENIA Project, CC BY 3.0. The text is under PubMed's terms."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        f"Get {terms.ARCHIVE} from http://www.nactem.ac.uk/GENIA/current/GENIA-corpus/Term/, and "
        "the .pos files from https://github.com/spyysalo/genia-pos."
    )
    ALTERNATIVES: ClassVar = {terms.ARCHIVE: terms.UNPACKED}

    @property
    def _is_pos(self) -> bool:
        return self.builder_config.name == "pos"

    def _file_names(self) -> dict[str, str]:
        return {"xml": terms.ARCHIVE} | (_POS_FILES if self._is_pos else {})

    def _extra_features(self) -> dict[str, Any]:
        return abstracts.document_feature() | ({} if self._is_pos else {"terms": spans_feature()})

    def _read_splits(self, files: Mapping[str, Traversable]) -> Splits:
        source = str(files["xml"])
        articles = terms.read_articles(files["xml"])
        splits = abstracts.genia_splits([article.id for article in articles], source)
        if self._is_pos:
            members = [sources.only_member(files[key]) for key in _POS_FILES]
            tagged = [abstract for member in members for abstract in pos.read_abstracts(member)]
            return abstracts.by_splits(tagged, splits, " and ".join(m.name for m in members))
        counts: collections.Counter[str] = collections.Counter()
        flat = [
            abstracts.Abstract(id, [self._flatten(*sentence, counts) for sentence in sentences])
            for id, sentences in articles
        ]
        _log.info("%s, terms: %s.", source, ", ".join(f"{n} {what}" for what, n in counts.items()))
        return abstracts.by_splits(flat, splits, source)

    def _flatten(
        self, text: str, nested: Sequence[Span], counts: collections.Counter[str]
    ) -> Annotated:
        typed = [term._replace(label=label) for term in nested if (label := self._type(term.label))]
        outer = flattening.outermost(typed)
        spans = flattening.whole_words(text, outer)
        counts["in all"] += len(nested)
        counts["of another class or none"] += len(nested) - len(typed)
        counts["inside a span"] += len(typed) - len(outer)
        counts["widened to whole words"] += len(set(spans) - set(outer))
        counts["lost to that"] += len(outer) - len(spans)
        return Annotated(Sentence(text, spans), {"terms": spans_value(nested)})

    def _type(self, label: str) -> str:
        if self.builder_config.name == "all":
            return label
        return found[0] if (found := _FIVE.match(label)) else ""
