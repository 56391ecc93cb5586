"""Files that are easily read as something else."""

import pytest

from tfmtmd import UserError
from tfmtmd.scoring.files import score_files

OSLO, ROME = "Oslo:LOC", "Rome:LOC"


def test_a_correction_goes_before_the_prediction_that_it_corrects(opened):
    predicted = {"text": "Oslo is", "spans": [{"task": "t", "start": 0, "end": 4, "label": "ORG"}]}
    records = [predicted | {"label": [[0, 4, "LOC"]]}, predicted | {"label": []}]
    assert opened(records) == ([[OSLO], []], {"PREDICTED": 2})
    assert opened(records[1:]) == ([[]], {"PREDICTED": 1})
    with pytest.raises(UserError, match="each kind of line its own file"):
        opened([{"text": "Oslo", "label": [[0, 4, "LOC"]]}, predicted])
    with pytest.raises(UserError, match="several keys: spans, label"):
        opened([{"text": "Oslo", "spans": [[0, 4, "ORG"]], "label": [[0, 4, "LOC"]]}])


def test_stray_quotes_swallow_no_rows(opened):
    rows = 'word,tag\n"Visit,O\nOslo,B-LOC\ntoday",O\nRome,B-LOC\n'
    assert opened(rows.replace(",", "\t"))[0] == [[OSLO, ROME]]
    with pytest.raises(UserError, match="line 2: a lone double quote"):
        opened(rows)
    assert opened('word,tag,note\nOslo,B-LOC,"a city,\nnot a firm"\n')[0] == [[OSLO]]


@pytest.mark.parametrize("header", ["Word,POS,NE", "word,tag,entity", "词,词性,实体"])
def test_span_tags_go_before_parts_of_speech(opened, header):
    assert opened(f"{header}\nOslo,NNP,B-LOC\nis,VB,O\n")[0] == [[OSLO]]


@pytest.mark.parametrize(
    ("content", "options", "wanted"),
    [
        ("包括 字 , 词 , 词性\n很 好\n", {}, ["包括:word", "字:word"]),
        ("The\tDET\nword\tPOS\nbad\tNEG\n", {}, ["The:DET", "word:POS"]),
        ("New_York\nis\n\nSan_Diego\nLos_Angeles\n", {"format": "words"}, ["New_York:word"]),
        ("1\tNew York\tB-LOC\n1\tLos Angeles\tB-LOC\n", {}, ["New York:LOC"]),
        ("李白/人名 在/O 长安/地名\n", {}, ["李白:人名", "长安:地名"]),
    ],
)
def test_the_first_sentence_is_read_as_meant(opened, content, options, wanted):
    assert opened(content, **options)[0][0][: len(wanted)] == wanted


def test_ids_part_sentences_on_either_side_of_the_tokens(opened):
    assert opened("word,tag,id\nOslo,B-LOC,1\nis,O,1\nRome,B-LOC,2\nis,O,2")[0] == [[OSLO], [ROME]]


def test_brackets_at_the_edges_do_not_overrule_doccano(opened):
    record = {"id": 0, "text": "😀我读了《红楼梦》觉得很好", "label": [[5, 10, "book"]]}
    assert opened([record] * 4)[0] == [["《红楼梦》:book"]] * 4


def test_label_studio_keeps_texts_apart(opened):
    value = {"start": 0, "end": 4, "labels": ["LOC"]}
    flat = [{"id": 1, "annotation_id": 1, "text": t, "label": [value]} for t in ("Oslo", "Rome")]
    assert opened(flat) == ([[OSLO], [ROME]], {})

    data = {"title": "Oslo news", "text": "Rome is far"}
    results = [{"from_name": f"of_{key}", "to_name": key, "value": value} for key in data]
    task = {"data": data, "annotations": [{"result": results}]}
    with pytest.raises(UserError, match="several texts of a task: text, title"):
        opened([task])
    assert opened([task], tag_column="of_title", token_column="title")[0] == [[OSLO]]


def test_a_tag_for_a_label_is_counted(opened):
    record = {"text": "Oslo is B cell", "label": [[0, 4, "B-LOC"], [5, 7, "O"], [8, 14, "B-cell"]]}
    assert opened([record])[1] == {"TAG_AS_LABEL": 2}


def test_a_blank_sentence_that_only_one_format_keeps_is_not_scored(tmp_path):
    (tmp_path / "gold").write_text(
        '{"text": " ", "spans": []}\n{"text": "a", "spans": [[0, 1, "X"]]}'
    )
    (tmp_path / "found").write_text(" \tO\n\na\tB-X\n")
    assert score_files(str(tmp_path / "gold"), str(tmp_path / "found")).overall.f1 == 100
