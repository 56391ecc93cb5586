"""Biomedical names in MEDLINE abstracts: the JNLPBA 2004 shared task (Kim et al. 2004)."""

import bisect
import itertools
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from tfmtmd.corpus.formats.columns import parse_table
from tfmtmd.corpus.formats.table import read_tagged
from tfmtmd.errors import UserError
from tfmtmd.io.lines import split_lines
from tfmtmd.text import flattening, schemes
from tfmtmd.text.spans import Sentence, Span
from tfmtmd_datasets import sources
from tfmtmd_datasets.genia import abstracts, terms
from tfmtmd_datasets.span_builder import Annotated, SpanBuilder, Splits

from ..genia.abstracts import Abstract

_TRAIN, _TEST = "Genia4ERtask2.iob2", "Genia4EReval2.iob2"
_ID = re.compile(r"###MEDLINE:(\d+)\s*")

_log = logging.getLogger(__name__)

# The second copy of an abstract has `-2` after its id.
_STANDOFF_FILE = r"train/\d+(-\d)?\.(txt|ann)"
_MENTION = re.compile(r"T\d+\t(\S+) (\d+) (\d+)\t(.+)")
# A full stop ends a sentence, except after a usual abbreviation or, before a small letter, an
# initial as in `E. coli`.
_BORDER = re.compile(
    r"\s*\n\s*|(?<=[.?!])(?<!\b(?:al|vs|cf)\.)(?<!\b(?:e\.g|i\.e)\.)(?!(?<=\b\w\.) +[a-z]+ ) +"
)


class Builder(SpanBuilder):
    """Reads a token and its tag a row, under a line with the abstract's id; or standoff."""

    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig("with_genia", description="With the train and dev of genia."),
        tfds.core.BuilderConfig("original", description="All the training abstracts."),
    )
    HOMEPAGE = "http://www.geniaproject.org/shared-tasks/bionlp-jnlpba-shared-task-2004"
    TERMS = "Corpus annotations (c) GENIA Project, CC BY 3.0. The text is under PubMed's terms."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Download Train/Genia4ERtraining.tar.gz and Evaluation/Genia4ERtest.tar.gz from "
        "http://www.nactem.ac.uk/GENIA/current/Shared-tasks/JNLPBA/, or the standoff folder of "
        "https://github.com/spyysalo/jnlpba for the first. with_genia also needs genia's archive."
    )
    ALTERNATIVES: ClassVar = {
        _TRAIN: ["Genia4ERtraining.tar.gz", "standoff.tar.gz", "standoff"],
        _TEST: ["Genia4ERtest.tar.gz"],
        terms.ARCHIVE: terms.UNPACKED,
    }

    def _file_names(self) -> dict[str, str]:
        names = {"train": _TRAIN, "test": _TEST}
        return names if self.builder_config.name == "original" else names | {"xml": terms.ARCHIVE}

    def _places(self, name: str) -> Iterator[Traversable]:
        own, loose = super()._places(name)
        yield own
        if not name.startswith("standoff"):  # Outside the builder's folder it could be any corpus.
            yield from (loose, self._manual_dir / "genia" / name)

    def _extra_features(self) -> dict[str, Any]:
        return abstracts.document_feature()

    def _read_splits(self, files: Mapping[str, Traversable]) -> Splits:
        source = files["train"]
        is_standoff = source.name.startswith("standoff")
        train = _read_standoff(source) if is_standoff else _read_iob2(source, _TRAIN)
        test = _read_iob2(files["test"], _TEST)
        tested = {abstract.id for abstract in test}
        if xml := files.get("xml"):
            genia = abstracts.genia_splits([a.id for a in terms.read_articles(xml)], str(xml))
            ids = {s: abstracts.without(genia[s], tested, str(source)) for s in self.SHARES}
        else:
            # Sorted, so that both forms of the training set are cut alike.
            kept = abstracts.without(sorted({a.id for a in train}), tested, str(source))
            ids = self._with_dev({"train": kept}, files)
        return abstracts.by_splits(train, ids, str(source)) | {"test": abstracts.sentences_of(test)}


def _read_iob2(source: Traversable, name: str) -> list[Abstract]:
    """Keeps no tokens: the files' are cut at the mentions' edges, which would give those away."""
    file = sources.only_member(source, re.escape(name))
    lines = split_lines(file.text())
    ids = {number: found[1] for number, x in enumerate(lines, 1) if (found := _ID.fullmatch(x))}
    rows = ["" if number in ids else line for number, line in enumerate(lines, 1)]
    starts, read = list(ids), [Abstract(id, []) for id in ids.values()]
    for sentence in read_tagged(parse_table(rows, file.name), scheme=schemes.Scheme.BIO):
        if not (position := bisect.bisect(starts, sentence.line)):
            raise UserError(
                f"{file.name}, line {sentence.line}: no ###MEDLINE line above this sentence. "
                f"Use {name} as it is distributed."
            )
        read[position - 1].sentences.append(Annotated(Sentence(sentence.text, sentence.spans), {}))
    return read


def _read_standoff(source: Traversable) -> list[Abstract]:
    """Reads each training abstract's text and its file of offsets, and cuts it into sentences."""
    members = {member.path: member for member in sources.read_members(source, _STANDOFF_FILE)}
    read = []
    changed = 0
    for stem in sorted({path.rpartition(".")[0] for path in members}):
        if absent := {f"{stem}.txt", f"{stem}.ann"} - members.keys():
            raise UserError(f"{source} lacks {absent.pop()}. Get the whole corpus.")
        text = members[f"{stem}.txt"].text()
        exact = list(_mentions(members[f"{stem}.ann"], text))
        spans = flattening.whole_words(text, exact)
        changed += len(set(exact) - set(spans))
        id = stem.rpartition("/")[2].partition("-")[0]
        read.append(Abstract(id, [Annotated(s, {}) for s in _sentences(text, spans)]))
    if changed:
        _log.info("%s: %d mention(s) are widened to whole words, or lost to that.", source, changed)
    return read


def _mentions(file: sources.Member, text: str) -> Iterator[Span]:
    for number, line in enumerate(split_lines(file.text()), 1):
        found = _MENTION.fullmatch(line)
        if found and text[int(found[2]) : int(found[3])] == found[4]:
            yield Span(int(found[2]), int(found[3]), found[1])
        elif line.strip():
            raise UserError(
                f"{file.name}, line {number}: {line[:60]!r} is not a mention at those offsets of "
                "the text. Replace both files with those that are distributed."
            )


def _sentences(text: str, spans: Sequence[Span]) -> Iterator[Sentence]:
    borders = [
        border.span()
        for border in _BORDER.finditer(text)
        if not any(span.start < border.end() and border.start() < span.end for span in spans)
    ]
    for (_, start), (end, _) in itertools.pairwise([(0, 0), *borders, (len(text), 0)]):
        if text[start:end].strip():
            own = (Span(a - start, b - start, label) for a, b, label in spans if start <= a < end)
            yield Sentence(text[start:end], tuple(own))
