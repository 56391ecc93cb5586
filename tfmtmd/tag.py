"""Tags lines, records or documents: prints the spans of each, by default as a line of JSON.

python -m tfmtmd.tag --model_dir=DIR [--task=T] [--domain=D] [--input=FILE] [--output_format=F]
python -m tfmtmd.tag --model_dir=DIR --input=FILE.csv --text_field=NAME --output_format=csv
python -m tfmtmd.tag --server=HOST:PORT [--model_name=NAME] [--timeout=SECONDS] ...
"""

import contextlib
import itertools
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from tfmtmd.cli import command, tag_input, tag_output
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.tagging.writers import Record, Writer, csv_rows

if TYPE_CHECKING:
    from tfmtmd.serving.client import Client
    from tfmtmd.tagging.tagger import Tagger


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "The folder that training wrote, or its pack.", values)
    flags.DEFINE_string("server", None, "Instead, the gRPC port of TF Serving: HOST:PORT.", values)
    flags.DEFINE_string("model_name", None, "The model's name there; by default tagger.", values)
    flags.DEFINE_float("timeout", None, "Seconds for a request; by default 60.", flag_values=values)
    flags.DEFINE_string("task", None, "The one task to do; by default all.", values)
    flags.DEFINE_string("domain", None, "The text's domain; by default the model's own.", values)
    tag_input.define(values)
    flags.DEFINE_string("dictionary", None, "A file of phrases to force or favour.", values)
    command.define_precision(values)
    tag_output.define(values)


def _tag(values: flags.FlagValues) -> None:
    if bool(values.model_dir) == bool(values.server):
        raise UserError(
            "--model_dir and --server both name a model. Give one of them."
            if values.server
            else "--model_dir is missing. Give the folder that training wrote, or else --server."
        )
    if values.server and values.dictionary:
        raise UserError(
            "--dictionary does not go with --server, which does the decoding. Build it into the "
            "served model with `python -m tfmtmd.export --dictionary=FILE`, or use --model_dir."
        )
    tag_output.check(values)
    source = tag_input.Input(values, tag_output.reserved(values), values.output_format == "jsonl")
    with contextlib.ExitStack() as stack:
        tagger = stack.enter_context(_connect(values)) if values.server else _load(values)
        tagger.tag([], values.task, values.domain)  # Checks the names before waiting for input.
        records = stack.enter_context(contextlib.closing(source.records()))
        groups = tag_output.tagged(values, tagger, records)
        if values.output_format != "csv":
            writer = tag_output.choose_writer(values, tagger, source.name)
        else:
            columns = source.columns()
            groups = itertools.chain([first := next(groups, [])], groups)
            if columns is None:
                columns = list({name: 0 for record in first for name in record.fields or ()})
            writer = csv_rows(columns, values.least_confident_first)
        _print(writer, groups, source)
    source.report()


def _print(writer: Writer, groups: Iterable[list[Record]], source: tag_input.Input) -> None:
    sys.stdout.write(writer.head)
    try:
        for group in groups:
            for record in group:
                try:
                    sys.stdout.write(writer.write(record))
                except UserError as error:
                    source.reject(UserError(f"{record.place}: {error}"))
            sys.stdout.flush()
        sys.stdout.write(writer.foot)
    finally:
        sys.stdout.flush()  # Here a closed pipe is caught; at exit it would be reported.


def _load(values: flags.FlagValues) -> "Tagger":
    if stray := list(_client_options(values)):
        raise UserError(f"--{stray[0]} is for --server. With --model_dir, leave it out.")
    if files.in_bucket(values.model_dir) or files.in_bucket(values.dictionary or ""):
        command.start_tensorflow()
    from tfmtmd.tagging.tagger import Tagger

    return Tagger.load(
        values.model_dir, dictionary=values.dictionary or None, precision=values.precision
    )


def _connect(values: flags.FlagValues) -> "Client":
    if values["precision"].present:
        raise UserError("--precision is for --model_dir. With --server, leave it out.")
    command.start_tensorflow()  # TF Serving's protos import it.
    from tfmtmd.serving.client import Client

    return Client(values.server, **_client_options(values))


def _client_options(values: flags.FlagValues) -> dict[str, Any]:
    return {name: values[name].value for name in ("model_name", "timeout") if values[name].present}


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _tag, args)


if __name__ == "__main__":
    sys.exit(main())
