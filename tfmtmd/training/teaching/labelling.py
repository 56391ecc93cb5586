"""Spends a teacher's budget on a dataset's raw text, in rounds that are each stored as they end."""

import collections
import hashlib
import itertools
import json
import logging
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tqdm

from tfmtmd.corpus.overlap import HeldOut
from tfmtmd.corpus.pseudo_labels import Marginals
from tfmtmd.corpus.raw.selection import select
from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.io import console, files
from tfmtmd.model.config import Route
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, Span
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import chunks
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.teaching.teacher import Teacher

_log = logging.getLogger(__name__)

_LONGEST = 500  # Characters of a sentence.
UNITS_PER_ROUND = 20_000
# Candidates for each unit of the budget. Up to a point their number is fixed, so that a larger
# budget starts with the rounds of a smaller one.
_CHOICE, _LEAST_CANDIDATES = 3, 1_200_000
_LEAST_PROBABILITY = 0.01


class Labelled(NamedTuple):
    """A sentence with the teacher's best spans, and with all that it thinks possible."""

    sentence: Sentence
    marginals: Marginals


def candidates(corpus: Corpus, barred: HeldOut, budget: int) -> list[str]:
    """Returns distinct raw sentences to choose from, those most like the training text first."""
    name, domain = corpus.spec.name, [each.text for each in corpus.labelled("train")]
    size = max(_CHOICE * budget, _LEAST_CANDIDATES)
    best, total = select(corpus.raw_sentences(_LONGEST), domain, size)
    kept = [text for text in best if not barred.occurs_in(text)]
    _log.info(
        "%s: %d distinct sentences are kept of the %d in %s; %d more that repeat training, dev or "
        "test sentences are left out.",
        *(name, len(kept), total, corpus.spec.source("unlabelled"), len(best) - len(kept)),
    )
    if not kept:
        raise UserError(f"The unlabelled= of {name} holds no text that its labelled data lacks.")
    return kept


class Cache:
    """A teacher's labels, in a file for each round that is named by a hash of teacher and text.

    Args:
        teacher, route: Who labels.
        folder: The run's; None keeps nothing.
        overwrite: Label even though the folder holds a student, which has had other labels.

    Attributes:
        was_stored: Whether the last round was read from its file.
    """

    def __init__(
        self, teacher: Teacher, route: Route, folder: RunFolder | None, overwrite: bool = False
    ) -> None:
        self._teacher, self._route, self._folder = teacher, route, folder
        self._overwrite, self.was_stored = overwrite, False

    def labels(self, texts: Sequence[str]) -> list[Labelled]:
        self.was_stored = False
        if not self._folder:
            return _labelled(texts, self._label(texts))
        key = json.dumps([self._teacher.fingerprint, self._route, texts]).encode()
        rounds = self._folder.labels / "rounds"
        path = rounds / f"{hashlib.sha256(key).hexdigest()[:32]}.json"
        if not path.exists():
            self._folder.check_empty(self._overwrite, "labels")
        else:
            try:
                with files.reading(path):
                    stored, self.was_stored = _labelled(texts, files.read_json(path)), True
                return stored
            except UserError:
                _log.warning("%s is damaged, so its text is labelled again.", path)
        rows = [row for chunk in chunks(texts, len) for row in self._label(chunk)]
        rounds.mkdir(parents=True, exist_ok=True)
        files.write_json(path, rows, indent=None)
        return _labelled(texts, rows)

    def _label(self, texts: Sequence[str]) -> list[tuple[list, list]]:
        best, likely = self._teacher.predictor.marginals(texts, self._route, _LEAST_PROBABILITY)
        chances = (np.floor(np.array(likely.probabilities).clip(0, 1) * 1000) / 1000).tolist()
        spans = best.by_text(list(zip(*best[1:4], strict=True)))
        return list(
            zip(spans, likely.by_text(list(zip(*likely[1:4], chances, strict=True))), strict=True)
        )


def _labelled(texts: Sequence[str], rows: Sequence[Sequence[list]]) -> list[Labelled]:
    return [
        Labelled(Sentence(text, tuple(itertools.starmap(Span, spans))), list(map(tuple, likely)))
        for text, (spans, likely) in zip(texts, rows, strict=True)
    ]


