"""Scores a file of predictions against a file of gold labels."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence

from tfmtmd.corpus import columns, formats, schemes
from tfmtmd.corpus.lines import read_lines
from tfmtmd.corpus.schemes import Scheme
from tfmtmd.corpus.sentence import Sentence
from tfmtmd.corpus.table import Table, parse_table
from tfmtmd.errors import UserError
from tfmtmd.scoring.spans import Score, score


def score_files(
    gold: str | None,
    predicted: str,
    *,
    strict: bool = False,
    format: str | None = None,
    encoding: str | None = None,
    known_words: Collection[str] | None = None,
) -> Score:
    """Scores two files with the same text.

    Args:
        gold: The gold file; None if the last two columns of `predicted` are gold and prediction.
        predicted: The predictions.
        strict: Leave out spans that break their tag scheme, where conlleval repairs them.
        format: Of both files; by default told from the content of each.
        encoding: Of both files.
        known_words: The training words, for out-of-vocabulary recall.
    """
    sides: list[Table | list[Sentence]]
    tag_columns: list[int | None] = [None, None]
    if gold is None:
        if format not in (None, "columns"):
            raise UserError(f"A {format} file holds no gold labels of its own. Add --gold.")
        table = parse_table(read_lines(predicted, encoding), predicted)
        if table.width < 3:
            raise UserError(
                f"{predicted} has {table.width} column(s). Without a gold file, each row needs "
                "a token, its gold tag and its predicted tag."
            )
        sides, tag_columns = [dataclasses.replace(table, numbered=False)] * 2, [-2, -1]
    else:
        sides = [_open(path, format, encoding) for path in (gold, predicted)]
        if isinstance(sides[0], Table) and isinstance(sides[1], Table):
            _check_tokens(sides[0], sides[1])

    sentences = []
    gold_scheme = None
    for side, column in zip(sides, tag_columns, strict=True):
        if not isinstance(side, Table):
            sentences.append(side)
            continue
        column = side.find_tag_column() if column is None else column
        scheme = schemes.detect_scheme(side.column(column))
        scheme = _predicted_scheme(gold_scheme, scheme) if gold_scheme else scheme
        sentences.append(columns.read_tagged(side, tag_column=column, scheme=scheme, strict=strict))
        gold_scheme = scheme
    wanted, found = sentences
    _check_texts(wanted, gold or predicted, found, predicted)
    return score(wanted, (sentence.spans for sentence in found), known_words)


def _predicted_scheme(gold: Scheme, apparent: Scheme) -> Scheme:
    """Predictions may be too wrong to show their scheme: it is the gold's unless clearly not."""
    if gold is Scheme.PLAIN or apparent is Scheme.PLAIN:
        return gold
    return apparent if gold is Scheme.IO or apparent in (Scheme.BIOES, Scheme.IO) else gold


def _open(path: str, format: str | None, encoding: str | None) -> Table | list[Sentence]:
    lines = read_lines(path, encoding)
    format = format or formats.detect_format(lines, path)
    if format == "columns":
        return parse_table(lines, path)
    return formats.read_segmentation(lines, path, format)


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
