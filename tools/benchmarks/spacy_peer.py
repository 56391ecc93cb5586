"""spaCy's pipeline for a CPU: its default entity recogniser, with no vectors."""

import random
import warnings
from collections.abc import Sequence
from pathlib import Path

import spacy
from spacy.training import Example as SpacyExample

from tfmtmd import Example

# On a teacher's 400,000 words, three times the epochs gain it 0.1 F1.
_EPOCHS, _BATCH_SIZE = 4, 32


def train(examples: Sequence[Example], folder: Path) -> None:
    spacy.util.fix_random_seed(1)
    nlp = spacy.blank("en")
    nlp.add_pipe("ner")
    # It warns of each span that cuts one of its tokens, and takes that as unknown.
    with warnings.catch_warnings(action="ignore"):
        lessons = [_lesson(nlp, each) for each in examples]
        optimizer = nlp.initialize(lambda: lessons)
        for _ in range(_EPOCHS):
            random.shuffle(lessons)
            for batch in spacy.util.minibatch(lessons, _BATCH_SIZE):
                nlp.update(batch, drop=0.1, sgd=optimizer)
    nlp.to_disk(folder)


def _lesson(nlp: spacy.Language, example: Example) -> SpacyExample:
    entities = [(span.start, span.end, span.label) for span in example.spans]
    return SpacyExample.from_dict(nlp.make_doc(example.text), {"entities": entities})


class SpacyTagger:
    def __init__(self, folder: Path) -> None:
        self._nlp = spacy.load(folder)

    def __call__(self, texts: Sequence[str]) -> list[list[tuple[int, int, str]]]:
        documents = self._nlp.pipe(texts, batch_size=256)
        return [[(e.start_char, e.end_char, e.label_) for e in each.ents] for each in documents]
