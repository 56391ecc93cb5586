"""Gives a model new domains, each of which starts as a copy of an old one.

Under a mask, dividing the same states among more domains would move every region. Instead the
encoder gains a region of states for each new domain, which leaves the old regions where they are.
The new states copy those of an old domain. An encoder that cannot grow has its mask turned into
linear projections, of which a mask is the diagonal case.
"""

from collections.abc import Mapping

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.model.config import ModelConfig, prefixed, under
from tfmtmd.model.encoders import BiLSTMConfig
from tfmtmd.model.regions import domain_regions, private_size
from tfmtmd.training.folder import Arrays


def projection_for(old: ModelConfig, wanted: str, domains: int) -> str:
    """Returns the projection once the model has this many domains."""
    is_stuck = domains > len(old.domains) and not isinstance(old.encoder, BiLSTMConfig)
    return "linear" if wanted == "mask" and is_stuck else wanted


def hidden_dim_for(old: ModelConfig, projection: str, domains: int) -> int:
    """Returns the states in each direction once the model has this many domains."""
    if projection != "mask" or not (added := domains - len(old.domains)):
        return old.encoder.hidden_dim
    if not (private := private_size(old.encoder.hidden_dim, len(old.domains))):
        raise UserError("A model with one state has none for a mask. Use --projection=linear.")
    return old.encoder.hidden_dim + added * private


def donors(old: ModelConfig, new: ModelConfig) -> dict[str, str]:
    """Returns for each new domain the old one with most of its tasks; of equals the default."""
    candidates = sorted(old.domains, key=lambda donor: donor != old.default_domain)
    chosen = {}
    for domain in new.domains[len(old.domains) :]:
        shared = [len(_tasks(old, donor) & _tasks(new, domain)) for donor in candidates]
        chosen[domain] = candidates[shared.index(max(shared))]
    return chosen


def with_domains(old: ModelConfig, new: ModelConfig, weights: Mapping[str, np.ndarray]) -> Arrays:
    """Returns the old encoder, projection and CRFs, fitted to the new domains."""
    layers = (f"{old.encoder.name}/", "projection/", "crf_")
    arrays = {name: array for name, array in weights.items() if name.startswith(layers)}
    copied = [old.domains.index(donor) for donor in donors(old, new).values()]
    if new.projection == "mask":
        return _widened(old, _without_unread_rows(old, arrays), copied)
    if new.projection == "linear" and len(new.domains) > 1:
        matrices = np.eye(old.encoder.size, dtype=np.float32)[None]
        if old.projects and old.projection == "mask":
            arrays, matrices = _without_unread_rows(old, arrays), matrices * _regions(old)[:, None]
        matrices = arrays.get("projection/kernel", matrices)
        arrays["projection/kernel"] = np.concatenate([matrices, matrices[copied]])
    return arrays


def _tasks(config: ModelConfig, domain: str) -> set[str]:
    return {source.task for source in config.sources if source.domain == domain}


def _regions(old: ModelConfig) -> np.ndarray:
    return domain_regions(old.encoder.hidden_dim, len(old.domains), old.encoder.directions)


def _without_unread_rows(old: ModelConfig, arrays: Arrays) -> Arrays:
    """A CRF's weights for a domain that never trained it are random or stale: mere noise."""
    regions, cleared = _regions(old), {}
    for head in old.heads:
        trained = [old.domains.index(s.domain) for s in old.sources if s.head == head]
        name = f"crf_{head}/kernel"
        cleared[name] = arrays[name] * regions[trained].max(axis=0)[:, None]
    return arrays | cleared


def _widened(old: ModelConfig, arrays: Arrays, copied: list[int]) -> Arrays:
    """Appends to each direction the private states of the domains with these indices."""
    if not copied:
        return arrays
    encoder, size, count = old.encoder, old.encoder.hidden_dim, len(old.domains)
    private = np.arange(size - count * private_size(size, count), size).reshape(count, -1)
    states = np.concatenate([np.arange(size), *private[copied]])
    assert isinstance(encoder, BiLSTMConfig), "`projection_for` gives any other no mask."
    wide = prefixed(encoder.name, encoder.widen(under(encoder.name, arrays), states))
    rows = (size * np.arange(encoder.directions)[:, None] + states).ravel()
    kernels = (f"crf_{head}/kernel" for head in old.heads)
    return arrays | wide | {name: arrays[name][rows] for name in kernels}
