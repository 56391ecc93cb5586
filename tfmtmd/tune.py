"""Searches for the training flags with the best dev score, and prints its trials, best first.

    python -m tfmtmd.tune --flagfile=configs/demo.flags --tune_dir=DIR --trials=N
    python -m tfmtmd.train --flagfile=DIR/best.flags --model_dir=MODEL

It takes every training flag, and never scores test data. The same command resumes a search that
was stopped.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tfmtmd.cli import command, settings_flags
from tfmtmd.tuning.space import Request, SearchSettings


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("tune_dir", None, "The folder to keep the search in.", values)
    flags.DEFINE_boolean(
        "overwrite", False, "Delete a finished search, or another one, in --tune_dir.", values
    )
    settings_flags.define(values, of=SearchSettings)
    settings_flags.define(values)


def _tune(values: flags.FlagValues) -> None:
    search = SearchSettings(**settings_flags.given(values, SearchSettings))
    request = Request.read(settings_flags.read(values), search)
    command.require(values, "tune_dir")
    command.start_tensorflow()  # keras-tuner imports it.
    from tfmtmd.tuning.cluster import Node
    from tfmtmd.tuning.search import tune

    if table := tune(request, values.tune_dir, values.overwrite, Node.from_environment()):
        print(table)


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _tune, args)


if __name__ == "__main__":
    sys.exit(main())