def label(name: str, texts: Sequence[str], unit: str, budget: int, cache: Cache) -> list[Labelled]:
    """Labels up to `budget` units of the `candidates` of the dataset `name`."""
    queue, done = _Queue(texts, unit), list[Labelled]()
    total = left = min(budget, int(queue.lengths.sum()))
    is_shown, is_timed = console.is_watched() and _log.isEnabledFor(logging.INFO), False
    with tqdm.tqdm(
        total=total, desc="labelling", leave=False, file=console.stream(), disable=not is_shown
    ) as bar:
        while chosen := queue.take(min(left, UNITS_PER_ROUND)):
            began, units = time.perf_counter(), int(queue.lengths[chosen].sum())
            labelled = cache.labels([texts[index] for index in chosen])
            queue.learn(chosen, [each.sentence for each in labelled])
            done, left = done + labelled, left - units
            bar.update(units)
            if left > UNITS_PER_ROUND / 2 and not (is_timed or cache.was_stored):
                is_timed, speed = True, units / (time.perf_counter() - began)
                _log.info(
                    "%s: the teacher labels %d units a second, so the other %d of %d will take "
                    "about %d minute(s).",
                    *(name, speed, left, total, math.ceil(left / speed / 60)),
                )
    if not done:
        raise UserError(f"--teacher_budget leaves {name} {budget} units, too few for a sentence.")
    if not (spans := sum(len(each.sentence.spans) for each in done)):
        raise UserError(
            f"The teacher finds no span in {len(done)} raw sentences of {name}, so it has nothing "
            "to teach. Check that the text is of the kind that it was trained on."
        )
    _log.info(
        "%s: the teacher has found %d spans in %d sentences of %d units.",
        *(name, spans, len(done), total - left),
    )
    return done


class _Queue:
    """Hands sentences out in their order, but passes over those that are likely to have no span.

    If a third of the sentences so far had spans, a round takes the most promising of three times
    as many. A unit promises as much as the teacher has put it into spans, and less for each time:
    the thousandth mention of a name teaches nothing.
    """

    def __init__(self, texts: Sequence[str], unit: str) -> None:
        tokenizer = Tokenizer(TextRules.create(unit, ()))
        ids = collections.defaultdict[str, int](itertools.count().__next__)
        self._units: list[np.ndarray] = []  # The id and the start of each, by sentence.
        for chunk in chunks(texts, len):
            found = tokenizer.tokenize(chunk)
            both = np.array([[ids[key] for key in found.spell()], found.offsets()[0]], np.int32)
            self._units += np.split(both, found.counts.cumsum()[:-1], axis=1)
        self.lengths = np.array([units.shape[1] for units in self._units])
        self._waiting = np.arange(len(texts))
        self._seen, self._inside = np.zeros((2, len(ids)))
        self._sentences = self._with_spans = 0

    def take(self, units: int) -> list[int]:
        """Returns the indices of sentences with up to so many `units` in all."""
        choice = min(round((self._sentences + 1) / (self._with_spans + 1)), _CHOICE)
        end = self.lengths[self._waiting].cumsum().searchsorted(choice * units, "right")
        offered, rest = np.split(self._waiting, [end])
        if choice > 1:
            prior = self._inside.sum() / self._seen.sum()
            promise = (self._inside + prior) / (self._seen + 1) / np.sqrt(self._inside + 1)
            means = [promise[self._units[index][0]].mean() for index in offered]
            offered = offered[np.argsort(np.negative(means), kind="stable")]
        end = self.lengths[offered].cumsum().searchsorted(units, "right")
        self._waiting = np.concatenate([rest, offered[end:]])
        return offered[:end].tolist()

    def learn(self, chosen: Sequence[int], sentences: Sequence[Sentence]) -> None:
        for index, sentence in zip(chosen, sentences, strict=True):
            ids, starts = self._units[index]
            np.add.at(self._seen, ids, 1)
            for start, end, _ in sentence.spans:
                np.add.at(self._inside, ids[(start <= starts) & (starts < end)], 1)
        self._sentences += len(sentences)
        self._with_spans += sum(bool(each.spans) for each in sentences)
