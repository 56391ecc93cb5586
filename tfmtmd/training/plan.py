"""Works out from the settings and the data what is to be trained: the model and its examples."""

import collections
import dataclasses
import logging
from collections.abc import Sequence

import numpy as np

from tfmtmd.corpus.columns import is_spaced
from tfmtmd.corpus.rules import FOLDS, TextRules
from tfmtmd.corpus.sentence import Sentence, labels_of
from tfmtmd.corpus.tagset import Tagset
from tfmtmd.errors import UserError
from tfmtmd.layers import addons
from tfmtmd.model.config import ModelConfig, Source
from tfmtmd.training.alignment import Aligned, align
from tfmtmd.training.batches import Example, Feed, cut_to_window
from tfmtmd.training.corpora import Corpus
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)

# The CRF's time and memory grow with the square of this.
_MOST_LABELS = 256
_LEARNING_RATES = {"adam": 0.004, "sgd": 0.3}
# Compiling every batch shape takes about a minute on two cores, and wins it back over this many.
_UNITS_WORTH_COMPILING = 10_000_000


@dataclasses.dataclass(frozen=True)
class Plan:
    """A run that is ready to start.

    Attributes:
        settings: With nothing left to resolve.
        config: The model to train.
        corpora: One for each dataset.
        feeds: The examples of each dataset.
        rare: For each id, whether its unit occurs only once in training.
    """

    settings: Settings
    config: ModelConfig
    corpora: list[Corpus]
    feeds: list[Feed]
    rare: np.ndarray


def make_plan(settings: Settings) -> Plan:
    """Reads the training data. Every error in it surfaces here, before a folder is touched."""
    corpora = [Corpus(spec, settings.manual_dir, settings.data_dir) for spec in settings.dataset]
    settings = _resolve(settings, corpora)
    rules = TextRules.create(settings.unit, settings.folds, settings.window)
    aligned = [align(corpus.train, rules, corpus.spec.name) for corpus in corpora]

    sources = tuple(
        Source(s.name, s.task, s.domain, head=s.task if settings.decoders == "per_task" else s.name)
        for s in settings.dataset
    )
    by_head: dict[str, list[Aligned]] = collections.defaultdict(list)
    for source, sentences in zip(sources, aligned, strict=True):
        by_head[source.head] += sentences
    counts = collections.Counter(key for each in aligned for s in each for key in s.keys)
    config = ModelConfig(
        sources=sources,
        heads={head: _tagset(head, sentences) for head, sentences in by_head.items()},
        default_domain=str(settings.default_domain),
        projection=settings.projection,
        embedding_dim=settings.embedding_dim,
        hidden_dim=settings.hidden_dim,
        embedding_dropout=settings.embedding_dropout,
        state_dropout=settings.state_dropout,
        rules=rules,
        vocabulary=tuple(key for key, _ in counts.most_common()),
    )

    ids = {key: index for index, key in enumerate(config.vocabulary, 1)}
    feeds = []
    for source, corpus, sentences in zip(sources, corpora, aligned, strict=True):
        tagset = config.heads[source.head]
        _describe(corpus)
        examples = _examples(source.name, sentences, ids, tagset, rules.window)
        route = config.route(source.task, source.domain, source.name)
        feeds.append(
            Feed(examples, route, _learning_rate(settings, corpus.spec.lr), corpus.spec.sample)
        )
    rare = np.array([False, *(counts[key] == 1 for key in config.vocabulary)])
    return Plan(settings, config, corpora, feeds, rare)


def _resolve(settings: Settings, corpora: Sequence[Corpus]) -> Settings:
    def chosen(value: str, automatic: str) -> str:
        return automatic if value == "auto" else value

    if settings.crf == "addons" and not addons.installed():
        raise UserError(
            "--crf=addons needs tensorflow-addons, which has no build for Python 3.12 or later, "
            "Windows or Linux on Arm. Use --crf=native: it computes the same likelihood."
        )
    in_words = all(_has_spaced_words(corpus.train) for corpus in corpora)
    unit = chosen(settings.unit, "word" if in_words else "char")
    monitored = min(settings.dataset, key=lambda spec: spec.name != settings.monitor)
    size = sum(c.spec.sample * sum(len(s.tokens or s.text) for s in c.train) for c in corpora)
    return dataclasses.replace(
        settings,
        unit=unit,
        normalize=chosen(settings.normalize, ",".join(FOLDS) if unit == "char" else "width,digits"),
        default_domain=settings.default_domain or monitored.domain,
        lr=_learning_rate(settings),
        crf=chosen(settings.crf, "addons" if addons.installed() else "native"),
        xla=chosen(
            settings.xla, "on" if size * settings.epochs > _UNITS_WORTH_COMPILING else "off"
        ),
    )


def _learning_rate(settings: Settings, own: float | None = None) -> float:
    return own or settings.lr or _LEARNING_RATES[settings.optimizer]


def _has_spaced_words(sentences: Sequence[Sentence]) -> bool:
    """Tells whether a corpus comes in words, in a script that parts them by spaces."""
    return all(s.tokens for s in sentences) and is_spaced("".join(s.text for s in sentences))


def _tagset(head: str, sentences: Sequence[Aligned]) -> Tagset:
    labels = sorted({span.label for sentence in sentences for span in sentence.spans})
    if not labels:
        raise UserError(
            f"The training data of {head} has no spans, so there is nothing to learn. If its tags "
            "stand in another column, name that with tag_column= in --dataset."
        )
    if len(labels) > _MOST_LABELS:
        raise UserError(
            f"The training data of {head} has {len(labels)} labels, such as {labels[-1]!r}; the "
            f"limit is {_MOST_LABELS}. If those are no tags, name the right column with "
            "tag_column= in --dataset."
        )
    tagset = Tagset(tuple(labels), tiles=all(sentence.is_tiled for sentence in sentences))
    if tagset.tiles and any(sentence.joins_words for sentence in sentences):
        return dataclasses.replace(tagset, space_rule=False)
    legal = tagset.legal_on_space()
    spaces = {key for sentence in sentences for key in sentence.keys if key.isspace()}
    for sentence in sentences:
        if not spaces.isdisjoint(sentence.keys):
            tags = tagset.encode(sentence.spans, len(sentence.keys))
            if not legal[tags[[key in spaces for key in sentence.keys]]].all():
                return dataclasses.replace(tagset, space_rule=False)
    return tagset


def _examples(
    name: str, sentences: Sequence[Aligned], ids: dict[str, int], tagset: Tagset, window: int
) -> list[Example]:
    examples = []
    cut_spans = 0
    for sentence in sentences:
        its_ids = np.array([ids[key] for key in sentence.keys], np.int32)
        cut_spans += sum(span.end - span.start > window for span in sentence.spans)
        for start, end, spans in cut_to_window(len(its_ids), sentence.spans, window):
            examples.append(Example(its_ids[start:end], tagset.encode(spans, end - start)))
    if not examples:
        raise UserError(f"The training data of {name} holds nothing but white space.")
    if cut_spans:
        _log.warning(
            "%s: %d span(s) are longer than --window=%d, and are learnt in pieces.",
            *(name, cut_spans, window),
        )
    return examples


def _describe(corpus: Corpus) -> None:
    labels = sorted(labels_of(corpus.train))
    _log.info(
        "%s: %d training and %d dev sentences; labels: %s%s",
        *(corpus.spec.name, len(corpus.train), len(corpus.dev), ", ".join(labels[:12]) or "none"),
        f" and {len(labels) - 12} more" if len(labels) > 12 else "",
    )
