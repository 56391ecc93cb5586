"""How far each word is pulled towards a source domain: Yang, Lu and Zheng (2017), section 3."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.vectors.files import can_write
from tfmtmd.vectors.settings import VectorSettings
from tfmtmd.vectors.table import Vectors

_log = logging.getLogger(__name__)

Significance = Callable[[Sequence[str], np.ndarray, np.ndarray], np.ndarray]
"""From the shared words and their source and target `frequencies`, a number >= 0 for each."""


class Vocabulary(Protocol):
    """Words, and their counts if those are known: trained `Vectors`, or a corpus still to train."""

    @property
    def words(self) -> Sequence[str]: ...
    @property
    def counts(self) -> np.ndarray | None: ...


@dataclasses.dataclass(frozen=True, eq=False)
class Link:
    """The words that the target shares with one source: their rows in each, and their pulls."""

    target_rows: np.ndarray
    source_rows: np.ndarray
    weights: np.ndarray


def dice(words: Sequence[str], source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The default significance: high only for a word that is frequent in both domains."""
    return 2 * source * target / (source + target)


def frequencies(vocabulary: Vocabulary, top_k: int) -> np.ndarray:
    """Equation 4: each count over the largest outside the top k.

    The paper leaves open what becomes of the top k, which would exceed 1. They get 1. Unknown
    counts are taken to fall as 1 / rank, by Zipf's law.
    """
    counts = vocabulary.counts
    if counts is None:
        counts = 1 / np.arange(1, len(vocabulary.words) + 1)
    # The last of these is the largest outside the top k, unless the vocabulary ends before it.
    largest = np.sort(counts[counts > 0])[::-1][: top_k + 1]
    return np.minimum(counts / largest[-1], 1) if len(largest) else np.zeros(len(counts))


def weigh(significance: np.ndarray, settings: VectorSettings) -> np.ndarray:
    """The authors' program has tanh(x / 2), which starts at 0. Equation 3 starts at one half."""
    weights = np.tanh(settings.transfer_lambda * significance / 2)
    return weights if settings.weight == "tanh" else (1 + weights) / 2


def link(
    target: Vocabulary, source: Vocabulary, settings: VectorSettings, significance: Significance
) -> Link:
    source_row = {word: row for row, word in enumerate(source.words)}
    pairs = [(row, source_row[word]) for row, word in enumerate(target.words) if word in source_row]
    if not pairs:
        raise UserError(
            f"The source shares no word with the corpus: it has {list(source.words[:3])}, the "
            f"corpus {list(target.words[:3])}. Check --unit, which is {settings.unit}."
        )
    target_rows, source_rows = np.array(pairs).T
    scores = np.asarray(
        significance(
            [target.words[row] for row in target_rows],
            frequencies(source, settings.top_k)[source_rows],
            frequencies(target, settings.top_k)[target_rows],
        ),
        float,
    )
    if scores.shape != target_rows.shape or not np.all((scores >= 0) & np.isfinite(scores)):
        raise UserError(
            f"The significance function must return a finite number, 0 or more, for each of the "
            f"{len(pairs):,} shared words; received {scores!r}."
        )
    weights = weigh(scores, settings)
    shared = f"{len(pairs):,} of the corpus's {len(target.words):,}"
    _log.info("The source knows %s words; their mean pull is %.3f.", shared, weights.mean())
    return Link(target_rows, source_rows, weights)


def normalized(source: Vectors, settings: VectorSettings) -> Vectors:
    """Spells a source's words as the corpus is spelled. Of two that become one, the first wins."""
    first_rows: dict[str, int] = {}
    for row, word in enumerate(Tokenizer(settings.rules).normalize(source.words)):
        first_rows.setdefault(word, row)
    if lost := len(source.words) - len(first_rows):
        _log.info("%s source words normalise to an earlier one, which wins.", f"{lost:,}")
    if source.counts is None:
        _log.info("The source has no counts, so they are estimated from the order of its words.")
    kept = list(first_rows.values()) if lost else slice(None)
    counts = None if source.counts is None else source.counts[kept]
    return Vectors(list(first_rows), source.matrix[kept], counts)


def anchors(
    size: int, sources: Sequence[Vectors], links: Sequence[Link]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns for each of `size` target words one point and one pull that act as all sources do.

    The pulls add up, and the point is the mean of the source vectors, weighted by them.
    """
    points, pulls = np.zeros((size, sources[0].dim)), np.zeros(size)
    for source, its in zip(sources, links, strict=True):
        points[its.target_rows] += its.weights[:, None] * source.matrix[its.source_rows]
        pulls[its.target_rows] += its.weights
    points /= np.where(pulls > 0, pulls, 1)[:, None]
    return points, pulls


def with_words_of(source: Vectors, target: Vectors) -> Vectors:
    """Appends the words that only the source has, with its vectors and a count of 0."""
    known = set(target.words)
    only = {word: row for row, word in enumerate(source.words) if word not in known}
    if spaced := [word for word in only if not can_write(word)]:
        _log.warning(
            "Source words that are not kept, since a vector file cannot hold them: %d, such as %r.",
            *(len(spaced), spaced[0]),
        )
    extra = [row for word, row in only.items() if can_write(word)]
    return Vectors(
        [*target.words, *(source.words[row] for row in extra)],
        np.concatenate([target.matrix, source.matrix[extra]], dtype=np.float32),
        None if target.counts is None else np.pad(target.counts, (0, len(extra))),
    )
