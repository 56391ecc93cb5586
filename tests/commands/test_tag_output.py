"""The formats, filters and order of `python -m tfmtmd.tag`."""

import dataclasses
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tfmtmd import Tagger, tag
from tfmtmd.corpus.formats import read_file

CHARS, WORDS = (Path(__file__).parents[1] / f"stored/v2_{unit}/run" for unit in ("char", "word"))
TEXTS = ["我们去哈尔滨看朋友", "", "# 上海 <b>", " ", "今天下雨了北京"]


class SlowPipe(io.BytesIO):
    """Gives a few bytes at each read."""

    def read1(self, size):
        return super().read1(16)


@pytest.fixture(scope="module")
def tagger():
    return Tagger.load(CHARS)


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*flags, texts=TEXTS, model=CHARS, status=0, stdin=io.BytesIO):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stdin("\n".join(texts).encode())))
        assert tag.main([f"--model_dir={model}", *flags]) == status
        return capsys.readouterr()

    return run


def parsed(output):
    return list(map(json.loads, output.out.splitlines()))


def test_the_default_is_what_json_dumps_writes(run, tagger):
    records = (
        {"text": text, "spans": list(map(dataclasses.asdict, spans))}
        for text, spans in zip(TEXTS, tagger.tag(TEXTS), strict=True)
    )
    wanted = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    assert run(texts=[*TEXTS, ""]).out == wanted


@pytest.mark.parametrize("task", ["seg", "ner"])
@pytest.mark.parametrize("flags", [[], ["--least_confident_first", "--min_score=0.9"]])
def test_columns_are_recognised_and_hold_what_json_does(run, tmp_path, task, flags):
    written = run(f"--task={task}", "--output_format=conll", *flags).out
    (tmp_path / "corpus").write_bytes(written.encode())
    assert [(s.text, list(s.spans)) for s in read_file(tmp_path / "corpus")] == [
        (record["text"], [(s["start"], s["end"], s["label"]) for s in record["spans"]])
        for record in parsed(run(f"--task={task}", *flags))
        if record["text"]
    ]
    assert ("# line = 5\n# confidence = 0." in written) == bool(flags)


def test_a_word_model_of_one_task_needs_no_task(run):
    written = run("--output_format=conll", texts=["the IL-7 binds"], model=WORDS).out
    assert written == "the\tO\nIL\tB-GENE\n-\tI-GENE\n7\tI-GENE\nbinds\tO\n\n"
    (record,) = parsed(run("--n_best=2", texts=["the IL-7 binds"], model=WORDS))
    assert [span["text"] for span in record["readings"][0]["spans"]] == ["IL-7"]


def test_segmented_text_has_a_line_for_each_line(run):
    output = run("--task=seg", "--output_format=segmented", texts=[TEXTS[0], "", "\t", "北京"])
    assert output.out == "我们 去 哈尔滨 看 朋友\n\n\n北京\n"


def test_a_line_that_cannot_be_written_is_named_after_those_before_it(run):
    output = run("--task=ner", "--output_format=conll", texts=["了", "a\tb", "c"], status=1)
    assert output.out == "了\tO\n\n"
    assert output.err.startswith("Error: stdin, line 2: character 2, '\\t', would not read back")


def test_a_page_shows_each_task_or_each_reading(run, tagger):
    page = run("--output_format=html").out
    place = tagger.tag(TEXTS[:1], "ner")[0][0]
    assert f'data-note="LOC {place.score:.2f}">{place.text}</mark>' in page
    assert page.count("<h3>seg</h3>") == page.count("<h3>ner</h3>") == 4
    assert page.endswith("</html>\n")
    assert "<b>" not in page

    flags = ["--output_format=html", "--task=ner", "--n_best=3", "--least_confident_first"]
    page = run(*flags, texts=TEXTS[:1]).out
    assert f"line 1, confidence {tagger.confidence(TEXTS[:1], 'ner')[0]:.2f}" in page
    assert page.count("<h3>ner 0.") == 3


def test_n_best_adds_readings_of_which_the_first_has_the_spans(run, tagger):
    records = parsed(run("--task=ner", "--n_best=3"))
    assert [len(record["readings"]) for record in records] == [3, 1, 3, 1, 3]
    for record, readings in zip(records, tagger.n_best(TEXTS, "ner", n=3), strict=True):
        assert record["spans"] == record["readings"][0]["spans"]
        scores = [reading["score"] for reading in record["readings"]]
        assert scores == pytest.approx([reading.score for reading in readings], abs=1e-5)


def test_min_score_keeps_the_spans_that_reach_it(run):
    records = parsed(run())
    scores = sorted(span["score"] for record in records for span in record["spans"])
    least = scores[len(scores) // 2]
    wanted = [[span for span in record["spans"] if span["score"] >= least] for record in records]
    assert [record["spans"] for record in parsed(run(f"--min_score={least}"))] == wanted


def test_the_least_confident_line_comes_first_with_its_number(run, tagger):
    records = parsed(run("--least_confident_first", stdin=SlowPipe))
    assert [record["text"] for record in records] == [TEXTS[r["line"] - 1] for r in records]
    assert [record["line"] for record in records][3:] == [2, 4]
    wanted = sorted(tagger.confidence(TEXTS))
    assert [record["confidence"] for record in records] == pytest.approx(wanted, abs=1e-5)
    assert all(record["spans"] for record in records[:3])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--output_format=xml", "jsonl|csv|conll|segmented|html"),
        ("--output_format=conll", "is for one task. Name it with --task: seg, ner."),
        ("--output_format=html --n_best=2", "--n_best is for one task"),
        ("--output_format=segmented --task=ner", "'ner' is not a segmentation"),
        ("--output_format=segmented --min_score=0", "A gap would read back as a word"),
        ("--output_format=segmented --least_confident_first", "does not go with"),
        ("--output_format=segmented --n_best=2", "holds one reading"),
        ("--output_format=conll --n_best=2", "hold one reading"),
        ("--n_best=2 --min_score=0.5", "--n_best does not go with --min_score"),
        ("--n_best=0", "from 1 to 1000"),
        ("--min_score=90", "from 0 to 1"),
        ("--min_score=nan", "from 0 to 1"),
        ("--model_dir= --server=localhost --n_best=2", "does not go with --server"),
        ("--model_dir= --server=localhost --least_confident_first", "does not go with --server"),
    ],
)
def test_flags_are_refused_before_any_input_is_read(capsys, monkeypatch, flags, message):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\n")))
    assert tag.main([f"--model_dir={CHARS}", *flags.split()]) != 0
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n"), sys.stdin.buffer.tell()) == ("", 1, 0)
    assert message in output.err


@pytest.mark.parametrize(
    ("flag", "text"),
    [("--output_format=html", "北京\n" * 5000), ("--output_format=conll", "北京\na\tb\n")],
    ids=["while writing", "before a refused line"],
)
def test_a_closed_pipe_ends_the_command_quietly(flag, text):
    command = [sys.executable, "-m", "tfmtmd.tag", f"--model_dir={CHARS}", "--task=ner", flag]
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run(command, input=text.encode(), stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")
