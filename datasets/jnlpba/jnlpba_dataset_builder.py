"""Biomedical names in MEDLINE abstracts: the JNLPBA 2004 shared task (Kim et al. 2004)."""

import bisect
import re
from collections.abc import Iterator, Mapping
from importlib.resources.abc import Traversable
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from tfmtmd.corpus.formats import columns
from tfmtmd.corpus.formats.column_files import parse_table
from tfmtmd.errors import UserError
from tfmtmd.io.lines import split_lines
from tfmtmd.text import schemes
from tfmtmd.text.spans import Sentence

from .. import sources
from ..genia import abstracts, terms
from ..genia.abstracts import Abstract
from ..span_builder import Annotated, SpanBuilder, Splits
from . import standoff

_TRAIN, _TEST = "Genia4ERtask2.iob2", "Genia4EReval2.iob2"
_ID = re.compile(r"###MEDLINE:(\d+)\s*")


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
        train = standoff.read_abstracts(source) if is_standoff else _read_iob2(source, _TRAIN)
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
    for sentence in columns.read_tagged(parse_table(rows, file.name), scheme=schemes.Scheme.BIO):
        if not (position := bisect.bisect(starts, sentence.line)):
            raise UserError(
                f"{file.name}, line {sentence.line}: no ###MEDLINE line above this sentence. "
                f"Use {name} as it is distributed."
            )
        read[position - 1].sentences.append(Annotated(Sentence(sentence.text, sentence.spans), {}))
    return read
