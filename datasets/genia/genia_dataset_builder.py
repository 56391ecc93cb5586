"""Biomedical terms and parts of speech in MEDLINE abstracts: GENIA 3.02 (Ohta et al. 2002)."""

import collections
import logging
import re
from collections.abc import Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from tfmtmd.corpus.formats.table import join_tokens
from tfmtmd.errors import UserError
from tfmtmd.io.lines import split_lines
from tfmtmd.text import flattening
from tfmtmd.text.spans import Sentence, Span
from tfmtmd_datasets import sources
from tfmtmd_datasets.genia import abstracts, terms
from tfmtmd_datasets.genia.abstracts import Abstract
from tfmtmd_datasets.span_builder import Annotated, SpanBuilder, Splits, spans_feature, spans_value

_log = logging.getLogger(__name__)

_FIVE = re.compile("DNA|RNA|protein|cell_line|cell_type")
_POS_FILES = {"first_pos": "GENIAtrain.pos", "second_pos": "GENIAtest.pos"}

_ID = re.compile(r"UI/LS -/: (\d+)/CD\s*")
_MARKER = re.compile(r"\A(?:TI|AB)/LS -/: ")
_ITEM = re.compile(r"(?P<word>.+)/(?P<tag>[A-Z]+\$?|[.,:()]|``|'')(?P<others>\|[A-Z$|]+)?")
_MISTYPED = {"CT": "DT", "XT": "DT", "N": "NN", "PP": "PRP"}
# The rule that separates sentences in another release has twice stuck to an untagged full stop.
_STRAY_RULE = "." + "=" * 20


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
            tagged = [abstract for member in members for abstract in _read_pos(member)]
            return abstracts.by_splits(tagged, splits, " and ".join(m.name for m in members))
        counts: collections.Counter[str] = collections.Counter()
        flat = [
            Abstract(id, [self._flatten(*sentence, counts) for sentence in sentences])
            for id, sentences in articles
        ]
        _log.info("%s, terms: %s.", source, ", ".join(f"{n} {what}" for what, n in counts.items()))
        return abstracts.by_splits(flat, splits, source)

    def level(self, text: str, nested: Sequence[Span], depth: int) -> tuple[Span, ...]:
        """Returns the stored `terms` at one depth. Those for scoring all levels are not widened."""
        spans = flattening.at_depth(dict.fromkeys(self._typed(nested)), depth)
        return spans if depth == flattening.ALL_LEVELS else flattening.whole_words(text, spans)

    def _typed(self, nested: Sequence[Span]) -> list[Span]:
        return [term._replace(label=label) for term in nested if (label := self._type(term.label))]

    def _flatten(
        self, text: str, nested: Sequence[Span], counts: collections.Counter[str]
    ) -> Annotated:
        typed = self._typed(nested)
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


def _read_pos(file: sources.Member) -> list[Abstract]:
    """Reads a sentence a line, as `word/TAG` items. Each token becomes a span with its tag."""
    read: list[Abstract] = []
    repairs: collections.Counter[str] = collections.Counter()
    for number, line in enumerate(split_lines(file.text()), 1):
        if found := _ID.fullmatch(line):
            read.append(Abstract(found[1], []))
        elif line.strip():
            place = f"{file.name}, line {number}"
            if not read:
                raise UserError(f"{place}: no UI line with a MEDLINE id above. Get the whole file.")
            repairs["stray rules of = removed"] += line.count(_STRAY_RULE)
            for part in _MARKER.sub("", line).replace(_STRAY_RULE, "./.\n").split("\n"):
                read[-1].sentences.append(_sentence(part, place, repairs))
    if repairs := +repairs:
        _log.info("%s: %s.", file.name, "; ".join(f"{n} {what}" for what, n in repairs.items()))
    return read


def _sentence(line: str, place: str, repairs: collections.Counter[str]) -> Annotated:
    words: list[str] = []
    spans = []
    untagged = ""
    for item in line.split():
        if not (found := _ITEM.fullmatch(item)):
            untagged += f"{item} "
            repairs["untagged pieces joined to the next token"] += 1
            continue
        tag = found["tag"]
        if found["others"]:
            repairs["alternatives such as JJ|NN read as their first tag"] += 1
        if tag in _MISTYPED:
            repairs["mistyped tags corrected"] += 1
        spans.append(Span(len(words), len(words) + 1, _MISTYPED.get(tag, tag)))
        words.append(untagged + found["word"])
        untagged = ""
    if untagged:
        raise UserError(f"{place}: {untagged[:60]!r} has no tag. Write it as word/TAG.")
    return Annotated(join_tokens(words, spans, characters=False), {})
