"""How a file's offsets count, as its quotes or its words show."""

import pytest

from tfmtmd import UserError

TEXT = "Mira Holt left Bergen today"
NAMES = [["Mira Holt:PER", "Bergen:LOC"]]
HINDI = "मैं कल दिल्ली में था"


def record(shift=(0, 0), key=None, quotes=("Mira Holt", "Bergen")):
    spans = [
        {"start": a + shift[0], "end": b + shift[1], "type": label} | ({key: quote} if key else {})
        for (a, b, label), quote in zip([(0, 9, "PER"), (15, 21, "LOC")], quotes, strict=True)
    ]
    return {"text": TEXT, "entities": spans}


@pytest.mark.parametrize("key", ["text", "entity", "value", "name", "as_written"])
def test_a_quote_under_any_key_settles_the_offsets(opened, key):
    assert opened([record(key=key)]) == (NAMES, {})
    assert opened([record((0, -1), key)]) == (NAMES, {"INCLUSIVE": 1})
    assert opened([record((1, 0), key)]) == (NAMES, {"INCLUSIVE": 1})
    with pytest.raises(UserError, match="is 'today', but the text has 'Bergen'"):
        opened([record(key=key, quotes=("Mira Holt", "today"))])


@pytest.mark.parametrize("key", ["kb_id", "normalized", "concept"])
def test_another_name_of_a_span_is_no_quote(opened, key):
    assert opened([record(key=key, quotes=("Holt, Mira", "Bergen"))]) == (NAMES, {})


def test_the_quotes_of_some_texts_settle_the_others(opened):
    assert opened([record((0, -1), "text"), record((0, -1))])[0] == NAMES * 2


def test_without_quotes_whole_words_show_an_inclusive_end(opened):
    assert opened([record((0, -1))]) == (NAMES, {"BY_WORDS": 1})
    assert opened([record((0, -1))], offsets="exclusive") == ([["Mira Hol:PER", "Berge:LOC"]], {})
    chinese = [{"text": "林小雨去了", "entities": [{"start_idx": 0, "end_idx": 2, "type": "PER"}]}]
    assert opened(chinese, offsets="inclusive") == ([["林小雨:PER"]], {})


@pytest.mark.parametrize(("start", "end", "notices"), [(7, 13, {}), (5, 8, {"BY_WORDS": 1})])
def test_hindi_words_show_whether_doccano_counted_clusters(opened, start, end, notices):
    export = [{"id": 1, "text": HINDI, "label": [[start, end, "LOC"]]}]
    assert opened(export) == ([["दिल्ली:LOC"]], notices)


def test_bytes_are_found_by_their_quotes(opened):
    spans = [{"start": 3, "end": 9, "label": "LOC", "text": "北京"}]
    assert opened([{"text": "去北京", "spans": spans}]) == ([["北京:LOC"]], {"RECOUNTED": 1})


@pytest.mark.parametrize(
    ("spans", "options", "notices"),
    [
        ({"ner": [[0, 1, "PER"], [3, 3, "LOC"]]}, {}, {}),
        ({"entities": [[0, 1, "PER"], [3, 3, "LOC"]]}, {}, {"BY_WORDS": 1}),
        ({"entities": [[0, 2, "PER"], [3, 4, "LOC"]]}, {}, {"OPEN_ENDS": 1}),
        ({"entities": [[0, 2, "PER"], [3, 4, "LOC"]]}, {"offsets": "exclusive"}, {}),
        ({"ner": [[0, 2, "PER", "Mira Holt"], [3, 4, "LOC", "Bergen"]]}, {}, {"RECOUNTED": 1}),
    ],
)
def test_spans_beside_tokens_count_those(opened, spans, options, notices):
    assert opened([{"tokens": TEXT.split(), **spans}], **options) == (NAMES, notices)


@pytest.mark.parametrize(
    "spans",
    [
        [{"text": "Mira Holt", "label": "PER"}, {"text": "Bergen", "label": "LOC"}],
        {"PER": ["Mira Holt"], "LOC": ["Bergen"]},
        [
            {"offset": 0, "length": 9, "category": "PER"},
            {"offset": 15, "length": 6, "category": "LOC"},
        ],
        [{"type": "PER", "offsets": [[0, 9]]}, {"type": "LOC", "offsets": [15, 21]}],
        [["Mira Holt", 0, 9, "PER"], ["LOC", 15, 21]],
    ],
)
def test_other_shapes_of_spans(opened, spans):
    assert opened([{"text": TEXT, "entities": spans}]) == (NAMES, {})


def test_a_span_without_offsets_is_every_whole_word_that_it_quotes(opened):
    def read(*labels):
        spans = [{"text": "Ann", "label": label} for label in labels]
        return opened([{"text": "Ann saw Anna and Ann", "entities": spans}])

    assert read("A") == ([["Ann:A", "Ann:A"]], {"REPEATED": 1})
    assert read("A", "B") == ([["Ann:A", "Ann:B"]], {})
    with pytest.raises(UserError, match="'Bo' has no offsets, and the text 'Ann' lacks it"):
        opened([{"text": "Ann", "entities": [{"text": "Bo", "label": "A"}]}])
