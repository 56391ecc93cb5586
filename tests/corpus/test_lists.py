"""A dictionary and a word list mean the same however their table is spelt."""

import json

import pytest

from tests.corpus import writers
from tests.corpus.conftest import CASES
from tfmtmd import UserError
from tfmtmd.corpus.wordlist import read_word_list
from tfmtmd.dictionary.entries import read_entries
from tfmtmd.text.tagset import Tagset

NER = {"ner": [Tagset(("LOC", "ORG"))]}
BOTH = NER | {"seg": [Tagset(("word",), tiles=True)]}
CHINESE, ENGLISH = (
    [("绿叶公司", "ORG"), ("青石镇", "LOC")],
    [("Leaf Ltd", "ORG"), ("New Stone", "LOC")],
)


def each_line(line, above=""):
    return lambda pairs: above + "".join(line.format(*pair) + "\n" for pair in pairs)


SPELLINGS = {
    **{
        mark: each_line(f"{{}}{mark}{{}}")
        for mark in ["\t", " ", *",;|/:=，；：", ", ", ": ", " - ", " => "]
    },
    "brackets": each_line("{} ({})"),
    "quoted": each_line('"{}","{}",'),
    "label first": each_line("{1}\t{0}"),
    "label and colon first": each_line("{1}: {0}"),
    "long names": each_line("{},{}", "Company Name,Entity Type\n"),
    "pairs": json.dumps,
    "pairs in python": repr,
    "wrapped": lambda pairs: json.dumps(
        {"patterns": [{"label": b, "pattern": a} for a, b in pairs]}
    ),
    "numbered": lambda pairs: "".join(f"{n},{a},{b}\n" for n, (a, b) in enumerate(pairs, 1)),
    "notes": each_line("{},{},a note"),
    "header": each_line("{}\t{}", "Phrase\tLabel\n"),
    "header with spaces": each_line("{} {}", "word type\n"),
    "other order": each_line("x;{1};{0}", "My list;;\n;;\n备注;类型;名称\n"),
    "title": each_line("{},{}", "My list\n"),
    "comments": each_line("{}\t{}\n// checked", "# Names, from Monday\n"),
    "patterns": lambda pairs: "".join(
        json.dumps({"label": b, "pattern": a}) + "\n" for a, b in pairs
    ),
    "token patterns": lambda pairs: json.dumps(
        [{"label": b, "pattern": [{"ORTH": word} for word in a.split()]} for a, b in pairs]
    ),
    "by label": lambda pairs: json.dumps({b: [a] for a, b in pairs}, indent=1),
    "by phrase": lambda pairs: json.dumps(dict(pairs)),
    "xlsx": lambda pairs: writers.workbook([["Names"], [], ["name", "type"], *pairs]),
    "xlsx without a header": writers.workbook,
}


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "list").write_bytes(writers.as_bytes(content))
        return str(tmp_path / "list")

    return write


def dictionary(path, tagsets=BOTH):
    return [(entry.phrase, entry.label) for entry in read_entries(path, tagsets)]


def classes(path):
    return [(entry.word, entry.word_class) for entry in read_word_list(path)]


@pytest.mark.parametrize("pairs", [CHINESE, ENGLISH])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_phrases_with_labels(write, spelling, pairs):
    path = write(SPELLINGS[spelling](pairs))
    assert dictionary(path) == dictionary(path, NER) == classes(path) == pairs


@pytest.mark.parametrize("path", sorted((CASES / "lists").iterdir()), ids=lambda path: path.name)
def test_each_case_gives_its_two_entries(path):
    if "count" in path.name:
        assert read_word_list(str(path)) == [("绿叶公司", 120, ""), ("青石镇", 45, "")]
    else:
        assert dictionary(path) == classes(str(path)) == CHINESE


@pytest.mark.parametrize(
    "content",
    [
        "云计算 1200 n\n青石镇 45 ns\n",
        "云计算 n 1,200\n青石镇 ns ４５\n",
        "云计算,1200,n\n青石镇,45,ns\n",
        "1200\t云计算\tn\n45\t青石镇\tns\n",
        "Wort\tZahl\tArt\n云计算\t1200\tn\n青石镇\t45\tns\n",
        "云计算 1200 n\n青石镇\t45\tns\n",
        "云计算/n:1200\n青石镇/ns:45\n",
    ],
)
def test_counts_and_parts_of_speech_serve_only_a_word_list(write, caplog, content):
    assert read_word_list(write(content)) == [("云计算", 1200, "n"), ("青石镇", 45, "ns")]
    assert dictionary(
        write(
            content.replace("n 1,200", "1200 n")
            .replace("ns ４５", "45 ns")
            .replace("/n:1200", "/n")
            .replace("/ns:45", ":45")
        )
    ) == [("云计算", "word"), ("青石镇", "word")]
    assert "frequency, which is left out" in caplog.text
    assert "part of speech, which is left out" in caplog.text


@pytest.mark.parametrize(
    "phrases",
    [
        ["Smith, John", "Doe, Jane"],
        ["AC/DC", "km/h", "Oslo", "Rome"],
        ["#话题#", "C#", "s"],
        ["你好，世界", "一不做，二不休"],
        ["word count", "New York", "Windows 10 Pro"],
        ["1,000", "12:30", "7 Eleven"],
        ["云计算", "Mate X", "歼-20", "世界卫生组织(WHO)"],
        ["United Nations (UN)", "European Union (EU)"],
    ],
)
def test_a_phrase_keeps_its_own_marks(write, phrases):
    path = write("\n".join(phrases))
    assert (
        [phrase for phrase, _ in dictionary(path)] == [word for word, _ in classes(path)] == phrases
    )


def test_a_first_line_that_may_be_an_entry_is_kept_with_a_warning(write, caplog):
    path = write("Mate X\n绿叶公司\tORG\n青石镇\tLOC\n")
    assert dictionary(path) == [("Mate X", "word"), *CHINESE]
    assert "may be a title" in caplog.text
    assert dictionary(path, NER) == CHINESE
    assert dictionary(write("词语\n云计算\n")) == [("云计算", "word")]


def test_several_tagged_words_of_lac_serve_only_a_word_list(write):
    path = write("春天/SEASON\n花/n 开/v\n")
    assert classes(path) == [("春天", "SEASON"), ("花", "n"), ("开", "v")]
    with pytest.raises(UserError, match="line 2: several tagged words"):
        dictionary(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"label": "ORG", "pattern": [{"POS": "NOUN"}]}', "is not a phrase"),
        ("北京\n上海\n长安\n洛阳,3\n", "line 4: .* seems to end in a field"),
        ("北京、上海、天津", "several phrases"),
        ("[LOC]\nOslo\n", "heads a section"),
        ('name,type,note\nOslo,LOC,"two\nlines"\n', "line 2: .* opens a quote"),
        (b"PAR1\x15\x04", "a Parquet file"),
    ],
)
def test_what_is_no_list_is_refused(write, content, message):
    for read in (dictionary, classes):
        with pytest.raises(UserError, match=message):
            read(write(content))
