"""Spreadsheets, `word/tag` text and the names of CoNLL-U."""

import pytest

from tfmtmd import UserError

TWO = [["Oslo:LOC"], ["Edvard Munch:PER"]]
ROWS = "Oslo,B-LOC\nis,O\n,\nEdvard,B-PER\nMunch,I-PER\n"
IDS = "1,Oslo,B-LOC\n1,is,O\n2,Edvard,B-PER\n2,Munch,I-PER\n"


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        ROWS.replace("\n,\n", "\n\n\n"),
        ROWS.replace(",", ", "),
        ROWS.replace("\n", ",,\n"),
        "sep=;\n" + ROWS.replace(",", ";"),
        "token,label\n" + ROWS.replace("\n,\n", "\ntoken,label\n"),
        ",Token,NER tag,note\n" + "".join(f",{row},\n" for row in ROWS.splitlines()),
        'tag|word|note\nB-LOC|Oslo|"two\nlines"\nO|is\n\nB-PER|Edvard\nI-PER|Munch',
        "word,tag,note\n" + ROWS.replace("\n,\n", "\n,,checked\n"),
        IDS,
        IDS.replace(",", "\t"),
        "sentence_id,words,labels\n" + IDS.replace("\n1,", "\n,,\n1,"),
        "1,Oslo,B-LOC\n2,is,O\n1,Edvard,B-PER\n2,Munch,I-PER\n",
        ",sent,word,tag\n" + "".join(f"{n},{row}\n" for n, row in enumerate(IDS.splitlines())),
    ],
)
def test_sheets_as_they_are_saved(opened, content):
    assert opened(content) == (TWO, {})


@pytest.mark.parametrize("above", ["My labels,\n,\nword,tag\n", "Wort,Etikett\n"])
def test_rows_above_the_tokens_are_counted(opened, above):
    assert opened(above + ROWS) == (TWO, {"TITLE": 1})


def test_a_column_is_chosen_by_name_or_number(opened):
    content = "Wort\tPOS\tNER\nOslo\tNNP\tB-LOC\n"
    assert opened(content, token_column="wort")[0] == [["Oslo:LOC"]]
    assert opened(content, token_column="Wort", tag_column="pos")[0] == [["Oslo:NNP"]]
    assert opened("Oslo,NNP,B-LOC\n", tag_column=1)[0] == [["Oslo:NNP"]]
    with pytest.raises(UserError, match=r"'NRE'.*Choose from: Wort, POS, NER"):
        opened(content, token_column="Wort", tag_column="NRE")
    with pytest.raises(UserError, match="no header with 'ner'"):
        opened("Oslo B-LOC\n", tag_column="ner")


def test_what_a_spreadsheet_did_to_tokens_is_counted(opened):
    tokens = ["#NAME?", "1-Mar", "Mar-01", "1.23E+11", "May", "-", "3.5"]
    assert opened("".join(f"{token},O\n" for token in tokens))[1] == {"REWRITTEN": 4}
    assert opened("a,O\n" * 1001)[1] == {"ONE_SENTENCE": 1001}
    assert opened('""""\tB-X\nab\tO\n') == ([['"""":X']], {"QUOTED": 1})
    assert opened('""""\tB-X\nab\tO\n', format="csv") == ([['":X']], {})


def test_tokens_may_be_spaces_and_lone_quotes(opened):
    assert opened("word,tag\n甲,O\n ,B-X\n乙,O\n")[0] == [[" :X"]]
    assert opened('word\ttag\n"\tB-X\nso\tO\n"\tB-X\n')[0] == [['":X', '":X']]


@pytest.mark.parametrize(
    ("content", "mentions"),
    [
        ("1/2/CD ,/, //SYM\n", [["1/2:CD", ",:,", "/:SYM"]]),
        ("Edvard/PERSON Munch/PERSON left/O\n", [["Edvard Munch:PERSON"]]),
        ("今天,t 下雨,v\n", [["今天:t", "下雨:v"]]),
        ("a_b_O HeLa_B-cell_line\n", [["HeLa:cell_line"]]),
        ("Oslo|B-LOC\nis|O\n\nEdvard|B-PER\nMunch|I-PER\n", TWO),
        ("我们从前在/o 中国/ns 北京/ns 住过很久。/o\n", [["中国:ns", "北京:ns"]]),
    ],
)
def test_word_and_tag(opened, content, mentions):
    assert opened(content) == (mentions, {})


def test_peoples_daily_gives_parts_of_speech_or_words(opened):
    line = "19980101-01-001-001/m  [中央/n  电视台/n]nt  [/w  报道/v\n"
    assert opened(line) == ([["中央:n", "电视台:n", "[:w", "报道:v"]], {"COMPOUND": 1})
    assert opened(line, format="words")[0] == [["中央:word", "电视台:word", "[:word", "报道:word"]]


def test_conllu_has_named_columns_and_tags_in_misc(opened):
    content = "1\tOslo\t_\tPROPN\tNNP\t_\t0\troot\t_\tSpaceAfter=No|name=B-LOC\n"
    assert opened(content) == ([["Oslo:PROPN"]], {"TAGS_IN_MISC": 1})
    assert opened(content, tag_column="xpos") == ([["Oslo:NNP"]], {})
    assert opened(content, tag_column="name") == ([["Oslo:LOC"]], {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROWS + ",,O\n", "line 6: 3 cells where the other rows have 2"),
        (ROWS + '",O\nso,O\n",O\n', "line 6: a lone double quote"),
        (ROWS + '"so,O\n', "line 6: the quotes of this row do not pair up"),
        ("word,tag\n" + ROWS.replace("is,O", "is,"), r"line 3: column 2 \(tag\) is empty"),
        ("word,tag\n?,B-LOC\n?,I-LOC\n?,O\n", "question marks.*CSV UTF-8"),
        ("text,label\nA fine film,positive\n", "whole texts.*export JSON"),
        ("word,tag\n", "holds no sentences"),
        ("a/DT b/NN c/NN d/NN\ne/DT New York/NNP\n", "line 2: 'New' is not a word with its tag"),
        (
            b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml",
            "office document, but no workbook.*CSV",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(opened, content, message):
    with pytest.raises(UserError, match=message):
        opened(content)


def test_a_title_is_left_out_where_even_empty_cells_are_quoted(opened):
    sheet = '"Report";"";""\n"";"";""\n"Sentence";"Word";"Tag"\n"1";"In";"O"\n"";"Oslo";"B-LOC"\n'
    assert opened(sheet) == ([["Oslo:LOC"]], {"TITLE": 1})
