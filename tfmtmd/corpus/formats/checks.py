"""Looks at what was read, in whatever format, for signs that it is not what the user meant.

What can only be a mistake is refused. What someone might mean is read, with a notice.
"""

import collections
import itertools
import re
import unicodedata
from collections.abc import Collection, Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.formats.base import share
from tfmtmd.corpus.formats.table import Table
from tfmtmd.corpus.relabelling import is_number
from tfmtmd.errors import UserError
from tfmtmd.text import flattening
from tfmtmd.text.schemes import Scheme
from tfmtmd.text.spaces import is_spaced
from tfmtmd.text.spans import UNKNOWN, WORD, Sentence

_SAMPLE = 500  # Sentences.
_LONGEST_ALONE, _LONGEST_AMONG_OTHERS = 200, 2000  # Rows of a sentence.
_MOST_PLAIN_TAGS = 50

PREDICTIONS = re.compile(r"(?i)pred(?!icate)|suggest|预测")
"""Matches the name of a key or a column that holds a model's output."""

_PATH = re.compile(
    r"\s*(?:\w+://\S+|(?:[\w.~:-]*[/\\])*[\w.%+-]+\.(?:txt|html?|json|pdf|docx?|xml))\s*"
)
_NOT_A_WORD = re.compile(
    r"[\w:.-]*\d[\w:.-]*|\w+://\S+|[^\s/|_]+[/|_][A-Z$]{2,}|\w+[:=]\S+", re.ASCII
)
_MARKUP = re.compile(r"</?[A-Za-z][^<>]*>")
_PIECE = re.compile(r"##[^\W_]+|[\u2581\u0120][^\W_]*|[^\W_]+@@")
_TAG = re.compile(r"O|[BIESLU]-[A-Z][A-Z_.]+|[BI][\u2010-\u2015:]\w+")
_LIST = re.compile(r"""\[[\[{"'].*\]$""")


def check_table(table: Table, options: ReaderOptions, diagnostics: Diagnostics) -> None:
    """Looks at the rows, before their tags become spans."""
    column = table.find_tag_column()
    tokens, tags = table.counts(table.token_column), table.counts(column)
    if listed := next(filter(_LIST.match, tags), None):
        raise UserError(
            f"{table.source} has several tags in one cell: {listed[:40]!r}. Give each token a row."
        )
    if not table.holds_tags(column):
        _check_plain_tags(table, options, diagnostics)
    if table.names and PREDICTIONS.search(table.names[column]) and options.tag_column is None:
        times = tags.total() * (not options.are_predictions)
        diagnostics.note(Notice.PREDICTED_COLUMN, table.blocks[0].lines[0], times)
    is_named = options.token_column is not None
    if (
        not is_named
        and len(tokens) > 5
        and all(map(is_number, tokens))
        and max(map(len, tokens)) > 2
    ):
        raise UserError(
            f"{table.source} has only numbers for tokens, such as {next(iter(tokens))}, in "
            f"{table.describe(table.token_column)}. If they are a tokenizer's ids, export the "
            "words instead. Otherwise name the tokens with token_column=."
        )
    longest = max(table.blocks, key=len)
    if len(longest) > (_LONGEST_AMONG_OTHERS if table.blocks[1:] else _LONGEST_ALONE):
        diagnostics.note(Notice.ONE_SENTENCE, longest.lines[0], len(longest))


def _check_plain_tags(table: Table, options: ReaderOptions, diagnostics: Diagnostics) -> None:
    """Any column would pass for labels such as parts of speech, so these must look the part."""
    column = table.find_tag_column()
    tokens, tags = table.counts(table.token_column), table.counts(column)
    texts = sum(n for token, n in tokens.items() if _is_text(token))
    if 2 * texts > tokens.total():
        raise UserError(
            f"{table.source} has whole texts in {table.describe(table.token_column)}, and no spans "
            "in them. Give each token a row, or name the tokens with token_column=. From an "
            "annotation tool, export JSON."
        )
    if _lists_mentions(table):
        raise UserError(
            f"{table.source} lists mentions with their offsets, but lacks their text. Add a column "
            "with that, under the header text, entity, start, end, label."
        )
    if len(tags) > max(_MOST_PLAIN_TAGS, tags.total() / 2, len(tokens) / 2):
        raise UserError(
            f"{table.source} has {len(tags):,} different cells in {table.describe(column)}, such "
            f"as {next(iter(tags))[:40]!r}, so those are no tags. Name the column of tags with "
            "tag_column=."
        )
    (tag, times), *rarer = tags.most_common()
    if rarer and times > max(0.6 * tags.total(), 3) and tag not in ("O", "o", UNKNOWN):
        place = f"{diagnostics.place(table.first_line(column, [tag]))} with {tag!r}"
        diagnostics.note(Notice.COMMONEST, place, times)


