"""Loads the train, dev and test sentences that a `Dataset` names."""

import copy
import dataclasses
import functools
import hashlib
import json
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from tfmtmd import errors
from tfmtmd.corpus import formats, partial, reviews
from tfmtmd.corpus.dataset import READING_KEYS, Dataset
from tfmtmd.corpus.diagnostics import Diagnostics, Notice, ReaderOptions
from tfmtmd.corpus.examples import Data, InMemory, as_source, read_examples
from tfmtmd.corpus.overlap import HeldOut
from tfmtmd.corpus.pseudo_labels import PseudoLabels
from tfmtmd.corpus.raw.raw_lines import sample_lines
from tfmtmd.corpus.raw.texts import read_text
from tfmtmd.corpus.relabeller import Relabeller
from tfmtmd.errors import UserError
from tfmtmd.text.flattening import ALL_LEVELS
from tfmtmd.text.sentences import stream_sentences
from tfmtmd.text.spans import UNKNOWN, Sentence, split_by_position

_log = logging.getLogger(__name__)

SPLITS = ("train", "dev", "test")


class Builder(Protocol):
    """A prepared TFDS builder. `training.prepare.builders` makes them, as that takes TensorFlow."""

    @property
    def splits(self) -> Collection[str]: ...

    @property
    def labels_texts(self) -> bool: ...

    def summary(self) -> str: ...

    def read(self, split: str, depth: int = 1) -> list[Sentence]: ...

    def read_columns(self, split: str) -> dict[str, list[list[str]]]: ...


class _Source(NamedTuple):
    """A file, examples in memory, or a builder and one of its splits."""

    name: str
    split: str = ""
    examples: InMemory | None = None

    def __str__(self) -> str:
        return f"{self.name} [{self.split}]" if self.split else self.name


