"""What a dictionary's lines mean, and which are refused."""

import dataclasses
import gzip
import logging
import re

import pytest

from tests.conftest import ROOT
from tfmtmd import Tagger, UserError
from tfmtmd.dictionary.entries import read_entries
from tfmtmd.dictionary.tables import read_dictionary
from tfmtmd.model.config import Source
from tfmtmd.model.stored import opened
from tfmtmd.text.tagset import Tagset

RUN = ROOT / "tests/stored/v2_char/run"
TAGSETS = {
    "seg": [Tagset(("word",), tiles=True)],
    "ner": [Tagset(("LOC", "PER"))],
    "geo": [Tagset(("LOC",))],
}
TEXT = (
    'Mate X\n\n北京\tLOC\n李白\tner:PER\t-1.5\n#话题#\t\t+2\niPhone 15\t\n"5"" disk"\t"geo:O"\t\t\n'
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "names.tsv"


@pytest.fixture
def read(path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tfmtmd"), "propagate", True)
    caplog.set_level(logging.INFO, "tfmtmd")

    def read(text, **changes):
        path.write_text(text, "utf-8")
        with opened(RUN) as model:
            config = dataclasses.replace(model.config, **changes)
        return read_dictionary(path, config)

    return read


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        gzip.compress(TEXT.encode(), mtime=0),
    ],
    ids=["plain", "windows", "utf-16", "gzip"],
)
def test_each_line_is_an_entry_for_every_task_that_it_names(path, data):
    path.write_bytes(data)
    assert read_entries(path, TAGSETS) == [
        (1, "Mate X", "seg", "word", None),
        (3, "北京", "ner", "LOC", None),
        (3, "北京", "geo", "LOC", None),
        (4, "李白", "ner", "PER", -1.5),
        (5, "#话题#", "seg", "word", 2),
        (6, "iPhone 15", "seg", "word", None),
        (7, '5" disk', "geo", "O", None),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("北京\tLOCC", "Unknown label 'LOCC'. Did you mean 'LOC'?"),
        ("北京\tnerr:LOC", "Unknown task 'nerr'"),
        ("北京\tgeo:PER", "Unknown geo label 'PER'"),
        ("北京\tseg:O", "Unknown seg label 'O'"),
        ("北京\tLOC\t2053", "a weight is a number from -50 to 50"),
        ("北京\tLOC\t1,5", "a weight is a number"),
        ("北京\tO\t2", "O takes no weight"),
        ("\tLOC", "the phrase is empty"),
        ("Mate X\t\t2", "Remove the weight to force it"),
        ('"New\nYork"\tLOC', "Keep a phrase on one line"),
        ("长" * 201, "the limit is 200"),
        *((line, "Put a tab before") for line in ("iPhone 15", "C++ nz", "Jackie O", "I/O")),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_refused_with_its_number(path, line, message):
    path.write_text(f"1,000\n{line}\nOslo\nRome\n", "utf-8")
    with pytest.raises(UserError, match=rf"names.tsv, line 2: .*{re.escape(message)}"):
        read_entries(path, TAGSETS)


def test_a_label_is_needed_unless_there_is_a_segmentation_or_no_choice(path):
    path.write_text("Oslo")
    assert read_entries(path, {"geo": TAGSETS["geo"]}) == [(1, "Oslo", "geo", "LOC", None)]
    with pytest.raises(UserError, match=r"line 1: no label.*LOC, PER, O"):
        read_entries(path, {"ner": TAGSETS["ner"]})


@pytest.mark.parametrize(("data", "message"), [(b"\n", "is empty"), (b"\xd6\xd0", "not valid")])
def test_a_bad_dictionary_is_not_blamed_on_the_model(path, data, message):
    path.write_bytes(data)
    with pytest.raises(UserError, match=f"names.tsv.* {message}"):
        Tagger.load(RUN, dictionary=path)


def test_the_first_of_equal_phrases_holds_and_the_others_are_counted(read, caplog):
    dictionary = read("Ab\nＡＢ\nab\t\t2\nab\tLOC\t1\nab\tLOC\t2\nab\tO\na1\na2\n")
    assert dictionary.counts == {"seg": (3, 0), "ner": (0, 1)}
    assert dictionary.heads["ner"].weights.tolist() == [[0], [1]]
    assert "1 entries repeat an earlier one" in caplog.text
    assert "3 entries contradict an earlier one, as line 3 does line 1" in caplog.text


def test_a_crf_goes_without_the_labels_that_only_another_of_its_task_has(read, caplog):
    sources = tuple(Source(name, "ner", name, name) for name in "ab")
    heads = {"a": Tagset(("LOC",)), "b": Tagset(("LOC", "PER"))}
    dictionary = read("李白\tPER\n", sources=sources, heads=heads)
    assert dictionary.heads["a"].forced is None
    assert dictionary.heads["b"].forced is not None
    assert "the CRF a has no label PER, and goes without 1 entries" in caplog.text
