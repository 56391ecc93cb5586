"""Tags raw text: prints a JSON line with the spans of each input line.

python -m tfmtmd.tag --model_dir=DIR [--task=T] [--domain=D] [--input=FILE]
"""

import contextlib
import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from tfmtmd.cli import command
from tfmtmd.cli.stream import line_groups

if TYPE_CHECKING:
    from tfmtmd.model.tagger import TaggedSpan

# JSON allows these raw, but some readers of lines end a line at them.
_ESCAPES = {point: f"\\u{point:04x}" for point in (0x85, 0x2028, 0x2029)}


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "The folder that training wrote.", values)
    flags.DEFINE_string("task", None, "The one task to do; by default all.", values)
    flags.DEFINE_string("domain", None, "The text's domain; by default the model's own.", values)
    flags.DEFINE_string("input", None, "A file with a text a line; by default stdin.", values)
    flags.DEFINE_string("encoding", None, "The input's encoding; by default UTF-8.", values)


def _tag(values: flags.FlagValues) -> None:
    command.require(values, "model_dir")
    with contextlib.ExitStack() as stack:
        stream: Any = sys.stdin.buffer if values.input in (None, "-") else None
        stream = stream or stack.enter_context(open(values.input, "rb"))
        command.start_tensorflow()
        from tfmtmd.model.tagger import Tagger

        tagger = Tagger.load(values.model_dir)
        tagger.tag([], values.task, values.domain)  # Checks the names before waiting for input.
        for texts in line_groups(stream, values.input or "stdin", values.encoding):
            tagged = tagger.tag(texts, values.task, values.domain)
            sys.stdout.writelines(map(_json_line, texts, tagged))
            sys.stdout.flush()


def _json_line(text: str, spans: Sequence["TaggedSpan"]) -> str:
    fields = ("task", "start", "end", "label", "text", "score")
    record = {"text": text, "spans": [{f: getattr(span, f) for f in fields} for span in spans]}
    return json.dumps(record, ensure_ascii=False).translate(_ESCAPES) + "\n"


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _tag, args)


if __name__ == "__main__":
    sys.exit(main())
