"""What a model keeps and gains above its inputs: datasets, domains, CRFs and their tags."""

import dataclasses
import logging
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.model.config import ModelConfig, Source
from tfmtmd.model.stored import StoredModel
from tfmtmd.text.rules import TextRules
from tfmtmd.text.tagset import Tagset
from tfmtmd.training.continuing.domains import donors, with_domains
from tfmtmd.training.folder import Arrays

_log = logging.getLogger(__name__)

_PARTS = ("kernel", "bias", "transitions", "starts", "ends")

# The log of how much less likely a new label's span starts out.
_HANDICAP = 3.0


def joined_sources(old: ModelConfig, sources: Sequence[Source]) -> tuple[Source, ...]:
    """Returns the old datasets and then the new, so that every domain keeps its index."""
    joined = {source.name: source for source in old.sources}
    for source in sources:
        if (known := joined.setdefault(source.name, source)) != source:
            raise UserError(
                f"The model of --init_from knows {source.name} as task {known.task} in domain "
                f"{known.domain}. Give this --dataset another name=."
            )
    return tuple(joined.values())


def grown_weights(model: StoredModel, new: ModelConfig) -> Arrays:
    """Returns the first weights from the encoder up. Only the CRF of a new task is left out."""
    old = model.config
    arrays = with_domains(old, new, model.weights)
    grown = dict(arrays)
    for head, parent in _parents(old, new).items():
        parts = {part: arrays[f"crf_{parent}/{part}"] for part in _PARTS}
        moved = retagged(parts, old.heads[parent], new.heads[head])
        grown |= {f"crf_{head}/{part}": array for part, array in moved.items()}
    return grown


def report_growth(old: ModelConfig, new: ModelConfig, trained: Collection[str]) -> None:
    """Logs what the model gains, and what the datasets named `trained` leave to drift."""
    for domain, donor in donors(old, new).items():
        _log.info("--init_from: the new domain %s starts as a copy of %s.", domain, donor)
    if new.encoder.hidden_dim != old.encoder.hidden_dim:
        _log.info(
            "--init_from: the mask needs states for it, so --hidden_dim grows from %d to %d.",
            *(old.encoder.hidden_dim, new.encoder.hidden_dim),
        )
    parents = _parents(old, new)
    for head, tagset in new.heads.items():
        if head not in parents:
            _log.info("--init_from: %s gets a new CRF.", head)
            continue
        known = old.heads[parents[head]]
        if head != parents[head]:
            _log.info("--init_from: %s gets a copy of the CRF of %s.", head, parents[head])
        if cut := [label for label in known.labels if label not in tagset.labels]:
            _log.warning("%s has no %s, and its CRF will find none.", head, ", ".join(cut))
        if gained := [label for label in tagset.labels if label not in known.labels]:
            _log.info("--init_from: %s gains the labels %s.", head, ", ".join(gained))
        if known.tiles and not tagset.tiles:
            _log.warning("The spans of %s covered all text, and may now leave gaps.", head)
    if idle := [source.name for source in old.sources if source.name not in trained]:
        _log.info("--init_from: kept, but not trained on or scored: %s.", ", ".join(idle))
    for source in new.sources[len(old.sources) :]:
        if (used := new.route(source.task, source.domain).head) != source.head:
            _log.warning(
                "Task %s in domain %s is still tagged by the CRF of %s. To train that one, give %s "
                "name=%s.",
                *(source.task, source.domain, used, source.name, used),
            )
    if new.default_domain != old.default_domain:
        _log.info("--init_from: the default domain is now %s.", new.default_domain)
        _warn_of_rerouting(old, new)


def _parents(old: ModelConfig, new: ModelConfig) -> dict[str, str]:
    """Returns the old CRF that each starts from: itself, or the one that would have tagged it."""
    copied = donors(old, new)
    return {
        source.head: source.head
        if source.head in old.heads
        else old.route(source.task, copied.get(source.domain, source.domain)).head
        for source in new.sources
        if source.task in old.tasks
    }


def _warn_of_rerouting(old: ModelConfig, new: ModelConfig) -> None:
    """A task that the default domain lacks falls back on the domain of its first dataset."""
    for task in old.tasks:
        before, now = old.domains[old.route(task).domain], new.domains[new.route(task).domain]
        if now not in (before, new.default_domain):
            _log.warning(
                "The default domain has no dataset of %s, so that task is now tagged as in %s. To "
                "tag it as before, ask for the domain %s.",
                *(task, now, before),
            )


def retagged(weights: Mapping[str, np.ndarray], old: Tagset, new: Tagset) -> Arrays:
    """Returns the `_PARTS` of a CRF over the `new` tags from those of one over the `old`.

    A new label starts as the mean of the old ones, less a handicap. A path through it then scores
    less than the mean of the paths that have old labels in its place, so it is never the best one;
    yet it starts with what the CRF knows of where spans lie.
    """
    mix = np.array([_shares(name, old) for name in new.names])
    moved = {part: weights[part] @ mix.T for part in _PARTS}
    moved["transitions"] = mix @ moved["transitions"]
    # Within a span the label stays, so there the mean is of moves that keep theirs.
    within = mix @ (weights["transitions"] * old.legal_transitions()) @ (mix > 0).T
    is_new = np.array([name not in old.names for name in new.names])
    goes_on = is_new & new.has_role("BI")
    moved["transitions"][goes_on] = within[goes_on]
    moved["bias"] -= _HANDICAP * (is_new & new.legal_starts())
    return {part: array.astype(np.float32) for part, array in moved.items()}


def _shares(name: str, old: Tagset) -> np.ndarray:
    """Returns how much of each old tag goes into a tag. A new O is like a span of one unit."""
    if name in old.names:
        return np.array([name == other for other in old.names], float)
    return old.has_role("S" if name == "O" else name[0]) / len(old.labels)


def kept_rules(old: ModelConfig, heads: Mapping[str, Tagset]) -> TextRules:
    """Returns an old model's rules. Spans that have ceased to tile still start on any mark."""
    has_gaps = any(own.tiles and not heads.get(name, own).tiles for name, own in old.heads.items())
    return dataclasses.replace(old.rules, punctuation="") if has_gaps else old.rules
