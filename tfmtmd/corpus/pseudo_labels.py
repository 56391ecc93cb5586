"""Text that a teacher has labelled, in the labels of the dataset that learns from it."""

import collections
import dataclasses
import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence

from tfmtmd.corpus.relabelling import Relabelling, escape
from tfmtmd.errors import UserError
from tfmtmd.text.spans import UNKNOWN, Sentence, Span, Unknown

_log = logging.getLogger(__name__)

_HELD_OUT_EVERY, _MOST_HELD_OUT = 25, 1000

Marginals = Sequence[tuple[int, int, str, float]]
"""The start, end, label and probability of each span that a sentence may well have."""


@dataclasses.dataclass(frozen=True)
class PseudoLabels:
    """What a dataset learns from its teacher.

    Attributes:
        train: The sentences to learn from, with the teacher's best spans.
        dev: Others, which are held out to tell how far the student agrees.
        marginals: For each of `train`; empty if only the best spans are known.
        spare: Raw sentences of the same kind that got no labels. They may lend their words.
    """

    train: list[Sentence]
    dev: list[Sentence]
    marginals: Sequence[Marginals] = ()
    spare: Sequence[str] = ()

    @classmethod
    def split(
        cls,
        sentences: Sequence[Sentence],
        marginals: Sequence[Marginals] = (),
        spare: Sequence[str] = (),
    ) -> "PseudoLabels":
        held = range(_HELD_OUT_EVERY - 1, len(sentences), _HELD_OUT_EVERY)[:_MOST_HELD_OUT]
        return cls(
            [each for index, each in enumerate(sentences) if index not in held],
            [sentences[index] for index in held],
            [each for index, each in enumerate(marginals) if index not in held],
            spare,
        )

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for each in (*self.train, *self.dev):
            row = each.text, each.spans, each.tokens, each.unknown, sorted(each.annotates or ())
            digest.update(ascii(row).encode())
        for spans in self.marginals:
            digest.update(ascii(spans).encode())
        return digest.hexdigest()


@dataclasses.dataclass(frozen=True)
class LabelMap:
    """What each of a teacher's labels is to a dataset: one of its own, None for no span, or `?`.

    Attributes:
        names: By the teacher's label.
        lacking: The dataset's labels that the teacher knows nothing of.
    """

    names: Mapping[str, str | None]
    lacking: frozenset[str] = frozenset()

    @classmethod
    def between(
        cls,
        theirs: Collection[str],
        own: Collection[str],
        others: Collection[str],
        relabelling: Relabelling,
        name: str,
    ) -> "LabelMap":
        """A label that the dataset `name` has as its `own` stays. Any other follows its rules.

        What comes out must be among those or the `others` of its CRF, unless there are none yet.
        """
        ours, made = {*own, *others}, {rule.label for rule in relabelling.rules}

        def renamed(label: str) -> str | None:
            if label in own or (label in ours and label in made):
                return label
            new = UNKNOWN if relabelling.forgets(label) else relabelling.rename(label)
            return new if new is None or new in ours or not ours else UNKNOWN

        names = {label: renamed(label) for label in sorted(theirs)}
        if not set(names.values()) - {None, UNKNOWN}:
            example = f"{escape(min(theirs, default='OLD'))}:{escape(min(ours, default='NEW'))}"
            raise UserError(
                f"The teacher's labels ({', '.join(names) or 'none'}) give {name} none of its own "
                f"({', '.join(sorted(ours)) or 'none'}). Map them in its --dataset, as in "
                f"relabel={example}."
            )
        found = cls(names, frozenset(ours).difference(names.values()))
        if unknown := [label for label, new in names.items() if new == UNKNOWN]:
            _log.warning(
                "%s lacks the teacher's %s, so such spans are left unknown. relabel= can map them, "
                "or drop them.",
                *(name, ", ".join(unknown)),
            )
        if found.lacking:
            _log.warning(
                "The teacher has no %s, so text that it leaves unlabelled may have that in %s.",
                *(", ".join(sorted(found.lacking)), name),
            )
        return found

    @property
    def is_whole(self) -> bool:
        """Whether the teacher's labels leave nothing open."""
        return not self.lacking and UNKNOWN not in self.names.values()

    def sentence(self, sentence: Sentence) -> Sentence:
        renamed = [(start, end, self.names[label]) for start, end, label in sentence.spans]
        unknown = [Unknown(start, end) for start, end, new in renamed if new == UNKNOWN]
        known = frozenset(new for new in self.names.values() if new and new != UNKNOWN)
        return dataclasses.replace(
            sentence,
            spans=tuple(Span(a, b, new) for a, b, new in renamed if new and new != UNKNOWN),
            unknown=tuple(sorted([*unknown, *sentence.unknown])),
            annotates=known if self.lacking else None,
        )

    def marginals(self, spans: Marginals) -> Marginals:
        summed: dict[tuple[int, int, str], float] = collections.defaultdict(float)
        for start, end, label, probability in spans:
            if new := self.names[label]:
                summed[start, end, new] += probability
        return [(*span, probability) for span, probability in summed.items()]
