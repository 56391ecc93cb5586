"""The options of a labelled file's reader, and its diagnostics: what it found and repaired."""

import dataclasses
import enum
import logging
from collections.abc import Collection
from typing import NamedTuple

from tfmtmd.corpus.relabelling import Relabelling

_log = logging.getLogger(__name__)

Column = int | str | None
"""A column counted from 0, or its name, or a key in JSON. None leaves it to be found."""


@dataclasses.dataclass(frozen=True)
class ReaderOptions:
    """What a file's content may leave open.

    Attributes:
        format: One of `formats.FORMATS`; by default told from the content.
        encoding: By default UTF-8, or what a byte order mark says.
        token_column: Holds the tokens or the text.
        tag_column: Holds the tags or the spans.
        task: Where spans name their task, the one that is wanted.
        labels: Failing that, the wanted task is the one that uses any of these.
        relabelling: What will become of the labels. It also names tags that are numbers.
        offsets: One of `counting.NAMED`; by default told from the spans.
        depth: The level of nested spans, from 1 for the outermost; or `ALL_LEVELS`.
        are_predictions: Whether a model's output is expected.
    """

    format: str | None = None
    encoding: str | None = None
    token_column: Column = None
    tag_column: Column = None
    task: str | None = None
    labels: Collection[str] = ()
    relabelling: Relabelling = dataclasses.field(default_factory=Relabelling)
    offsets: str | None = None
    depth: int = 1
    are_predictions: bool = False


class Notice(enum.Enum):
    """A repair, an omission or a doubt: what was found, and what became of it."""

    ILL_FORMED = "span(s) break the {scheme} scheme", "repaired as conlleval reads them"
    ILL_FORMED_STRICT = "span(s) break the {scheme} scheme", "left out in strict mode"
    UNKNOWN = "stretch(es) are marked ?", "read as unknown, so neither taught nor scored"
    OPEN_EDGE = (
        "span(s) have tags that let them go on into a ?",
        "learnt with that edge open, and not scored. BIOES tags fix both edges",
    )
    QUESTION_TAG = (
        "span(s) are tagged ?, which here seems to mean a question mark",
        "read as a label. If it stands for unknown, add relabel=?:?",
    )
    OVERLAP = (
        "span(s) overlap an earlier or a longer one",
        "left out. A second task on the same file learns those inside another, with depth=2",
    )
    DEEPER = "span(s) lie deeper still, or cross another's edge", "left out. depth= names a level"
    PADDED = "span(s) start or end with white space", "trimmed"
    BLANK_SPAN = "span(s) are empty or only white space", "left out"
    DISCONTINUOUS = "span(s) have gaps", "each fragment is a span"
    RECOUNTED = "text(s) have offsets that do not count code points", "moved to fit their quotes"
    INCLUSIVE = (
        "text(s) have spans whose end is their last character, not the one after it",
        "read so",
    )
    BY_WORDS = (
        "text(s) have offsets that miss the words unless they count {counting}",
        "read so. If that is wrong, add offsets=exclusive",
    )
    OPEN_ENDS = (
        "text(s) have spans, and nothing shows whether their ends are inclusive",
        "taken to be exclusive. Add offsets=exclusive or offsets=inclusive to settle it",
    )
    REPEATED = "span(s) have no offsets, and their text occurs more than once", "each is labelled"
    CUT_WORDS = (
        "span(s), which is most, start or end inside a word",
        "read unchanged. If their offsets count otherwise, add offsets=",
    )
    AS_UTF16 = (
        "text(s) have spans after an emoji or the like",
        "taken to count it twice, as doccano does. If it counts once, add format=json",
    )
    AS_CODE_POINTS = (
        "text(s) have spans after an emoji or the like",
        "taken to count it once. If it counts twice, as in doccano, add format=doccano",
    )
    NOT_A_SPAN = "annotation(s) are not labelled spans, such as relations or notes", "left out"
    PREDICTED = (
        "text(s) have the spans of tfmtmd.tag beside a tool's own",
        "only the tool's are read",
    )
    SCORED = (
        "span(s) have a score or a name like a model's predictions",
        "read as annotations. If nobody has checked them, give the file as --teacher",
    )
    PREDICTED_COLUMN = (
        "tag(s) are in a column that is named for predictions",
        "read as annotations. If nobody has checked them, give the file as --teacher",
    )
    SECOND_COLUMN = (
        "row(s) have span tags in another column",
        "not read. tag_column= names the column to read; if it is an inner level, so does depth=2",
    )
    OUTSIDE = "token(s) are tagged {outside!r}, and none O", "read as O. relabel= can name a label"
    DASH = "token(s) are tagged -, as spaCy marks what it does not know", "read as ?"
    RESPELT = "tag(s) have another mark than - after their B or I", "read as if they had -"
    AFFIX = "token(s), which is all, have a language before them or a position after", "removed"
    NOT_TEXT = (
        "text(s), which is most, are ids, paths, markup, or tokens with something added",
        "read unchanged. If the text is elsewhere, name it with token_column=",
    )
    PIECES = (
        "token(s) are a tokenizer's pieces, such as ##ing",
        "read unchanged. Raw text has none, so join them into words",
    )
    COMMONEST = (
        "token(s), which is most, have one tag",
        "each read as a span. If that tag means no span, add relabel=TAG:O",
    )
    NUMBER_AS_LABEL = "span(s) have a number for their label", "read unchanged. relabel= names it"
    CASE = (
        "span(s) have a label that differs from a commoner one only in case, width or a stop",
        "read as another label. To merge them, add relabel=",
    )
    TAG_AS_LABEL = (
        "span(s) have a tag, such as O or B-LOC, for their label",
        "read unchanged. To rename or drop it, add relabel=",
    )
    OTHER_TASK = "span(s) are of a task with another name, {task}", "read all the same"
    NOT_ACCEPTED = "text(s) or span(s) were rejected, ignored or skipped", "left out"
    BINARY = "text(s) have a verdict on one span, not all their spans", "left out"
    UNANNOTATED = "text(s) have not been annotated", "left out"
    EMPTY_ANN = "text(s) have an empty .ann file", "read as having no spans"
    BLANK_TEXT = "text(s) are empty", "left out"
    SUPERSEDED = "annotation(s) are of a text that has a later one or a ground truth", "left out"
    MERGED = "text(s) are duplicates with the same _input_hash", "their spans are merged"
    TITLE = "row(s) above the tokens are taken for a title or a header", "left out"
    ONE_SENTENCE = (
        "rows make one sentence",
        "to separate them, add empty rows, or in a sheet a column named sentence",
    )
    REWRITTEN = (
        "token(s) look rewritten by a spreadsheet, as 1-Mar and #NAME? do",
        "read unchanged. Format the column as text before filling it",
    )
    QUOTED = (
        "token(s) look quoted by a spreadsheet",
        "read with their quotes. Add format=csv to remove those",
    )
    COMPOUND = "compound(s) are bracketed, as in [a/n b/n]nt", "only their words' tags are read"
    TAGS_IN_MISC = (
        "row(s) have span tags in MISC",
        "not read. To read them, give their name, as in tag_column=NER",
    )


