import importlib
import os
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tfmtmd import UserError


@pytest.fixture
def tool(import_tool):
    return import_tool("reproduce")


def test_every_cell_names_a_dataset_of_its_flagfile_and_every_row_is_drawn(tool, tmp_path):
    tables = [table for study in tool.STUDIES.values() for table in study]
    cells = {cell for table in tables for cell in table.cells}
    for cell in cells:
        assert cell.dataset in [spec.name for spec in cell.runs[0].settings().dataset]
    unused = {path.stem for path in (ROOT / "configs/paper").iterdir()}
    assert unused - {cell.flagfile.removeprefix("paper/") for cell in cells} == {"common"}

    scores = {cell: [80.0, 81.0, 82.0][: cell.seeds] for cell in cells}
    rows = tool.paper.TABLES[3].to_markdown(scores).splitlines()
    assert rows[-2].startswith("| separate | 80.0 (95.0) | 80.0 (87.1) | 81.0 ± 1.0 (86.0) |")
    assert rows[-1] == "| mismatch | 80.0 (94.3) | 80.0 (86.6) | 80.0 (85.4) | 80.0 (42.8) | 80.0 |"
    tool.plot.draw(scores, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_finished_run_is_skipped_until_its_flags_or_files_change(tool, tmp_path, monkeypatch):
    module = importlib.import_module("reproduction.runs")
    monkeypatch.chdir(tmp_path)
    Path("configs").mkdir()
    Path("data").touch()
    for name in ("good", "bad"):
        Path(f"configs/{name}.flags").write_text("--dataset=task=a,domain=b,train=data")
    runs = module.Runs(Path("runs"), None, None)

    def started(*names):
        folders = []

        def call(command, stdout, **options):
            folders.append(Path(command[-1].removeprefix("--model_dir=")))
            folders[-1].mkdir(exist_ok=True)
            stdout.write(b"Error: no.\n")
            return int("bad" in folders[-1].parts)

        monkeypatch.setattr(module.subprocess, "call", call)
        runs.train([module.Run(name, 1) for name in names], jobs=1)
        return len(folders)

    with pytest.raises(UserError, match="bad/seed1 ended with status 1: Error: no"):
        started("bad", "good")
    assert started("good") == 0
    os.utime("data", (0, 0))
    assert [started("good", "good"), started("good")] == [1, 0]
    Path("configs/good.flags").write_text("--dataset=task=a,domain=b,train=data,lr=0.1")
    assert started("good") == 1
