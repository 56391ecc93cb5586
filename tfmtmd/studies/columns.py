"""What a dataset tells about its tokens besides their labels, such as their parts of speech."""

import dataclasses
from collections.abc import Iterator, Sequence

from tfmtmd.corpus import formats
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.corpus.formats.table import Table, holds_characters, join_tokens
from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.text.spans import Sentence, Span

Column = dict[str, tuple[Span, ...]]
"""For the text of each sentence, its tokens as spans that are labelled with their values."""


def read_columns(corpus: Corpus, numbers: Sequence[int]) -> dict[str, Column]:
    """Returns by name all columns that its builders have, and the numbered ones of its files."""
    spec = corpus.spec
    paths = spec.files
    builders = list(filter(None, (spec.tfds, spec.test_tfds)))
    if numbers and builders:
        raise UserError(
            "--feature_columns is for files. A builder's columns are used by themselves."
        )
    sources = [dict(_of_file(path, spec, numbers)) for path in paths]
    sources += [_of_builder(corpus, name) for name in builders]
    # A column that only some splits have would be learnt and then missed.
    shared = [name for name in sources[0] if all(name in source for source in sources)]
    return {name: {k: v for source in sources for k, v in source[name].items()} for name in shared}


def _of_builder(corpus: Corpus, name: str) -> dict[str, Column]:
    built, found = corpus.built(name), dict[str, Column]()
    for split in built.splits:
        columns = built.read_columns(split)
        sentences = built.read(split) if columns else []
        for column, values in columns.items():
            found.setdefault(column, {}).update(map(_spanned, sentences, values))
    return found


def _spanned(sentence: Sentence, values: Sequence[str]) -> tuple[str, tuple[Span, ...]]:
    pairs = zip(sentence.tokens, values, strict=True)
    return sentence.text, tuple(Span(*token, value) for token, value in pairs)


def _of_file(path: str, spec: Dataset, numbers: Sequence[int]) -> Iterator[tuple[str, Column]]:
    if not numbers:
        return
    options = dataclasses.replace(
        spec.reader_options, format="columns" if spec.format == "words" else spec.format
    )
    table, diagnostics = formats.open_file(path, options)
    if not isinstance(table, Table):
        raise UserError(f"--feature_columns needs columns, and {path} is {diagnostics.format}.")
    if (labels := table.find_tag_column() + 1) in numbers:
        raise UserError(f"Column {labels} of {path} holds the labels, so it cannot be a feature.")
    tokens = table.column(table.token_column)
    characters = holds_characters(tokens)
    for number in numbers:
        column = {}
        for its_tokens, values in zip(tokens, table.column(number - 1), strict=True):
            spans = [Span(place, place + 1, value) for place, value in enumerate(values)]
            joined = join_tokens(its_tokens, spans, characters=characters)
            column[joined.text] = joined.spans
        yield f"column {number}", column
