"""Partial labels: stretches marked unknown, and corpora that annotate only some labels."""

import bisect
import dataclasses
import urllib.parse
from collections.abc import Iterator, Sequence

from tfmtmd.corpus.diagnostics import Diagnostics, Notice
from tfmtmd.corpus.relabelling import escape
from tfmtmd.errors import UserError
from tfmtmd.text.schemes import Scheme
from tfmtmd.text.spans import UNKNOWN, Sentence, Span, Unknown, labels_of


def outside(start: int, end: int, spans: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """Yields the parts of a stretch that none of the ordered `spans` covers."""
    at = bisect.bisect_right(spans, start, key=lambda span: span.end)
    while at < len(spans) and spans[at].start < end:
        if start < spans[at].start:
            yield start, spans[at].start
        start, at = spans[at].end, at + 1
    if start < end:
        yield start, end


def marks_unknown(tags: set[str], scheme: Scheme) -> bool:
    """Tells whether a file's tags hold a `?` that can only mean unknown.

    It may be a label among parts of speech, which `set_apart` decides, and it is one beside `,` or
    `.` in a corpus for restoring punctuation.
    """
    if scheme is Scheme.PLAIN or (scheme is Scheme.IO and tags & {*",.，。"}):
        return False
    return any(UNKNOWN in tag for tag in tags)


def with_open_edges(sentence: Sentence, starts: set[int], ends: set[int]) -> Sentence:
    """Moves the spans labelled `?` to `unknown`.

    The other spans with these indices may start earlier, or end later, within such a neighbour.
    """
    spans, unknown = sentence.spans, []
    for index, (start, end, label) in enumerate(spans):
        if label == UNKNOWN:
            before, after = index - 1 in ends, index + 1 in starts
            # The white space between the two is then as uncertain as the edge.
            start = spans[index - 1].end if before else start
            end = spans[index + 1].start if after else end
            unknown.append(Unknown(start, end, before, after))
    if not unknown:
        return sentence
    known = tuple(span for span in spans if span.label != UNKNOWN)
    return dataclasses.replace(sentence, spans=known, unknown=tuple(unknown))


def set_apart(sentences: list[Sentence], diagnostics: Diagnostics) -> list[Sentence]:
    """Reads what a file labels `?` as unknown, unless that is a label like its others."""
    marked = [s for s in sentences if any(span.label == UNKNOWN for span in s.spans)]
    is_punctuation = diagnostics.scheme == Scheme.IO.value  # Or `marks_unknown` had taken it.
    if marked and (is_punctuation or _is_part_of_speech(sentences, marked, diagnostics)):
        for sentence in marked:
            times = sum(span.label == UNKNOWN for span in sentence.spans)
            diagnostics.note(Notice.QUESTION_TAG, sentence.line, times)
    elif marked:
        sentences = [with_open_edges(sentence, set(), set()) for sentence in sentences]
    for sentence in sentences:
        if sentence.unknown:
            diagnostics.note(Notice.UNKNOWN, sentence.line, len(sentence.unknown))
            diagnostics.note(Notice.OPEN_EDGE, sentence.line, len(open_spans(sentence)))
    return sentences


def _is_part_of_speech(
    sentences: Sequence[Sentence], marked: Sequence[Sentence], diagnostics: Diagnostics
) -> bool:
    """Some sets, such as CLAWS, tag a question mark with itself."""
    covered = "".join(s.text[a:b] for s in marked for a, b, label in s.spans if label == UNKNOWN)
    return (
        diagnostics.scheme in ("", Scheme.PLAIN.value)
        and not any(map(str.isalnum, covered))
        and all(sentence.is_tiled for sentence in sentences)
    )


def open_spans(sentence: Sentence) -> list[Span]:
    """Returns the spans that may go on into an unknown stretch."""
    starts = {stretch.end for stretch in sentence.unknown if stretch.joins_after}
    ends = {stretch.start for stretch in sentence.unknown if stretch.joins_before}
    return [span for span in sentence.spans if span.start in starts or span.end in ends]


def parse_labels(text: str, key: str) -> frozenset[str]:
    """Reads comma-separated labels, spelt as in `relabel=`."""
    written = [label.strip() for label in text.split(",")]
    if wrong := [label for label in written if label in ("", "O", UNKNOWN) or "*" in label]:
        raise UserError(
            f"{key} takes comma-separated labels, as in {key}=PER,LOC; received {wrong[0]!r}."
            + f" If that is a label, write {escape(wrong[0])}." * bool(wrong[0])
        )
    return frozenset(map(urllib.parse.unquote, written))


def spell_labels(labels: set[str] | frozenset[str]) -> str:
    return ",".join(map(escape, sorted(labels)))


def annotating(
    sentences: Sequence[Sentence], labels: frozenset[str], source: str, key: str
) -> list[Sentence]:
    """Returns the sentences as ones in which only `labels` were looked for."""
    if others := labels_of(sentences) - labels:
        line = next(s.line for s in sentences if labels_of([s]) - labels)
        raise UserError(
            f"{source}{f', line {line}' * bool(line)}: it has labels that {key}="
            f"{spell_labels(labels)} leaves out: {spell_labels(others)}. Add them there"
            + (
                "."
                if key.startswith("--")
                else f", or drop them, as with relabel={escape(min(others))}:O."
            )
        )
    return [dataclasses.replace(sentence, annotates=labels) for sentence in sentences]
