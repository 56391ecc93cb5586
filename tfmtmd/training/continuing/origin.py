"""The trained model that a run continues from. Its folder is only ever read."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfmtmd import errors
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.model import stored
from tfmtmd.model.encoders import encoder_class
from tfmtmd.model.inputs import INPUTS
from tfmtmd.model.settings import ModelSettings
from tfmtmd.model.stored import CONFIG_FILE, WEIGHTS_FILE, StoredModel, opened
from tfmtmd.text.rules import parse_folds
from tfmtmd.training.continuing.domains import hidden_dim_for, projection_for
from tfmtmd.training.description import read_records
from tfmtmd.training.folder import Lineage, RunFolder
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)

# For each normalisation, a character that no other changes.
_WITNESSES = {"width": "\uff0c", "case": "A", "digits": "1"}


@dataclasses.dataclass(frozen=True)
class Origin:
    """A model, and what its folder records of its training.

    Attributes:
        model: As it is stored.
        fingerprint: A hash of it.
        lineage: The runs that made it.
        words: The training words of its segmentation datasets.
    """

    model: StoredModel
    fingerprint: str
    lineage: Lineage
    words: dict[str, list[str]]

    @classmethod
    def load(cls, folder: str, checked: bool = False) -> "Origin":
        """To have its weights `checked` may run ops, which must wait for a run's strategy."""
        from tfmtmd.tagging.predictor import Predictor  # Its import is too slow for `--help`.

        try:
            with opened(folder) as model:
                if checked:
                    Predictor(model)
            fingerprint = stored.fingerprint(folder, model)
        except UserError as error:
            raise UserError(f"--init_from: {error}") from None
        if (run := RunFolder(folder)).path.is_file():
            return cls(model, fingerprint, read_records(folder)["lineage"] or [None], {})
        try:
            return cls(model, fingerprint, run.read_lineage(), stored.read_words(run.path))
        except UserError as error:
            _log.warning("--init_from: going on without the records of its training. %s", error)
            return cls(model, fingerprint, [None], {})

    def defaults(self) -> dict[str, Any]:
        """Returns what stands in for the defaults of settings that are not given."""
        config, run = self.model.config, self.lineage[0]
        # A model of one domain has no projection yet, and a mask would make it larger and slower.
        projection = "none" if config.projection == "none" else "linear"
        values = run.values() if isinstance(run, Settings) else {}
        frozen = {name: value for name, value in values.items() if name.startswith("freeze_")}
        return {"projection": projection, "window": config.rules.window} | self.fixed() | frozen

    def fixed(self) -> dict[str, Any]:
        """Returns the settings that the model's weights depend on."""
        config, folded = self.model.config, dict(self.model.config.rules.folds)
        folds = [name for name, witness in _WITNESSES.items() if ord(witness) in folded]
        values: dict[str, Any] = {"unit": config.rules.unit, "normalize": ",".join(folds) or "none"}
        for each in config.inputs:
            values |= each.fixed_settings()
        values |= {"encoder": config.encoder.name, **config.encoder.fixed_settings()}
        switches = (k for k in INPUTS.values() if getattr(ModelSettings, k.flag or "", 0) is False)
        values |= {str(kind.flag): kind.name in config.columns for kind in switches}
        values["extra_input"] = tuple(each.name for each in config.inputs if not each.flag)
        if len(config.domains) > 1:
            values["projection"] = config.projection
        by_task = all(source.head == source.task for source in config.sources)
        # Where each dataset is named after its task, the two choices make the same model.
        if not (by_task and all(source.head == source.name for source in config.sources)):
            values["decoders"] = "per_task" if by_task else "per_dataset"
        return values

    def fit_settings(self, settings: Settings) -> Settings:
        """Resolves what the model decides, and refuses settings that contradict it."""
        config, given, values = self.model.config, settings.model, self.fixed()
        domains = dict.fromkeys((*config.domains, *(spec.domain for spec in settings.dataset)))
        if given.default_domain not in (None, *domains):
            raise errors.unknown("--default_domain", given.default_domain, domains)
        projection = projection_for(config, given.projection, len(domains))
        grown = hidden_dim_for(config, projection, len(domains))
        accepted = {name: [value, "auto", None] for name, value in values.items()}
        accepted["hidden_dim"].append(grown)  # As resolved.flags has it.
        if "projection" in values:
            accepted["projection"].append(projection_for(config, config.projection, len(domains)))
        source = config.encoder.pretrained  # As the flags of its own run named it.
        names = given.encoder, Path(given.encoder).expanduser().resolve().name
        if given.encoder == source or (source and source.rpartition("@")[0] in names):
            accepted["encoder"].append(given.encoder)
        if set(given.folds) == set(parse_folds(values["normalize"])):
            accepted["normalize"].append(given.normalize)
        if clashes := [name for name in values if getattr(given, name) not in accepted[name]]:
            shown = values | {"encoder": source or values["encoder"]}
            raise UserError(
                f"The model in {given.init_from} has {_spelled(shown, clashes)}, so it cannot be "
                f"continued with {_spelled(vars(given), clashes)}. Leave that out: --init_from "
                "takes over the model's shape."
            )
        for kind in INPUTS.values():
            if kind.file and getattr(given, str(kind.flag)) and kind.name not in config.columns:
                raise UserError(
                    f"The model in {given.init_from} was trained without --{kind.flag}, and cannot "
                    f"gain an input. Leave --{kind.flag} out, or train anew without --init_from."
                )
        if projection != given.projection:
            _log.info(
                "A mask would need more states for a new domain, which this encoder cannot gain. "
                "It becomes a linear projection that starts as the same mask."
            )
        return settings.replace(**values | {"hidden_dim": grown, "projection": projection})

    def labels(self, task: str) -> set[str]:
        """Returns those that the model's CRFs have for a task; none if the task is new."""
        return set(self.model.config.labels.get(task, ()))

    def words_with(self, words: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """Adds the training words of new data, by dataset."""
        return {
            name: sorted({*self.words.get(name, ()), *words.get(name, ())})
            for name in {**self.words, **words}
        }


def settings_from(given: Mapping[str, Any]) -> Settings:
    """Completes the settings that a user gave, from the model of `init_from` and the encoder."""
    inherited = Origin.load(given["init_from"]).defaults() if given.get("init_from") else {}
    values = inherited | dict(given)
    values = encoder_class(values.get("encoder", ModelSettings.encoder)).defaults | values
    return dataclasses.replace(Settings.create(**values), given=frozenset(given))


def check_spared(
    init_from: str | None, flag: str, folder: files.Place, *emptied: str, named: str = "--init_from"
) -> None:
    """Refuses to work in a folder where that could replace or delete the model of `--init_from`.

    Args:
        init_from: The model's folder, if there is one.
        flag: The flag that names `folder`.
        folder: Where files will be replaced.
        *emptied: Its subfolders that may be deleted whole.
        named: The flag that names the model.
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
                f"{flag}={folder} holds the model of {named}={init_from}, which must stay as "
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


def _spelled(values: Mapping[str, Any], names: list[str]) -> str:
    return " ".join(f"--{name}={str(values[name]).lower()}" for name in names)
