"""Works out from the settings and the data what is to be trained: the model and its examples."""

import collections
import dataclasses
import hashlib
import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.model.checkpoints import is_pretrained
from tfmtmd.model.config import ModelConfig, Source, fields_of, prefixed
from tfmtmd.model.encoders import encoder_class
from tfmtmd.model.inputs import Context, Prepared, Table
from tfmtmd.model.inputs.base import Reader
from tfmtmd.model.inputs.pretrained import VectorFile, VectorSource
from tfmtmd.model.settings import ModelSettings
from tfmtmd.model.stored import is_model
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, labels_of
from tfmtmd.text.tagset import Tagset
from tfmtmd.text.units import Units
from tfmtmd.training.continuing import growth
from tfmtmd.training.continuing.origin import Origin
from tfmtmd.training.prepare.alignment import (
    Aligned,
    TokenCounts,
    align,
    read_ids,
    tokenize_sentences,
)
from tfmtmd.training.prepare.batches import TrainingSet
from tfmtmd.training.prepare.breaks import with_breaks
from tfmtmd.training.prepare.examples import make_examples, make_tagset
from tfmtmd.training.prepare.piece_vectors import PieceVectors
from tfmtmd.training.prepare.resolution import resolve
from tfmtmd.training.prepare.taught import is_file, open_corpora, soft_examples, taught_sentences
from tfmtmd.training.settings import Settings
from tfmtmd.training.targets import SoftTags

_log = logging.getLogger(__name__)

_OWN_SHARE = 0.05


@dataclasses.dataclass(frozen=True)
class Plan:
    """A run that is ready to start.

    Attributes:
        settings: With nothing left to resolve.
        config: The model to train.
        inputs: What it reads, with the weights that files give it.
        read: Finds the ids of those inputs.
        corpora: One for each dataset.
        training_sets: The examples of each dataset.
        origin: The model that it continues from, if any.
        taught_sets: Those of a teacher, for the datasets that have labels of their own too.
    """

    settings: Settings
    config: ModelConfig
    inputs: list[Prepared]
    read: Reader
    corpora: list[Corpus]
    training_sets: list[TrainingSet]
    origin: Origin | None = None
    taught_sets: list[TrainingSet] = dataclasses.field(default_factory=list)

    def first_weights(self) -> dict[str, np.ndarray]:
        """Returns the weights that do not start at random, by name."""
        if self.origin:
            return _weights(self.inputs) | growth.grown_weights(self.origin.model, self.config)
        encoder = self.config.encoder
        own = prefixed(encoder.name, encoder.first_weights(self.settings.model))
        return _weights(self.inputs) | own

    def fingerprints(self) -> dict[str, str]:
        """Returns by dataset a hash of its sentences, and by flag one of what its files gave."""
        hashes = {corpus.spec.name: corpus.fingerprint() for corpus in self.corpora}
        for each in self.inputs:
            if each.covered:
                digest = hashlib.sha256(json.dumps(fields_of(each.input)).encode())
                for array in each.weights.values():
                    digest.update(array.tobytes())
                hashes[f"--{each.input.flag}"] = digest.hexdigest()
        if taught := [c.pseudo_labels.fingerprint() for c in self.corpora if c.pseudo_labels]:
            hashes["--teacher"] = " ".join(taught)
        if "--encoder" in hashes:  # So far that of its tokenizer.
            hashes["--encoder"] += self.config.encoder.pretrained.rpartition("@")[2]
        return hashes | ({"--init_from": self.origin.fingerprint} if self.origin else {})


