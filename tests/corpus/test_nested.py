"""The levels of nested spans."""

import json

import pytest

import tfmtmd
from tfmtmd import UserError
from tfmtmd.scoring.files import score_files
from tfmtmd.text.flattening import levels
from tfmtmd.text.spans import Span

TEXT = "at Oslo Bank Group"
SPANS = [(3, 18, "ORG"), (3, 12, "ORG"), (3, 7, "LOC")]
TAGS = [("O", "O", "O"), ("B-ORG", "B-ORG", "B-LOC"), ("I-ORG", "I-ORG", "O"), ("I-ORG", "O", "O")]
ROWS = list(zip(TEXT.split(), TAGS, strict=True))
FILES = {
    "offsets": json.dumps({"text": TEXT, "spans": SPANS}),
    "stacked": "".join(
        f"{w}\t{'|'.join(t for t in tags if t != 'O') or 'O'}\n" for w, tags in ROWS
    ),
    "lists": json.dumps(
        {"tokens": TEXT.split()}
        | dict(zip(("tags", "b", "c"), zip(*TAGS, strict=True), strict=True))
    ),
    "columns": "".join("\t".join([word, *tags]) + "\n" for word, tags in ROWS),
}


@pytest.fixture(params=FILES)
def path(request, tmp_path):
    (tmp_path / "gold").write_text(FILES[request.param])
    return tmp_path / "gold"


def test_each_depth_reads_its_level_and_the_first_tells_of_the_next(path, caplog):
    for depth, span in zip((None, 2, 3), SPANS, strict=True):
        assert [each[:3] for each in tfmtmd.read(path, depth=depth)[0].spans] == [span]
        assert "depth=2" in caplog.text


def test_all_tasks_are_scored_against_all_levels(path):
    found = [
        {"task": task, "start": a, "end": b, "label": x}
        for task, (a, b, x) in zip("ab", SPANS, strict=False)
    ]
    (predicted := path.with_name("found")).write_text(json.dumps({"text": TEXT, "spans": found}))
    counts = score_files(str(path), str(predicted), all_levels=True).overall
    assert (counts.gold, counts.predicted, counts.correct) == (3, 2, 2)


def test_examples_in_memory_have_levels_too():
    assert tfmtmd.read([(TEXT, SPANS)], depth=3)[0].spans[0].text == "Oslo"


def test_a_span_that_crosses_another_is_on_no_level():
    outer, same, crossing, inner = (
        Span(0, 5, "A"),
        Span(0, 5, "B"),
        Span(3, 8, "C"),
        Span(4, 5, "D"),
    )
    assert levels([outer, same, crossing, inner]) == [[outer], [same], [inner]]


def test_a_level_that_tags_lack_is_refused(opened):
    with pytest.raises(UserError, match=r"1 level\(s\) of span tags, so depth=2"):
        opened("Oslo B-NP B-LOC\n", depth=2)
    with pytest.raises(UserError, match="depth counts from 1"):
        tfmtmd.Dataset.parse("task=a,domain=b,train=c,depth=0")


def test_few_predictions_are_not_taken_for_an_inner_level(tmp_path):
    (tmp_path / "gold").write_text("Oslo B-LOC\nis O\n")
    (tmp_path / "found").write_text("Oslo B-LOC O\nis O O\n")
    assert score_files(str(tmp_path / "gold"), str(tmp_path / "found")).overall.f1 == 0
