"""Reads a document of ACE 2005, an `.sgm` and its `.apf.xml`, as sentences with mentions."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from tfmtmd.corpus.raw import gigaword, xml_fields
from tfmtmd.errors import UserError
from tfmtmd.io import lines
from tfmtmd.text import flattening
from tfmtmd.text.spaces import trimmed

_log = logging.getLogger(__name__)

RESTORE = "Replace the document's files with those that the LDC distributes."

# Beyond this share of a document's mentions, and beyond one, it is the text that is wrong.
_MOST_FAULTY = 0.1
_ENTITY = "document/entity"
_TAG = re.compile(r"(<[^>]+>)")
_OFFSET = re.compile(r"[0-9]{1,9}")
_METADATA = re.compile(r"<(DOCID|DOCNO|DOCTYPE|DATETIME|ENDTIME|POSTDATE)\b")

_PIECE = re.compile(r"(?P<space>\s+)|&#?\w+;|.")

_ABBREVIATIONS = (
    "mr mrs ms dr prof rev sen rep gov gen brig adm cmdr col maj capt lt sgt cpl pfc pvt spc jr sr "
    "st mt ft inc corp co ltd bros vs jan feb aug sept oct nov dec calif fla"
)
_CUT = re.compile(
    rf"""
    (?P<abbreviation> (?<![\w'’&;]) (?: [^\W\d_] | {"|".join(_ABBREVIATIONS.split())} ) \. )
    | [.?!] ["'’”)\]]* (?=\s)
    | \n [^\S\n]* \n
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Mention(NamedTuple):
    """A mention of an entity, with (start, end) in `Document.text`, end exclusive and unpadded."""

    head: tuple[int, int]
    extent: tuple[int, int]
    label: str  # The entity's type, such as PER.
    kind: str  # NAM, NOM or PRO.


class Document(NamedTuple):
    """A text and its mentions.

    Attributes:
        text: All that is not a tag. Entities such as `&amp;` stay, as the offsets count them so.
        passages: (start, end) of each stretch between two tags, except for ids and dates.
        mentions: In the order of their file.
    """

    text: str
    passages: list[tuple[int, int]]
    mentions: list[Mention]


def read_document(sgm: str, sgm_name: str, apf: str, apf_name: str) -> Document:
    """Checks every head and extent against the text that the `.apf.xml` quotes for it.

    A faulty mention is left out with a warning, unless there are many.

    Offsets do not count a byte order mark. They count a line end as one LF, which undoes a copy
    made in text mode, unless they fit only with each CR counted too.
    """
    root = _parse(apf, apf_name)
    if "</DOC>" not in sgm:
        raise UserError(f"{sgm_name} has no </DOC>, so it may be cut short. {RESTORE}")
    if sgm.count("</DOC>") > 1:
        raise UserError(f"{sgm_name} holds several documents, not one. {RESTORE}")
    if "\0" in sgm:
        raise UserError(f"{sgm_name} has a NUL character, so it is damaged. {RESTORE}")
    readings = []
    for version in ("\n".join(lines.split_lines(sgm)), sgm.removeprefix("\ufeff")):
        text, passages = _remove_tags(version)
        if not any(text[start:end].strip() for start, end in passages):
            raise UserError(f"{sgm_name} holds no text. {RESTORE}")
        mentions, faults = _mentions(root, text, apf_name)
        readings.append((Document(text, passages, mentions), faults))
    document, faults = min(readings, key=lambda reading: len(reading[1]))
    if len(faults) > max(_MOST_FAULTY * (len(faults) + len(document.mentions)), 1):
        raise UserError(
            f"{faults[0]}, and {len(faults) - 1} more are faulty. Any edit to a text, even to its "
            f"white space, moves the offsets. {RESTORE}"
        )
    for fault in faults:
        _log.warning("%s. It is left out.", fault)
    return document


def _parse(apf: str, name: str) -> ElementTree.Element:
    # ElementTree fetches no DTD, but would expand declared entities. This pass refuses them.
    list(xml_fields.read_fields(iter([apf]), name, paths=()))
    try:
        root = ElementTree.fromstring(apf)
    except ElementTree.ParseError as error:
        raise UserError(f"{name}: not well-formed XML ({error}). {RESTORE}") from None
    if len(root.findall("document")) != 1:
        raise UserError(f"{name} does not hold one <document> of ACE's format. {RESTORE}")
    if len(root.findall(".//entity_mention")) != len(root.findall(f"{_ENTITY}/entity_mention")):
        raise UserError(f"{name} has an <entity_mention> outside any <entity>. {RESTORE}")
    return root


def _remove_tags(sgm: str) -> tuple[str, list[tuple[int, int]]]:
    parts = ["", *_TAG.split(sgm)]
    tags, pieces = parts[::2], parts[1::2]
    stretches = itertools.pairwise(itertools.accumulate(map(len, pieces), initial=0))
    passages = [at for tag, at in zip(tags, stretches, strict=True) if not _METADATA.match(tag)]
    return "".join(pieces), passages


def _mentions(
    root: ElementTree.Element, text: str, name: str
) -> tuple[list[Mention], list[UserError]]:
    mentions, faults = [], []
    for entity in root.iterfind(_ENTITY):
        for mention in entity.iterfind("entity_mention"):
            place = f"{name}, mention {mention.get('ID')}"
            label, kind = entity.get("TYPE"), mention.get("TYPE")
            try:
                if not label or not kind:
                    raise UserError(f"{place}: it or its entity has no TYPE")
                head, extent = (_locate(mention, part, text, place) for part in ("head", "extent"))
                mentions.append(Mention(head, extent, label, kind))
            except UserError as fault:
                faults.append(fault)
    return mentions, faults


def _locate(mention: ElementTree.Element, part: str, text: str, place: str) -> tuple[int, int]:
    charseq = mention.find(f"{part}/charseq")
    if charseq is None or not all(_OFFSET.fullmatch(charseq.get(x, "")) for x in ("START", "END")):
        raise UserError(f"{place}: its {part} has no charseq with START and END")
    start, end = int(charseq.attrib["START"]), int(charseq.attrib["END"]) + 1
    found, quoted = text[start:end], charseq.text or ""
    if end > len(text) or not found.strip() or _plain(found) != _plain(quoted):
        raise UserError(
            f"{place}: its {part} is {quoted[:60]!r}, but the .sgm file has {found[:60]!r} at "
            f"{start} to {end - 1}"
        )
    return trimmed(text, start, end)


def _plain(text: str) -> list[str]:
    """Undoes what XML changes in a quotation: entities and line ends."""
    return gigaword.unescape(text).split()


class MentionedText(NamedTuple):
    """A sentence, and its mentions in the order of their file, with offsets into `text`."""

    text: str
    mentions: list[Mention]


def read_sentences(document: Document) -> Iterator[MentionedText]:
    """Yields each sentence with its entities decoded and each run of white space as one space.

    Every mention lies whole in one sentence: those that it would cross are joined.
    """
    sentences = [
        sentence
        for passage in document.passages
        for sentence in split_sentences(document.text, *passage)
    ]
    reaches = [(min(*m.head, *m.extent), max(*m.head, *m.extent)) for m in document.mentions]
    for start, end in flattening.merged(sentences + reaches):
        inside = [mention for mention in document.mentions if start <= mention.head[0] < end]
        yield _as_plain_text(document.text[start:end], start, inside)


def _as_plain_text(written: str, offset: int, mentions: Sequence[Mention]) -> MentionedText:
    """Rewrites the stretch of a document that starts at `offset`, and moves its mentions along."""
    text = ""
    places: list[tuple[int, int]] = []  # For each written character, where in `text` it went.
    for piece in _PIECE.finditer(written):
        plain = " " if piece["space"] else gigaword.unescape(piece[0])
        if plain == piece[0]:
            places += [(at, at + 1) for at in range(len(text), len(text) + len(plain))]
        else:
            places += [(len(text), len(text) + len(plain))] * len(piece[0])
        text += plain

    def move(start: int, end: int) -> tuple[int, int]:
        return places[start - offset][0], places[end - 1 - offset][1]

    moved = [m._replace(head=move(*m.head), extent=move(*m.extent)) for m in mentions]
    return MentionedText(text, moved)


def split_sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yields (start, end) of each sentence in `text[start:end]`, without white space around it.

    A sentence ends at a blank line, and at `.`, `?` or `!` with any closing quotes or brackets
    before white space. The full stop of a single letter or a common abbreviation ends none. The
    rule also serves transcripts in lower case.
    """
    cuts = [cut.end() for cut in _CUT.finditer(text, start, end) if not cut["abbreviation"]]
    for first, last in zip([start, *cuts], [*cuts, end], strict=True):
        if text[first:last].strip():
            yield trimmed(text, first, last)
