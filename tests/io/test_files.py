import os

import numpy as np
import pytest

from tfmtmd import UserError
from tfmtmd.io import files


def test_a_link_is_replaced_and_its_file_left_alone(tmp_path):
    link, shared = tmp_path / "link", tmp_path / "shared"
    shared.write_text("old")
    link.symlink_to(shared)
    files.write_text(link, "new")
    assert (link.is_symlink(), link.read_text(), shared.read_text()) == (False, "new", "old")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert files.locate("~/run") == tmp_path / "run"


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(path.parent)])
def test_only_an_ordinary_file_is_replaced(make, tmp_path):
    make(tmp_path / "name")
    before = (tmp_path / "name").lstat()
    with pytest.raises(UserError, match="name is not an ordinary file"):
        files.write_text(tmp_path / "name", "text")
    assert (tmp_path / "name").lstat().st_ino == before.st_ino


def test_a_scheme_survives_and_anything_else_is_local(tmp_path):
    assert str(files.locate("ram://bucket/run/") / "a") == "ram://bucket/run/a"
    assert files.locate(f"file://{tmp_path}") == files.locate(tmp_path) == tmp_path
    assert not any(map(files.in_bucket, ["C://runs", "runs/a://b", "ram:/run"]))


def check_that_a_failed_write_leaves_the_old_content(path):
    with pytest.raises(UserError, match="arrays: No such file"):
        files.read_arrays(path)
    for size in (5, 3):
        files.write_arrays(path, {"a": np.arange(size)})
    with pytest.raises(ValueError, match="pickle"):
        files.write_arrays(path, {"a": np.arange(9), "b": np.array([None])})
    np.testing.assert_equal(files.read_arrays(path), {"a": [0, 1, 2]})
    files.write_text(path, "")
    assert path.read_bytes() == b""


def test_a_failed_write_leaves_the_old_content(tmp_path):
    check_that_a_failed_write_leaves_the_old_content(files.locate(f"file://{tmp_path}") / "arrays")
