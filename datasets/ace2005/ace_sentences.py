"""Cuts a document of ACE 2005 into sentences of plain text, each with its mentions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfmtmd.corpus.raw import gigaword

from . import splitting
from .ace_files import Document, Mention

_PIECE = re.compile(r"(?P<space>\s+)|&#?\w+;|.")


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
        for sentence in splitting.split_sentences(document.text, *passage)
    ]
    reaches = [(min(*m.head, *m.extent), max(*m.head, *m.extent)) for m in document.mentions]
    for start, end in _join_overlapping(sentences + reaches):
        inside = [mention for mention in document.mentions if start <= mention.head[0] < end]
        yield _as_plain_text(document.text[start:end], start, inside)


def _join_overlapping(stretches: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(stretches):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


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
