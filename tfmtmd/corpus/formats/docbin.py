"""Reads spaCy's `.spacy` files, by spaCy itself."""

import itertools
import zlib
from collections.abc import Iterator
from typing import Any

from tfmtmd import errors
from tfmtmd.corpus.diagnostics import Notice
from tfmtmd.corpus.formats import offsets
from tfmtmd.corpus.formats.base import LabelledFile
from tfmtmd.corpus.formats.counting import Mark, Marked
from tfmtmd.errors import UserError
from tfmtmd.io import compression
from tfmtmd.text.spans import UNKNOWN, Sentence

_ENTITIES = "ents"


def matches(file: LabelledFile) -> bool:
    return file.kind == "spacy"


def parse(file: LabelledFile) -> list[Sentence]:
    """Reads `doc.ents`, or the span group that is named, or the only one if there are no ents."""
    docs, diagnostics, key = _docs(file), file.diagnostics, file.options.tag_column
    groups = sorted({group for doc in docs for group, spans in doc.spans.items() if spans})
    if key is None:
        key = groups[0] if len(groups) == 1 and not any(doc.ents for doc in docs) else _ENTITIES
    if key not in (_ENTITIES, *groups) or (
        groups and key == _ENTITIES and not _has_ents(docs, file)
    ):
        raise errors.unknown(f"tag_column of {file.name}", key, groups or [_ENTITIES])
    diagnostics.spans = key if key == _ENTITIES else f"spans[{key!r}]"

    texts = []
    for number, doc in enumerate(docs, 1):
        place = f"document {number}"
        if not doc.text.strip():
            diagnostics.note(Notice.BLANK_TEXT, place)
        elif not (doc.has_annotation("ENT_IOB") if key == _ENTITIES else key in doc.spans):
            diagnostics.note(Notice.UNANNOTATED, place)
        else:
            texts.append(Marked(doc.text, list(_marks(doc, str(key), place, file)), number, place))
    return offsets.read(texts, file.options, diagnostics)


def _has_ents(docs: list[Any], file: LabelledFile) -> bool:
    return file.options.tag_column == _ENTITIES or any(doc.ents for doc in docs)


def _docs(file: LabelledFile) -> list[Any]:
    if file.data.strip() and not matches(file):
        raise UserError(f"{file.name} is not a .spacy file. Drop format=.")
    if not file.data.strip():
        return []
    try:
        import spacy.tokens
    except ImportError:
        raise UserError(
            f"{file.name} looks like a .spacy file, which needs spaCy: pip install spacy."
        ) from None
    try:
        most = compression.most_unpacked(len(file.data))
        size = len(zlib.decompressobj().decompress(file.data, most + 1))
        compression.check_expansion(len(file.data), size, file.name, "write it as JSON Lines")
        return list(spacy.tokens.DocBin().from_bytes(file.data).get_docs(spacy.vocab.Vocab()))
    except UserError:
        raise
    except Exception as error:  # spaCy lets through whatever zlib, msgpack and NumPy raise.
        raise UserError(
            f"{file.name} is not a whole .spacy file ({error!s:.100}). Write it again with DocBin."
        ) from None


def _marks(doc: Any, key: str, place: str, file: LabelledFile) -> Iterator[Mark]:
    for span in doc.ents if key == _ENTITIES else doc.spans[key]:
        file.diagnostics.note(Notice.NOT_A_SPAN, place, not span.label_)
        if span.label_:
            yield Mark(((span.start_char, span.end_char),), span.label_, place, span.text)
    for is_missing, tokens in itertools.groupby(doc, lambda token: not token.ent_iob):
        if is_missing and key == _ENTITIES:
            run = list(tokens)
            yield Mark(((run[0].idx, run[-1].idx + len(run[-1])),), UNKNOWN, place)
