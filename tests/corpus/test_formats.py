import os
import subprocess
import sys

import pytest

from tfmtmd import UserError
from tfmtmd.corpus import formats
from tfmtmd.corpus.formats import read_file
from tfmtmd.text.spans import Sentence, split_by_position

CLEAN = "Oslo\tB-LOC\nis\tO\ncold\tO\n\nAsk\tO\nEdvard\tB-PER\nMunch\tI-PER\n\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, **options)

    return read


def summary(sentences):
    return [(s.text, [tuple(span) for span in s.spans]) for s in sentences]


def test_words_are_joined_by_spaces(read):
    sentences = read(CLEAN)
    assert summary(sentences) == [
        ("Oslo is cold", [(0, 4, "LOC")]),
        ("Ask Edvard Munch", [(4, 16, "PER")]),
    ]
    assert sentences[0].tokens == ((0, 4), (5, 7), (8, 12))


def test_characters_are_run_together(read):
    assert read("买 O\nX B-P\n1 I-P\n") == [Sentence("买X1", ((1, 3, "P"),))]


def test_chinese_words_are_run_together_but_not_latin_ones(read):
    (sentence,) = read("住在 O\nNew B-LOC\nYork I-LOC\n附近 O\n")
    assert (sentence.text, sentence.mentions()) == ("住在New York附近", ["New York"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("\n\n", "\n\n \n\t\n"),
        CLEAN.rstrip(),
        CLEAN.replace("\t", " "),
        CLEAN.replace("\t", "    "),
        CLEAN.replace("\t", "\t\t"),
        CLEAN.replace("\t", " ", 1),
        CLEAN.replace("\n", " \n"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace("\t", "\tNN\t"),
        CLEAN.replace("Ask", "\ufeffAsk"),
        "-DOCSTART- -X- O\n\n" + CLEAN.replace("\t", " NNP "),
        "# exported on Monday\n" + CLEAN,
        "###DOC:1\n\n" + CLEAN,
        "# exported on Monday\n" + CLEAN.replace("\t", " "),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(read, content):
    assert read(content) == read(CLEAN)


@pytest.mark.parametrize("gap", ["\t", " "])
def test_a_hash_can_be_a_token(read, gap):
    assert summary(read(f"#{gap}O\n雪{gap}O\n")) == [("#雪", [])]
    assert read(f"#oslo{gap}B-LOC\nrocks{gap}O\n")[0].mentions() == ["#oslo"]


@pytest.mark.parametrize("gap", ["\t", " "])
def test_numbered_rows_have_comments_and_tags_in_the_middle(read, gap):
    rows = "1\tto\tO\t-\n2\tOslo\tB-LOC\t-\n".replace("\t", gap)
    assert summary(read(f"# sent_id = 1\n{rows}")) == [("to Oslo", [(3, 7, "LOC")])]


def test_conllu_gives_parts_of_speech_or_words(read):
    rows = [("1-2", "del", "_"), ("1", "de", "ADP"), ("2", "el", "DET"), ("2.1", "x", "X")]
    content = "# text = del\n" + "".join(f"{i}\t{w}\t_\t{p}" + "\t_" * 6 + "\n" for i, w, p in rows)
    assert summary(read(content)) == [("de el", [(0, 2, "ADP"), (3, 5, "DET")])]
    assert read(content, format="words") == [Sentence.from_words(["de", "el"])]


def test_columns_can_be_chosen(read):
    (sentence,) = read("NNP Oslo B-LOC\nVBZ is O\n", token_column=1, tag_column=0)
    assert summary([sentence]) == [("Oslo is", [(0, 4, "NNP"), (5, 7, "VBZ")])]


@pytest.mark.parametrize(
    ("content", "token"),
    [
        ("甲\tO\n \tB-X\n乙\tO\n", " "),
        ("甲 O\n  B-X\n乙 O\n", " "),
        ("甲 O\n\u3000 B-X\n乙 O\n", "\u3000"),
        ("甲 O\n\x85 B-X\n乙 O\n", "\x85"),
        ("to\tO\nNew York\tB-X\n", "New York"),
    ],
)
def test_white_space_in_a_token_is_kept(read, content, token):
    (sentence,) = read(content)
    assert sentence.mentions() == [token]


def test_gbk_is_refused_until_it_is_named(read):
    content = "a\tO\n中国\tB-LOC\n".encode("gbk")
    with pytest.raises(UserError, match=r"data.txt, line 2: not valid utf-8.*encoding="):
        read(content)
    assert read(content, encoding="gbk")[0].mentions() == ["中国"]


def test_utf8_is_read_in_the_c_locale_and_without_tensorflow(tmp_path):
    (tmp_path / "data").write_bytes("中\tB-LOC\n".encode())
    code = (
        "import sys; from tfmtmd.corpus.formats import read_file;"
        "print(ord(read_file(sys.argv[1])[0].text), 'tensorflow' in sys.modules)"
    )
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "data"], env=env)
    assert output.split() == [b"20013", b"False"]


def test_repairs_are_counted(read, caplog):
    (sentence,) = read("甲 B-PER\n乙 I-LOC\n丙 I-LOC\n")
    assert sentence.spans == ((0, 1, "PER"), (1, 3, "LOC"))
    assert "1 span(s) break the BIO scheme, the first on line 2" in caplog.text


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("今天  下雨\r\n\r\n我 不\u3000去\t了 \n", [["今天", "下雨"], ["我", "不", "去", "了"]]),
        ("今天\t下雨\n明天\t晴\n", [["今天", "下雨"], ["明天", "晴"]]),
        ("今天 下雨\n明天 晴\n", [["今天", "下雨"], ["明天", "晴"]]),
        (
            "# 话题 # 维生素 B\n好 的\n是 啊 好\n",
            [["#", "话题", "#", "维生素", "B"], ["好", "的"], ["是", "啊", "好"]],
        ),
        ("今 B\n天 E\n好 S\n", [["今天", "好"]]),
    ],
)
def test_segmentations_are_recognised(read, content, words):
    assert read(content) == [Sentence.from_words(sentence) for sentence in words]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("is\tO", "is"), "line 2: 'is' has 1 column"),
        (CLEAN.replace("\t", " ").replace("is O", "is"), "line 2: 'is' has 1 column"),
        ("a\tO\nb\n", "line 2"),
        ("a O\nb\n", "line 2"),
        (CLEAN.replace("is\tO", "New York"), "line 2"),
        (CLEAN.replace("is\tO", "\tO"), "line 2: column 1 is empty"),
        (CLEAN.replace("is\tO", "is\t0"), "line 2: '0' is not a BIO tag"),
        (CLEAN.replace("I-PER", "I-"), "line 7: 'I-' is not a BIO tag"),
        (CLEAN.encode("utf-16-le"), "line 1: a NUL character"),
        ("我 1\n爱 0\n", "numbers for tags"),
        ("O\twhat\nB-LOC\tOslo\n", "tags in column 1.*token_column="),
        ("我 爱\tO O B-LOC O\n", "2 token.*several tags in one cell"),
        ("John_NNP went_VBD\n,/, ./.\n", "is not a word with its tag"),
        (
            "今天下雨了我不想出去\n明天天气好 我们去公园\n后天怎么样还不知道\n",
            "nothing is labelled",
        ),
        ("", "holds no sentences"),
        ("今天下雨\n我不去了\n", "nothing is labelled"),
        ("<doc>\n<s>a</s>\n</doc>\n", "looks like XML"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_a_missing_file_and_an_unknown_encoding_are_named(read, tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*absent: No such file"):
        read_file(tmp_path / "absent")
    with pytest.raises(UserError, match="Unknown encoding 'gkb'"):
        read(CLEAN, encoding="gkb")


@pytest.mark.parametrize(
    ("size", "shares", "sizes"),
    [(100, (8, 1, 1), [80, 10, 10]), (5, (9, 1), [4, 1]), (1, (9, 1), [1, 0]), (9, (1, 0), [9, 0])],
)
def test_a_split_loses_nothing_and_keeps_the_order(size, shares, sizes):
    parts = split_by_position(range(size), shares)
    assert list(map(len, parts)) == sizes
    assert [item for part in parts for item in part] == list(range(size))


def test_hashtags_with_plain_tags_are_tokens(read):
    assert read("#nlp HT\n#ai HT\nis VBZ\nfun JJ\n")[0].text == "#nlp #ai is fun"


@pytest.mark.parametrize("ids", [(1, 2, 1, 2, 1, 3), (1, 2, 3, 4, 5, 6)])
def test_irregular_row_numbers_are_still_not_tokens(read, ids):
    content = ("{}\tto\tO\n{}\tOslo\tB-LOC\n\n" * 3).format(*ids)
    assert [sentence.text for sentence in read(content)] == ["to Oslo"] * 3


def test_a_character_file_with_some_words_gains_no_spaces(read):
    rows = "".join(f"{token} O\n" for token in ["他", "买", "iPhone", "于", *"08年……"])
    assert read(rows)[0].text == "他买iPhone于08年……"


def test_a_new_format_is_a_line_in_the_table(tmp_path, monkeypatch):
    def parse(file):
        return [Sentence.from_words(line.split("~")) for line in file.lines if line]

    reader = formats.Reader(parse, matches=lambda file: "~" in file.sample[0])
    monkeypatch.setitem(formats.READERS, "tildes", reader)
    (tmp_path / "data").write_text("下雨~了\n", "utf-8")
    for format in (None, "tildes"):
        (sentence,) = read_file(tmp_path / "data", format=format)
        assert sentence.mentions() == ["下雨", "了"]
