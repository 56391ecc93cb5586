"""Each release's layers, serving signatures and stopped runs still work."""

import json
import shutil

import pytest

from tests import releases


@pytest.mark.parametrize(
    ("path", "described"), [c for c in releases.cases("names") if ".layers." in c.id]
)
def test_a_layer_takes_the_same_calls(path, described):
    releases.assert_compatible(path, described)


@pytest.mark.parametrize("folder", releases.RUNS, ids=releases.name_of)
def test_a_stopped_run_resumes_alike(folder, tmp_path, monkeypatch):
    expected = json.loads((folder / "expected.json").read_bytes())["epochs"]
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    stopped_after = len(releases.epochs("run"))
    assert 0 < stopped_after < len(expected)
    status, printed = releases.run_command("train", *releases.RESUME)
    assert status == 0, printed
    assert f"Resuming after epoch {stopped_after}." in printed
    for epoch, wanted in zip(releases.epochs("run"), expected, strict=True):
        # Another processor's rounding moves a loss far less than one other dropout mask would.
        assert epoch["losses"] == pytest.approx(wanted["losses"], rel=1e-3)
        assert epoch["dev_f1"] == pytest.approx(wanted["dev_f1"])


@pytest.mark.parametrize("release", releases.RELEASES, ids=lambda path: path.name)
def test_an_export_keeps_its_signatures(release, tmp_path):
    for run, signatures in releases.recorded(release, "signatures").items():
        today = releases.serving_signatures(release / run / "run", tmp_path / run)
        for name, signature in signatures.items():
            assert today[name]["inputs"] == signature["inputs"]
            assert signature["outputs"].items() <= today[name]["outputs"].items()
