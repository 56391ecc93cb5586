"""Packs what tagging needs of a model into one file, which opens wherever its folder does.

python -m tfmtmd.pack --model_dir=DIR --output=FILE
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from tfmtmd.cli import command
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.model import stored
from tfmtmd.training import description
from tfmtmd.training.folder import CARD_FILE


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "The folder that training wrote.", values)
    flags.DEFINE_string("output", None, "The file to write. It may replace only a pack.", values)


def _pack(values: flags.FlagValues) -> None:
    from tfmtmd.tagging.predictor import Predictor

    command.require(values, "model_dir", "output")
    if files.in_bucket(values.model_dir) or files.in_bucket(values.output):
        command.start_tensorflow()
    output = files.locate(values.output)
    if isinstance(output, Path):
        files.check_writable(output)
    if output.exists() and not stored.is_model(values.output):
        raise UserError(f"{output} exists, and is no pack. Name another --output.")
    with stored.opened(values.model_dir) as model:
        Predictor(model)  # Finds any damage here, rather than at the recipient's.
    notes = {description.RECORDS_FILE: json.dumps(description.read_records(values.model_dir))}
    if (card := stored.contents(values.model_dir) / CARD_FILE).exists():
        with files.reading(card):
            notes[CARD_FILE] = files.read_bytes(card).decode()
    with files.replacing(output) as file:
        stored.write_pack(model, file, notes)
    print(output)


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _pack, args)


if __name__ == "__main__":
    sys.exit(main())
