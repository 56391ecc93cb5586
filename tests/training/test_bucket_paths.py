"""On TensorFlow's file system in memory."""

import pytest

from tests.io.test_files import check_that_a_failed_write_leaves_the_old_content
from tfmtmd import UserError
from tfmtmd.io import files


def test_a_failed_write_leaves_the_old_content(tmp_path):
    check_that_a_failed_write_leaves_the_old_content(files.locate(f"ram://{tmp_path}") / "arrays")


def test_a_scheme_without_a_driver_is_refused():
    with pytest.raises(UserError, match=r"no driver for nowhere://, only for .*ram://"):
        files.read_json(files.locate("nowhere://bucket/file"))
