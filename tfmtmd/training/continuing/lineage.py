"""A continued run's record of the runs before it, whose corpora's terms still bind its model."""

from tfmtmd.io import files
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.settings import Settings

_FILE = "lineage.json"

Lineage = list[Settings | None]
"""The settings of some runs, the latest first. None stands for runs that left no record."""


def write_lineage(run: RunFolder, earlier: Lineage) -> None:
    """Without earlier runs there is no file, not even that of a run which was overwritten."""
    if earlier:
        files.write_json(run.path / _FILE, [each and each.to_json() for each in earlier])
    else:
        (run.path / _FILE).unlink(missing_ok=True)


def lineage_through(run: RunFolder) -> Lineage:
    """Returns a folder's own run and those before it."""
    if not (run.path / "run.json").exists():
        return [None]
    own, path = run.read_settings(), run.path / _FILE
    if not own.init_from:
        return [own]
    if not path.exists():
        return [own, None]
    with files.reading(path):
        return [own, *(each and Settings.from_json(each) for each in files.read_json(path))]
