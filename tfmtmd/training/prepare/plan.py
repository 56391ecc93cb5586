"""Works out from the settings and the data what is to be trained: the model and its examples."""

import collections
import dataclasses
import logging

import numpy as np

from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.model.config import ModelConfig, Source
from tfmtmd.tagging.ids import IdReader
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import labels_of
from tfmtmd.training.continuing import flags, growth
from tfmtmd.training.continuing.inputs import GrownInputs
from tfmtmd.training.continuing.origin import Origin
from tfmtmd.training.continuing.tables import check_size
from tfmtmd.training.inputs import Inputs
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.prepare.alignment import Aligned, TokenCounts, align
from tfmtmd.training.prepare.batches import TrainingSet
from tfmtmd.training.prepare.examples import make_examples, read_ids
from tfmtmd.training.prepare.resolution import learning_rate, resolve
from tfmtmd.training.prepare.tagsets import make_tagset
from tfmtmd.training.pretrained import VectorFile
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Plan:
    """A run that is ready to start.

    Attributes:
        settings: With nothing left to resolve.
        config: The model to train.
        inputs: What it reads, with the weights that files give it.
        corpora: One for each dataset.
        feeds: The examples of each dataset.
        rare: For each id, whether its unit occurs only once in training, and is new to the model.
        origin: The model that it continues from, if any.
    """

    settings: Settings
    config: ModelConfig
    inputs: Inputs
    corpora: list[Corpus]
    feeds: list[TrainingSet]
    rare: np.ndarray
    origin: Origin | None = None

    def first_weights(self) -> dict[str, np.ndarray]:
        """Returns the weights that do not start at random, by name."""
        grown = growth.grown_weights(self.origin.model, self.config) if self.origin else {}
        return self.inputs.arrays | grown


def make_plan(settings: Settings, tested: bool = True) -> Plan:
    """Reads the training data. Every error in it surfaces here, before a folder is touched.

    A run that is not `tested` never reads its test data.
    """
    origin = Origin.load(settings.init_from) if settings.init_from else None
    old = origin.model.config if origin else None
    settings = flags.fitted(settings, old) if old else settings
    places = settings.manual_dir, settings.data_dir
    corpora = [open_corpus(spec, *places, tested) for spec in settings.dataset]
    vectors = VectorFile(settings.embeddings) if settings.embeddings else None
    if old and vectors:
        check_size(vectors, old.embedding)
    settings = resolve(settings, corpora, vectors)
    rules = TextRules.create(settings.unit, settings.folds, settings.window)
    if old:  # Its tables may come from another version of Unicode.
        rules = dataclasses.replace(rules, folds=old.rules.folds, kinds=old.rules.kinds)
    census = TokenCounts(bool(settings.bigrams or (old and old.bigrams)), settings.char_encoder)
    aligned = [align(corpus.train, rules, corpus.spec.name, census) for corpus in corpora]
    for corpus, sentences in zip(corpora, aligned, strict=True):
        _describe(corpus)
        if not any(sentence.length for sentence in sentences):
            raise UserError(
                f"The training data of {corpus.spec.name} holds nothing but white space."
            )

    sources = tuple(
        Source(s.name, s.task, s.domain, head=s.task if settings.decoders == "per_task" else s.name)
        for s in settings.dataset
    )
    by_head: dict[str, list[Aligned]] = collections.defaultdict(list)
    for source, sentences in zip(sources, aligned, strict=True):
        by_head[source.head] += sentences
    known = old.heads if old else {}
    heads = known | {
        head: make_tagset(head, rows, known.get(head)) for head, rows in by_head.items()
    }
    given = settings, rules, census, vectors
    inputs = GrownInputs(*given, origin.model) if origin else Inputs(*given)
    config = ModelConfig(
        sources=growth.joined_sources(old, sources) if old else sources,
        heads=heads,
        default_domain=str(settings.default_domain),
        projection=settings.projection,
        hidden_dim=settings.hidden_dim,
        embedding_dropout=settings.embedding_dropout,
        state_dropout=settings.state_dropout,
        rules=rules,
        **inputs.shapes,
    )
    if old:
        growth.report_growth(old, config, [source.name for source in sources])

    reader = IdReader(config, inputs.arrays)
    feeds = []
    for source, corpus, sentences in zip(sources, corpora, aligned, strict=True):
        ids = read_ids(reader, corpus.train, rules)
        if inputs.has_files:
            inputs.report_coverage(source.name, config, ids, read_ids(reader, corpus.dev, rules))
        examples = make_examples(source.name, sentences, ids, heads[source.head], rules.window)
        route = config.route(source.task, source.domain, source.name)
        lr = learning_rate(settings, corpus.spec.lr)
        feeds.append(TrainingSet(examples, route, lr, corpus.spec.sample, source.name))
    once = {key for key, count in census.units.items() if count == 1}
    once.difference_update(old.embedding.vocabulary if old else ())
    rare = np.array([False, *(key in once for key in config.embedding.vocabulary)])
    return Plan(settings, config, inputs, corpora, feeds, rare, origin)


def _describe(corpus: Corpus) -> None:
    labels = sorted(labels_of(corpus.train))
    _log.info(
        "%s: %d training and %d dev sentences; labels: %s%s",
        *(corpus.spec.name, len(corpus.train), len(corpus.dev), ", ".join(labels[:12]) or "none"),
        f" and {len(labels) - 12} more" if len(labels) > 12 else "",
    )
