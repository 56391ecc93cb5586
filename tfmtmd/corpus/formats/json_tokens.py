"""Reads the tokens of records, and the tags that they have a list of."""

import itertools
from collections.abc import Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.corpus.formats.base import share
from tfmtmd.corpus.formats.counting import Marked
from tfmtmd.corpus.formats.table import Block, Row, Table, holds_characters, join_tokens
from tfmtmd.errors import UserError
from tfmtmd.io.records import Record
from tfmtmd.text import schemes
from tfmtmd.text.spaces import squeezed
from tfmtmd.text.spans import Span

_SAMPLE = 200  # Records.
# The keys of a token that is an object, as in spaCy 2, and those of the lists that they become.
_LISTS = {
    **dict.fromkeys(("orth", "text", "token", "word", "form"), "tokens"),
    **dict.fromkeys(("ner", "ner_tag", "label"), "ner_tags"),
    "tag": "pos_tags",
}


def transposed(record: Record, token_keys: Sequence[str]) -> Record:
    """Where tokens are objects, makes a list of their texts and one of their tags."""
    for key in token_keys:
        tokens = record.fields.get(key)
        if isinstance(tokens, list) and tokens and all(isinstance(t, dict) for t in tokens):
            own = [name for name in _LISTS if name in tokens[0]]
            lists = {_LISTS[name]: [token.get(name) for token in tokens] for name in reversed(own)}
            return record._replace(fields=record.fields | lists) if len(lists) > 1 else record
    return record


def split(record: Record, text_key: str, tag_key: str) -> Record:
    """Cuts a text into as many words, or else characters, as it has tags."""
    text, tags = record.fields.get(text_key), record.fields.get(tag_key)
    if not (isinstance(text, str) and isinstance(tags, list)):
        return record
    tokens = list(text) if len(text.split()) != len(tags) == len(text) else text.split()
    return record._replace(fields=record.fields | {text_key: tokens})


def has_span_tags(found: Sequence[Record], key: str) -> bool:
    lists = (record.fields.get(key) for record in found[:_SAMPLE])
    tags = [tag for own in lists if isinstance(own, list) for tag in own]
    return share(isinstance(tag, str) and schemes.is_tag(tag) for tag in tags) > 0.8


def check_counts_characters(
    found: Sequence[Record], text_key: str, token_key: str, texts: Sequence[Marked], source: str
) -> None:
    """Refuses spans that would all fit the tokens, where they mostly cut those in the text."""
    tokens_of = {r.place: r.fields.get(token_key) for r in found[:_SAMPLE]}
    cutting = []
    for marked in texts:
        if isinstance(tokens := tokens_of.get(marked.place), list):
            edges = {0, *itertools.accumulate(len(squeezed(str(token))) for token in tokens)}
            for pair in (pair for mark in marked.marks[:_SAMPLE] for pair in mark.fragments):
                if pair[1] > len(tokens) or marked.is_quoted:
                    return
                cutting.append(any(len(squeezed(marked.text[:at])) not in edges for at in pair))
    if share(cutting) >= 0.5:
        raise UserError(
            f"{source} has spans that may count tokens or characters. Add token_column={token_key} "
            f"for the first, or token_column={text_key} for the second."
        )


def table(
    found: Sequence[Record],
    token_key: str,
    tag_key: str,
    lists: Sequence[str],
    diagnostics: Diagnostics,
) -> Table:
    """The table also has those of the other `lists` that hold span tags."""
    others = [
        k for k in lists if k not in (token_key, tag_key) and _holds_tags(found, k, token_key)
    ]
    blocks = []
    for record in found:
        tokens, tags = (_strings(record, key, diagnostics.source) for key in (token_key, tag_key))
        if len(tokens) != len(tags):
            raise UserError(
                f"{diagnostics.source}, {record.place}: {len(tokens)} token(s), but {len(tags)} "
                "tag(s). Give each token one tag."
            )
        if not all(tags := list(map(str.strip, tags))):
            raise UserError(
                f"{diagnostics.source}, {record.place}: a tag in {tag_key!r} is empty. Fill it in."
            )
        diagnostics.note(Notice.BLANK_TEXT, record.place, not tokens)
        if rows := list(zip(tokens, tags, *(record.fields[key] for key in others), strict=True)):
            blocks.append(Block(Row(record.line, list(cells)) for cells in rows))
    return Table(diagnostics.source, blocks, names=(token_key, tag_key, *others), tokens=0, tags=1)


def _holds_tags(found: Sequence[Record], key: str, token_key: str) -> bool:
    def fits(tags: object, tokens: object) -> bool:
        return (
            isinstance(tags, list)
            and isinstance(tokens, list)
            and len(tags) == len(tokens)
            and all(isinstance(tag, str) and schemes.is_tag(tag) for tag in tags)
        )

    return all(fits(record.fields.get(key), record.fields.get(token_key)) for record in found)


def joined(found: Sequence[Record], key: str, source: str) -> list[Marked]:
    """Returns the text of each record's tokens, for spans that count those."""
    rows = [_strings(record, key, source) for record in found]
    characters, texts = holds_characters(rows), []
    for tokens, (line, place, _) in zip(rows, found, strict=True):
        each = [Span(index, index + 1, "") for index in range(len(tokens))]
        sentence = join_tokens(tokens, each, characters=characters)
        texts.append(Marked(sentence.text, [], line, place, tuple(s[:2] for s in sentence.spans)))
    return texts


def _strings(record: Record, key: str, source: str) -> list[str]:
    values = record.fields.get(key)
    if not isinstance(values, list) or any(type(v) not in (str, int) or v == "" for v in values):
        raise UserError(
            f"{source}, {record.place}: {key!r} is not a list of strings, or one of them is "
            "empty. Correct it."
        )
    return list(map(str, values))
