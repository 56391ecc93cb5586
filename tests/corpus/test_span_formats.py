"""JSON and brat."""

import json

import pytest

from tfmtmd import UserError
from tfmtmd.corpus import formats
from tfmtmd.corpus.diagnostics import Notice, ReaderOptions

TEXT = "Ask Edvard Munch in Oslo"
OSLO = {"start": 20, "end": 24, "label": "LOC"}
MUNCH = {"start": 4, "end": 16, "label": "PER"}


def annotation(*spans, control="label", **fields):
    values = ({"start": s["start"], "end": s["end"], "labels": [s["label"]]} for s in spans)
    return {"result": [{"from_name": control, "value": value} for value in values], **fields}


def task(*annotations, **data):
    return {"data": data or {"text": TEXT}, "annotations": annotations}


@pytest.mark.parametrize(
    "record",
    [
        {"id": 1, "data": TEXT, "label": [[20, 24, "LOC"]]},
        {"text": TEXT, "meta": {}, "annotation_approver": None, "labels": [[20, 24, "LOC"]]},
        {"text": TEXT, "label": [], "entities": [[20.0, "24", " LOC"]]},
        {"text": TEXT, "_text": "x", "spans": [OSLO, OSLO], "nbest": [MUNCH], "tags": ["news"]},
        {
            "url": "a",
            "body": TEXT,
            "ner": [{"start": 20, "end": 24, "text": "Oslo", "labels": ["LOC"]}],
        },
        {"data": {"review": TEXT}, "completions": [annotation(OSLO)]},
        {"words": ["in", "Oslo"], "labels": ["O", "U-LOC"]},
    ],
)
def test_shapes_of_json(opened, record):
    assert opened([record]) == opened(json.dumps(record, indent=1)) == ([["Oslo:LOC"]], {})


def test_spans_are_trimmed_and_flattened_and_that_is_counted(opened):
    spans = [[11, 16, "NAME"], [3, 17, "PER"], [19, 20, "X"], [2, 2, "X"], [20, 24, "LOC"]]
    assert opened([{"text": TEXT, "label": spans}, {"text": " ", "label": []}, {"text": "a"}]) == (
        [["Edvard Munch:PER", "Oslo:LOC"]],
        {"OVERLAP": 1, "PADDED": 1, "BLANK_SPAN": 2, "BLANK_TEXT": 1, "UNANNOTATED": 1},
    )


def test_the_diagnostics_give_the_log(tmp_path):
    path = tmp_path / "a"
    path.write_text("\n" + json.dumps([{"text": TEXT, "label": [[n, 24, "X"]]} for n in (0, 19)]))
    _, diagnostics = formats.read(path, ReaderOptions())
    assert diagnostics.notices == {Notice.PADDED: (1, "line 2, object 2")}
    assert diagnostics.summary() == f"{path}: json, utf-8; text in 'text', spans in 'label'."
    assert diagnostics.warnings() == [
        f"{path}: 1 span(s) start or end with white space, the first on line 2, object 2; trimmed."
    ]


@pytest.mark.parametrize(
    ("text", "start", "extra", "options", "mention", "notice"),
    [
        ("😀 Oslo is", 3, {}, {}, "Oslo", "AS_UTF16"),
        ("😀 Oslo is", 2, {"id": 1}, {}, "Oslo", "AS_CODE_POINTS"),
        ("😀我去乌鲁木齐玩了", 4, {"id": 1}, {}, "乌鲁木齐", "AS_UTF16"),
        ("😀我去乌鲁木齐玩了", 3, {}, {}, "乌鲁木齐", "AS_CODE_POINTS"),
        ("😀我去乌鲁木齐玩了", 3, {"id": 1}, {"format": "json"}, "乌鲁木齐", None),
        ("😀我去乌鲁木齐玩了", 4, {}, {"format": "doccano"}, "乌鲁木齐", None),
        ("Oslo 😀", 0, {}, {}, "Oslo", None),
    ],
)
def test_an_emoji_may_count_twice(opened, text, start, extra, options, mention, notice):
    records = [{"text": text, "label": [[start, start + 4, "LOC"]], **extra}]
    assert opened(records, **options) == ([[f"{mention}:LOC"]], {notice: 1} if notice else {})


