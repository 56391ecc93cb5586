import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.vectors.domains import ANIMALS, DIM, FLAGS, FRUIT, TOOLS, lines
from tfmtmd import embed
from tfmtmd.io import locks
from tfmtmd.vectors import read_vectors

RUN = [*FLAGS, "--corpus=target.txt", "--output=out.bin"]


@pytest.fixture(autouse=True)
def corpus_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("target.txt").write_text("\n".join(lines(ANIMALS, FRUIT)))
    Path("source").mkdir()
    Path("source/a.gz").write_bytes(gzip.compress("\n".join(lines(ANIMALS, TOOLS)).encode()))
    Path("empty.txt").write_text(" \n")


def test_transfer_from_a_corpus_with_a_report(capsys):
    flags = ["--source_corpus=source", "--report=new/report.txt", "--plot=report.svg"]
    assert embed.main([*RUN, *flags]) == 0
    assert capsys.readouterr().out == f"out.bin: 12 vectors of {DIM} dimensions\n"
    assert read_vectors("out.bin").counts.sum() == 600 * 8
    assert "cat" in Path("new/report.txt").read_text("utf-8")
    assert Path("report.svg").exists()


def test_source_vectors_give_the_dimension():
    assert embed.main([*FLAGS, "--corpus=source", "--output=source.txt"]) == 0
    flags = ["--source_vectors=source.txt", "--keep_source_words"]
    assert embed.main([*RUN[1:], *flags]) == 0
    assert read_vectors("out.bin").matrix.shape == (18, DIM)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output="], "--output is missing"),
        (["--output=source"], "source is a folder"),
        (["--output=target.txt"], "target.txt is read by this run"),
        (["--output=source/a.gz", "--source_corpus=source"], "a.gz lies in the corpus source"),
        (["--output=source/new.bin", "--source_corpus=source"], "lies in the corpus source"),
        (["--report=source/a.gz", "--source_corpus=source"], "lies in the corpus source"),
        (["--report=out.bin.counts", "--source_corpus=source"], "must be different files"),
        (["--output=target.txt/out.bin"], "Cannot write"),
        (["--corpus=missing.txt"], "missing.txt"),
        (["--corpus="], "names no corpus"),
        (["--source_corpus=empty.txt"], "The source corpus has no words"),
        (["--source_corpus=source", "--source_vectors=x"], "Give one"),
        (["--source_corpus=source", "--plot=x.doc"], "--plot must end in"),
        (["--source_corpus=source", "--report=out.bin"], "must be different files"),
        (["--source_counts=x"], "belongs to --source_vectors"),
        (["--report=x"], "--report needs a source"),
        (["--transfer_lambda=0.5"], "--transfer_lambda needs a source"),
        (["--start_from_source"], "need a source"),
        (["--min_count=9999"], "lower --min_count"),
        (["--transfer_lambda=nan"], "--transfer_lambda must be 0 or more"),
        (["--dim=0"], "--dim must be from 1 to 4096"),
        (["--unit=chars"], "Did you mean 'char'?"),
        (["--normalize=cases"], "Did you mean 'case'?"),
    ],
)
def test_a_mistake_is_named_before_training(flags, message, capsys):
    assert embed.main([*RUN, *flags]) == 1
    printed = capsys.readouterr().err
    assert message in printed
    assert "Epoch" not in printed


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced_by_a_file(capsys):
    os.mkfifo("pipe")
    assert embed.main([*RUN, "--source_corpus=source", "--report=pipe"]) == 1
    assert "pipe is a device or a pipe" in capsys.readouterr().err
    assert Path("pipe").is_fifo()


def test_the_counts_of_the_source_are_not_overwritten(capsys):
    assert embed.main(RUN) == 0
    Path("out.bin").rename("old.bin")
    assert embed.main([*RUN, "--source_vectors=old.bin", "--source_counts=out.bin.counts"]) == 1
    assert "out.bin.counts is read by this run" in capsys.readouterr().err


def test_a_checkpoint_of_format_1_resumes(monkeypatch, capsys):
    """The run was stopped after the target's first epoch. `whole.txt` is from one that was not."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "stored/embed_v1", "copy"))
    assert embed.main(["--flagfile=embed.flags"]) == 0
    printed = capsys.readouterr().err
    assert "Resuming the target after epoch 1." in printed
    assert printed.count("words/s") == 2
    resumed, whole = read_vectors("vectors.txt"), read_vectors("whole.txt")
    assert resumed.words == whole.words
    # Processors round differently, and the sigmoid's table can magnify that.
    np.testing.assert_allclose(resumed.matrix, whole.matrix, atol=1e-3)


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import sys; from tfmtmd import embed; {code}"]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def test_help_does_not_load_numba():
    assert run_python("embed.main(['--help']); print('numba' in sys.modules)").endswith("False\n")


def test_reading_vectors_loads_neither_numba_nor_matplotlib():
    code = "import tfmtmd.vectors.files; print({'numba', 'matplotlib'} & set(sys.modules))"
    assert run_python(code) == "set()\n"


def test_a_second_process_compiles_nothing_and_loads_no_tensorflow():
    assert embed.main(RUN) == 0
    code = f"embed.main({RUN}); print('tensorflow' in sys.modules)"
    printed = run_python(code, NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in printed
    assert "data saved" not in printed
    assert printed.endswith("False\n")


def test_two_runs_cannot_write_one_output(capsys, monkeypatch):
    monkeypatch.setattr(locks, "_LOCK_SECONDS", 0.01)
    with locks.holding(Path(".out.bin.lock"), ""):
        assert embed.main(RUN) == 1
    assert "Another run is writing out.bin" in capsys.readouterr().err
    assert not Path("out.bin").exists()
    assert embed.main(RUN) == 0
