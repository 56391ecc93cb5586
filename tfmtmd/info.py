"""Describes a model: its tasks, labels, domains, inputs, training data and scores.

python -m tfmtmd.info --model_dir=DIR [--json]
"""

import json
import sys
from collections.abc import Iterator, Sequence

from absl import flags

from tfmtmd.cli import command
from tfmtmd.io.tables import align
from tfmtmd.training import description


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "The folder that training wrote, or its pack.", values)
    flags.DEFINE_boolean("json", False, "Print JSON instead of tables.", values)


def _describe(values: flags.FlagValues) -> None:
    command.require(values, "model_dir")
    found = description.describe(values.model_dir)
    print(json.dumps(found, ensure_ascii=False) if values.json else "\n\n".join(_tables(found)))


def _tables(found: description.Description) -> Iterator[str]:
    shape = [[name, found[name]] for name in ("encoder", "unit", "breaks")]
    shape += [[name, ", ".join(found[name])] for name in ("inputs", "tasks", "domains")]
    shape += [
        ["default domain", found["default_domain"]],
        ["megabytes", f"{found['megabytes']:,.1f}"],
    ]
    yield align(shape, "<<")
    sizes = {name: f"{size:,}" for name, size in (found["sentences"] or {}).items()}
    rows = (
        [d["name"], d["task"], d["domain"], sizes.get(d["name"], ""), ", ".join(d["labels"])]
        for d in found["datasets"]
    )
    yield align([["dataset", "task", "domain", "sentences", "labels"], *rows], "<<<><")
    if lineage := found["lineage"]:
        yield align([("used as", "kind", "source"), *description.source_rows(lineage)], "<<<")
    else:
        yield "There is no record of its training."
    if scores := found["scores"]:
        yield align(description.score_rows(scores), "<<>>>")


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _describe, args)


if __name__ == "__main__":
    sys.exit(main())
