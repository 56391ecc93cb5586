"""The settings that a continued run takes over from its model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tfmtmd import errors
from tfmtmd.errors import UserError
from tfmtmd.model.config import ModelConfig
from tfmtmd.text.rules import parse_folds
from tfmtmd.training.continuing.domains import hidden_dim_for
from tfmtmd.training.continuing.origin import Origin
from tfmtmd.training.settings import Settings

# For each normalisation, a character that no other changes.
_WITNESSES = {"width": "\uff0c", "case": "A", "digits": "1"}


def defaults(origin: Origin) -> dict[str, Any]:
    """Returns what stands in for the defaults of flags that are not given."""
    config, run = origin.model.config, origin.lineage[0]
    # A model of one domain has no projection yet, and a mask would make it larger and slower.
    projection = "none" if config.projection == "none" else "linear"
    values = {"projection": projection, "window": config.rules.window} | fixed(config)
    if run:
        values |= {"freeze_embeddings": run.freeze_embeddings, "freeze_bigrams": run.freeze_bigrams}
    return values


def fixed(config: ModelConfig) -> dict[str, Any]:
    """Returns the settings that a model's weights depend on."""
    folded = dict(config.rules.folds)
    folds = [name for name, witness in _WITNESSES.items() if ord(witness) in folded]
    values = {
        "unit": config.rules.unit,
        "normalize": ",".join(folds) or "none",
        "embedding_dim": config.embedding.dim,
        "hidden_dim": config.hidden_dim,
        "char_encoder": config.alphabet is not None,
        "word_shape": config.shapes is not None,
    }
    if len(config.domains) > 1:
        values["projection"] = config.projection
    by_task = all(source.head == source.task for source in config.sources)
    # Where each dataset is named after its task, the two choices make the same model.
    if not (by_task and all(source.head == source.name for source in config.sources)):
        values["decoders"] = "per_task" if by_task else "per_dataset"
    return values


def fitted(settings: Settings, config: ModelConfig) -> Settings:
    """Resolves what the model decides, and refuses settings that contradict it."""
    domains = dict.fromkeys((*config.domains, *(spec.domain for spec in settings.dataset)))
    if settings.default_domain not in (None, *domains):
        raise errors.unknown("--default_domain", settings.default_domain, domains)
    values = fixed(config)
    grown = hidden_dim_for(config, settings.projection, len(domains))
    accepted = {name: [value, "auto", None] for name, value in values.items()}
    accepted["hidden_dim"].append(grown)  # As resolved.flags has it.
    if set(settings.folds) == set(parse_folds(values["normalize"])):
        accepted["normalize"].append(settings.normalize)
    if clashes := [name for name in values if getattr(settings, name) not in accepted[name]]:
        raise UserError(
            f"The model in {settings.init_from} has {_spelled(values, clashes)}, so it cannot be "
            f"continued with {_spelled(vars(settings), clashes)}. Leave that out: --init_from "
            "takes over the model's shape."
        )
    for name in ("bigrams", "lexicon"):
        if getattr(settings, name) and not getattr(config, name):
            raise UserError(
                f"The model in {settings.init_from} was trained without --{name}, and cannot gain "
                f"an input. Leave --{name} out, or train anew without --init_from."
            )
    values["hidden_dim"] = grown
    return dataclasses.replace(settings, **values)


def _spelled(values: Mapping[str, Any], names: list[str]) -> str:
    return " ".join(f"--{name}={str(values[name]).lower()}" for name in names)