@pytest.mark.parametrize(("text", "start"), [("😀 Oslo", 3), ("a\r\nOslo.", 2), ("a\n😀Oslo", 5)])
def test_quotes_settle_how_offsets_count(opened, text, start):
    span = {"start": start, "end": start + 4, "text": "Oslo", "labels": ["LOC"]}
    assert opened([{"text": text, "label": [span]}]) == ([["Oslo:LOC"]], {"RECOUNTED": 1})


def test_prodigy_gives_what_was_accepted(opened):
    records = [
        {"text": TEXT, "spans": [OSLO], "answer": "accept", "_input_hash": 1},
        {"text": TEXT, "spans": [MUNCH], "answer": "accept", "_input_hash": 1},
        {"text": TEXT, "spans": [OSLO], "answer": "reject"},
        {"html": "", "answer": "ignore"},
        {"text": TEXT, "spans": [OSLO], "answer": "accept", "_view_id": "ner"},
        {"text": TEXT, "spans": [OSLO | {"answer": "reject"}], "answer": "accept"},
    ]
    assert opened(records) == (
        [["Edvard Munch:PER", "Oslo:LOC"], []],
        {"NOT_ACCEPTED": 3, "BINARY": 1, "MERGED": 1},
    )


def test_label_studio_gives_one_annotation_of_each_task(opened):
    old, new = annotation(MUNCH, updated_at="2024-01"), annotation(OSLO, updated_at="2024-02")
    tasks = [
        task(new, old),
        task(new, old | {"ground_truth": True}),
        task(old, new | {"was_cancelled": True}),
        task(new | {"was_cancelled": True}),
        task() | {"predictions": [new]},
        task({"result": [{"type": "options", "value": {"options": ["good"]}}]}),
    ]
    assert opened(json.dumps(tasks)) == (
        [["Oslo:LOC"], ["Edvard Munch:PER"], ["Edvard Munch:PER"], []],
        {"SUPERSEDED": 2, "NOT_ACCEPTED": 1, "UNANNOTATED": 1, "NOT_A_SPAN": 1},
    )


def test_json_min_gives_the_latest_annotation_of_each_task(opened):
    rows = [
        {"id": 1, "text": TEXT, "label": [span], "annotation_id": n, "updated_at": f"2024-0{n}"}
        for n, span in ((2, OSLO), (1, MUNCH))
    ]
    assert opened(rows) == ([["Oslo:LOC"]], {"SUPERSEDED": 1})


def test_keys_and_controls_can_be_chosen(opened):
    record = {"a": TEXT, "b": "", "x": [OSLO], "y": [MUNCH]}
    assert opened([record], token_column="a", tag_column="x")[0] == [["Oslo:LOC"]]
    both = {"result": annotation(OSLO, control="x")["result"] + annotation(MUNCH)["result"]}
    assert opened([task(both)], tag_column="x")[0] == [["Oslo:LOC"]]
    tokens = {"tokens": ["Oslo"], "tags": ["B-LOC"], "xpos": ["NNP"]}
    assert opened([tokens], tag_column="xpos")[0] == [["Oslo:NNP"]]
    for content in (record, task(both), {"text": TEXT, "spans": [OSLO]}):
        with pytest.raises(UserError, match=r"Unknown tag_column .*'z'"):
            opened([content], tag_column="z")


