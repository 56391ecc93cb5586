"""What `tag` prints: the flags for its format, spans and order, and the records they give."""

import functools
import operator
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, cast

from absl import flags

from tfmtmd.errors import UserError
from tfmtmd.tagging import writers
from tfmtmd.tagging.ranking import MOST_READINGS
from tfmtmd.tagging.results import SPAN_FIELDS
from tfmtmd.tagging.writers import Record, Writer
from tfmtmd.text.units import chunks

if TYPE_CHECKING:
    from tfmtmd.serving.client import Client
    from tfmtmd.tagging.tagger import Tagger

Groups = Iterator[list[Record]]

_FORMATS = ["jsonl", "csv", "conll", "segmented", "html", "doccano", "label_studio"]
_NEEDS_A_FOLDER = "A server gives only the best spans and their scores"
_CLASHES = [
    ("--n_best", "--server", _NEEDS_A_FOLDER),
    ("--least_confident_first", "--server", _NEEDS_A_FOLDER),
    ("--n_best", "--min_score", "A reading's probability is that of all its spans"),
    ("--n_best", "--output_format=csv", "A table of spans holds one reading"),
    ("--n_best", "--output_format=conll", "Columns hold one reading"),
    ("--n_best", "--output_format=segmented", "Segmented text holds one reading"),
    ("--n_best", "--output_format=doccano", "That tool shows one reading"),
    ("--n_best", "--output_format=label_studio", "That tool shows one reading"),
    ("--min_score", "--output_format=segmented", "A gap would read back as a word"),
    (
        "--least_confident_first",
        "--output_format=segmented",
        "Line numbers would read back as words",
    ),
]


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_enum("output_format", "jsonl", _FORMATS, "What to print.", values)
    flags.DEFINE_integer("n_best", None, "Add the N most probable readings.", flag_values=values)
    flags.DEFINE_float("min_score", None, "Drop spans below this probability.", flag_values=values)
    flags.DEFINE_boolean(
        "least_confident_first",
        False,
        "Sort the texts by their least certain decision. Holds all input in memory.",
        values,
    )


def check(values: flags.FlagValues) -> None:
    """Refuses what no model could serve."""
    if values.min_score is not None and not 0 <= values.min_score <= 1:
        raise UserError(f"--min_score is a probability, from 0 to 1; received {values.min_score}.")
    if values.n_best is not None and not 1 <= values.n_best <= MOST_READINGS:
        raise UserError(f"--n_best must be from 1 to {MOST_READINGS}; received {values.n_best}.")
    given = {f"--{name}" for name in values if values[name].value != values[name].default}
    given.add(f"--output_format={values.output_format}")
    for one, other, reason in _CLASHES:
        if {one, other} <= given:
            raise UserError(f"{one} does not go with {other}. {reason}. Leave one of them out.")


def reserved(values: flags.FlagValues) -> tuple[str, ...]:
    """Returns the names that the output has beside those of a record's fields."""
    is_ranked = values.least_confident_first
    return {
        "jsonl": (
            "spans",
            *["readings"] * bool(values.n_best),
            *["line", "confidence"] * is_ranked,
        ),
        "csv": (*SPAN_FIELDS, *["confidence"] * is_ranked),
        "doccano": ("text", "label", "line"),
        "label_studio": ("text", "line"),
    }.get(values.output_format, ())


def choose_writer(values: flags.FlagValues, tagger: "Tagger | Client", source: str) -> Writer:
    """Returns the writer of a format other than CSV, having checked that the model can fill it."""
    format = values.output_format
    if format == "jsonl" and not values.n_best:
        return Writer(writers.json_line)
    tasks = (values.task,) if values.task else tagger.tasks
    if len(tasks) > 1 and (values.n_best or format != "html"):
        flag = "--n_best" if values.n_best else f"--output_format={format}"
        raise UserError(f"{flag} is for one task. Name it with --task: {', '.join(tasks)}.")
    if format == "html":
        return writers.html_page(source, tasks)
    if format == "doccano":
        return Writer(writers.doccano_line)
    if format == "label_studio":
        return writers.label_studio_tasks()
    if format == "conll":
        return Writer(functools.partial(writers.conll, unit=tagger.unit))
    if format == "segmented":
        # A server tells no labels, so ask it: only a segmenter makes a word of any one character.
        (spans,) = tagger.tag(["a"], values.task, values.domain)
        if not writers.is_segmentation(Record(0, "a", spans)):
            raise UserError(
                f"The task {tasks[0]!r} is not a segmentation. Use another --output_format."
            )
        return Writer(writers.segmented)
    return Writer(writers.json_line)


def tagged(values: flags.FlagValues, tagger: "Tagger | Client", groups: Groups) -> Groups:
    """Tags each group of records as it comes, unless all must first be sorted."""
    local = cast("Tagger", tagger)  # `check` refuses a server for what only a `Tagger` does.
    if values.least_confident_first:
        groups = _by_confidence(values, local, groups)
    if values.n_best:
        return _with_readings(values, local, groups)
    return _with_spans(values, tagger, groups)


def _by_confidence(values: flags.FlagValues, tagger: "Tagger", groups: Groups) -> Groups:
    """Keeps no spans, which take far more memory than their text, so lines are tagged twice."""
    rated: list[Record] = []
    for group in groups:
        found = tagger.confidence(_texts(group), values.task, values.domain)
        rated += (r._replace(confidence=c) for r, c in zip(group, found, strict=True))
    rated.sort(key=operator.attrgetter("confidence"))
    yield from chunks(rated, lambda record: len(record.text))


def _with_spans(values: flags.FlagValues, tagger: "Tagger | Client", groups: Groups) -> Groups:
    for group in groups:
        tagged = tagger.tag(_texts(group), values.task, values.domain)
        if least := values.min_score:
            for spans in tagged:
                spans[:] = [span for span in spans if (span.score or 0) >= least]
        yield [record._replace(spans=spans) for record, spans in zip(group, tagged, strict=True)]


def _with_readings(values: flags.FlagValues, tagger: "Tagger", groups: Groups) -> Groups:
    task, n = values.task or tagger.tasks[0], values.n_best
    for group in groups:
        for chunk in chunks(group, lambda record: n * len(record.text)):
            ranked = tagger.n_best(_texts(chunk), task, values.domain, n=n)
            yield [
                record._replace(spans=readings[0].spans, readings=readings)
                for record, readings in zip(chunk, ranked, strict=True)
            ]


def _texts(group: Iterable[Record]) -> list[str]:
    return [record.text for record in group]
