"""Files that are one detail away from a format, or from another reading."""

import pytest

from tfmtmd import UserError

ADA = [["Ada:PER"]]
TEXT = "Ada lives in Oslo"
SPAN = {"start": 0, "end": 3, "label": "PER"}
SPLIT = {"text": "张三在北京", "tokens": ["张三", "在", "北京"]}


@pytest.mark.parametrize(
    "content",
    [
        f"text,entity,split,ner_label\n{TEXT},Ada,train,PER\n",
        f"review_text,entity,label,review\n{TEXT},Ada,PER,good\n",
        'text,word_labels\nAda lives,"B-PER,O"\n',
        "sentence,tags\nAda lives,\"['B-PER', 'O']\"\n",
        f"text,spans\n{TEXT},\"{{'entities': [(0, 3, 'PER')]}}\"\n",
        "word,tag\n-DOCSTART-,O\nAda,B-PER\n",
        "## klue-1\t<Ada:PS> lives\nAda\tB-PER\nlives\tO\n",
        "TOKEN\tNE-COARSE-LIT\tMISC\n# language = en\nAda\tB-PER\t_\nlives\tO\t_\n",
        "0\tAda\tB-PER\tbn:1\tQ7\n1\tlives\tO\n2\there\tO\n",
        "Ada NNP x B-PER\nAda VB y O\nAda VB z O\n",
        "[[('Ada', 'NNP', 'B-PER'), ('lives', 'VBZ', 'O')]]",
        f'[{{"text": "{TEXT}", "entities": [(0, 3, "PER")]}}]',
        [{"text": "Ada lives", "tags": ["B-PER", "O"]}],
        [{"tokens": [["Ada", "lives"]], "ner_tags": [["B-PER", "O"]]}],
        [{"tokens": ["Ada", "lives"], "pos_tags": ["NNP", "VBZ"], "bio_tags": ["B-PER", "O"]}],
        [{"text": TEXT, "entities": {"start": [0], "end": [3], "label": ["PER"]}}],
        [{"text": TEXT, "entities": [SPAN], "relations": [{"from": 0, "to": 1, "type": "in"}]}],
        [{"text": TEXT, "entities": [SPAN | {"context": "Ada lives in", "head": "A"}]}],
        [{"text": TEXT, "ner.responses": [[SPAN]], "ner.suggestion": [SPAN | {"label": "ORG"}]}],
        [{"text": TEXT, "tokenized_text": TEXT.split(), "ner": [[0, 0, "PER"]]}],
    ],
    ids=lambda value: str(value)[:20],
)
def test_it_is_read_as_meant(opened, content):
    assert opened(content) == (ADA, {})


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("张三 名词\n在 介词\n\n" * 20, ["张三:名词", "在:介词"]),
        ("1\tBayern\tB-ORG\tB-LOC\n2\tmag\tO\tO\n3\tAda\tB-PER\tO\n", ["Bayern:ORG", "Ada:PER"]),
        (
            "<PER>Bo</PER> has <disease>flu</disease> at <EU>A&amp;B</EU>",
            ["Bo:PER", "flu:disease", "A&B:EU"],
        ),
        ("word,tag,text_id\nAda,B-PER,a\nBo,B-PER,b\n", ["Ada:PER"]),
        (
            "维生素 B-12 很 重要\n今天 下雨\n我 在 家\n",
            ["维生素:word", "B-12:word", "很:word", "重要:word"],
        ),
        ([{"text": "IBM grew", "spans": [[0, 3, "IBM", "company"]]}], ["IBM:company"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_its_first_sentence_is_read_as_meant(opened, content, wanted):
    assert opened(content)[0][0] == wanted


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (f"text,entity,entity_group,score\n{TEXT},Ada,PER,0.7\n", "SCORED"),
        (
            [{"text": "张三在读书", "entities": [{"start_idx": 0, "end_idx": 1, "type": "PER"}]}],
            "OPEN_ENDS",
        ),
        ("句子,开始,结束,类型\n张三在读书,0,1,PER\n", "OPEN_ENDS"),
    ],
)
def test_a_doubt_is_told(opened, content, notice):
    assert opened(content)[1] == {notice: 1}


@pytest.mark.parametrize(
    ("content", "message", "cure"),
    [
        (f"text,entity,kind,by\n{TEXT},Ada,PER,me\n", "labels in kind, by", {"tag_column": "kind"}),
        (f"text,person,place\n{TEXT},Ada,Oslo\n", "entities in several columns", None),
        (
            [SPLIT | {"spans": [SPAN | {"end": 1}]}],
            "tokens or characters",
            {"token_column": "tokens"},
        ),
        ("[张三]PER 在 [北京 大学]ORG 读书 。\n", "inline markup", None),
        ("右髋部\t21\t23\tBODY\n疼痛\t40\t41\tSIGN\n", "lacks their text", None),
        ("text,label\n马晓旭意外受伤让国奥警惕,体育\n", "whole texts", None),
        ("张三/在/北京/读书/。\n李四/去/了/上海/。\n", "a mark between them", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_it_is_refused(opened, content, message, cure):
    with pytest.raises(UserError, match=message):
        opened(content)
    if cure:
        assert opened(content, **cure)[0] in (ADA, [["张三:PER"]])


def test_a_wrong_format_is_to_be_dropped(opened):
    for content, format in ((b"PAR1\x15", "csv"), ("a,O", "parquet"), ("No markup", "inline")):
        with pytest.raises(UserError, match="Drop format="):
            opened(content, format=format)
