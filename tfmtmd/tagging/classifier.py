"""A published token classifier as a `Predictor`."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from tfmtmd.corpus.relabelling import Relabelling
from tfmtmd.errors import UserError
from tfmtmd.model.checkpoints import Checkpoint
from tfmtmd.model.config import ModelConfig, Route, Source, prefixed
from tfmtmd.model.encoders import TransformerConfig
from tfmtmd.model.inputs.pieces import ROLES, Pieces
from tfmtmd.model.settings import ModelSettings
from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging.decoder import Decoder
from tfmtmd.tagging.network import Scores
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text.rules import TextRules
from tfmtmd.text.schemes import parse_tag
from tfmtmd.text.tagset import Tagset
from tfmtmd.text.units import Units
from tfmtmd.text.windows import Windows

_NAME = "classifier"
_UNNAMED = re.compile(r"LABEL_(\d+)")
# The classifier's roles that stand in for each of ours, where it lacks that one.
_STAND_INS = {"B": "BIS", "I": "IBS", "E": "EIBS", "S": "SBI"}
# What two neighbouring spans of one label cost, so that a run of I is one span.
_SPLITTING = -4.0


class Classifier(Predictor):
    """Gives a CRF the classifier's scores for each unit's first piece, which it was trained on.

    Whether its tags are BIO or IOB1 shows in no file. So, as for conlleval, an I may open a span.

    Args:
        checkpoint: One that `is_classifier`.
        unit: "word" or "char".
        relabelling: It may name tags that the checkpoint only numbers.

    Attributes:
        tags: The role and the label of each of the classifier's tags.
        size: The bytes of its weights.
    """

    def __init__(self, checkpoint: Checkpoint, unit: str, relabelling: Relabelling) -> None:
        names, kernel, bias = checkpoint.classifier()
        tags = _parsed([_named(name, relabelling) for name in names], str(checkpoint))
        labels = tuple(sorted({label for role, label in tags if role != "O"}))
        tagset = Tagset(labels, tiles=("O", "") not in tags)
        columns = [_column(name, tags) for name in tagset.names]
        has_ends = any(role in "ES" for role, _ in tags)
        self._opening = tagset.has_role("" if has_ends else "BS")
        self._inside = tagset.with_roles({"B": "I", "S": "I"})[self._opening]

        settings = ModelSettings(encoder=checkpoint.hub_name or str(checkpoint.folder))
        encoder = dataclasses.replace(TransformerConfig.create(settings), pooling="first")
        config = ModelConfig(
            sources=(Source(_NAME, _NAME, _NAME, _NAME),),
            heads={_NAME: tagset},
            default_domain=_NAME,
            rules=TextRules.create(unit, ()),
            inputs=(Pieces(*checkpoint.tokenizer()),),
            encoder=encoder,
            projection="none",
            embedding_dropout=0.0,
            state_dropout=0.0,
        )
        same = np.equal.outer(*[tagset.label_indices()] * 2)
        crf = {
            "kernel": kernel[:, columns],
            "bias": bias[columns],
            "transitions": _SPLITTING * (same & np.outer(tagset.has_role("ES"), self._opening)),
            **dict.fromkeys(("starts", "ends"), np.zeros(len(columns))),
        }
        below = {**encoder.first_weights(settings), "roles": np.zeros((ROLES, encoder.size))}
        weights = prefixed(encoder.name, below) | prefixed(f"crf_{_NAME}", crf)
        model = StoredModel(config, weights)
        self.tags, self.size = tags, model.size
        super().__init__(model, precision="auto")

    def _score(
        self, units: Units, routes: Sequence[Route]
    ) -> tuple[Windows, list[tuple[Decoder, Scores]]]:
        windows, scored = super()._score(units, routes)
        return windows, [(decoder, self._either_start(scores[:])) for decoder, scores in scored]

    def _either_start(self, scores: np.ndarray) -> np.ndarray:
        scores[:, self._opening] = np.maximum(scores[:, self._opening], scores[:, self._inside])
        return scores


def _named(tag: str, relabelling: Relabelling) -> str:
    """A rule may name a tag such as `LABEL_3` by that, or by its number."""
    if not (numbered := _UNNAMED.fullmatch(tag)):
        return tag
    rules = (rule for rule in relabelling.rules if rule.old in (tag, numbered[1]))
    return next((rule.label or rule.new for rule in rules), tag)


def _parsed(names: Sequence[str], source: str) -> list[tuple[str, str]]:
    """Returns each tag's role and label. Bare labels make runs among O, and else a span a unit."""
    if unnamed := list(filter(_UNNAMED.fullmatch, names)):
        raise UserError(
            f"{source} does not say what its tags {', '.join(unnamed)} mean. Name each in "
            "--dataset, as in relabel=LABEL_0:O,LABEL_1:B-PER,LABEL_2:I-PER."
        )
    bare = "I" if "O" in names else "S"
    return [parse_tag(name) or (bare, name) for name in names]


def _column(name: str, tags: list[tuple[str, str]]) -> int:
    """Returns the index of the classifier's tag that gives ours its score."""
    wanted = [(role, name[2:]) for role in _STAND_INS.get(name[0], "O") + "E"]
    return next(tags.index(tag) for tag in wanted if tag in tags)
