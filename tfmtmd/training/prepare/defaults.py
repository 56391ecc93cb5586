"""The defaults that follow the data. A flag that the user gives is never changed."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from tfmtmd.corpus.splits import Corpus
from tfmtmd.model.checkpoints import is_pretrained
from tfmtmd.model.encoders import BiLSTMConfig, encoder_class
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)

# In sentences: a small corpus needs more steps, and up to the second most words are new in use.
_SMALL, _SPELLING_GAINS = 500, 10_000
_SPELLING = {"char_encoder": True, "word_shape": True}
_SMALL_SCHEDULE = {"epochs": 50, "average": 2.0, "lr_schedule": "constant"}
_TAUGHT_SENTENCES, _TAUGHT_EPOCHS = 80_000, (6, 30)


def adapted(settings: Settings, corpora: Sequence[Corpus], unit: str) -> Settings:
    """Chooses a group of settings only if none of it is given, as they work together."""
    if (given := settings.given) is None:
        return settings
    own = sum(c.spec.sample * len(c.train) for c in corpora if c.has_labels)
    taught = sum(len(c.pseudo_labels.train) for c in corpora if c.pseudo_labels)
    chosen: dict[str, Any] = {}
    for group in _groups(settings, unit, max(own + taught, 1), bool(taught)):
        chosen |= group if given.isdisjoint(group) else {}
    if chosen:
        flags = (f"--{name}" + f"={value}" * (value is not True) for name, value in chosen.items())
        _log.info("To suit the data: %s.", " ".join(flags))
    return dataclasses.replace(settings.replace(**chosen), chosen=chosen)


def _groups(
    settings: Settings, unit: str, sentences: float, is_taught: bool
) -> Iterator[dict[str, Any]]:
    model, encoder = settings.model, encoder_class(settings.model.encoder)
    given = settings.given or frozenset()
    if schedule := encoder.schedule(sentences):
        yield from ({k: v} for k, v in schedule.items() if k != "passes" or "epochs" not in given)
    # The rest was found for a new BiLSTM under Adam. The papers' recipe has SGD.
    if encoder is not BiLSTMConfig or model.init_from or settings.optimization.optimizer == "sgd":
        return
    if unit == "word" and (is_taught or sentences < _SPELLING_GAINS):
        yield _SPELLING
    is_bare = not (model.embeddings or model.lexicon) and given.isdisjoint([*_SPELLING, "epochs"])
    if unit == "word" and sentences < _SMALL and is_bare:  # The spelling keeps case in view.
        yield {"normalize": "width,case,digits", "embedding_dropout": 0.5}
    if model.embeddings and is_pretrained(model.embeddings):
        yield {"freeze_embeddings": True}
    if sentences < _SMALL:
        yield {"batch_size": 8}
        if "epochs" not in given:
            yield {"recurrent_dropout": 0.3}
        yield _SMALL_SCHEDULE
    elif is_taught:
        least, most = _TAUGHT_EPOCHS
        yield {"epochs": min(max(round(_TAUGHT_SENTENCES / sentences), least), most)}
