import random

import pytest

from tfmtmd import UserError
from tfmtmd.corpus.lookalikes import suggest
from tfmtmd.corpus.overlap import Texts
from tfmtmd.corpus.relabelling import Relabelling, escape
from tfmtmd.text.spans import Sentence, Span


@pytest.mark.parametrize(
    ("rules", "label", "new"),
    [
        ("PERSON:PER, per : PER", "per", "PER"),
        ("A:B,B:A", "A", "B"),
        ("PER.NAM:PER", "PERxNAM", "PERxNAM"),
        ("*.NOM:O,PER.*:PER", "PER.NOM", None),
        ("*.NOM:O,PER.*:PER", "PER.NAM", "PER"),
        ("PER:PER,*:O", "LOC", None),
        ("G#protein*:蛋白", "G#protein_family", "蛋白"),
        ("%3A:punct,%2C:punct", ":", "punct"),
        ("%2A:star,*:O", "*", "star"),
        ("50%:half", "50%", "half"),
    ],
)
def test_a_label_follows_the_first_rule_that_fits(rules, label, new):
    assert Relabelling.parse(rules).rename(label) == new


def test_any_label_can_be_spelt():
    chance = random.Random(0)
    for _ in range(300):
        old, new = ("".join(chance.choices("O%3A,:=*? 人#", k=chance.randint(1, 3))) for _ in "ab")
        new = new.strip() or "O"
        rules = Relabelling.parse(f"{escape(old)}:{escape(new)}")
        assert (rules.rename(old), rules.rename(f"{old}x")) == (new, f"{old}x")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("PER", "not OLD:NEW"),
        ("PER:", "O drops"),
        ("nmod:poss:nmod", "%3A"),
        ("A:B,A:C", "A:C would never apply"),
        ("*:O,PER.*:PER", "would never apply"),
        ("*.NAM:*", "not a new label"),
        ("A:B%0AC", "invisible"),
    ],
)
def test_bad_rules_are_refused(rules, message):
    with pytest.raises(UserError, match=message):
        Relabelling.parse(rules)


def test_neighbours_that_get_one_label_stay_two():
    sentence = Sentence("abc", (Span(0, 1, "A"), Span(1, 2, "B"), Span(2, 3, "C")), line=7)
    (after,) = Relabelling.parse("B:A,C:O").apply([sentence])
    assert (after.spans, after.line) == (((0, 1, "A"), (1, 2, "A")), 7)


def test_changes_are_joined_to_the_rules_before():
    rules = Relabelling.parse("name:per,X:O").followed_by(
        {"per": "PER", "a:b": "A"}, {"name", "per", "X", "a:b"}
    )
    assert str(rules) == "name:PER,X:O,per:PER,a%3Ab:A"


@pytest.mark.parametrize(
    ("own", "other", "changes"),
    [
        ("per PERSON PERCENT GPE", "PER LOC", {"PERSON": "PER", "per": "PER"}),
        ("PER LOC", "per LOCATION", {}),
        ("PER.NAM nt 地名", "PER ORG LOC", {"PER.NAM": "PER", "nt": "ORG", "地名": "LOC"}),
        ("G#protein chemical", "protein CHEM", {"G#protein": "protein", "chemical": "CHEM"}),
        ("PER Per PER.NAM", "PER", {"Per": "PER", "PER.NAM": "PER"}),
        ("PRP PRP$", "PRP PRP$", {}),
        ("NNP NNPS , cell_line", "NNP . cell_type", {}),
    ],
)
def test_labels_that_look_alike(own, other, changes):
    assert suggest(own.split(), [other.split()]) == changes


def test_overlap_ignores_white_space_and_tells_other_spans():
    spaced, joined = Sentence("a b", (Span(2, 3, "X"),)), Sentence("ab", (Span(1, 2, "X"),))
    texts = Texts([spaced, joined, Sentence("ab"), Sentence("c")])
    assert texts.repeats() == (2, 1)
    assert texts.within(Texts([joined])) == (3, 1)
