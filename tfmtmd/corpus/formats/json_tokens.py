"""Reads the tokens of records, and the tags that they have a list of."""

from collections.abc import Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.corpus.formats.counting import Marked
from tfmtmd.corpus.formats.table import Block, Row, Table, holds_characters, join_tokens
from tfmtmd.errors import UserError
from tfmtmd.io.records import Record
from tfmtmd.text import schemes
from tfmtmd.text.spans import Span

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
