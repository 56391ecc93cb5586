"""Works out from the settings and the data what is to be trained: the model and its examples."""

import collections
import dataclasses
import hashlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.model.config import ModelConfig, Source, fields_of, prefixed
from tfmtmd.model.encoders import encoder_class
from tfmtmd.model.inputs import Context, Prepared, Table
from tfmtmd.model.inputs.base import Reader
from tfmtmd.model.inputs.pretrained import VectorFile
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import labels_of
from tfmtmd.text.tagset import Tagset
from tfmtmd.text.units import Units
from tfmtmd.training.continuing import growth
from tfmtmd.training.continuing.origin import Origin
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.prepare.alignment import (
    Aligned,
    TokenCounts,
    align,
    read_ids,
    tokenize_sentences,
)
from tfmtmd.training.prepare.batches import TrainingSet
from tfmtmd.training.prepare.examples import make_examples, make_tagset
from tfmtmd.training.prepare.resolution import resolve
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)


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
    """

    settings: Settings
    config: ModelConfig
    inputs: list[Prepared]
    read: Reader
    corpora: list[Corpus]
    training_sets: list[TrainingSet]
    origin: Origin | None = None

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
        if "--encoder" in hashes:  # So far that of its tokenizer.
            hashes["--encoder"] += self.config.encoder.pretrained.rpartition("@")[2]
        return hashes | ({"--init_from": self.origin.fingerprint} if self.origin else {})


def make_plan(settings: Settings, tested: bool = True) -> Plan:
    """Reads the training data. Every error in it surfaces here, before a folder is touched.

    A run that is not `tested` never reads its test data.
    """
    data, model = settings.data, settings.model
    origin = Origin.load(model.init_from, checked=True) if model.init_from else None
    old = origin.model.config if origin else None
    settings = origin.fit_settings(settings) if origin else settings
    corpora = [open_corpus(spec, data.manual_dir, data.data_dir, tested) for spec in data.dataset]
    vectors = VectorFile(model.embeddings) if model.embeddings else None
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
    sources = tuple(
        Source(s.name, s.task, s.domain, head=s.task if model.decoders == "per_task" else s.name)
        for s in data.dataset
    )
    heads = _heads(sources, aligned, old.heads if old else {})

    def chunks() -> Iterator[Units]:
        return (units for corpus in corpora for _, units in tokenize_sentences(corpus.train, rules))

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
    for corpus, sentences in zip(corpora, aligned, strict=True):
        plan.training_sets.append(_training_set(plan, corpus, sentences))
    if not old:
        # Read for its faults alone: kept, a checkpoint would fill memory for the whole run.
        config.encoder.first_weights(model)
    return plan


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


def _training_set(plan: Plan, corpus: Corpus, sentences: Sequence[Aligned]) -> TrainingSet:
    spec, config = corpus.spec, plan.config
    ids = read_ids(plan.read, corpus.train, config.rules)
    for each in config.inputs:
        own = ids[:, config.columns[each.name]]
        if isinstance(each, Table) and not 0 <= own.min() <= own.max() < each.rows:
            raise UserError(f"The input {each.name} gives ids outside 0 to {each.rows - 1}.")
    if any(each.covered for each in plan.inputs):
        _report_coverage(plan, spec.name, ids, read_ids(plan.read, corpus.dev, config.rules))
    route = config.route(spec.task, spec.domain, spec.name)
    made = make_examples(spec.name, sentences, ids, config.heads[route.head], config.rules.window)
    lr = spec.lr or plan.settings.optimization.lr or 0
    return TrainingSet(spec.name, *made, route, lr, spec.sample)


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
