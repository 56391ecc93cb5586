"""Where a text is cut into passages, and how training chooses that."""

import pytest

from tfmtmd import UserError
from tfmtmd.text.passages import PUNCTUATION
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, Span
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import tokenize
from tfmtmd.training.prepare.breaks import with_breaks

WORDS, CHARS = TextRules.create("word"), TextRules.create("char")


def cut(text, rules, breaks):
    """Returns the text with a bar before each passage but the first."""
    units = tokenize(Tokenizer(rules.with_breaks(breaks, PUNCTUATION)), ["A.\n", text, "\nB"])
    own = slice(units.counts[0], units.counts[:2].sum())
    for start in reversed(units.starts[own][units.breaks[own] > 0][1:]):
        text = f"{text[:start]}|{text[start:]}"
    return text


@pytest.mark.parametrize(
    "marked",
    [
        *(f"Toronto{gap}|Abstract" for gap in ("\n\n", "\r\n\r\n", "\r\r", "\n \t\n", "\u2029")),
        *(f"New{gap}York" for gap in ("\n", "\r\n", "\r", " \n ")),
        "\n\nOslo\n\n",
        "It rained. |We left.\n|Then it cleared . |Émile came",
        "J. R. Smith of Warner Bros. Records, e.g. ACL and St. Olaf in the U.S. Army",
        "It was 1999. |Version 2.0 of .NET... Then node.Js. and more",
        "Panic! At the Disco",
    ],
)
def test_a_word_model_cuts_between_paragraphs_and_sentences(marked):
    assert cut(marked.replace("|", ""), WORDS, "sentences") == marked


def test_the_other_rules_cut_less():
    text = "It rained. We left.\n\nThen"
    assert cut(text, WORDS, "paragraphs") == "It rained. We left.\n\n|Then"
    assert cut(text, WORDS, "none") == text
    assert cut("北京。上海\n天津 \n\n南京", CHARS, "paragraphs") == "北京。上海\n天津| \n\n|南京"


def labelled(text, name):
    start = text.index(name)
    return Sentence(text, (Span(start, start + len(name), "X"),))


SINGLE = [labelled("We saw Oslo.", "Oslo")] * 10


@pytest.mark.parametrize(
    ("rules", "sentences", "wanted"),
    [
        (WORDS, SINGLE, "sentences"),
        (CHARS, SINGLE, "paragraphs"),
        (WORDS, [labelled("It rained. We saw Oslo.", "Oslo")], "paragraphs"),
        (WORDS, [*SINGLE, labelled("Hear Hello. Goodbye now", "Hello. Goodbye")], "paragraphs"),
        (WORDS, [*SINGLE, labelled("To 1 High St\n\nLeeds", "St\n\nLeeds")], "none"),
    ],
)
def test_the_training_data_chooses_the_breaks(rules, sentences, wanted):
    assert with_breaks(rules, "auto", sentences, None).breaks == wanted


def test_a_continued_model_gains_no_break():
    continued = with_breaks(WORDS, "auto", SINGLE, old=WORDS)
    assert (continued.breaks, continued.punctuation) == ("none", "")


def test_a_mark_that_starts_a_training_span_may_start_others():
    rules = with_breaks(WORDS, "auto", [labelled("We heard ! ! ! live", "! ! !")], None)
    assert set(PUNCTUATION) - set(rules.punctuation) == {"!"}


def test_breaks_that_were_asked_for_are_checked(caplog):
    crossing = [labelled("To 1 High St\n\nLeeds", "St\n\nLeeds")]
    assert with_breaks(WORDS, "paragraphs", crossing, None).breaks == "paragraphs"
    assert "1 of 1 training spans cross a break between paragraphs" in caplog.text
    with pytest.raises(UserError, match="is for models with --unit=word"):
        with_breaks(CHARS, "sentences", SINGLE, None)