@dataclasses.dataclass(frozen=True)
class Corpus:
    """A dataset's sentences. Each split is read when it is first asked for, and only then.

    One that is not `tested` has no test sentences, whatever its spec names. `labels_texts` tells
    whether whole texts are labelled rather than spans; None takes whichever a builder has.
    `diagnostics` tells by path how each file of spans that has been read so far was read.
    In a run that `has_teacher`, a rule of `relabel=` may be for the teacher's labels alone.
    With `all_levels`, its sentences have every nested span, and so serve only for scoring.
    `pseudo_labels` stand in for training data where there is none.
    """

    spec: Dataset
    builders: Callable[[str], Builder] | None = None
    tested: bool = True
    labels_texts: bool | None = False
    has_teacher: bool = False
    all_levels: bool = False
    pseudo_labels: PseudoLabels | None = dataclasses.field(default=None, init=False, compare=False)
    diagnostics: dict[str, Diagnostics] = dataclasses.field(
        default_factory=dict, init=False, compare=False
    )
    _built: dict[str, Builder] = dataclasses.field(default_factory=dict, init=False, compare=False)

    @property
    def depth(self) -> int:
        return ALL_LEVELS if self.all_levels else self.spec.depth or 1

    @property
    def train(self) -> list[Sentence]:
        return self._cut[0]

    @functools.cached_property
    def dev(self) -> list[Sentence]:
        if sentences := self._load("dev") or self._cut[1]:
            return sentences
        _log.warning("%s has no dev sentences; its training set stands in.", self.spec.name)
        return self.train

    @functools.cached_property
    def test(self) -> list[Sentence]:
        """The test sentences; empty if the dataset has none."""
        if not self.tested:
            return []
        is_cut = self.spec.split and any(self.spec.split[2:])
        return self._cut[2] if is_cut else self._load("test")

    @property
    def has_labels(self) -> bool:
        """Whether it has training data that is not from a teacher."""
        return bool(self.spec.train or self.spec.tfds)

    def labelled(self, split: str) -> list[Sentence]:
        """Returns a split, or nothing where only a teacher's labels could stand in for it."""
        return getattr(self, split) if self.has_labels or self._sources(split) else []

    def taught(self, pseudo_labels: PseudoLabels) -> "Corpus":
        """Returns a copy that has these, and need not read again what has been read."""
        corpus = copy.copy(self)
        object.__setattr__(corpus, "pseudo_labels", pseudo_labels)
        return corpus

    @property
    def annotated_labels(self) -> frozenset[str] | None:
        """The only ones that its training data looked for, by its spec or its examples' own."""
        return self.train[0].annotates

    @functools.cached_property
    def relabeller(self) -> Relabeller:
        spec = self.spec
        return Relabeller(spec.name, spec.relabelling, bool(self.labels_texts), self.has_teacher)

    def origin(self, split: str) -> str:
        """Says where the sentences of a split come from."""
        index, whole = SPLITS.index(split), " and ".join(map(str, self._sources("train")))
        if index and (own := self._sources(split)):
            return str(own[0])
        if not self.has_labels:
            return "none" if split == "test" else "the teacher's labels"
        parts = [*map(len, self._cut), 0]
        if not parts[index]:
            return "none; train stands in" if split == "dev" else "none"
        first, last = sum(parts[:index]) + 1, sum(parts[: index + 1])
        return f"sentences {first:,} to {last:,} of {whole}" if any(parts[1:]) else whole

    def readings(self) -> Iterator[str]:
        """Says how each file and builder so far was read and relabelled."""
        yield from (built.summary() for built in self._built.values())
        yield from (diagnostics.summary() for diagnostics in self.diagnostics.values())
        yield from filter(None, map(self.relabeller.changes, self.relabeller.found))

    def warnings(self) -> Iterator[str]:
        """Counts all that has been repaired, left out or in doubt so far."""
        for diagnostics in self.diagnostics.values():
            yield from diagnostics.warnings()
        yield from self.relabeller.warnings

    def prepare(self) -> None:
        """Has TFDS prepare now what reading the splits would have it prepare."""
        for name in filter(None, (self.spec.tfds, self.spec.test_tfds if self.tested else None)):
            self.built(name)

    @functools.cached_property
    def unlabelled(self) -> list[str]:
        """Raw sentences for self-training; empty if the dataset names none, or has a teacher."""
        if not self.spec.unlabelled or self.pseudo_labels:
            return []
        name, _, texts = self._given("unlabelled")
        return sample_lines(name, self.spec.encoding) if texts is None else _texts(name, texts)

    def raw_sentences(self, longest: int) -> Iterator[str]:
        """Streams all of the unlabelled text, in sentences of up to `longest` characters."""
        name, _, texts = self._given("unlabelled")
        if texts is None:
            return stream_sentences(read_text(name, self.spec.encoding), longest)
        return stream_sentences((f"{text}\n" for text in _texts(name, texts)), longest)

    def unseen(self, sentences: list[Sentence]) -> list[Sentence]:
        """Returns those whose text does not occur in the training set."""
        trained = {sentence.text for sentence in self.train}
        return [sentence for sentence in sentences if sentence.text not in trained]

    def fingerprint(self) -> str:
        """Returns a hash of all the sentences, wherever they came from."""
        digest = hashlib.sha256()
        span_json = functools.lru_cache(1 << 16)(json.dumps)
        for split in (self.train, self.dev, self.test):
            # The JSON list of each sentence's text, spans and tokens, without holding it whole.
            digest.update(b"[")
            for index, sentence in enumerate(split):
                spans, tokens = (
                    ", ".join(map(span_json, x)) for x in (sentence.spans, sentence.tokens)
                )
                row = f"[{json.dumps(sentence.text)}, [{spans}], [{tokens}]]"
                if sentence.is_partial:
                    row += json.dumps([sentence.unknown, sorted(sentence.annotates or ())])
                digest.update(b", " * bool(index) + row.encode())
            digest.update(b"]")
        for line in self.unlabelled:
            digest.update(f"{line}\n".encode(errors="surrogatepass"))
        return digest.hexdigest()

    @functools.cached_property
    def _cut(self) -> list[list[Sentence]]:
        """The training data, then the parts of it that are held out."""
        if not self.has_labels:
            if self.pseudo_labels and not self.spec.split:
                return [self.pseudo_labels.train, self.pseudo_labels.dev]
            raise UserError(
                f"{self.spec.name} has no training data. Add train=FILE or tfds=BUILDER"
                + ", or name a trained --teacher for its unlabelled=" * (not self.spec.split)
                + "."
            )
        shares = self.spec.split or ((1, 0) if self._sources("dev") else (9, 1))
        return split_by_position(self._load("train"), shares)

    def _sources(self, split: str) -> list[_Source]:
        """Returns what is read for a split; nothing if it is cut from the training data."""
        spec = self.spec
        if getattr(spec, split):
            return [self._given(split)]
        if split == "test" and spec.test_tfds:
            return [_Source(spec.test_tfds, split)]
        if not spec.tfds:
            return []
        if split == "train":
            pooled = ["dev"] if spec.split and "dev" in self.built(spec.tfds).splits else []
            return [_Source(spec.tfds, part) for part in ("train", *pooled)]
        if spec.split and (split == "dev" or any(spec.split[2:])):
            return []
        return [_Source(spec.tfds, split)] if split in self.built(spec.tfds).splits else []

    def _given(self, key: str) -> _Source:
        given = getattr(self.spec, key)
        if isinstance(given, str) and InMemory.is_record(given):
            raise UserError(
                f"{self.spec.name} had its {key} data in memory, and a run's folder keeps no copy. "
                "Name the data again with --dataset."
            )
        return _Source(self.spec.source(key), examples=None if isinstance(given, str) else given)

    def _load(self, split: str) -> list[Sentence]:
        sentences = []
        for source in self._sources(split):
            name, part, _ = source
            found = self.built(name).read(part, self.depth) if part else self._read(source)
            found = self._relabelled(source, found) if self.spec.relabel else found
            if labels := self.spec.annotated_labels:
                found = partial.annotating(found, labels, str(source), "annotates")
            sentences += found
        return sentences

    def _relabelled(self, source: _Source, sentences: list[Sentence]) -> list[Sentence]:
        diagnostics, done = self.diagnostics.get(source.name), {str(source), *self.relabeller.found}
        return self.relabeller.apply(
            str(source),
            sentences,
            as_tags=[*diagnostics.numbers, *filter(None, [diagnostics.outside])]
            if diagnostics
            else (),
            is_last=all(str(other) in done for split in SPLITS for other in self._sources(split)),
        )

    def _read(self, source: _Source) -> list[Sentence]:
        spec, (path, _, examples) = self.spec, source
        if self.labels_texts:
            return reviews.read_file(path, spec.encoding)
        options = dataclasses.replace(spec.reader_options, depth=self.depth)
        if examples:
            # In a dataset that has both, the keys for reading files are not for its examples.
            if any(isinstance(getattr(spec, split), str) for split in SPLITS):
                options = ReaderOptions(
                    task=spec.task, relabelling=spec.relabelling, depth=self.depth
                )
            sentences, diagnostics = read_examples(examples, options, path)
        else:
            sentences, diagnostics = formats.read(path, options)
        if (rule := spec.relabelling.rule_for_unknown) and rule.new != UNKNOWN:
            for notice in (Notice.UNKNOWN, Notice.OPEN_EDGE):  # The rule settles them.
                diagnostics.notices.pop(notice, None)
        self.diagnostics[path] = diagnostics
        diagnostics.log()
        return sentences

    def built(self, name: str) -> Builder:
        assert self.builders, "Its spec names a TFDS builder."
        if name not in self._built:
            self._built[name] = self.builders(name)
        built = self._built[name]
        if self.labels_texts is False and built.labels_texts:
            raise UserError(
                f"{name} labels whole texts, so it serves only tfmtmd.compare --task=sentiment."
            )
        if self.labels_texts and not built.labels_texts:
            raise UserError(f"{name} labels spans, not whole texts. Choose another --task.")
        return built


def held_out(corpora: Iterable[Corpus], *splits: str) -> HeldOut:
    """Returns what raw text must not repeat: these labelled splits of all corpora."""
    return HeldOut(s.text for corpus in corpora for split in splits for s in corpus.labelled(split))


def _texts(name: str, texts: InMemory) -> list[str]:
    if others := [text for text in texts if not isinstance(text, str)]:
        raise UserError(f"{name} must be strings; received {others[0]!r:.60}.")
    if not (lines := [text for text in texts if text.strip()]):
        raise UserError(f"{name} holds no text.")
    return lines


def corpus_of(data: Data, keys: Mapping[str, Any], **names: str) -> Corpus:
    """Returns a corpus with `data` as its only split, the test split, to be read as `keys` say."""
    for key in keys.keys() - READING_KEYS:
        raise errors.unknown("keyword", key, READING_KEYS)
    if not (source := as_source(data, "data")):
        raise UserError("data is an empty path.")
    return Corpus(Dataset(test=source, **keys, **names))  # type: ignore[arg-type]
