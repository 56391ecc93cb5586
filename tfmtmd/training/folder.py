"""The folder of a training run: what it holds, and when it may be written to."""

import contextlib
import dataclasses
import itertools
import json
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.io.locks import lock_for
from tfmtmd.model.encoders import ENCODERS
from tfmtmd.model.inputs import INPUTS
from tfmtmd.model.stored import CONFIG_FILE, WEIGHTS_FILE, WORDS_FILE
from tfmtmd.scoring.comparison import Comparison
from tfmtmd.scoring.epochs import Epoch
from tfmtmd.training.settings import Settings

FORMAT_VERSION = 4
CHECKPOINT_FILE, CARD_FILE = "checkpoint.npz", "MODEL_CARD.md"

_RUN, _FLAGS, _LINEAGE = "run.json", "resolved.flags", "lineage.json"
_HISTORY, _METRICS = "history.json", "metrics.json"
_COMPARISON, _SIZES = "comparison.json", "sentences.json"
_RESULTS = (_METRICS, CONFIG_FILE, WEIGHTS_FILE, CHECKPOINT_FILE, _HISTORY)
_DATASET_SETTINGS = ("task", "domain", "lr", "sample")

Arrays = dict[str, np.ndarray]
Lineage = list[Settings | list[dict[str, str]] | None]
"""The settings of some runs, the latest first. None stands for runs that left no record."""


class OccupiedError(UserError):
    """A folder holds the work of another run."""


class Checkpoint(NamedTuple):
    """A run at the end of an epoch. Frozen weights are left out: its files give them again."""

    epochs: list[Epoch]
    weights: Arrays
    optimizer: Arrays
    best_weights: Arrays
    average: Arrays