def test_the_output_of_tag_gives_the_spans_of_one_task(opened):
    words = [{"task": "seg", "start": n, "end": n + 1, "label": "word"} for n in range(3)]
    name = {"task": "ner", "start": 2, "end": 3, "label": "LOC"}
    both = [{"text": "去 京", "spans": [*words, name]}]
    assert opened(both, task="seg") == ([["去:word", " :word", "京:word"]], {})
    assert opened(both, task="names", tag_column="ner") == ([["京:LOC"]], {})
    alone = [{"text": "去 京", "spans": [name]}]
    assert opened(alone, task="names") == ([["京:LOC"]], {"OTHER_TASK": 1})
    with pytest.raises(UserError, match="several tasks: ner, seg"):
        opened(both, task="names")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"text": "a", "spans": [OSLO]}], "line 1: the LOC span from 20 ends at 24, .* of 1 char"),
        ([{"text": TEXT, "spans": [OSLO | {"text": "Rome"}]}], "'Rome', but the text has 'Oslo'"),
        ([{"text": TEXT, "label": [[4, 2, "X"]]}], r"\[4, 2, 'X'\] is not a span"),
        ([{"text": TEXT, "label": ["positive"]}], "'positive' is not a span"),
        (
            [{"text": TEXT, "annotations": [{"label": 2, "start_offset": 0, "end_offset": 3}]}],
            "no name",
        ),
        ([{"text": TEXT}], r"no spans or tags under \['text'\]"),
        ([{"text": TEXT, "x": [OSLO], "y": [OSLO]}], "several keys: x, y"),
        ([{"a": TEXT, "b": TEXT, "spans": [OSLO]}], "no key that is clearly its text"),
        ([{"text": TEXT, "spans": []}, {"spans": []}], "line 2: 'text' is not a text"),
        ([{"tokens": ["a", "b"], "tags": ["O"]}], r"line 1: 2 token\(s\), but 1 tag"),
        ([{"tokens": ["a", None], "tags": ["O", "O"]}], "'tokens' is not a list of strings"),
        ([{"tokens": ["a"], "ner_tags": [0]}], "numbers for tags"),
        ([task()], "holds no sentences.*have not been annotated"),
        ([task("x")], "'annotations' is not as Label Studio writes it"),
        ('{"text": "a", "spans": []}\n{"text": "b", "sp', "line 2: .* is not a JSON object"),
        ('// Monday\n[{"text": "a", "spans": []}]', "line 1: '// Monday' is not a JSON object"),
        ("[]", "holds no sentences"),
    ],
)
def test_bad_json_is_refused_with_its_cause(opened, content, message):
    with pytest.raises(UserError, match=message):
        opened(content)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_brat_is_cut_at_line_ends_outside_spans(opened, tmp_path, line_end):
    text = "To New\nYork\n\nleft or right arm\n"
    (tmp_path / "a.txt").write_bytes(text.replace("\n", line_end).encode())
    rows = "T1\tLOC 3 6;7 11\tNew York\nT2\tPART 13 17;27 30\tleft arm\nR1\tIn Arg1:T2 Arg2:T1\n"
    mentions, counts = opened(rows, "a.ann")
    assert mentions == [["New\nYork:LOC"], ["left:PART", "arm:PART"]]
    assert counts.pop("RECOUNTED", 0) == line_end.count("\r")
    assert counts == {"DISCONTINUOUS": 1, "NOT_A_SPAN": 1}


def test_a_folder_of_brat_is_read_in_order(tmp_path):
    (tmp_path / "sub").mkdir()
    contents = {"a.txt": "Oslo", "a.ann": "T1\tLOC 0 4\tOslo", "b.txt": "new", "._a.ann": "\0"}
    for name, content in (contents | {"sub/c.txt": "none", "sub/c.ann": ""}).items():
        (tmp_path / name).write_text(content)
    sentences, diagnostics = formats.read(tmp_path, ReaderOptions())
    assert [(s.text, s.mentions()) for s in sentences] == [("Oslo", ["Oslo"]), ("none", [])]
    assert diagnostics.notices == {
        Notice.EMPTY_ANN: (1, "line 1 of c.ann"),
        Notice.UNANNOTATED: (1, "line 1 of b.txt"),
    }
    assert formats.read_file(tmp_path / "a.txt", format="brat") == sentences[:1]


def test_bad_brat_is_refused_with_its_cause(opened, tmp_path):
    with pytest.raises(UserError, match="a folder without brat's"):
        formats.read_file(tmp_path)
    with pytest.raises(UserError, match=r"needs .*a.txt beside it"):
        opened("T1\tLOC 0 4\tOslo\n", "a.ann")
    (tmp_path / "a.txt").write_text("In Oslo")
    with pytest.raises(UserError, match=r"a.ann, line 1: .* 'Oslo', but the text has 'In O'"):
        opened("T1\tLOC 0 4\tOslo\n", "a.ann")
    with pytest.raises(UserError, match=r"line 2: 'T2 LOC 3' is not an annotation"):
        opened("T1\tLOC 3 7\tOslo\nT2 LOC 3\n", "a.ann")
