"""Bigram vectors for a student that reads characters, learnt from the raw text by skip-gram.

A transformer knows words, but its vectors for such a script are only those of characters.
"""

import hashlib
import itertools
import json
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfmtmd.corpus.splits import Corpus, held_out
from tfmtmd.io import console, files
from tfmtmd.model.encoders import BiLSTMConfig
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.settings import Settings
from tfmtmd.vectors import Vectors, write_vectors
from tfmtmd.vectors.settings import VectorSettings

_log = logging.getLogger(__name__)

LEAST_CHARACTERS, _MOST_CHARACTERS = 200_000, 10_000_000
_DIM, _MOST_BIGRAMS = 50, 150_000  # So that a whole model stays under 50 MB.
_LONGEST = 500


def with_bigrams(settings: Settings, corpora: Sequence[Corpus], folder: RunFolder) -> Settings:
    """Returns the settings with such vectors as `--bigrams`, where they can serve."""
    model = settings.model
    is_open = not (model.init_from or model.bigrams or "bigrams" in (settings.given or ()))
    if not (is_open and model.unit == "char" and model.encoder == BiLSTMConfig.name):
        return settings
    texts = list(_texts(corpora))
    if sum(map(len, texts)) < LEAST_CHARACTERS:
        return settings
    digest = hashlib.sha256(json.dumps([model.normalize, texts]).encode()).hexdigest()
    path = (place := folder.labels / "bigrams") / f"{digest[:32]}.bin"
    if not path.exists():
        place.mkdir(parents=True, exist_ok=True)
        with files.replacing(path) as file:
            file.write(_learn(texts, model.normalize))
    return settings.replace(bigrams=str(path))


def _learn(texts: Sequence[str], normalize: str) -> bytes:
    """Returns the content of a vector file, since the run's folder may be in a bucket."""
    from tfmtmd.vectors.run import train_vectors  # Numba is slow to import.

    _log.info("Learning bigram vectors from %d raw sentences.", len(texts))
    recipe = VectorSettings("bigram", normalize, dim=_DIM, threads=1)  # Only one repeats exactly.
    with console.silenced(), tempfile.TemporaryDirectory() as scratch:
        learnt, path = train_vectors(texts, recipe).vectors, Path(scratch, "bigrams.bin")
        write_vectors(Vectors(learnt.words[:_MOST_BIGRAMS], learnt.matrix[:_MOST_BIGRAMS]), path)
        return path.read_bytes()


def _texts(corpora: Sequence[Corpus]) -> Iterator[str]:
    """Yields an equal share from the start of each raw text, without dev and test sentences."""
    taught, barred = [c for c in corpora if c.spec.unlabelled], held_out(corpora, "dev", "test")
    for corpus in taught:
        room = _MOST_CHARACTERS // len(taught)
        for text in itertools.filterfalse(barred.occurs_in, corpus.raw_sentences(_LONGEST)):
            if (room := room - len(text)) < 0:
                break
            yield text
