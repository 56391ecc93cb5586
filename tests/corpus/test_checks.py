"""What is mended, doubted or refused in whatever format it was read."""

import pytest

from tfmtmd import UserError
from tfmtmd.corpus.relabelling import Relabelling

NAME = [["Mira Holt:PER"]]
WORDS = ["Mira", "Holt", "has", "just", "left"]


def rows(tags, tokens=WORDS):
    return "".join(f"{a}\t{b}\n" for a, b in zip(tokens, tags.split(","), strict=False))


def span(start, end, label="PER", **others):
    return {"start": start, "end": end, "label": label, **others}


@pytest.mark.parametrize(
    ("content", "notices"),
    [
        *(
            (rows(f"PER,PER,{o},{o},{o}"), {"OUTSIDE": 3})
            for o in ("0", "OTHER", "_", "N/A", "其他")
        ),
        (rows("B-PER,I-PER,0,0,0"), {"OUTSIDE": 3}),
        (rows("B-PER,I-PER,-,-,-"), {"OUTSIDE": 3}),
        ("word,tag\n" + rows("B-PER,I-PER,,,").replace("\t", ","), {"OUTSIDE": 3}),
        *((rows(f"B{mark}PER,I{mark}PER,O"), {"RESPELT": 2}) for mark in "\u2013\u2014:. "),
        (rows("B-PER,I-PER,O", [f"zh-yue:{word}" for word in WORDS]), {"AFFIX": 3}),
        ("Mira Holt left\tB-PER I-PER O\n", {}),
        ("text_a\tlabel\nMira\x02Holt\x02left\tB-PER\x02I-PER\x02O\n", {}),
        ('"Mira"\t"B-PER"\n"Holt"\t"I-PER"\n', {}),
        ("a 1 Mira B-PER\na 2 Holt I-PER\na 3 left O\n", {}),
        ("1-1\t0-4\tMira\tB-PER\n1-2\t5-9\tHolt\tI-PER\n1-3\t10-14\tleft\tO\n", {}),
        ("Mira/NNP/B-PER Holt/NNP/I-PER 1/2/CD/O\n", {}),
        ("word,tag,predicted\nMira,B-PER,B-ORG\nHolt,I-PER,O\n", {"SECOND_COLUMN": 1}),
        ("word,gold,predicted\nMira,B-PER,B-ORG\nHolt,I-PER,I-ORG\n", {"SECOND_COLUMN": 2}),
        ("word,predicted\nMira,B-PER\nHolt,I-PER\n", {"PREDICTED_COLUMN": 2}),
        ("Mira B-X B-PER\nHolt I-X I-PER\n" + "a B-X O\n" * 5, {"SECOND_COLUMN": 7}),
        ("Mira B-NP B-PER\nHolt I-NP I-PER\n" + "a B-VP O\n" * 5, {"SECOND_COLUMN": 7}),
        ([{"text": "Mira Holt", "spans": [span(0, 9, score=0.9)]}], {"SCORED": 1}),
        ([{"text": "Mira Holt", "annotation": [span(0, 9)], "prediction": [span(0, 4)]}], {}),
    ],
)
def test_other_spellings_give_the_same_spans(opened, content, notices):
    assert opened(content) == (NAME, notices)


def test_the_place_of_a_character_in_its_word_is_removed(opened):
    assert opened("去0\tO\n北0\tB-LOC\n京1\tI-LOC\n") == ([["北京:LOC"]], {"AFFIX": 3})
    assert opened("B12\tB-X\nD3\tB-X\n")[0] == [["B12:X", "D3:X"]]


def test_a_rule_says_what_the_commonest_tag_means(opened):
    content = rows("PER,PER,W,W,W,W,W", [*WORDS, "for", "good"])
    assert opened(content)[1] == {"COMMONEST": 5}
    assert opened(content, relabelling=Relabelling.parse("W:O")) == (NAME, {})
    kept = opened(rows("N,N,OTHER"), relabelling=Relabelling.parse("OTHER:X"))
    assert kept == ([["Mira:N", "Holt:N", "has:OTHER"]], {})


@pytest.mark.parametrize(
    ("content", "notice", "rule"),
    [
        (rows("B-PER,B-PER,B-per"), "CASE", "per:PER"),
        (rows("B-PER,B-PER,B-ＰＥＲ."), "CASE", "ＰＥＲ.:PER"),
        (rows("B-1,O"), "NUMBER_AS_LABEL", "1:PER"),
        (rows("B-B-PER,O"), "TAG_AS_LABEL", "B-PER:PER"),
        ([{"text": "Mira", "spans": [span(0, 4, "U-PER")]}], "TAG_AS_LABEL", "U-PER:PER"),
    ],
)
def test_an_odd_label_is_counted_until_a_rule_names_it(opened, content, notice, rule):
    assert opened(content)[1] == {notice: 1}
    assert opened(content, relabelling=Relabelling.parse(rule))[1] == {}


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (rows("B-X,O,O,O", ["s1_t1", "s1_t2", "s1_t3", "s1_t4"]), "NOT_TEXT"),
        (rows("B-X,O,O,O", ["Mira/NNP", "has/VBZ", "just/RB", "left/VBN"]), "NOT_TEXT"),
        ([{"text": '<p class="note"><b>Mira</b></p>', "spans": [span(19, 23)]}], "NOT_TEXT"),
        (rows("B-X,I-X,O", ["Hol", "##t", "left"]), "PIECES"),
        ("a O\n\n" + "b O\n" * 2001, "ONE_SENTENCE"),
        ([{"text": "Miranda Holtby left it", "spans": [span(1, 3), span(9, 11)]}], "CUT_WORDS"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_may_be_meant_is_read_with_a_notice(opened, content, notice):
    assert notice in opened(content)[1]


@pytest.mark.parametrize(
    ("content", "message", "cure"),
    [
        ([{"text": "notes/a.txt", "spans": [span(0, 4)]}], "paths", {"token_column": "text"}),
        (
            [{"tokens": [*range(100, 109)], "tags": ["O"] * 9}],
            "numbers",
            {"token_column": "tokens"},
        ),
        ("".join(f"w{n}\tN\tlemma{n}\n" for n in range(99)), "no tags", {"tag_column": 1}),
        ("a fine film\tgood\na dull one\tbad\n", "whole texts", None),
        (
            [
                {
                    "text": "Mira Holt",
                    "spans": [
                        {"start": a, "end": a + 4, "entity": x}
                        for a, x in ((0, "Mira"), (5, "Holt"))
                    ],
                }
            ],
            "its own text",
            None,
        ),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_can_only_be_a_mistake_is_refused(opened, content, message, cure):
    with pytest.raises(UserError, match=message) as caught:
        opened(content)
    if cure:
        assert f"{next(iter(cure))}=" in str(caught.value)
        assert opened(content, **cure)[0]
