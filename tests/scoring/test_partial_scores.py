import json

import pytest

from tests.report.reading import parse, text
from tfmtmd import evaluate
from tfmtmd.scoring import analysis
from tfmtmd.scoring.files import score_files
from tfmtmd.scoring.spans import Counts, score
from tfmtmd.text.spans import Sentence, Span, Unknown


def write(path, *columns):
    rows = zip("甲乙丙丁戊", *map(str.split, columns), strict=False)
    path.write_bytes("".join(" ".join(row) + "\n" for row in rows).encode())
    return str(path)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("gold", "predicted", "counts", "unscored"),
    [
        ("B-X O ? ? O", "B-X O B-X O B-X", Counts(1, 2, 1), 1),
        ("B-X O ? ? O", "B-X I-X I-X O O", Counts(1, 0, 0), 1),
        ("B-X ? O B-X O", "B-X O O B-X O", Counts(1, 1, 1), 1),
        ("S-X ? O B-X E-X", "S-X O O S-X O", Counts(2, 2, 1), 0),
        ("B E ? E S", "B E S S S", Counts(2, 2, 2), 2),
        ("DT ? NN VB NN", "DT NN ? VB VB", Counts(4, 3, 2), 1),
        ("B-X O O B-X O", "B-X O ? ? O", Counts(2, 1, 1), None),
    ],
)
def test_what_the_gold_leaves_open_is_neither_right_nor_wrong(
    tmp_path, gold, predicted, counts, unscored, strict
):
    apart = write(tmp_path / "gold", gold), write(tmp_path / "predicted", predicted)
    for files in (apart, (None, write(tmp_path / "both", gold, predicted))):
        found = score_files(*files, strict=strict)
        assert (found.overall, found.to_json().get("unscored")) == (counts, unscored)
        assert "?" not in found.labels


def test_a_part_of_speech_that_is_a_question_mark_is_scored(tmp_path):
    (tmp_path / "both").write_text("Why RRQ ?\n? ? ?\n")
    assert score_files(None, str(tmp_path / "both")).labels["?"] == Counts(1, 2, 1)


def test_unknown_stretches_follow_a_text_with_other_white_space(tmp_path):
    (tmp_path / "gold").write_text("Oh O\n, O\nOslo ?\n")
    (tmp_path / "found").write_text(json.dumps({"text": "Oh, Oslo", "label": [[4, 8, "LOC"]]}))
    assert score_files(str(tmp_path / "gold"), str(tmp_path / "found")).unscored == 1


def test_calibration_counts_the_spans_that_the_score_does():
    gold = [Sentence("abc", (Span(0, 1, "X"),), unknown=(Unknown(1, 2),), annotates=frozenset("X"))]
    found = [{Span(0, 1, "X"): 0.95, Span(1, 2, "X"): 0.95, Span(2, 3, "Y"): 0.95}]
    (only,) = analysis.calibration_bins(score(gold, found).sentences, found)
    assert (only.spans, only.accuracy) == (1, 1)


def test_the_command_and_its_report(tmp_path, capsys):
    both = write(tmp_path / "both", "B-X O ? O O", "B-X B-Y B-X O B-X")
    flags = [f"--predicted={both}", f"--report={tmp_path}/page.html"]
    assert evaluate.main([*flags, "--annotates=X"]) == 0
    head, row = map(str.split, capsys.readouterr().out.splitlines())
    assert (head[-3:], row[-3:]) == (["gold", "predicted", "unscored"], ["1", "2", "2"])
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "leaves out 2 predicted spans" in text(parse(page))
    assert 'data-note="?">丙</mark>' in page

    assert evaluate.main([*flags, "--annotates=Y"]) == 1
    assert "line 1: it has labels that --annotates=Y leaves out: X." in capsys.readouterr().err
