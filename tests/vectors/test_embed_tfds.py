"""The one test of `embed` that needs TensorFlow."""

from pathlib import Path

from tests.vectors.domains import FLAGS
from tfmtmd import embed
from tfmtmd.vectors import read_vectors


def test_files_and_datasets_are_pooled_and_the_unit_follows_the_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("more.txt").write_text("饕餮", "gbk")
    corpora = ["--corpus=more.txt", "--encoding=gbk", "--corpus=tfds:sample", "--data_dir=tfds"]
    assert embed.main([*FLAGS, *corpora, "--output=out.bin"]) == 0
    assert {"饕", "的"} <= set(read_vectors("out.bin").words)
