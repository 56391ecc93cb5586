"""A part-of-speech tagger, for corpora that come without tags."""

from collections.abc import Sequence

import numpy as np

from tfmtmd.studies.probes import templates
from tfmtmd.studies.probes.factors import Discrete
from tfmtmd.studies.probes.feature_crf import FeatureCRF
from tfmtmd.studies.probes.states import States, ties
from tfmtmd.studies.probes.tokens import Tokens
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, labels_of

_L2 = 0.3
_PASSES = 3


def tag(
    examples: Sequence[Sentence], sentences: Sequence[Sentence], rules: TextRules, seed: int
) -> np.ndarray:
    """Learns from `examples`, and returns the number of a tag for each token of `sentences`.

    Where those come without tokens, the examples are cut as they are, and each piece of a word
    takes the word's tag. Any tag agrees with a token that has none.
    """
    if not any(sentence.tokens for sentence in sentences):
        examples = [Sentence(example.text, example.spans) for example in examples]
    tokens = Tokens.of([*examples, *sentences], rules)
    states = States.of_tokens(sorted(labels_of(examples)))
    tags = tokens.labels(example.spans for example in examples).astype(str)[:, None]
    allowed = (tags == states.labels) | (tags == "")

    trained, others = np.split(np.arange(len(examples) + len(sentences)), [len(examples)])
    features = templates.number(templates.local(tokens))
    factor = Discrete(features, ties(states.labels), tokens.positions(trained)[0])
    crf = FeatureCRF(tokens, states, [factor])
    crf.fit(trained, allowed, _L2, seed, _PASSES)
    return np.concatenate(list(crf.best_paths(others))) + 1
