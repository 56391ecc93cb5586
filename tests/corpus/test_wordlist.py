import importlib.util

import pytest

from tfmtmd import UserError
from tfmtmd.corpus.wordlist import Entry, read_word_list


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "words").write_bytes(content.encode(encoding))
        return read_word_list(str(tmp_path / "words"))

    return read


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        (
            "云计算 5\n北京 20 ns\n台中\n凯特 nr\nMate X\nMate X 手机 3\n",
            [
                ("云计算", 5),
                ("北京", 20, "ns"),
                ("台中",),
                ("凯特", None, "nr"),
                ("Mate X",),
                ("Mate X 手机", 3),
            ],
        ),
        (
            "New York\nApollo 11\nOslo\niPhone SE\n",
            [("New York",), ("Apollo 11",), ("Oslo",), ("iPhone SE",)],
        ),
        ("Oslo\t1\xa0200\nRome\t1,200\n", [("Oslo", 1200), ("Rome", 1200)]),
        ("New York LOC\nAda  PER\n", [("New York", None, "LOC"), ("Ada", None, "PER")]),
        ("the 1.5e3\nNew York 7 city\n42 3\n", [("the", 1500), ("New York", 7, "city"), ("42", 3)]),
        (
            "Apollo 11\t\tcraft\nT cell\tcell type\n#\t3\t\n",
            [("Apollo 11", None, "craft"), ("T cell", None, "cell type"), ("#", 3)],
        ),
    ],
)
def test_fields_are_told_from_the_words_of_a_phrase(read, content, wanted):
    assert read(content) == [Entry(*entry) for entry in wanted]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_way_a_list_was_saved_changes_nothing(read, encoding):
    assert read("北京\u30003 ns \r\n\r\n 上海", encoding) == read("北京 3 ns\n上海\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "is empty"),
        ("word\tfrequency\tclass\n", "is empty"),
        ("a\t-3\n", "frequency of 0 or more"),
        ("Oslo\t7\nNew York\t1,20\n", "line 2.*plain digits"),
        ("a\t1\n\t3\n", "line 2: the phrase is empty"),
    ],
)
def test_what_is_no_word_list_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


def test_another_encoding_is_refused(read):
    with pytest.raises(UserError, match=r"line 2: not valid utf-8. Save it as UTF-8\.$"):
        read("a\n中国\n", "gbk")


def test_jieba_names_the_list_of_that_package(monkeypatch):
    entries = read_word_list("jieba")
    assert len(entries) > 300_000
    assert all(entry.frequency and entry.word_class for entry in entries)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UserError, match="pip install jieba"):
        read_word_list("jieba")
