"""The files of `cases/`, and what a user is told of files that no reader takes as they are."""

import json
import re
import shutil

import pytest

import tfmtmd
from tests.corpus.conftest import CASES
from tfmtmd import UserError

EXPECTED = json.loads((CASES / "labelled/expected.json").read_text("utf-8"))
REFUSED = {
    "argilla_predictions_only.jsonl": "a model's predictions",
    "doccano_graphemes.jsonl": "'天在' .* '北京' .*offsets=graphemes",
    "ignore_index.jsonl": "numbers for tags.*-100 marks",
    "ls_stale_quote.json": "is 'ra Ho', but the text has 'Mira Holt'",
    "ls_text_by_url.json": "the path of its text",
}
NAMES = [["Mira Holt", "PER"], ["Bergen", "LOC"]]


def spans(path, **keys):
    return [[span.text, span.label] for each in tfmtmd.read(path, **keys) for span in each.spans]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_gives_its_result(name):
    case, path = EXPECTED[name], CASES / "labelled" / name
    if name in REFUSED:
        assert "refuse" in case["must"]
        with pytest.raises(UserError, match=REFUSED[name]):
            tfmtmd.read(path)
    else:
        assert spans(path, **case.get("keys", {})) == case["spans"]


@pytest.mark.parametrize(
    ("name", "cure", "wanted"),
    [
        ("argilla_predictions_only.jsonl", {"tag_column": "prediction"}, [["Mira", "ORG"]]),
        ("doccano_graphemes.jsonl", {"offsets": "graphemes"}, [["北京", "LOC"]]),
        ("doccano_graphemes.jsonl", {"offsets": "utf16"}, [["天在", "LOC"]]),
        ("cp1252.csv", {"encoding": "cp1252"}, [["René", "PER"], ["Bergen", "LOC"]]),
        (
            "ignore_index.jsonl",
            {"relabel": "0:O,1:B-PER,2:I-PER,3:B-LOC,-100:?"},
            [["Mira Hol", "PER"], ["Bergen", "LOC"]],
        ),
    ],
)
def test_the_key_that_a_refusal_names_cures_it(name, cure, wanted):
    with pytest.raises(UserError, match=f"{next(iter(cure))}=") as caught:
        tfmtmd.read(CASES / "labelled" / name)
    assert "gbk" not in str(caught.value).lower()
    assert spans(CASES / "labelled" / name, **cure) == wanted


def test_an_uploaded_text_is_read_from_beside_its_export(tmp_path):
    export = shutil.copy(CASES / "labelled/ls_text_by_url.json", tmp_path)
    with pytest.raises(UserError, match="Copy that file beside the export"):
        tfmtmd.read(export)
    (tmp_path / "0a1b2c3d-notes.txt").write_text("Mira Holt left Bergen.")
    assert spans(export) == NAMES


@pytest.mark.parametrize(
    ("content", "looks", "cure", "wanted"),
    [
        ("it rains\nso we stay in\n", "raw text", {"format": "segmented"}, "it"),
        ("It rained all day.\n", "raw text", {"format": "segmented"}, "It"),
        ("今天\n下雨\n", "a word on each line", {"format": "words"}, "今天"),
        ("Oslo\tгород\nis\tглагол\n", "columns without tags", {"tag_column": 2}, "Oslo"),
        ("[Mira Holt](PER) left it.\n", "inline markup", "{{LOC:Oslo}}", None),
        ("我 在 [北京](LOC) 玩\n", "inline markup", "<LOC>Oslo</LOC>", None),
        ("<doc>\n<s>a</s>\n</doc>\n", "XML", '{"text": "In Oslo", "spans": [[3, 7, "LOC"]]}', None),
        ("to Oslo\nO B-LOC\nit is\nO O\n", "tags on lines of their own", "after a tab", None),
        ("去 北 京\nO B-LOC I-LOC\n\n下 雨\nO O\n", "tags on lines of their own", "a row", None),
        ("今天下雨了，我不想出去 明天天气好，我们去公园\n", "raw text", "unlabelled=", None),
        ("我 爱 北 京 天 安 门\n" * 20, "raw text", {"format": "segmented"}, "我"),
        (
            "version https://git-lfs.example/spec/v1\noid sha256:0a\nsize 9\n",
            "Git LFS",
            "pull",
            None,
        ),
        ("<!DOCTYPE html>\n<html>\nOslo is far\n", "a web page", "raw file", None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_no_reader_claims_is_shown_named_and_cured(tmp_path, content, looks, cure, wanted):
    (path := tmp_path / "data").write_text(content, "utf-8")
    with pytest.raises(UserError, match=f"looks like .*{looks}") as caught:
        tfmtmd.read(path)
    message = str(caught.value)
    assert repr(content.partition("\n")[0]) in message
    if wanted:
        assert f"{next(iter(cure))}=" in message
        assert spans(path, **cure)[0][0] == wanted
    else:
        assert cure in message
    if not wanted and re.search("[{<]", cure):  # The example is itself read.
        path.write_text(cure if cure.startswith('{"') else f"In {cure} now")
        assert spans(path) == [["Oslo", "LOC"]]


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"%PDF-1.7\n\xe2", "a PDF"),
        (b"\x80\x04\x95", "a pickle"),
        (b"\xff\xff\xff\xff\x08", "Arrow"),
    ],
)
def test_a_binary_file_is_named_for_what_it_is(tmp_path, data, kind):
    (tmp_path / "data").write_bytes(data)
    with pytest.raises(UserError, match=f"data is .*{kind}"):
        tfmtmd.read(tmp_path / "data")
