"""WebAnno, PubTator, inline markup, sheets of texts, workbooks, Parquet and spaCy's files."""

import datetime
import io
import json
import sys

import pyarrow.parquet
import pytest

from tests.corpus import writers
from tfmtmd import UserError
from tfmtmd.text.spans import Sentence, Span

WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=a.b.POS|PosValue
#T_SP=a.b.NamedEntity|identifier|value
#T_RL=a.b.Dependency|type|BT_a.b.POS

#Text=😀 Oslo\\_Nord
#Text=Bank
1-1\t10-12\t😀\tSYM\t_\t_\t_\t_\t
1-2\t13-22\tOslo\\_Nord\tNNP\t*[1]\tORG[1]\t_\t_\t
1-2.1\t13-17\tOslo\t_\t*[1]|*\tORG[1]|LOC\t_\t_\t
1-3\t23-27\tBank\tNNP\t*[1]|*[2]\tORG[1]|*[2]\tdep\t1-2\t
"""
TWO = [["林小雨:PER", "苏州:LOC"], []]
FIRST, SECOND = "林小雨昨天去了苏州。", "今天下雨。"


def test_webanno_has_stacked_spans_parts_of_tokens_and_several_layers(opened):
    assert opened(WEBANNO) == ([["Oslo_Nord\nBank:ORG"]], {"OVERLAP": 1, "NOT_A_SPAN": 1})
    assert opened(WEBANNO, depth=2)[0] == [["Oslo:LOC"]]
    assert opened(WEBANNO, tag_column="POS.PosValue")[0] == [
        ["😀:SYM", "Oslo_Nord:NNP", "Bank:NNP"]
    ]


def test_webanno_is_refused_where_its_column_is_open_or_a_token_was_edited(opened):
    bare = WEBANNO[WEBANNO.index("1-1") :]
    with pytest.raises(UserError, match=r"labels in column 4, column 6, .*tag_column="):
        opened(bare)
    assert opened(bare, tag_column=5)[0] == [["Oslo_Nord Bank:ORG"]]
    with pytest.raises(UserError, match="line 11: 'Banks' does not fit the offsets 23-27"):
        opened(WEBANNO.replace("\tBank", "\tBanks"))


def test_pubtator_leaves_out_relations_and_checks_its_quotes(opened):
    article = "7|t|On flu\n7|a|Tea helps.\n7\t3\t6\tflu\tDisease\tD1\n7\t7\t10\tTea\tChemical\n"
    assert opened(f"{article}7\tCID\tC1\tD1\n") == (
        [["flu:Disease"], ["Tea:Chemical"]],
        {"NOT_A_SPAN": 1},
    )
    assert len(opened(f"{article}\n{article}")[0]) == 4
    with pytest.raises(UserError, match=r"line 4: .*'Rum'"):
        opened(article.replace("\tTea", "\tRum"))
    with pytest.raises(UserError, match=r"line 5: .* is not a line of PubTator's"):
        opened(f"{article}8\t0\t2\tOn\tX\n")


@pytest.mark.parametrize(
    "span", ["<START:ORG> A & B <END>", '<ENAMEX TYPE="ORG">A &amp; B</ENAMEX>', "<ORG>A & B</ORG>"]
)
def test_inline_markup(opened, span):
    assert opened(f"Ask {span} now\nNo names\n") == ([["A & B:ORG"], []], {})


def test_inline_markup_is_whole_flat_and_confirmed(opened):
    assert opened("[@Ada#PER*] saw [$Oslo#LOC*]\n") == ([["Ada:PER"]], {"UNKNOWN": 1})
    for broken in ("In {{ORG:the {{LOC:Oslo}} bank}}", "In <LOC>Oslo</LOC> and <LOC>Rome"):
        with pytest.raises(UserError, match=r"line 1: .* broken, or nested"):
            opened(broken)


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["句子", "实体", "类型"],
            [FIRST, "林小雨", "PER"],
            [FIRST, "苏州", "LOC"],
            [SECOND, "", ""],
        ],
        [["甲", "乙", "丙"], ["PER", "林小雨", FIRST], ["LOC", "苏州", ""], ["", "", SECOND]],
        [[FIRST, "林小雨", "PER"], [FIRST, "苏州", "LOC"], [SECOND, "", "O"]],
        [
            ["text", "start", "end", "label"],
            [FIRST, 0, 3, "PER"],
            [FIRST, 7.0, 9.0, "LOC"],
            [SECOND],
        ],
        [["Text", "SPANS"], [FIRST, "[(0, 3, 'PER'), (7, 9, 'LOC')]"], [SECOND, "[]"]],
    ],
)
def test_a_sheet_with_a_text_in_each_row(opened, rows):
    for content in (*(writers.as_csv(rows, mark) for mark in ",;\t"), writers.workbook(rows)):
        assert opened(content, offsets="exclusive") == (TWO, {})
    assert opened("Names,,\n\n" + writers.as_csv(rows))[0] == TWO


def test_tokens_beside_their_sentence_are_no_entities(opened):
    rows = [["sentence", "word", "tag"], ["Ask Ada", "Ask", "VB"], ["Ask Ada", "Ada", "NNP"]]
    assert opened(writers.as_csv(rows))[0] == [["Ask:VB", "Ada:NNP"]]
    assert opened("asking\ting\tVBG\nnames\tes\tNNS\n")[0] == [["asking:VBG", "names:NNS"]]


def test_numpy_puts_no_commas_in_a_list(opened):
    rows = [["tokens", "ner_tags"], ["['in' 'New'\n 'York']", "['O' 'B-LOC' 'I-LOC']"]]
    assert opened(writers.as_csv(rows)) == ([["New York:LOC"]], {})


def test_a_row_that_is_half_a_span_is_refused(opened):
    rows = [["text", "entity", "label"], [FIRST, "苏州", "LOC"], [FIRST, "林小雨", ""]]
    with pytest.raises(UserError, match="line 3: the row is no whole span"):
        opened(writers.as_csv(rows))


def test_a_workbook_gives_its_largest_sheet_and_tells_of_dates(opened, caplog):
    rows = [["word", "tag"], [1984, "B-YEAR"], ['"', "B-Q"], [datetime.date(2020, 1, 3), "O"]]
    assert opened(writers.workbook([["a note"]], rows, []))[0] == [["1984:YEAR", '":Q']]
    assert "only the largest sheet, 'Sheet1', is read, not 'Sheet'" in caplog.text
    assert "1 row(s) have a date, the first on line 4" in caplog.text


@pytest.mark.parametrize("wrap", [lambda f: {"_type": "List", "feature": f}, lambda f: [f], None])
def test_parquet_names_its_numbers_where_it_can(opened, wrap):
    table = pyarrow.table({"tokens": [["in", "Oslo", "or"]], "ner_tags": [[0, 1, -1]]})
    if wrap:
        features = {"ner_tags": wrap({"_type": "ClassLabel", "names": ["O", "S-LOC"]})}
        table = table.replace_schema_metadata(
            {"huggingface": json.dumps({"info": {"features": features}})}
        )
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    if wrap:
        assert opened(file.getvalue()) == ([["Oslo:LOC"]], {"UNKNOWN": 1})
    else:
        with pytest.raises(UserError, match="numbers for tags"):
            opened(file.getvalue())


def test_spacy_has_missing_tags_and_span_groups(opened):
    import spacy.tokens

    docs = [spacy.blank("en")("Ask Ada in Oslo") for _ in range(3)]
    docs[0].set_ents([docs[0].char_span(4, 7, "PER")], missing=[docs[0][3:]])
    docs[1].spans["sc"] = [docs[1].char_span(11, 15, "LOC")]
    both, grouped = (spacy.tokens.DocBin(docs=own).to_bytes() for own in (docs, docs[1:]))
    assert opened(both) == ([["Ada:PER"]], {"UNKNOWN": 1, "UNANNOTATED": 2})
    assert opened(both, tag_column="sc")[0] == opened(grouped)[0] == [["Oslo:LOC"]]


def test_spacy_is_asked_for(opened, monkeypatch):
    data = writers.docbin([Sentence("Oslo", (Span(0, 4, "LOC"),))])
    monkeypatch.setitem(sys.modules, "spacy.tokens", None)
    with pytest.raises(UserError, match="pip install spacy"):
        opened(data)


def test_python_is_never_run(opened):
    with pytest.raises(UserError, match=r"never run.*json\.dump"):
        opened('DATA = [("Oslo", {"entities": [(0, len("Oslo"), "LOC")]})]')
