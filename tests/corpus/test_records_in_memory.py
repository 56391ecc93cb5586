"""Dicts in memory are read as the lines of a JSON Lines file are."""

import copy
import json
import types

import numpy as np
import pytest

from tfmtmd import UserError
from tfmtmd.corpus import formats
from tfmtmd.corpus.diagnostics import ReaderOptions
from tfmtmd.corpus.relabelling import Relabelling

TEXT = "Ask Edvard Munch in Oslo"
SPANS = {"text": TEXT, "spans": [[20, 24, "LOC"]]}
TAGS = {"tokens": ["in", "Oslo"], "tags": ["O", "B-LOC"]}
NUMBERS = {"tokens": ["in", "Oslo"], "ner_tags": [0, 1]}
NAMES = Relabelling.parse("0:O,1:B-LOC")


def read(records, **options):
    return formats.read_records(records, ReaderOptions(**options), "train")


@pytest.mark.parametrize(
    ("records", "options"),
    [
        ([SPANS, {"text": TEXT}, {"text": TEXT, "spans": [[3, 16, "PER"], [4, 10, "X"]]}], {}),
        ([{"text": TEXT, "label": [{"start": 0, "end": 3, "label": "?"}]}, {"text": TEXT}], {}),
        ([{"body": TEXT, "mine": SPANS["spans"]}], {"token_column": "body", "tag_column": "mine"}),
        ([TAGS, {"tokens": ["a", "b", "c"], "tags": ["I-PER", "O", "?"]}], {}),
        ([TAGS], {"format": "words"}),
        ([NUMBERS], {"relabelling": NAMES}),
    ],
)
def test_dicts_equal_the_lines_of_a_file(tmp_path, records, options):
    (tmp_path / "a").write_text("\n".join(map(json.dumps, records)))
    wanted, of_file = formats.read(tmp_path / "a", ReaderOptions(**options))
    before = copy.deepcopy(records)
    sentences, diagnostics = read(records, **options)
    assert sentences == wanted
    assert {sentence.line for sentence in sentences} == {0}
    assert diagnostics.notices == {
        notice: (times, f"example {int(first.split()[1]) - 1}")
        for notice, (times, first) in of_file.notices.items()
    }
    assert records == before


def test_tuples_are_lists_and_numpy_integers_are_integers():
    record = {"text": TEXT, "spans": ((np.int64(20), np.int32(24), np.str_("LOC")),), 1: {2}}
    assert read([types.MappingProxyType(record)])[0] == read([SPANS])[0]
    for tags in (np.arange(2), (np.int8(0), np.uint64(1))):
        assert (
            read([{"tokens": ("in", "Oslo"), "tags": tags}], relabelling=NAMES)[0]
            == read([TAGS])[0]
        )


@pytest.mark.parametrize(
    ("span", "format", "mention"),
    [
        ((3, 7, "LOC"), None, "slo!"),
        ((3, 7, "LOC"), "doccano", "Oslo"),
        ({"start": 3, "end": 7, "label": "LOC", "text": "Oslo"}, None, "Oslo"),
    ],
)
def test_offsets_count_code_points_unless_told_otherwise(span, format, mention):
    sentences, _ = read([{"id": 1, "text": "😀 Oslo!", "label": [span]}] * 9, format=format)
    assert sentences[0].mentions() == [mention]


def test_a_warning_names_the_example():
    _, diagnostics = read([SPANS, {"text": TEXT}])
    assert diagnostics.warnings() == [
        "train: 1 text(s) have not been annotated, the first in example 1; left out."
    ]


def cyclic():
    record = dict(SPANS)
    record["self"] = record
    return record


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        (SPANS, TEXT, "is not a dict"),
        (SPANS, cyclic(), "nested over 100 deep"),
        (SPANS, {"text": b"Oslo", "spans": []}, "is not a text"),
        (SPANS, {"text": TEXT, "spans": [(4, 99, "PER")]}, "ends at 99"),
        (SPANS, {"text": TEXT, "spans": [(4, "PER")]}, "is not a span"),
        (TAGS, {"tokens": ["a"], "tags": ["O", "O"]}, "1 token"),
        (TAGS, {"tokens": ["a"], "tags": [" "]}, "is empty"),
        (TAGS, {"tokens": ["a"], "tags": ["LOC"]}, "is not a BIO tag"),
        (NUMBERS, {"tokens": ["a"], "ner_tags": [7]}, "the tag 7 has no name"),
    ],
)
def test_an_error_names_the_example_by_its_index(good, bad, message):
    with pytest.raises(UserError, match=f"^train, example 3: .*{message}"):
        read([good] * 3 + [bad], relabelling=NAMES)


def test_no_examples_and_a_format_of_files_are_refused():
    with pytest.raises(UserError, match="train holds no sentences"):
        read([])
    with pytest.raises(UserError, match="Unknown format of train 'csv'"):
        read([SPANS], format="csv")
