"""Exports a model for TF Serving, and prints the new version's folder.

python -m tfmtmd.export --model_dir=DIR --export_dir=OUT
"""

import sys
from collections.abc import Sequence

from absl import flags

from tfmtmd.cli import command


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "The folder that training wrote.", values)
    flags.DEFINE_string("export_dir", None, "The folder of numbered versions to add to.", values)
    flags.DEFINE_enum("target", "cpu", ["cpu"], "The server's hardware.", values)


def _export(values: flags.FlagValues) -> None:
    command.require(values, "model_dir", "export_dir")
    command.start_tensorflow()
    from tfmtmd.serving.saved_model import export

    print(export(values.model_dir, values.export_dir))


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _export, args)


if __name__ == "__main__":
    sys.exit(main())
