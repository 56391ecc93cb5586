"""The trained model that a run continues from. Its folder is only ever read."""

import dataclasses
import hashlib
import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.model.stored import CONFIG_FILE, WEIGHTS_FILE, StoredModel, opened
from tfmtmd.training.continuing.lineage import Lineage, lineage_through
from tfmtmd.training.folder import RunFolder

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Origin:
    """A model, and what its folder records of its training.

    Attributes:
        model: With every weight checked.
        lineage: The runs that made it.
        words: The training words of its segmentation datasets.
    """

    model: StoredModel
    lineage: Lineage
    words: dict[str, list[str]]

    @classmethod
    def load(cls, folder: str) -> "Origin":
        from tfmtmd.tagging.predictor import Predictor  # Its import is too slow for `--help`.

        try:
            with opened(folder) as model:
                Predictor(model)
        except UserError as error:
            raise UserError(f"--init_from: {error}") from None
        run = RunFolder(folder)
        try:
            return cls(model, lineage_through(run), run.read_words())
        except UserError as error:
            _log.warning("--init_from: going on without the records of its training. %s", error)
            return cls(model, [None], {})

    def fingerprint(self) -> str:
        """Returns a hash of the model, wherever and however it is stored."""
        digest = hashlib.sha256(json.dumps(self.model.config.to_json()).encode())
        for _, array in sorted(self.model.weights.items()):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def labels(self, task: str) -> set[str]:
        """Returns those that the model's CRFs have for a task; none if the task is new."""
        config = self.model.config
        return {x for s in config.sources if s.task == task for x in config.heads[s.head].labels}

    def words_with(self, words: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """Adds the training words of new data, by dataset."""
        return {
            name: sorted({*self.words.get(name, ()), *words.get(name, ())})
            for name in {**self.words, **words}
        }


def check_spared(init_from: str | None, flag: str, folder: files.Place, *emptied: str) -> None:
    """Refuses to work in a folder where that could replace or delete the model of `--init_from`.

    Args:
        init_from: The model's folder, if there is one.
        flag: The flag that names `folder`.
        folder: Where files will be replaced.
        *emptied: Its subfolders that may be deleted whole.
    """
    if not init_from:
        return
    source = files.locate(init_from)
    homes = [source]
    if isinstance(source, Path):  # Its files may be links.
        homes += [Path(os.path.realpath(source / n)).parent for n in (CONFIG_FILE, WEIGHTS_FILE)]
    for home in homes:
        if _same(home, folder) or any(_within(home, folder / name) for name in emptied):
            raise UserError(
                f"{flag}={folder} holds the model of --init_from={init_from}, which must stay as "
                f"it is. Name another {flag}."
            )


def _same(first: files.Place, second: files.Place) -> bool:
    if isinstance(first, Path) and isinstance(second, Path):
        # `realpath` sees through a `..` after a folder that is yet to be made.
        first, second = Path(os.path.realpath(first)), Path(os.path.realpath(second))
        return first.exists() and second.exists() and first.samefile(second)
    return str(first).rstrip("/") == str(second).rstrip("/")


def _within(inner: files.Place, outer: files.Place) -> bool:
    if isinstance(inner, Path):
        real = Path(os.path.realpath(inner))
        return any(_same(place, outer) for place in (real, *real.parents))
    return f"{inner}/".startswith(f"{outer}/")
