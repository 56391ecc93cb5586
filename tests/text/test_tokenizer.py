import pytest

from tfmtmd.text.rules import TextRules
from tfmtmd.text.tokenizer import Tokenizer

ALPHABET = "abZéİß09７Ａｶ中文 \t\n\u3000\xa0,-😀\ufe0f\u0301\0\ufeff\ud83d\U0010ffff"


@pytest.mark.parametrize("texts", [[], [""], ["", " "]])
def test_there_may_be_no_words(texts):
    cut = Tokenizer(TextRules.create("word")).tokenize(texts)
    assert cut.spell() == []
    assert cut.counts.tolist() == [0] * len(texts)


def test_normalising_keeps_texts_whole():
    tokenizer = Tokenizer(TextRules.create("word"))
    assert tokenizer.normalize(["ＩＬ-2", "", "New York"]) == ["il-0", "", "new york"]