class RunFolder:
    """Each file is replaced whole, and `metrics.json` comes last: it marks the run as finished."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = files.locate(path)
        self.tensorboard = self.path / "tensorboard"
        self.teacher, self.labels = self.path / "teacher", self.path / "labels"
        self._lock = lock_for(self.path)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder, and keeps other runs from writing to it at the same time."""
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"{self.path} is a file. Name a folder as --model_dir.")
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock.held():
            yield

    def claim(self, settings: Settings, fingerprints: dict[str, str], overwrite: bool) -> None:
        """Makes the folder this run's own, unless that would lose the work of another.

        Args:
            settings: The resolved settings.
            fingerprints: By dataset, a hash of its sentences; by flag, of what its files gave.
            overwrite: Delete a finished model or another run's work instead of refusing.
        """
        if overwrite and not self._can_resume(settings, fingerprints):
            self._clear()
        elif self.has_results() and (obstacle := self._obstacle(settings, fingerprints)):
            raise self._occupied(obstacle)
        elif self._has(_METRICS):
            return
        self._lock.take_over()
        record: dict[str, Any] = {"settings": settings.to_json(), "fingerprints": fingerprints}
        if settings.given is not None:
            record["chosen"] = dict(settings.chosen)
        files.write_json(self.path / _RUN, {"format_version": FORMAT_VERSION, **record})
        files.write_text(self.path / _FLAGS, settings.to_flags())

    def has_results(self) -> bool:
        return any(map(self._has, _RESULTS))

    def check_empty(self, overwrite: bool, made: str) -> None:
        """Refuses before a teacher's long work if what it `made` could not then be used."""
        if self.has_results() and not overwrite:
            raise self._occupied(f"a model or a run, but not the {made} that this command asks for")

    def predates_defaults(self, overwrite: bool) -> bool:
        """Tells whether a run that will be kept began before the defaults followed the data."""
        is_kept = not overwrite if self._has(_METRICS) else self._has(CHECKPOINT_FILE)
        with contextlib.suppress(UserError, TypeError):  # `claim` says what is wrong with it.
            return is_kept and self._has(_RUN) and "chosen" not in files.read_json(self.path / _RUN)
        return False

    def read_settings(self) -> Settings:
        return self._read_run()[0]

    def read_fingerprints(self) -> dict[str, str]:
        return self._read_run()[1] if self._has(_RUN) else {}

    def write_records(
        self, words: dict[str, list[str]], sizes: dict[str, int], earlier: Lineage
    ) -> None:
        """Keeps the words of `stored.read_words`, and the runs whose terms still bind the model."""
        files.write_json(self.path / WORDS_FILE, words, indent=None)
        files.write_json(self.path / _SIZES, sizes)
        if earlier:
            runs = [each.to_json() if isinstance(each, Settings) else each for each in earlier]
            files.write_json(self.path / _LINEAGE, runs)
        else:  # An overwritten run may have left one.
            (self.path / _LINEAGE).unlink(missing_ok=True)

    def read_sizes(self) -> dict[str, int] | None:
        """Returns how many labelled sentences each dataset was trained on, if that is on record."""
        if not self._has(_SIZES):
            return None
        with files.reading(self.path / _SIZES):
            return {name: int(size) for name, size in files.read_json(self.path / _SIZES).items()}

    def read_lineage(self) -> Lineage:
        """Returns the folder's own run and those before it. A pack's are only their sources."""
        if not self._has(_RUN):
            return [None]
        own = self.read_settings()
        if not own.model.init_from:
            return [own]
        if not self._has(_LINEAGE):
            return [own, None]
        with files.reading(self.path / _LINEAGE):
            earlier = files.read_json(self.path / _LINEAGE)
            return [own, *(Settings.from_json(x) if isinstance(x, dict) else x for x in earlier)]

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        epochs = [dataclasses.asdict(epoch) for epoch in checkpoint.epochs]
        arrays = {
            f"{part}/{name}": array
            for part in Checkpoint._fields[1:]
            for name, array in getattr(checkpoint, part).items()
        }
        self._lock.check()
        files.write_arrays(self.path / CHECKPOINT_FILE, {"epochs": json.dumps(epochs), **arrays})

    @contextlib.contextmanager
    def checkpoint(self) -> Iterator[Checkpoint | None]:
        """Gives the last checkpoint, if any. One that the block cannot use is named as damaged."""
        if not self._has(CHECKPOINT_FILE):
            yield None
            return
        with files.reading(self.path / CHECKPOINT_FILE):
            arrays = files.read_arrays(self.path / CHECKPOINT_FILE)
            epochs = [Epoch(**epoch) for epoch in json.loads(arrays.pop("epochs").item())]
            parts: dict[str, Arrays] = {part: {} for part in Checkpoint._fields[1:]}
            for key, array in arrays.items():
                part, name = key.split("/", 1)
                parts[part][name] = array
            yield Checkpoint(epochs, **parts)

    def write_history(self, epochs: list[Epoch]) -> None:
        files.write_json(self.path / _HISTORY, [dataclasses.asdict(epoch) for epoch in epochs])

    def read_history(self) -> list[Epoch]:
        """Returns the epochs so far, unless the folder holds a model without its run."""
        if not (self._has(_HISTORY) and self._has(_RUN)):
            return []
        with files.reading(self.path / _HISTORY):
            return [Epoch(**epoch) for epoch in files.read_json(self.path / _HISTORY)]

    def read_metrics(self) -> dict[str, Any] | None:
        """Returns the scores of a finished run, and None for any other."""
        return files.read_json(self.path / _METRICS) if self._has(_METRICS) else None

    def write_comparison(self, comparison: Comparison) -> None:
        """Also writes the sentences in dispute as a labelled file, for a person to correct.

        That never replaces an earlier one, which may hold such corrections.
        """
        names = (f"to_label{f'.{number}' * (number > 1)}.jsonl" for number in itertools.count(1))
        if comparison.differences:
            comparison = dataclasses.replace(
                comparison, file=next(itertools.filterfalse(self._has, names))
            )
            rows = (
                {"text": text, "spans": [span._asdict() for span in spans], "dataset": name}
                for name, text, spans, _ in comparison.differences
            )
            files.write_json_lines(self.path / comparison.file, rows)
        files.write_json(self.path / _COMPARISON, comparison.to_json(), indent=None)

    def read_comparison(self) -> Comparison | None:
        """Returns None unless the folder holds a finished student."""
        if not self._has(_COMPARISON):
            return None
        with files.reading(self.path / _COMPARISON):
            return Comparison.from_json(files.read_json(self.path / _COMPARISON))

    def finish(self, metrics: dict[str, Any]) -> None:
        self._lock.check()
        files.write_json(self.path / _METRICS, metrics)
        (self.path / CHECKPOINT_FILE).unlink()

    def _has(self, name: str) -> bool:
        return (self.path / name).exists()

    def _occupied(self, obstacle: str) -> OccupiedError:
        return OccupiedError(
            f"{self.path} holds {obstacle}. Name another --model_dir, or add --overwrite to "
            "delete it and start again."
        )

    def _read_run(self) -> tuple[Settings, dict[str, str]]:
        with files.reading(self.path / _RUN):
            stored = files.read_json(self.path / _RUN)
            files.check_version(self.path, stored["format_version"], FORMAT_VERSION)
            return Settings.from_json(stored["settings"]), stored["fingerprints"]

    def _can_resume(self, settings: Settings, fingerprints: dict[str, str]) -> bool:
        try:
            with self.checkpoint() as checkpoint:
                unfinished = checkpoint is not None and not self._has(_METRICS)
            return unfinished and not self._obstacle(settings, fingerprints)
        except UserError:
            return False

    def _obstacle(self, settings: Settings, fingerprints: dict[str, str]) -> str | None:
        """Describes what the folder holds, unless it is this very run."""
        if not self._has(_RUN) or not (self._has(_METRICS) or self._has(CHECKPOINT_FILE)):
            return "a model or results that this run did not write"
        stored, stored_fingerprints = self._read_run()
        old, new = identity(stored), identity(settings)
        differences = [
            f"{key} was {old[key]}, is {new[key]}"
            for key in old
            if old[key] != new.get(key, old[key])
        ]
        changed = {
            name: f"what {name} gives has changed"
            if name.startswith("--")
            else f"the sentences of {name} have changed"
            for name, fingerprint in fingerprints.items()
            if fingerprint != stored_fingerprints.get(name)
        }
        if "--init_from" in changed:  # It sets flags that the user never gave.
            differences.insert(0, changed["--init_from"])
        differences = differences or list(changed.values())
        state = "a finished model" if self._has(_METRICS) else "an unfinished run"
        return (
            f"{state} that differs from this run: {'; '.join(differences)}" if differences else None
        )

    def _clear(self) -> None:
        for name in (_COMPARISON, CARD_FILE, *_RESULTS):
            (self.path / name).unlink(missing_ok=True)
        files.remove_folder(self.tensorboard)


def identity(settings: Settings) -> dict[str, Any]:
    """Returns what must be equal for two starts to be the same run, by the names a user knows."""
    # Where the files lie and who does the arithmetic may change between two starts of one run.
    stored, named = settings.to_json(), (*vars(settings.model), *vars(settings.optimization))
    values = {f"--{name}": stored[name] for name in named}
    for name in (
        "init_from",
        "teacher",
        *(str(kind.flag) for kind in INPUTS.values() if kind.file),
    ):
        values[f"--{name}"] = "given" if stored[name] else "absent"
    values["--encoder"] = stored["encoder"] if stored["encoder"] in ENCODERS else "pretrained"
    values["the list of datasets"] = " ".join(spec.name for spec in settings.dataset)
    for spec in settings.dataset:
        values |= {f"{key} of {spec.name}": getattr(spec, key) for key in _DATASET_SETTINGS}
    return values