def _is_text(token: str) -> bool:
    return " " in token.strip() or len(token) > (20 if is_spaced(token) else 8)


def _lists_mentions(table: Table) -> bool:
    """Tells a start and an end after each token, by which the tokens lie far apart."""
    first = table.token_column % table.width + 1
    pairs = [cells[first : first + 2] for cells in table.blocks[0].cells[:_SAMPLE]]
    if table.width - first < 3 or not all(c.isdecimal() and len(c) < 10 for p in pairs for c in p):
        return False
    edges = [(int(start), int(end)) for start, end in pairs]
    gaps = (after[0] - before[1] for before, after in itertools.pairwise(edges))
    return all(start <= end for start, end in edges) and share(gap > 2 for gap in gaps) > 0.5


def check(sentences: Sequence[Sentence], options: ReaderOptions, diagnostics: Diagnostics) -> None:
    """Looks at the text and at the labels."""
    sample = sentences[:: len(sentences) // _SAMPLE + 1]
    if diagnostics.format not in ("segmented", "words"):
        if options.token_column is None and not diagnostics.in_memory:
            _check_text(sample, options, diagnostics)
        _check_labels(sentences, options, diagnostics)
    if diagnostics.spans and not options.offsets:
        _check_edges(sample, diagnostics)


def _check_text(
    sample: Sequence[Sentence], options: ReaderOptions, diagnostics: Diagnostics
) -> None:
    texts = [sentence.text[:2000] for sentence in sample]
    if share(len(text) < 300 and _PATH.fullmatch(text) for text in texts) > 0.5:
        raise UserError(
            f"{diagnostics.source} has paths or addresses where the texts should be, such as "
            f"{texts[0][:80]!r}. Put the texts themselves there. If they are under another name, "
            "or these are meant, name them with token_column=."
        )
    words = [word for text in texts for word in text.split()[:50]]
    markup = sum(len(tag) for text in texts for tag in _MARKUP.findall(text))
    is_odd = len(words) > 3 and share(_NOT_A_WORD.fullmatch(word[:80]) for word in words) > 0.8
    if is_odd or 2 * markup > sum(map(len, texts)):
        place = f"{diagnostics.place(sample[0].line)} with {texts[0][:40]!r}"
        diagnostics.note(Notice.NOT_TEXT, place, len(sample))
    if diagnostics.tokens and share(map(_PIECE.fullmatch, words)) > 0.03:
        for sentence in sample:
            pieces = sum(bool(_PIECE.fullmatch(word)) for word in sentence.text.split())
            diagnostics.note(Notice.PIECES, sentence.line, pieces)


def _check_labels(
    sentences: Sequence[Sentence], options: ReaderOptions, diagnostics: Diagnostics
) -> None:
    found = collections.Counter(span.label for sentence in sentences for span in sentence.spans)
    counts = {
        label: n for label, n in found.most_common() if not options.relabelling.rule_for(label)
    }

    def note(notice: Notice, labels: Collection[str]) -> None:
        if labels:
            line, label = next((s.line, x) for s in sentences for *_, x in s.spans if x in labels)
            place = f"{diagnostics.place(line)} with {label!r}"
            diagnostics.note(notice, place, sum(map(found.__getitem__, labels)))

    is_plain = diagnostics.scheme == Scheme.PLAIN.value
    if len(counts) > 1 and not is_plain and _are_quotes(sentences[:_SAMPLE]):
        raise UserError(
            f"{diagnostics.source} labels each span with its own text, such as "
            f"{next(iter(counts))[:40]!r}. Give each span its type, under the name label."
        )
    commonest = {_spelling(label): label for label in reversed(counts)}
    if not is_plain:  # Sets of parts of speech have all of these.
        note(Notice.CASE, counts.keys() - commonest.values())
        note(Notice.NUMBER_AS_LABEL, set(filter(is_number, counts)))
    note(Notice.TAG_AS_LABEL, set(filter(_TAG.fullmatch, counts)) - ({"O"} if is_plain else set()))


def _spelling(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".,;") or label


def _are_quotes(sentences: Sequence[Sentence]) -> bool:
    same = [s.text[a:b] == label and len(label) > 1 for s in sentences for a, b, label in s.spans]
    return len(same) > 1 and all(same)


def _check_edges(sample: Sequence[Sentence], diagnostics: Diagnostics) -> None:
    """Offsets that count something else put most edges inside words."""
    cutting = [
        s.line * (flattening.cuts_word(s.text, a) or flattening.cuts_word(s.text, b))
        for s in sample
        if " " in s.text and is_spaced(s.text[:200])
        for a, b, label in s.spans
        if label not in (WORD, UNKNOWN)
    ]
    if share(cutting) > 0.5 and not diagnostics.in_memory:
        diagnostics.note(Notice.CUT_WORDS, next(filter(None, cutting)), sum(map(bool, cutting)))
