"""`python -m tfmtmd.tag` on records, folders and several inputs."""

import bz2
import csv
import datetime
import decimal
import gzip
import io
import json
import lzma
import sys
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.conftest import ROOT
from tfmtmd import Tagger, tag

CHARS = ROOT / "tests/stored/v2_char/run"
RECORDS = [
    {"id": "007", "body": "我们去哈尔滨", "note": 'a "b", c'},
    {"id": "8", "body": "今天\n去北京,\t看\r\n上海", "note": ""},
    {"id": "9", "body": "", "note": "x"},
]


def table(delimiter, records=RECORDS):
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def parquet(columns, **options):
    file = io.BytesIO()
    pyarrow.parquet.write_table(columns, file, row_group_size=2, **options)
    return file.getvalue()


JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS).encode()
FILES = {
    "csv": table(",").encode(),
    "excel": table(";").encode("utf-8-sig"),
    "sep": f"sep=;\r\n{table(';')}".encode(),
    "empty rows": f"{table(',')},,\r\n\r\n".encode(),
    "joined": (table(",", RECORDS[:1]) + table(",", RECORDS[1:])).encode(),
    "tsv": table("\t").encode(),
    "unicode text": table("\t").encode("utf-16"),
    "jsonl": JSON_LINES,
    "array": json.dumps(RECORDS, indent=2).encode(),
    "parquet": parquet(pa.Table.from_pylist(RECORDS)),
    "gz": gzip.compress(JSON_LINES),
    "bz2": bz2.compress(table(",").encode()),
    "xz": lzma.compress(JSON_LINES),
}


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs in a folder with `data` as the file `in`, which is the input unless others are named."""
    monkeypatch.chdir(tmp_path)

    def run(data, *flags, status=0):
        data = data.encode() if isinstance(data, str) else data
        (tmp_path / "in").write_bytes(data)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        own = [] if any(flag.startswith("--input") for flag in flags) else ["--input=in"]
        assert tag.main([f"--model_dir={CHARS}", "--task=ner", *own, *flags]) == status
        return capsys.readouterr()

    return run


def parsed(output):
    return list(map(json.loads, output.out.splitlines()))


def rows(output):
    return list(csv.DictReader(io.StringIO(output.out, newline="")))


def spans_of(text):
    [spans] = Tagger.load(CHARS).tag([text], "ner")
    return [span.to_dict() | {"score": pytest.approx(span.score, abs=1e-5)} for span in spans]


@pytest.mark.parametrize("kind", FILES)
def test_every_field_comes_out_beside_the_spans(run, kind):
    output = run(FILES[kind], "--text_field=body")
    assert parsed(output) == [record | {"spans": spans_of(record["body"])} for record in RECORDS]
    assert output.err.count("\n") == 1
    assert "1 record(s) have no text in 'body'" in output.err


@pytest.mark.parametrize("source", ["in", "-"])
def test_csv_has_a_span_a_row(run, source):
    found = rows(run(FILES["csv"], f"--input={source}", "--text_field=body", "--output_format=csv"))
    assert list(found[0]) == ["id", "note", "task", "start", "end", "label", "text", "score"]
    assert [(row["id"], row["note"], int(row["start"]), row["text"]) for row in found] == [
        (record["id"], record["note"], span["start"], span["text"])
        for record in RECORDS
        for span in spans_of(record["body"])
    ]
    assert len(found) > 2


def test_csv_has_the_fields_of_all_records_and_numbers_plain_lines(run):
    data = '{"t": "北京"}\n{"t": "上海", "tags": ["a"], "ok": true}\n'
    found = rows(run(data, "--text_field=t", "--output_format=csv"))
    assert [(row["tags"], row["ok"]) for row in found] == [("", ""), ('["a"]', "true")]
    assert [row["line"] for row in rows(run("北京\n\n上海", "--output_format=csv"))] == ["1", "3"]


def test_text_stays_text_in_a_spreadsheet(run, tmp_path):
    (tmp_path / "names").write_text("=1+1\tLOC\n")
    data = table(",", [{"=id": "@SUM(A1)", "delta": "-5", "t": "=1+1"}])
    [row] = rows(run(data, "--text_field=t", "--output_format=csv", "--dictionary=names"))
    assert (row["'=id"], row["delta"], row["text"]) == ("'@SUM(A1)", "-5", "'=1+1")


def test_no_field_is_lost_to_one_of_the_outputs_own(run):
    data = '{"text": "北京", "spans": [1], "label": "gold"}'
    output = run(data, "--text_field=text")
    assert parsed(output)[0]["input_spans"] == [1]
    assert "the input's is 'input_spans'" in output.err
    [row] = rows(run(data, "--text_field=text", "--output_format=csv"))
    assert (row["input_label"], row["label"]) == ("gold", "LOC")


@pytest.mark.parametrize("layout", ["{%s}", '{%s, "spans": 1}', "[{%s}]"])
def test_numbers_keep_every_digit(run, layout):
    numbers = '"id": 12345678901234567890123, "price": 0.10000000000000000001, "big": [1E+400]'
    data = layout % f'{numbers}, "t": "北京"'
    assert numbers in run(data, "--text_field=t").out
    [row] = rows(run(data, "--text_field=t", "--output_format=csv"))
    assert (row["id"], row["price"]) == ("12345678901234567890123", "0.10000000000000000001")


def test_parquets_types_come_out_as_json(run):
    columns = {
        "t": pa.array(["北京", None]).dictionary_encode(),
        "id": [2**62 + 1, None],
        "day": [datetime.date(2020, 1, 2), None],
        "price": [decimal.Decimal("1.10"), None],
        "share": [0.5, float("nan")],
        "nested": [{"a": [b"\xff"]}, None],
    }
    first, second = parsed(run(parquet(pa.table(columns)), "--text_field=t"))
    assert list(first.values())[:-1] == [
        "北京",
        2**62 + 1,
        "2020-01-02",
        "1.10",
        0.5,
        {"a": ["/w=="]},
    ]
    assert second == dict.fromkeys(columns) | {"spans": []}


def test_a_missing_or_null_text_has_no_spans_and_is_counted(run):
    output = run('{"id": 1}\n{"t": null}\n{"t": "北京"}\n', "--text_field=t")
    assert [bool(record["spans"]) for record in parsed(output)] == [False, False, True]
    assert "2 record(s) have no text in 't', and so no spans. The first is in, line 1" in output.err


def test_quotes_between_tabs_may_be_plain_text(run):
    data = 'id\tt\n1\t"北京" said\n2\t"open\n3\tshut"\n'
    output = run(data, "--text_field=t")
    assert [each["t"] for each in parsed(output)] == ['"北京" said', '"open', 'shut"']
    assert "line 3: a quote is taken as plain text" in output.err


@pytest.mark.parametrize("title", ["", "Sales,,\n\n"])
def test_a_heading_may_be_wrapped(run, title):
    [record] = parsed(run(f'{title}"Date\n(UTC)",t,"a\nb"\n1,x,2\n', "--text_field=t"))
    assert record == {"Date\n(UTC)": "1", "t": "x", "a\nb": "2", "spans": []}


def test_a_row_of_data_is_no_header(run):
    output = run("id,kind,content\n1,title,a\n2,body,b\n3,title,c\n", "--text_field=body", status=1)
    assert "Choose from: id, kind, content" in output.err


def test_what_pandas_leaves_out_of_parquets_columns_is_restored(run, tmp_path):
    frame = pd.DataFrame({"t": ["a", "b", "c"], "lang": ["zh/CN", None, "zh/CN"]})
    data = frame.set_index(pd.RangeIndex(10, 16, 2, name="id")).to_parquet()
    assert [each["id"] for each in parsed(run(data, "--text_field=t"))] == [10, 12, 14]
    frame.to_parquet(tmp_path / "parts", partition_cols=["lang"], index=False)
    found = parsed(run("", "--input=parts", "--text_field=t"))
    assert {each["t"]: each["lang"] for each in found} == {"a": "zh/CN", "b": None, "c": "zh/CN"}


def test_parquet_from_hive_and_spark_keeps_its_values(run):
    columns = {
        "t": ["北京".encode()],
        "until": pa.array([datetime.datetime(9999, 12, 31)], pa.timestamp("us")),
        "since": pa.array([-719528], pa.date32()),
    }
    data = parquet(pa.table(columns), use_deprecated_int96_timestamps=True)
    [record] = parsed(run(data, "--text_field=t"))
    assert (record["t"], record["until"][:10], record["since"]) == (
        "北京",
        "9999-12-31",
        "0000-01-01",
    )


@pytest.mark.parametrize(
    ("first", "bad", "message"),
    [
        (b'\n{"t": "a"}\n', b'{"t": "b"', "is not a JSON object"),
        (b'\n{"t": "a"}\n', b'{"t": 7}', "'t' is 7, which is no text"),
        (b'\n{"t": "a"}\n', b'{"t": "\xff"}', "not valid utf-8"),
        (b"id,t\n1,a\n", b"2,b,c", "3 cells where the header has 2"),
        (b"id,t\n1,a\n", b'2,"b', "the quotes of this row do not pair up"),
        (b"id,t\n1,a\n", b"2,\xff", "not valid utf-8"),
    ],
)
def test_a_bad_record_is_placed_and_can_be_skipped(run, first, bad, message):
    data = first + bad + b"\n" + first.splitlines()[1].replace(b"a", b"z")
    stopped, skipped = (
        run(data, "--text_field=t", status=1),
        run(data, "--text_field=t", "--skip_bad_records"),
    )
    assert [[each["t"] for each in parsed(x)] for x in (stopped, skipped)] == [["a"], ["a", "z"]]
    for output in (stopped, skipped):
        assert "in, line 3: " in output.err
        assert message in output.err
    assert "add --skip_bad_records" in stopped.err
    assert "1 bad record(s) were skipped" in skipped.err


def test_the_first_line_of_json_may_be_the_bad_one(run):
    output = run(b"// saved today\n" + JSON_LINES, "--text_field=body", "--skip_bad_records")
    assert len(parsed(output)) == len(RECORDS)
    assert "line 1: '// saved today' is not a JSON object" in output.err


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_a_wrong_field_is_refused_before_any_output(run, kind):
    output = run(FILES[kind], "--text_field=bodyy", "--output_format=csv", status=1)
    assert (output.out, "Did you mean 'body'?" in output.err) == ("", True)


@pytest.mark.parametrize(
    ("data", "warns"),
    [(FILES["csv"], True), (JSON_LINES, True), ("Yes, we met, once\nNo, not, ever\n", False)],
)
def test_records_without_a_field_are_lines_with_a_warning(run, data, warns):
    output = run(data)
    assert len(parsed(output)) == len(data.splitlines())
    assert ("name it with --text_field" in output.err) == warns


def test_several_inputs_are_read_in_order_and_may_be_compressed(run, tmp_path):
    (tmp_path / "more.gz").write_bytes(gzip.compress("上海\n".encode()))
    output = run("北京", "--input=more.gz", "--input=in", "--input=-")
    assert [each["text"] for each in parsed(output)] == ["上海", "北京", "北京"]
    missing = run("北京", "--input=in", "--input=absent", status=1)
    assert (missing.out, "absent: No such file" in missing.err) == ("", True)


def test_a_folder_has_a_document_a_file(run, tmp_path):
    (tmp_path / "docs/a").mkdir(parents=True)
    (tmp_path / "docs/b.txt").write_bytes("北京\r\n\r\n上海".encode("utf-8-sig"))
    (tmp_path / "docs/a/c.txt.gz").write_bytes(gzip.compress("去上海\n".encode()))
    (tmp_path / "docs/.DS_Store").write_bytes(b"\0")
    (tmp_path / "docs/loop").symlink_to(tmp_path / "docs")
    texts = {"a/c.txt.gz": "去上海\n", "b.txt": "北京\r\n\r\n上海"}
    output = run("", "--input=docs")
    assert parsed(output) == [
        {"path": p, "text": t, "spans": spans_of(t)} for p, t in texts.items()
    ]
    assert "1 hidden entries are left out" in output.err

    (tmp_path / "docs/a.pdf").write_bytes(b"%PDF-1.7\n\xff")
    assert "a.pdf is a PDF" in run("", "--input=docs", status=1).err
    found = rows(run("", "--input=docs", "--skip_bad_records", "--output_format=csv"))
    assert {row["path"] for row in found} == set(texts)


def test_a_folder_of_records_is_read_as_spark_leaves_it(run, tmp_path):
    (tmp_path / "table").mkdir()
    for name, data in {"part-0": FILES["parquet"], "part-1": JSON_LINES, "_SUCCESS": b""}.items():
        (tmp_path / "table" / name).write_bytes(data)
    found = parsed(run("", "--input=table", "--text_field=body"))
    assert [each["id"] for each in found] == ["007", "8", "9"] * 2

    (tmp_path / "table/part-0.pdf").write_bytes(b"%PDF-1.7\n\xff")
    (tmp_path / "table/part-2").write_text('{"id": "null text"}')
    output = run("", "--input=table", "--text_field=body", "--skip_bad_records")
    assert [each["id"] for each in parsed(output)] == [*["007", "8", "9"] * 2, "null text"]
    assert "part-0.pdf is a PDF" in output.err


def workbook():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in ("[Content_Types].xml", "xl/workbook.xml"):
            archive.writestr(name, "<a/>")
    return file.getvalue()


def spacy_file():
    from spacy.tokens import DocBin

    return DocBin().to_bytes()


@pytest.mark.parametrize("flags", [[], ["--text_field=t"]])
@pytest.mark.parametrize(("make", "name"), [(workbook, ".xlsx"), (spacy_file, ".spacy")])
def test_what_is_not_text_is_named(run, make, name, flags):
    message = run(make(), *flags, status=1).err
    assert name in message
    assert "encoding" not in message


@pytest.mark.parametrize("format", ["html", "doccano", "label_studio"])
def test_the_other_formats_keep_a_records_fields(run, format):
    data = '{"id": "<b>7", "t": "北京"}'
    written = run(data, "--text_field=t", f"--output_format={format}").out
    assert ("id: &lt;b&gt;7" if format == "html" else '"id": "<b>7"') in written
