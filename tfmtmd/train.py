"""Trains one tagger on any number of datasets, and prints its scores.

    python -m tfmtmd.train --flagfile=configs/demo.flags --model_dir=DIR

The same command resumes a run that was stopped. --dry_run reports on the data instead.
--init_from=DIR continues from a trained model, with new labels, tasks, domains or vocabulary.
--teacher=NAME has a transformer label each dataset's unlabelled= text, to train a fast model on.
"""

import sys
from collections.abc import Sequence

from absl import flags

from tfmtmd.cli import command, settings_flags
from tfmtmd.training.distribute.job import job_of


def _dry_run(values: flags.FlagValues) -> None:
    settings = settings_flags.read(values)
    command.start_tensorflow()
    from tfmtmd.training.dry_run import dry_run

    print(dry_run(settings))


def _train(values: flags.FlagValues) -> None:
    settings = settings_flags.read(values)
    command.require(values, "model_dir")
    job = job_of(settings.hardware.distribute)
    command.start_tensorflow()
    from tfmtmd.training.teaching.run import summary, train

    metrics = train(settings, values.model_dir, values.overwrite)
    if job.is_chief:
        print(summary(metrics, values.model_dir))


def _act(values: flags.FlagValues) -> None:
    (_dry_run if values.dry_run else _train)(values)


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, settings_flags.define_training, _act, args)


if __name__ == "__main__":
    sys.exit(main())
