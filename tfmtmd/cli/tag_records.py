"""Turns the lines that `tag` reads into the records that it prints."""

import dataclasses
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, cast

from tfmtmd.tagging.writers.record import Record
from tfmtmd.text.units import chunks

if TYPE_CHECKING:
    from tfmtmd.serving.client import Client
    from tfmtmd.tagging.tagger import Tagger

Groups = Iterator[list[Record]]


@dataclasses.dataclass(frozen=True)
class Request:
    """The flags of the same names. A `Client` serves neither of the last two."""

    task: str | None
    domain: str | None
    min_score: float | None
    n_best: int | None
    least_confident_first: bool


def answer(request: Request, tagger: "Tagger | Client", lines: Iterable[list[str]]) -> Groups:
    """Tags each group of lines as it comes, unless all must first be sorted."""
    groups = _numbered(lines)
    if request.least_confident_first:
        groups = _by_confidence(request, cast("Tagger", tagger), groups)
    if request.n_best:
        return _with_readings(request, cast("Tagger", tagger), groups, request.n_best)
    return _with_spans(request, tagger, groups)


def _numbered(lines: Iterable[list[str]]) -> Groups:
    numbers = itertools.count(1)
    return ([Record(next(numbers), text) for text in group] for group in lines)


def _by_confidence(request: Request, tagger: "Tagger", groups: Groups) -> Groups:
    """Keeps no spans, which take far more memory than their text, so lines are tagged twice."""
    records: list[Record] = []
    for group in groups:
        found = tagger.confidence(_texts(group), request.task, request.domain)
        records += (r._replace(confidence=c) for r, c in zip(group, found, strict=True))
    records.sort(key=operator.attrgetter("confidence"))
    yield from chunks(records, lambda record: len(record.text))


def _with_spans(request: Request, tagger: "Tagger | Client", groups: Groups) -> Groups:
    for group in groups:
        tagged = tagger.tag(_texts(group), request.task, request.domain)
        if least := request.min_score:
            tagged = [[span for span in spans if (span.score or 0) >= least] for spans in tagged]
        yield [record._replace(spans=spans) for record, spans in zip(group, tagged, strict=True)]


def _with_readings(request: Request, tagger: "Tagger", groups: Groups, n: int) -> Groups:
    task = request.task or tagger.tasks[0]
    for group in groups:
        for chunk in chunks(group, lambda record: n * len(record.text)):
            ranked = tagger.n_best(_texts(chunk), task, request.domain, n=n)
            yield [
                record._replace(spans=readings[0].spans, readings=readings)
                for record, readings in zip(chunk, ranked, strict=True)
            ]


def _texts(records: Iterable[Record]) -> list[str]:
    return [record.text for record in records]