def make_plan(settings: Settings, tested: bool = True, corpora: list[Corpus] | None = None) -> Plan:
    """Reads the training data. Every error in it surfaces here, before a folder is touched.

    A run that is not `tested` reads its test data only to keep it out of a teacher's file. One
    whose teacher is a model brings its own `corpora`.
    """
    data, model = settings.data, settings.model
    if not corpora and data.teacher and not is_file(data.teacher):
        raise UserError(
            "A search, or several workers, would each ask --teacher for the same labels. Train "
            "once on one machine, and then give its labels/DATASET.jsonl as --teacher."
        )
    origin = Origin.load(model.init_from, checked=True) if model.init_from else None
    old = origin.model.config if origin else None
    settings = origin.fit_settings(settings) if origin else settings
    corpora = corpora or open_corpora(settings, tested)
    vectors = _vectors(settings.model, corpora)
    if old and vectors:
        vectors.check_size(settings.model.embedding_dim or 0)
    settings = resolve(settings, corpora, vectors)
    model = settings.model

    rules = TextRules.create(model.unit, model.folds, model.window)
    if old:  # Its tables may come from another version of Unicode.
        rules = dataclasses.replace(rules, folds=old.rules.folds, kinds=old.rules.kinds)
    counts = TokenCounts()
    aligned = [align(corpus.train, rules, corpus.spec.name, counts) for corpus in corpora]
    for corpus, sentences in zip(corpora, aligned, strict=True):
        _describe(corpus)
        if not any(sentence.length for sentence in sentences):
            raise UserError(
                f"The training data of {corpus.spec.name} holds nothing but white space."
            )
    extra = [taught_sentences(corpus, rules.unit) for corpus in corpora]
    taught = [align(sentences, rules, "--teacher", counts) for sentences in extra]
    sources = tuple(
        Source(s.name, s.task, s.domain, head=s.task if model.decoders == "per_task" else s.name)
        for s in data.dataset
    )
    both = [own + others for own, others in zip(aligned, taught, strict=True)]
    heads = _heads(sources, both, old.heads if old else {})
    if settings.given is not None or model.breaks != "auto":
        by_tiling: dict[bool, list[Sentence]] = {False: [], True: []}
        for source, corpus in zip(sources, corpora, strict=True):
            by_tiling[heads[source.head].tiles] += corpus.train
        kept = growth.kept_rules(old, heads) if old else None
        rules = with_breaks(rules, model.breaks, by_tiling[False], kept, by_tiling[True])

    def chunks() -> Iterator[Units]:
        texts = (*(corpus.train for corpus in corpora), *extra)
        return (units for sentences in texts for _, units in tokenize_sentences(sentences, rules))

    context = Context(model, rules, counts, chunks, vectors, settings.optimization.seed)
    inputs = _inputs(context, origin)
    config = ModelConfig(
        sources=growth.joined_sources(old, sources) if old else sources,
        heads=heads,
        default_domain=str(model.default_domain),
        rules=rules,
        inputs=tuple(each.input for each in inputs),
        encoder=old.encoder.continued(model) if old else encoder_class(model.encoder).create(model),
        projection=model.projection,
        embedding_dropout=model.embedding_dropout,
        state_dropout=model.state_dropout,
    )
    if old:
        growth.report_growth(old, config, [source.name for source in sources])

    plan = Plan(settings, config, inputs, config.reader(_weights(inputs)), corpora, [], origin)
    for corpus, sentences, more, others in zip(corpora, aligned, extra, taught, strict=True):
        own = _training_set(plan, corpus, corpus.train, sentences)
        if others:
            plan.taught_sets.append(_training_set(plan, corpus, more, others))
            own = dataclasses.replace(own, sample=own.sample * _repeats(sentences, others))
        plan.training_sets.append(own)
    if not old:
        # Read for its faults alone: kept, a checkpoint would fill memory for the whole run.
        config.encoder.first_weights(model)
    return plan


def _repeats(own: Sequence[Aligned], taught: Sequence[Aligned]) -> int:
    """Returns how often an epoch reads a user's labels, so that they weigh beside any number."""
    own_units, taught_units = (sum(each.length for each in rows) for rows in (own, taught))
    return math.ceil(_OWN_SHARE * taught_units / own_units)


