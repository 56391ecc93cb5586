"""Folders written in each format version must open for good. See docs/development.md.

Each holds its training data, a run stopped after its fifth epoch of six, and `tagged.jsonl`: what
that model made of some texts when it was written.
"""

import json
import shutil
from pathlib import Path

import pytest

from tfmtmd import Tagger, train
from tfmtmd.model import config as model
from tfmtmd.training import folder

STORED = sorted((Path(__file__).parent / "stored").glob("v*"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_the_model_tags_as_it_did(stored):
    records = list(map(json.loads, (stored / "tagged.jsonl").read_bytes().splitlines()))
    tagged = Tagger.load(stored / "run").tag(record["text"] for record in records)
    assert any(tagged)
    for record, spans in zip(records, tagged, strict=True):
        for wanted, span in zip(record["spans"], spans, strict=True):
            assert {key: getattr(span, key) for key in wanted} == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_the_run_resumes(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    before = json.loads(Path("run/history.json").read_bytes())
    assert train.main(["--flagfile=run/resolved.flags", "--model_dir=run"]) == 0
    *earlier, last = json.loads(Path("run/history.json").read_bytes())
    assert [epoch["seconds"] for epoch in earlier] == [epoch["seconds"] for epoch in before]
    assert all(loss < before[0]["losses"][name] for name, loss in last["losses"].items())


@pytest.mark.parametrize(("name", "module"), [("model.json", model), ("run.json", folder)])
def test_every_format_version_has_a_folder(name, module):
    found = {json.loads((path / "run" / name).read_bytes())["format_version"] for path in STORED}
    assert found == set(range(1, module.FORMAT_VERSION + 1))