class Tally(NamedTuple):
    """How often something was noticed, and where first, such as "line 7"."""

    times: int
    first: str


@dataclasses.dataclass
class Diagnostics:
    """How a file was read. What does not apply to its format is empty.

    Attributes:
        source: The file or folder.
        format: One of `formats.FORMATS`.
        encoding: In Python's spelling; xlsx for a workbook.
        compression: gzip, bzip2 or xz.
        tokens: Where the tokens are, such as "column 1".
        tags: Where their tags are.
        scheme: That of the tags.
        numbers: Where the tags are written as numbers, all that have a name.
        outside: The tag that stands for O, where that is another.
        text: Where the text is, in a format that has offsets rather than tokens.
        spans: Where its spans are.
        counting: What their offsets count, where that is not code points.
        task: The one that was read, where spans name theirs.
        in_memory: Whether the "lines" are the examples of a Python list.
        notices: All that was repaired, left out or in doubt.
    """

    source: str
    format: str = ""
    encoding: str = ""
    compression: str = ""
    tokens: str = ""
    tags: str = ""
    scheme: str = ""
    numbers: Collection[str] = ()
    outside: str = ""
    text: str = ""
    spans: str = ""
    counting: str = ""
    task: str = ""
    in_memory: bool = False
    notices: dict[Notice, Tally] = dataclasses.field(default_factory=dict)

    def place(self, line: int) -> str:
        """Names a line, counted from 1. In memory it is an example, counted from 0."""
        return f"example {line - 1}" if self.in_memory else f"line {line}"

    def note(self, notice: Notice, place: int | str, times: int = 1) -> None:
        """Counts `notice`. `place` is a line's number, or words such as "line 7 of a.ann"."""
        if times:
            first = self.place(place) if isinstance(place, int) else place
            before = self.notices.get(notice, Tally(0, first))
            self.notices[notice] = Tally(before.times + times, before.first)

    def summary(self) -> str:
        """Says in a line what was read and how."""
        if self.in_memory and not self.scheme:
            return f"{self.source}: examples in memory."
        stored = ", ".join(filter(None, (self.format, self.encoding, self.compression)))
        places = {
            "tokens": self.tokens,
            f"{self.scheme} tags" + " as numbers" * bool(self.numbers): self.tags,
            "text": self.text,
            f"spans of {self.task}" if self.task else "spans": self.spans,
        }
        found = ", ".join(f"{what} in {place}" for what, place in places.items() if place)
        return f"{self.source}: {'; '.join(filter(None, (stored, found)))}."

    def warnings(self) -> list[str]:
        """Returns a sentence for each kind of notice."""
        return [
            f"{self.source}: {times} {notice.value[0].format_map(vars(self))}, "
            f"the first {'in' if self.in_memory else 'on'} {first}; {notice.value[1]}."
            for notice, (times, first) in self.notices.items()
        ]

    def log(self) -> None:
        if self.scheme or not self.in_memory:
            _log.info("%s", self.summary())
        for warning in self.warnings():
            _log.warning("%s", warning)
