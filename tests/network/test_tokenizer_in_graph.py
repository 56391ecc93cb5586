import random

import pytest

from tfmtmd.network import units
from tfmtmd.text.rules import FOLDS, TextRules
from tfmtmd.text.tokenizer import Tokenizer

ALPHABET = "abZéİß09７Ａｶ中文 \t\n\u3000\xa0,-😀\ufe0f\u0301\0\ufeff\ud83d\U0010ffff"


@pytest.mark.parametrize("folds", [FOLDS, ()], ids=["folded", "as written"])
@pytest.mark.parametrize("unit", ["char", "word"])
def test_numpy_and_the_graph_cut_alike(unit, folds):
    draw = random.Random(0)
    texts = ["".join(draw.choices(ALPHABET, k=draw.randrange(12))) for _ in range(300)]
    rules = TextRules.create(unit, folds)
    ours, theirs = Tokenizer(rules).tokenize(texts), units.tokenize(rules, units.to_tensor(texts))

    starts, ends = ours.offsets()
    assert ours.spell() == [key.decode() for key in theirs.keys.numpy()]
    assert ours.counts.tolist() == theirs.counts.numpy().tolist()
    assert starts.tolist() == theirs.starts.numpy().tolist()
    assert ends.tolist() == theirs.ends.numpy().tolist()
    assert ours.spaces.tolist() == theirs.spaces.numpy().tolist()
    # The graph's value for a unit that begins a text depends on the text before.
    inside = starts > 0
    assert ours.after_space[inside].tolist() == theirs.after_space.numpy()[inside].tolist()
