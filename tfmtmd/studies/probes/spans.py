"""The probes that find spans: entities, and the targets of sentiment."""

from collections.abc import Sequence

import numpy as np

from tfmtmd.scoring.significance import tally_spans
from tfmtmd.studies.probes import lookup, templates
from tfmtmd.studies.probes.factors import Continuous, Discrete, Factor
from tfmtmd.studies.probes.feature_crf import FeatureCRF
from tfmtmd.studies.probes.states import States, ties
from tfmtmd.studies.probes.tokens import Tokens
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, labels_of
from tfmtmd.vectors.table import Vectors

_VECTOR_WINDOW = (-1, 0, 1)
_VECTOR_LENGTH = 1.5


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
        near = templates.number([*templates.local(tokens), *templates.context(tokens)])
        self._discrete = [(near, self._ties)]
        if scopes:
            polarities = np.where(states.outside, states.labels, "")
            sides = np.where(states.outside, np.char.add(states.roles, states.labels), "")
            far = templates.number(templates.sentiment(tokens))
            self._discrete.append((far, ties(polarities, sides)))

    def tally(
        self, trained: np.ndarray, scored: np.ndarray, vectors: Sequence[Vectors] = ()
    ) -> np.ndarray:
        """Learns from some sentences, and returns the tallies of others."""
        tokens = self._tokens
        positions = tokens.positions(trained)[0]
        factors: list[Factor] = [Discrete(*each, positions) for each in self._discrete]
        if vectors:
            matrix = _VECTOR_LENGTH * lookup.vectors_of(tokens.words, vectors, self._rules)
            rows = np.stack([tokens.shifted(tokens.ids + 1, at) for at in _VECTOR_WINDOW], axis=1)
            factors.append(Continuous(np.pad(matrix, ((1, 0), (0, 0))), rows, self._ties))
        crf = FeatureCRF(tokens, self._states, factors)
        crf.fit(trained, self._allowed, self._l2, self._seed)
        found = map(tokens.in_text, scored, map(self._states.spans, crf.best_paths(scored)))
        return tally_spans((self._sentences[index].spans for index in scored), found)
