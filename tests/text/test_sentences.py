import pytest

from tests import support
from tfmtmd.text.sentences import split_sentences, stream_sentences
from tfmtmd.text.spaces import squeezed

FIRST = 'Dr. J. Varley of St. Louis sang "Blue Moon" in 1954, i.e. before the band split.'
SECOND = '"Was it the last song that they ever recorded together?"'
CHINESE = "今天我们去北京看朋友，" * 4 + "很好。”"


@pytest.mark.parametrize(
    ("paragraph", "sentences"),
    [
        (f"{FIRST}  {SECOND} {FIRST}", [FIRST, SECOND, FIRST]),
        (f"It rained. {FIRST} No.", [f"It rained. {FIRST} No."]),
        (CHINESE * 2, [CHINESE, CHINESE]),
        (" \t", []),
    ],
)
def test_a_paragraph_is_cut_at_the_ends_of_sentences_that_are_long_enough(paragraph, sentences):
    assert list(split_sentences(paragraph, 500)) == sentences


def test_text_without_an_end_is_cut_between_words():
    assert list(split_sentences("word " * 5, 12)) == ["word word", "word word", "word"]


@pytest.mark.parametrize("size", [1, 7, 5000])
def test_no_text_is_lost_wherever_the_blocks_end(size):
    text = "\n".join(support.random_texts(6, 4000, "abcD. !中。"))
    blocks = (text[start : start + size] for start in range(0, len(text), size))
    sentences = list(stream_sentences(blocks, 20))
    assert squeezed("".join(sentences)) == squeezed(text)
    assert all(0 < len(each) <= 20 and each == each.strip() for each in sentences)
