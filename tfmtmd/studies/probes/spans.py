"""The probes that find entities or targets of sentiment, and a part-of-speech tagger for them."""

from collections.abc import Sequence

import numpy as np

from tfmtmd.scoring.significance import tally_spans
from tfmtmd.studies.probes import features
from tfmtmd.studies.probes.crf import Continuous, Discrete, Factor, FeatureCRF
from tfmtmd.studies.probes.features import Tokens, vectors_of
from tfmtmd.studies.probes.states import States, ties
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, labels_of
from tfmtmd.vectors.table import Vectors

_VECTOR_WINDOW = (-1, 0, 1)
_VECTOR_LENGTH = 1.5

_POS_L2, _POS_PASSES = 0.3, 3


class SpanProbe:
    """A feature CRF over `sentences`.

    Args:
        sentences: Those of all splits.
        tokens: Theirs.
        rules: How vectors spell a word.
        scopes: Whether the labels are polarities, to be learnt with latent sentiment scopes.
        l2: The penalty on the weights.
        seed: Decides the order of training.
    """

    def __init__(
        self,
        sentences: Sequence[Sentence],
        tokens: Tokens,
        rules: TextRules,
        *,
        scopes: bool,
        l2: float,
        seed: int,
    ) -> None:
        self._sentences, self._tokens, self._rules = sentences, tokens, rules
        self._l2, self._seed = l2, seed
        labels, spans = sorted(labels_of(sentences)), tokens.covered(sentences)
        states = States.of_scopes(labels, not all(spans)) if scopes else States.of_spans(labels)
        self._states, self._allowed = states, states.agreeing(spans, tokens.edges)

        # A feature speaks for a place in a span, for a span's label, and for both together.
        roles = np.where(states.outside, "O", states.roles)
        names = np.where(states.outside, "", states.labels)
        self._ties = ties(roles, names) if scopes else ties(np.char.add(roles, names))
        near = features.number([*features.local(tokens), *features.context(tokens)])
        self._discrete = [(near, self._ties)]
        if scopes:
            polarities = np.where(states.outside, states.labels, "")
            sides = np.where(states.outside, np.char.add(states.roles, states.labels), "")
            far = features.number(features.sentiment(tokens))
            self._discrete.append((far, ties(polarities, sides)))

    def tally(
        self, trained: np.ndarray, scored: np.ndarray, vectors: Sequence[Vectors] = ()
    ) -> np.ndarray:
        """Learns from some sentences, and returns the tallies of others."""
        tokens = self._tokens
        positions = tokens.positions(trained)[0]
        factors: list[Factor] = [Discrete(*each, positions) for each in self._discrete]
        if vectors:
            matrix = _VECTOR_LENGTH * vectors_of(tokens.words, vectors, self._rules)
            rows = np.stack([tokens.shifted(tokens.ids + 1, at) for at in _VECTOR_WINDOW], axis=1)
            factors.append(Continuous(np.pad(matrix, ((1, 0), (0, 0))), rows, self._ties))
        crf = FeatureCRF(tokens, self._states, factors)
        crf.fit(trained, self._allowed, self._l2, self._seed)
        found = map(tokens.in_text, scored, map(self._states.spans, crf.viterbi(scored)))
        return tally_spans((self._sentences[index].spans for index in scored), found)


def tag_parts_of_speech(
    examples: Sequence[Sentence], sentences: Sequence[Sentence], rules: TextRules, seed: int
) -> np.ndarray:
    """Learns from `examples`, and returns the number of a tag for each token of `sentences`.

    Where those come without tokens, the examples are tokenized alike, and each piece of a word
    takes the word's tag. Any tag agrees with a token that has none.
    """
    if not any(sentence.tokens for sentence in sentences):
        examples = [Sentence(example.text, example.spans) for example in examples]
    tokens = Tokens.of([*examples, *sentences], rules)
    states = States.of_tokens(sorted(labels_of(examples)))
    tags = tokens.labels(example.spans for example in examples).astype(str)[:, None]
    allowed = (tags == states.labels) | (tags == "")

    trained, others = np.split(np.arange(len(examples) + len(sentences)), [len(examples)])
    numbered = features.number(features.local(tokens))
    factor = Discrete(numbered, ties(states.labels), tokens.positions(trained)[0])
    crf = FeatureCRF(tokens, states, [factor])
    crf.fit(trained, allowed, _POS_L2, seed, _POS_PASSES)
    return np.concatenate(list(crf.viterbi(others))) + 1
