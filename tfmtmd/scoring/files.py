"""Scores a file of predictions against a file of gold labels."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence

from tfmtmd.corpus import formats, partial
from tfmtmd.corpus.diagnostics import Diagnostics, ReaderOptions
from tfmtmd.corpus.formats import checks, levels, offsets, tidying
from tfmtmd.corpus.formats.base import Content
from tfmtmd.corpus.formats.table import Table, read_tagged
from tfmtmd.errors import UserError
from tfmtmd.scoring.partial import certain
from tfmtmd.scoring.spans import Score, score
from tfmtmd.text import schemes
from tfmtmd.text.flattening import ALL_LEVELS
from tfmtmd.text.schemes import Scheme
from tfmtmd.text.spaces import squeezed
from tfmtmd.text.spans import UNKNOWN, Sentence, labels_of


def score_files(
    gold: str | None,
    predicted: str,
    *,
    strict: bool = False,
    format: str | None = None,
    encoding: str | None = None,
    known_words: Collection[str] | None = None,
    annotates: frozenset[str] | None = None,
    counting: str | None = None,
    all_levels: bool = False,
) -> Score:
    """Scores two files with the same text.

    Args:
        gold: The gold file; None if the last two columns of `predicted` are gold and prediction.
        predicted: The predictions.
        strict: Leave out spans that break their tag scheme, where conlleval repairs them.
        format: Of both files; by default told from the content of each.
        encoding: Of both files.
        known_words: The training words, for out-of-vocabulary recall.
        annotates: The labels that the gold file looked for; by default all.
        counting: How the gold file counts offsets, as for `offsets=`.
        all_levels: Score the spans of all tasks and columns against all nested ones.
    """
    options = ReaderOptions(
        format, encoding, offsets=counting, depth=ALL_LEVELS if all_levels else 1
    )
    if gold is None:
        table, diagnostics = _open_both(predicted, options)
        gold_side: Content = tidying.tidy_tags(table.choose(None, -2), options, diagnostics)
    else:
        gold_side, diagnostics = _open(gold, options)
    wanted, scheme = _read(gold_side, diagnostics, strict)
    wanted = list(map(certain, partial.set_apart(wanted, diagnostics)))
    diagnostics.log()

    if gold is None:
        side: Content = table.choose(None, -1)
        diagnostics = dataclasses.replace(diagnostics, notices={})
    else:
        options = dataclasses.replace(
            options,
            task=diagnostics.task,
            labels=labels_of(wanted),
            offsets=None,
            are_predictions=True,
        )
        side, diagnostics = _open(predicted, options)
        if isinstance(gold_side, Table) and isinstance(side, Table):
            _check_tokens(gold_side, side)
    found, _ = _read(side, diagnostics, strict, scheme)
    if UNKNOWN not in labels_of(wanted):  # A `?` among the predictions is then no span.
        found = [partial.with_open_edges(sentence, set(), set()) for sentence in found]
    diagnostics.log()

    # Formats differ in the white space that they keep, as between a word and a comma.
    if len(wanted) != len(found):
        wanted, found = ([s for s in side if s.text.strip()] for side in (wanted, found))
    for index, (left, right) in enumerate(zip(wanted, found, strict=False)):
        if left.text != right.text and squeezed(left.text) == squeezed(right.text):
            wanted[index], found[index] = (offsets.respaced(s, left.text) for s in (left, right))
    _check_texts(wanted, gold or predicted, found, predicted)
    if annotates:
        wanted = partial.annotating(wanted, annotates, gold or predicted, "--annotates")
    return score(wanted, (sentence.spans for sentence in found), known_words)


def _open(path: str, options: ReaderOptions) -> tuple[Content, Diagnostics]:
    """A table is left as one, unless its levels must be put together."""
    content, diagnostics = formats.open_file(path, options)
    if isinstance(content, Table) and options.depth == ALL_LEVELS:
        content = levels.read(content, options, diagnostics)
    elif isinstance(content, Table):
        levels.note_others(content, diagnostics)
    else:
        checks.check(content, options, diagnostics)
    return content, diagnostics


def _open_both(path: str, options: ReaderOptions) -> tuple[Table, Diagnostics]:
    """Opens a file whose last two columns are the gold and the predicted tag."""
    if options.format not in (None, "columns", "csv"):
        raise UserError(f"A {options.format} file holds no gold labels of its own. Add --gold.")
    table, diagnostics = formats.open_file(path, dataclasses.replace(options, tag_column=-1))
    if not isinstance(table, Table) or table.width < 3:
        raise UserError(
            f"{path} has under 3 columns. Without a gold file, each row needs a token, its gold "
            "tag and its predicted tag."
        )
    return dataclasses.replace(table, numbered=False), diagnostics


def _read(
    side: Content, diagnostics: Diagnostics, strict: bool, gold: Scheme | None = None
) -> tuple[list[Sentence], Scheme | None]:
    scheme = None
    if isinstance(side, Table):
        scheme = schemes.detect_scheme(side.column(side.find_tag_column()))
        scheme = _predicted_scheme(gold, scheme) if gold else scheme
        side = read_tagged(
            side, scheme=scheme, strict=strict, diagnostics=diagnostics, may_be_partial=True
        )
    return side, scheme


def _predicted_scheme(gold: Scheme, apparent: Scheme) -> Scheme:
    """Predictions may be too wrong to show their scheme: it is the gold's unless clearly not."""
    if gold is Scheme.PLAIN or apparent is Scheme.PLAIN:
        return gold
    return apparent if gold is Scheme.IO or apparent in (Scheme.BIOES, Scheme.IO) else gold


def _check_tokens(gold: Table, predicted: Table) -> None:
    def tokens(table: Table) -> list[tuple[int, str]]:
        return [
            entry
            for block in table.blocks
            for entry in [
                *((row.line, repr(row.cells[table.token_column])) for row in block),
                (block.lines[-1] + 1, "the end of a sentence"),
            ]
        ]

    for (line, wanted), (other_line, found) in zip(tokens(gold), tokens(predicted), strict=False):
        if wanted != found:
            raise _difference(gold.source, line, wanted, predicted.source, other_line, found)


def _check_texts(
    gold: Sequence[Sentence], gold_name: str, predicted: Sequence[Sentence], predicted_name: str
) -> None:
    for wanted, found in zip(gold, predicted, strict=False):
        if wanted.text != found.text:
            pairs = enumerate(itertools.zip_longest(wanted.text, found.text))
            at = next(index for index, (left, right) in pairs if left != right)
            rests = (s.text[at : at + 10] for s in (wanted, found))
            here, there = (repr(rest) if rest else "the end of a sentence" for rest in rests)
            here += f" at character {at + 1}"
            raise _difference(gold_name, wanted.line, here, predicted_name, found.line, there)
    if len(gold) != len(predicted):
        longer, name = max((gold, gold_name), (predicted, predicted_name), key=lambda s: len(s[0]))
        extra = longer[min(len(gold), len(predicted))]
        raise UserError(
            f"{gold_name} has {len(gold)} sentence(s) and {predicted_name} has {len(predicted)}. "
            f"The first without a partner is {extra.text[:20]!r} in {name}, line {extra.line}."
        )


def _difference(
    gold: str, line: int, wanted: str, predicted: str, other_line: int, found: str
) -> UserError:
    return UserError(
        f"{gold}, line {line} has {wanted}, but {predicted}, line {other_line} has {found}. "
        "Both files must hold the same text, in the same sentences."
    )
