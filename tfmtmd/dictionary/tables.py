"""A user dictionary as the tables that `Tagger` and exports both match by. No TensorFlow."""

import collections
import itertools
import logging
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tfmtmd import collector
from tfmtmd.dictionary.entries import OUTSIDE, Entry, Phrasebook, name_of, read_entries
from tfmtmd.dictionary.phrases import RADIX, Alphabet
from tfmtmd.dictionary.tracking import TrackingTags
from tfmtmd.model.config import ModelConfig
from tfmtmd.text.tagset import Tagset
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.trie import make_trie

_log = logging.getLogger(__name__)

_SYMBOL = np.dtype(np.int32)
_EXAMPLES = 100

Phrases = dict[bytes, list[Entry]]
"""The entries that count, by the symbols of their phrase: one that forces, or some weights."""


class Trie(NamedTuple):
    """What `make_trie` gives, and one more edge that lies above all that can be looked for."""

    edges: np.ndarray
    codes: np.ndarray


class Tables(NamedTuple):
    """What a dictionary asks of one CRF.

    Attributes:
        tags: The tags to decode by.
        forced: The phrases to force, if any. Their codes are rows of `tags.forced`.
        weighted: The phrases to weigh, if any. Their codes are rows of `weights`.
        weights: `[codes, labels]`. Row 0 is zero.
    """

    tags: TrackingTags
    forced: Trie | None
    weighted: Trie | None
    weights: np.ndarray


class Dictionary(NamedTuple):
    """A file, read for one model.

    Attributes:
        name: The file's name, without its folder.
        alphabet: How phrases are compared with text.
        heads: The tables of each CRF that has entries.
        counts: For each task that has entries, how many force and how many weigh.
        examples: Some phrases of each task and kind.
        rows: All that count, as a `Phrasebook` that gives the same tables.
    """

    name: str
    alphabet: Alphabet
    heads: Mapping[str, Tables]
    counts: Mapping[str, tuple[int, int]]
    examples: Sequence[str]
    rows: Sequence[tuple[str, str, float | None]]


def read_dictionary(phrasebook: Phrasebook, config: ModelConfig) -> Dictionary:
    """Raises `UserError` for a line that the model cannot follow."""
    tagsets: dict[str, dict[str, Tagset]] = {task: {} for task in config.tasks}
    for source in config.sources:
        tagsets[source.task][source.head] = config.heads[source.head]
    alphabet, heads, counts, examples = Alphabet(config.rules), {}, {}, []
    path, rows = name_of(phrasebook), list[tuple[str, str, float | None]]()

    with collector.paused():
        entries = read_entries(phrasebook, {task: [*own.values()] for task, own in tagsets.items()})
        keys = _keys(entries, Tokenizer(config.rules), alphabet)
        for task, phrases in _settle(entries, keys, path).items():
            kept = list(itertools.chain.from_iterable(phrases.values()))
            rows += ((e.phrase, f"{task}:{e.label}", e.weight) for e in kept)
            kinds = [[e.phrase for e in kept if (e.weight is None) == on] for on in (True, False)]
            counts[task] = len(kinds[0]), len(kinds[1])
            _log.info("%s: for %s, %d entries force and %d weigh.", path, task, *counts[task])
            examples += [p for kind in kinds for p in kind[:: len(kind) // _EXAMPLES + 1]]
            for head, tagset in tagsets[task].items():
                heads[head] = _tables(_known_to(tagset, phrases, f"{path}: the CRF {head}"), tagset)
    return Dictionary(os.path.basename(path), alphabet, heads, counts, examples, rows)


def _keys(entries: Sequence[Entry], tokenizer: Tokenizer, alphabet: Alphabet) -> list[bytes]:
    tokenized = tokenizer.tokenize([entry.phrase for entry in entries])
    spelt = alphabet.symbols(tokenized).astype(_SYMBOL).tobytes()
    ends = (tokenized.ends - tokenized.starts).cumsum()[
        tokenized.counts.cumsum() - 1
    ] * _SYMBOL.itemsize
    return [spelt[start:end] for start, end in itertools.pairwise([0, *ends.tolist()])]


def _settle(entries: Sequence[Entry], keys: Sequence[bytes], path: object) -> dict[str, Phrases]:
    """Keeps a phrase's first entry in each task, and after a weight, those for other labels."""
    by_task: dict[str, Phrases] = collections.defaultdict(dict)
    repeats, conflicts = 0, []
    for entry, key in zip(entries, keys, strict=True):
        kept = by_task[entry.task].setdefault(key, [])
        rivals = (e for e in kept if e.label == entry.label or None in (e.weight, entry.weight))
        if (rival := next(rivals, None)) is None:
            kept.append(entry)
        elif (rival.label, rival.weight) == (entry.label, entry.weight):
            repeats += 1
        else:
            conflicts.append((entry.line, rival.line))
    if repeats:
        _log.info("%s: %d entries repeat an earlier one once normalised.", path, repeats)
    if conflicts:
        _log.warning(
            "%s: %d entries contradict an earlier one, as line %d does line %d. The earlier holds.",
            *(path, len(conflicts), *conflicts[0]),
        )
    return by_task


def _known_to(tagset: Tagset, phrases: Phrases, name: str) -> Phrases:
    """Leaves out the labels that only the task's other CRFs have."""
    labels = {*tagset.labels} if tagset.tiles else {*tagset.labels, OUTSIDE}
    lacking = [e.label for entries in phrases.values() for e in entries if e.label not in labels]
    if not lacking:
        return phrases
    names = ", ".join(dict.fromkeys(lacking))
    _log.warning("%s has no label %s, and goes without %d entries.", name, names, len(lacking))
    known = ((key, [e for e in entries if e.label in labels]) for key, entries in phrases.items())
    return {key: entries for key, entries in known if entries}


def _tables(phrases: Phrases, tagset: Tagset) -> Tables:
    forced, weighted = {}, {}
    rows: dict[tuple[tuple[str, float | None], ...], int] = {(): 0}
    for key, entries in phrases.items():
        if entries[0].weight is None:
            forced[key] = entries[0].label
        else:
            weighted[key] = rows.setdefault(tuple((e.label, e.weight) for e in entries), len(rows))

    weights = np.zeros((len(rows), len(tagset.labels)), np.float32)
    for pairs, row in rows.items():
        for label, weight in pairs:
            weights[row, tagset.labels.index(label)] = weight
    tags = TrackingTags(tagset, [tagset.labels[i] for i in np.flatnonzero(weights.any(axis=0))])
    codes = {key: tags.code_of(label) for key, label in forced.items()}
    return Tables(tags, _trie(codes), _trie(weighted), weights)


def _trie(codes: Mapping[bytes, int]) -> Trie | None:
    if not codes:
        return None
    symbols = np.frombuffer(b"".join(codes), _SYMBOL)
    lengths = np.array(list(map(len, codes))) // _SYMBOL.itemsize
    edges, ended = make_trie(symbols, lengths, np.array(list(codes.values())), RADIX)
    return Trie(np.append(edges, np.iinfo(np.int64).max), np.append(ended, 0).astype(np.int32))
