"""Data frames of pandas, and of a real Spark in local mode."""

import collections
import os
import shutil
import sys

import pandas as pd
import pytest

from tests.conftest import ROOT
from tfmtmd import Tagger, UserError, tag_pandas, tag_spark

TEXTS = ["我们去哈尔滨看上海", None, "", "今天下雨了北京"]
COLUMNS = ["task", "start", "end", "label", "text", "score"]


@pytest.fixture(scope="module")
def tagger():
    return Tagger.load(ROOT / "tests/stored/v2_char/run")


def wanted_rows(tagger, keys, texts):
    tagged = tagger.tag([text or "" for text in texts], "ner")
    return [
        (key, "ner", s.start, s.end, s.label, s.text, pytest.approx(s.score, abs=1e-5))
        for key, spans in zip(keys, tagged, strict=True)
        for s in spans
    ]


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_pandas_gives_each_span_a_row(tagger, kind):
    index = ["x", "y", "z", "x"]
    frame = pd.DataFrame({"label": [1, 2, 3, 4], "body": TEXTS}, index).astype({"body": kind})
    before, rows = frame.copy(), tag_pandas(tagger, frame, "body", task="ner")
    assert list(rows.columns) == ["input_label", *COLUMNS]
    assert list(rows.itertuples(index=False)) == wanted_rows(tagger, frame["label"], TEXTS) != []
    assert set(rows.index) == {"x"}
    pd.testing.assert_frame_equal(frame, before)


def test_a_frame_without_spans_keeps_its_columns(tagger):
    rows = tag_pandas(tagger, pd.DataFrame({"id": [1], "text": [None]}), "text")
    assert (list(rows.columns), len(rows), rows["start"].dtype) == (["id", *COLUMNS], 0, "int64")


def test_what_is_no_text_is_named(tagger):
    frame = pd.DataFrame({"body": ["a", 7]}, ["x", "y"])
    with pytest.raises(UserError, match="Row 'y': 'body' is 7, which is no text"):
        tag_pandas(tagger, frame, "body")
    with pytest.raises(UserError, match="Did you mean 'body'"):
        tag_pandas(tagger, frame, "Body")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not shutil.which("java"):
        pytest.skip("Spark needs Java.")
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": False,
        "spark.driver.host": "127.0.0.1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


class Noting:
    """Unpickles as a tagger, and notes in a file which process that happens in."""

    def __init__(self, tagger, log):
        self.tagger, self.tag, self.log = tagger, tagger.tag, str(log)

    def __reduce__(self):
        code = "(open(log, 'a').write(f'{__import__(\"os\").getpid()}\\n'), tagger)[1]"
        return eval, (code, {"log": self.log, "tagger": self.tagger})


def test_spark_gives_the_taggers_spans_and_loads_once_for_each_worker(spark, tagger, tmp_path):
    texts, ids = TEXTS * 30, [None, *range(2**60 + 1, 2**60 + 120)]
    rows = spark.sparkContext.parallelize(list(zip(ids, texts, strict=True)), 12)
    frame = spark.createDataFrame(rows, "`the.id` long, text string")
    spans = tag_spark(Noting(tagger, tmp_path / "loads"), frame, "text", task="ner")
    assert spans.columns == ["the.id", *COLUMNS]
    assert list(map(tuple, spans.collect())) == wanted_rows(tagger, ids, texts)
    loads = collections.Counter((tmp_path / "loads").read_text().split())
    assert set(loads.values()) == {1}
    assert 2 <= len(loads) <= 4
    assert str(os.getpid()) not in loads


def test_spark_gives_other_columns_back_unchanged(spark, tagger):
    spark.conf.set("spark.sql.session.timeZone", "Europe/Oslo")
    values = [
        "timestamp'2025-10-26 00:30:00.000001Z'",
        "timestamp'9999-12-31 00:00:00'",
        "timestamp_ntz'2025-03-30 02:30:00'",
        "date'0001-01-01'",
        "double('nan')",
        "0.1F",
        "1.10",
        "true",
        "x'ff00'",
        "interval '1' year",
        "array(9007199254740993L, null)",
        "named_struct('a', map('k', double('nan')), 'b', null::int)",
    ]
    frame = spark.range(1).selectExpr(*(f"{x} as c{n}" for n, x in enumerate(values)))
    given = frame.selectExpr("*", "'北京' as body", "7 as Label")
    spans = tag_spark(tagger, given, "body", task="ner")
    assert spans.columns == [*frame.columns, "input_Label", *COLUMNS]
    assert spans.dtypes[: len(values)] == frame.dtypes
    shown = f"to_json(struct({', '.join(frame.columns)}, unix_micros(c0) as micros))"
    assert spans.selectExpr(shown).first()[0] == frame.selectExpr(shown).first()[0]
    with pytest.raises(UserError, match="'times' holds a timestamp that cannot pass"):
        tag_spark(tagger, given.selectExpr("body", "array(c0) as times"), "body")


def test_spark_names_a_mistake_before_any_work(spark, tagger):
    frame = spark.createDataFrame([(1, "a")], "id long, text string")
    with pytest.raises(UserError, match="'id' is bigint, which is no text"):
        tag_spark(tagger, frame, "id")
    with pytest.raises(UserError, match="Unknown task 'nre'"):
        tag_spark(tagger, frame, "text", task="nre")
