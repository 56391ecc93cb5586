import shutil
from pathlib import Path

import pytest

from tfmtmd import UserError
from tfmtmd.io import compression
from tfmtmd_datasets.sources import read_members


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_cannot_unpack_without_bound(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(compression, "ANY_EXPANSION_BYTES", 1 << 20)
    (tmp_path / "files").mkdir()
    (tmp_path / "files/small").write_bytes(b"a")
    (tmp_path / "files/huge").write_bytes(bytes(4 << 20))
    archive = Path(shutil.make_archive(tmp_path / "corpus", kind, tmp_path / "files"))
    assert [member.path for member in read_members(archive, "small")] == ["small"]
    with pytest.raises(UserError, match=r"corpus\.\S+ unpacks to over 1 MiB"):
        read_members(archive, ".*")
