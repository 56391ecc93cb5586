"""The scores in the benchmark of students. Its speeds are not tested."""

import re

import pytest

import tfmtmd
from tests.conftest import ROOT

EXAMPLE = ROOT / "docs/example"


def test_a_model_has_the_f1_of_evaluate_and_spacy_learns_the_same_file(
    import_tool, tmp_path, monkeypatch, capsys
):
    pytest.importorskip("spacy")
    students = import_tool("benchmarks.students")
    monkeypatch.setattr(students, "_WORDS_TIMED", 1)
    monkeypatch.setattr("benchmarks.spacy_peer._BATCH_SIZE", 4)
    train, test = EXAMPLE / "train.jsonl", EXAMPLE / "test.jsonl"
    news = tfmtmd.Dataset(task="ner", domain="news", train=train)
    tagger = tfmtmd.fit([news], tmp_path / "model", verbose=False, hidden_dim=32, epochs=5)
    flags = [f"--model_dir={tmp_path}/model", f"--test={test}", f"--plot={tmp_path}/sizes.png"]
    flags += [f"--spacy_dir={tmp_path}/spacy", f"--spacy_train={train}", "--rounds=1"]

    assert students.main(flags) == 0

    f1 = dict(re.findall(r"\| (.+?) \| ([\d.]+) F1 ", capsys.readouterr().out))
    assert list(f1) == ["float32, 32", "int8, 32", "spaCy"]
    assert float(f1["float32, 32"]) == pytest.approx(tagger.evaluate(test)["f1"], abs=0.05)
    assert min(map(float, f1.values())) > 0
    assert (tmp_path / "sizes.png").read_bytes().startswith(b"\x89PNG")
