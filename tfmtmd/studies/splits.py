"""A study's train, dev and test sentences, and what in them would mislead."""

import logging
from collections.abc import Iterable

from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.text.spans import Sentence, labels_of

_log = logging.getLogger(__name__)


def read_splits(corpus: Corpus) -> dict[str, list[Sentence]]:
    """Returns `train`, `dev` and, if there is one, `test`."""
    if corpus.dev is corpus.train:
        raise UserError("The dataset has no dev sentences to choose on. Add dev= or split=8:1:1.")
    if len(labels_of(corpus.train)) < 1 + bool(corpus.labels_texts):
        raise UserError("The training set has too few labels to learn from. Check --dataset.")
    splits = {"train": corpus.train, "dev": corpus.dev, "test": corpus.test}
    _log.info("Labelled: %s.", ", ".join(f"{len(s):,} {name}" for name, s in splits.items()))
    splits = {name: sentences for name, sentences in splits.items() if sentences}
    for name in list(splits)[1:]:
        _check_scored(corpus, name, splits[name])
    return splits


def check_fully_labelled(flag: str, splits: Iterable[list[Sentence]]) -> None:
    if partial := [sentence for split in splits for sentence in split if sentence.unknown]:
        raise UserError(
            f"--{flag} has unknown stretches in {len(partial)} sentence(s), such as "
            f"{partial[0].text[:40]!r}, and a study needs full labels. Remove those sentences, or "
            "take the stretches as outside any span: relabel=?:O, and no rule that ends in :?."
        )


def _check_scored(corpus: Corpus, name: str, sentences: list[Sentence]) -> None:
    known, its = labels_of(corpus.train), labels_of(sentences)
    if unknown := sorted(its - known):
        _log.warning("Labels that %s has and training lacks: %s.", name, ", ".join(unknown))
    if (absent := sorted(known - its)) and (corpus.labels_texts or not its):
        _log.warning(
            "Labels that training has and %s lacks: %s. Its scores will mislead; if the data is "
            "sorted by label, shuffle it.",
            *(name, ", ".join(absent)),
        )
    if seen := len(sentences) - len(corpus.unseen(sentences)):
        _log.warning(
            "%d of the %d %s examples also stand in training, which flatters every method.",
            *(seen, len(sentences), name),
        )
