"""The flags that choose what `tag` prints: its format, which spans, and in what order."""

import functools
import os
from typing import TYPE_CHECKING

from absl import flags

from tfmtmd.errors import UserError
from tfmtmd.io import markup
from tfmtmd.tagging.ranking import MOST_READINGS
from tfmtmd.tagging.writers import corpora, json_lines, page
from tfmtmd.tagging.writers.record import Record, Writer

if TYPE_CHECKING:
    from tfmtmd.serving.client import Client
    from tfmtmd.tagging.tagger import Tagger

_NEEDS_A_FOLDER = "A server gives only the best spans and their scores"
_CLASHES = [
    ("--n_best", "--server", _NEEDS_A_FOLDER),
    ("--least_confident_first", "--server", _NEEDS_A_FOLDER),
    ("--n_best", "--min_score", "A reading's probability is that of all its spans"),
    ("--n_best", "--output_format=conll", "Columns hold one reading"),
    ("--n_best", "--output_format=segmented", "Segmented text holds one reading"),
    ("--min_score", "--output_format=segmented", "A gap would read back as a word"),
    (
        "--least_confident_first",
        "--output_format=segmented",
        "Line numbers would read back as words",
    ),
]


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_enum(
        "output_format", "jsonl", ["jsonl", "conll", "segmented", "html"], "What to print.", values
    )
    flags.DEFINE_integer("n_best", None, "Add the N most probable readings.", flag_values=values)
    flags.DEFINE_float("min_score", None, "Drop spans below this probability.", flag_values=values)
    flags.DEFINE_boolean(
        "least_confident_first",
        False,
        "Sort the lines by their least certain decision. Holds all input in memory.",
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


def choose_writer(values: flags.FlagValues, tagger: "Tagger | Client", source: str) -> Writer:
    """Returns the writer of the format, having checked that the model can fill it."""
    format = values.output_format
    if format == "jsonl" and not values.n_best:
        return Writer(json_lines.write)
    tasks = (values.task,) if values.task else tagger.tasks
    if len(tasks) > 1 and (values.n_best or format != "html"):
        flag = "--n_best" if values.n_best else f"--output_format={format}"
        raise UserError(f"{flag} is for one task. Name it with --task: {', '.join(tasks)}.")
    if format == "html":
        write = functools.partial(page.write, tasks=tasks)
        return Writer(write, page.head(os.path.basename(source)), markup.FOOT)
    if format == "conll":
        return Writer(functools.partial(corpora.conll, unit=tagger.unit))
    if format == "segmented":
        # A server tells no labels, so ask it: only a segmenter makes a word of any one character.
        (spans,) = tagger.tag(["a"], values.task, values.domain)
        if not corpora.is_segmentation(Record(0, "a", spans)):
            raise UserError(
                f"The task {tasks[0]!r} is not a segmentation. Use another --output_format."
            )
        return Writer(corpora.segmented)
    return Writer(json_lines.write)
