"""Gives a dataset its teacher's labels, and makes examples of them."""

import bisect
import dataclasses
import itertools
import logging
import os
import unicodedata
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from tfmtmd.corpus import formats
from tfmtmd.corpus.pseudo_labels import LabelMap, Marginals, PseudoLabels
from tfmtmd.corpus.splits import SPLITS, Corpus, held_out
from tfmtmd.errors import UserError
from tfmtmd.model.checkpoints import is_pretrained
from tfmtmd.model.stored import is_model
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, Span, labels_of
from tfmtmd.text.tagset import Tagset
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.prepare.alignment import Aligned, tokenize_sentences
from tfmtmd.training.prepare.batches import Encoded
from tfmtmd.training.prepare.examples import cut_to_window
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)


def is_file(teacher: str) -> bool:
    """Tells whether a `--teacher` is a file of labels, rather than a model that gives them."""
    return not (is_model(teacher) or is_pretrained(teacher))


def open_corpora(settings: Settings, tested: bool = True) -> list[Corpus]:
    """Opens a run's datasets. If its teacher is a file, the monitored or else the first gets it."""
    data, teacher = settings.data, settings.data.teacher
    corpora = [
        open_corpus(spec, data.manual_dir, data.data_dir, tested, has_teacher=bool(teacher))
        for spec in data.dataset
    ]
    if not (teacher and is_file(teacher)):
        return corpora
    own = corpora[data.dataset.index(settings.monitored)]
    if os.path.basename(teacher) == teacher and "." not in teacher and not os.path.exists(teacher):
        raise UserError(
            f"--teacher={teacher} is no file and no folder. Name a model on the Hugging Face hub "
            "as owner/model, such as google-bert/bert-base-cased."
        )
    sentences = formats.read_file(teacher, task=own.spec.task, are_predictions=True)
    names = label_map(settings, corpora, own, labels_of(sentences))
    # A search scores no test data, but must not learn from it either.
    whole = corpora if tested else [dataclasses.replace(c, tested=True) for c in corpora]
    barred = held_out(whole, *SPLITS)
    kept = [names.sentence(each) for each in sentences if not barred.occurs_in(each.text)]
    _log.info(
        "%s learns from %d sentences of %s; %d that repeat labelled ones are left out.",
        *(own.spec.name, len(kept), teacher, len(sentences) - len(kept)),
    )
    if not kept:
        raise UserError(f"Every sentence of --teacher={teacher} repeats a labelled one.")
    if own.spec.unlabelled:
        _log.warning(
            "%s: a file as --teacher has its own text, so unlabelled= is not read.", own.spec.name
        )
    return [each.taught(PseudoLabels.split(kept)) if each is own else each for each in corpora]


def label_map(
    settings: Settings,
    corpora: Sequence[Corpus],
    corpus: Corpus,
    theirs: Collection[str],
    tags: Collection[str] = (),
) -> LabelMap:
    """Maps a teacher's labels onto those of a corpus's CRF. Rules may name its `tags` too."""
    spec, shares = corpus.spec, settings.model.decoders == "per_task"
    kin = [c for c in corpora if c is corpus or (shares and c.spec.task == spec.task)]
    ours = labels_of(itertools.chain.from_iterable(each.labelled("train") for each in kin))
    own = labels_of(corpus.labelled("train"))
    for split in SPLITS:  # Reading a split shows which rules fit it.
        corpus.labelled(split)
    corpus.relabeller.check({*theirs, *tags})
    return LabelMap.between(theirs, own, ours, spec.relabelling, spec.name)


def taught_sentences(corpus: Corpus, unit: str) -> list[Sentence]:
    """Returns what a corpus learns from its teacher beside its own labels, if it has any.

    Raw text may mark names in ways that the user's text does not, such as by quotes around titles.
    Lest a word model lean on that, every second sentence has spaces for punctuation that the user's
    never has.
    """
    if not (corpus.pseudo_labels and corpus.has_labels):
        return []
    sentences = list(corpus.pseudo_labels.train)
    own, theirs = ({c for s in rows for c in s.text} for rows in (corpus.train, sentences))
    blanks = {ord(c): " " for c in theirs - own if unicodedata.category(c).startswith("P")}
    for index in range(1, len(sentences) if unit == "word" else 0, 2):
        sentence, text = sentences[index], sentences[index].text.translate(blanks)
        if not sentence.tokens and all(text[a:b].strip() for a, b, _ in sentence.spans):
            sentences[index] = dataclasses.replace(sentence, text=text)
    return sentences


def soft_examples(
    sentences: Sequence[Sentence],
    marginals: Sequence[Marginals],
    aligned: Sequence[Aligned],
    ids: np.ndarray,
    rules: TextRules,
    tagset: Tagset,
) -> Iterator[Encoded]:
    """Gives each unit its tags' probabilities. A sentence over the window has its best spans."""
    rows, done = zip(marginals, aligned, strict=True), 0
    certain = np.eye(len(tagset.names), dtype=np.float16)
    for _, units in tokenize_sentences(sentences, rules):
        for first, last in itertools.pairwise([0, *units.counts.cumsum()]):
            (likely, best), own = next(rows), ids[done + first : done + last]
            if 0 < len(own) <= rules.window:
                yield Encoded(own, _by_tag(likely, units.starts[first:last].tolist(), tagset))
                continue
            for start, end, inside in cut_to_window(len(own), best.spans, rules.window):
                yield Encoded(own[start:end], certain[tagset.encode(inside, end - start)])
        done += len(units.starts)


def _by_tag(marginals: Marginals, starts: list[int], tagset: Tagset) -> np.ndarray:
    """What no span takes is the probability of O."""
    tags = np.zeros((len(starts), len(tagset.names)), np.float32)
    for start, end, label, probability in marginals:
        first, last = bisect.bisect_left(starts, start), bisect.bisect_left(starts, end)
        if first < last and label in tagset.labels:
            own = tagset.encode([Span(0, last - first, label)], last - first)
            tags[np.arange(first, last), own] += probability
    tags[:, 0] = np.maximum(1 - tags.sum(axis=1), 0)
    return tags.astype(np.float16)