def _vectors(model: ModelSettings, corpora: Sequence[Corpus]) -> VectorSource | None:
    if not (name := model.embeddings) or not (is_pretrained(name) or is_model(name)):
        return VectorFile(name) if name else None
    taught = [corpus.pseudo_labels for corpus in corpora if corpus.pseudo_labels]
    splits = [corpus.train for corpus in corpora] + [each.train for each in taught]
    texts = [sentence.text for sentences in splits for sentence in sentences]
    spare = [text for each in taught for text in each.spare]
    return PieceVectors(name, model.embedding_dim, texts, spare)


def _heads(
    sources: Sequence[Source], aligned: Sequence[list[Aligned]], known: Mapping[str, Tagset]
) -> dict[str, Tagset]:
    by_head: dict[str, list[Aligned]] = collections.defaultdict(list)
    for source, sentences in zip(sources, aligned, strict=True):
        by_head[source.head] += sentences
    return {**known, **{h: make_tagset(h, rows, known.get(h)) for h, rows in by_head.items()}}


def _inputs(context: Context, origin: Origin | None) -> list[Prepared]:
    if origin:
        model = origin.model
        return [each.grow(model.weights_of(each), context) for each in model.config.inputs]
    kinds = encoder_class(context.settings.encoder).inputs(context.settings)
    return [kind.prepare(context) for kind in kinds]


def _weights(inputs: Sequence[Prepared]) -> dict[str, np.ndarray]:
    return {k: v for each in inputs for k, v in prefixed(each.input.name, each.weights).items()}


def _training_set(
    plan: Plan, corpus: Corpus, sentences: Sequence[Sentence], aligned: Sequence[Aligned]
) -> TrainingSet:
    """Takes a corpus's training sentences, or its teacher's."""
    spec, config, taught = corpus.spec, plan.config, corpus.pseudo_labels
    ids = read_ids(plan.read, sentences, config.rules)
    for each in config.inputs:
        own = ids[:, config.columns[each.name]]
        if isinstance(each, Table) and not 0 <= own.min() <= own.max() < each.rows:
            raise UserError(f"The input {each.name} gives ids outside 0 to {each.rows - 1}.")
    if sentences is corpus.train and any(each.covered for each in plan.inputs):
        _report_coverage(plan, spec.name, ids, read_ids(plan.read, corpus.dev, config.rules))
    route = config.route(spec.task, spec.domain, spec.name)
    tagset, lr = config.heads[route.head], spec.lr or plan.settings.optimization.lr or 0
    sample = spec.sample if sentences is corpus.train else 1.0
    is_own = corpus.has_labels and sentences is corpus.train
    # Spans that are too unlikely to be kept leave their probability to O, so there must be one.
    if taught and taught.marginals and not (is_own or tagset.tiles):
        examples = list(
            soft_examples(sentences, taught.marginals, aligned, ids, config.rules, tagset)
        )
        return TrainingSet(spec.name, examples, SoftTags, route, lr, sample)
    made = make_examples(spec.name, aligned, ids, tagset, config.rules.window)
    return TrainingSet(spec.name, *made, route, lr, sample)


def _report_coverage(plan: Plan, name: str, train: np.ndarray, dev: np.ndarray) -> None:
    """Logs the share of a dataset's units that each file knows, from their ids."""
    shares = []
    for declared, _, covered, _ in plan.inputs:
        if covered:
            known = (covered(ids[:, plan.config.columns[declared.name]]) for ids in (train, dev))
            both = " / ".join(f"{each.sum() / max(len(each), 1):.1%}" for each in known)
            shares.append(f"--{declared.flag} {both}")
    _log.info("%s: units covered in training / dev: %s.", name, ", ".join(shares))


def _describe(corpus: Corpus) -> None:
    labels = sorted(labels_of(corpus.train))
    _log.info(
        "%s: %d training and %d dev sentences; labels: %s%s",
        *(corpus.spec.name, len(corpus.train), len(corpus.dev), ", ".join(labels[:12]) or "none"),
        f" and {len(labels) - 12} more" if len(labels) > 12 else "",
    )
