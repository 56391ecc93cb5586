"""The install for tagging alone. Most of this needs `make test-small`, which makes one."""

import configparser
import json
import re
import subprocess
from pathlib import Path

import pytest

from tests import support
from tests.conftest import ROOT
from tfmtmd import Tagger, read

CHARS = ROOT / "tests/stored/v2_char/run"


@pytest.fixture(scope="module")
def environment(request):
    if not (folder := request.config.getoption("--small-install")):
        pytest.skip("needs `make test-small`")
    return Path(folder).absolute()


@pytest.fixture
def run(environment, tmp_path):
    def run(command, *flags, text="", status=0):
        words = [environment / "bin/python", "-I", "-m", f"tfmtmd.{command}", *flags]
        done = subprocess.run(words, input=text.encode(), capture_output=True, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).decode()

    return run


def test_it_asks_for_the_versions_that_the_package_does():
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
    lines = (ROOT / "export/requirements-tagger.txt").read_text().splitlines()
    assert {x for x in lines if x[0] != "#"} < set(setup["options"]["install_requires"].split("\n"))


def test_its_image_copies_only_what_is_there_and_not_ignored():
    text = (ROOT / "export/Dockerfile.tagger").read_text()
    copied = {name for line in re.findall("^COPY (.*) /", text, re.M) for name in line.split()}
    kept = re.findall("^!(.*)", (ROOT / "export/Dockerfile.tagger.dockerignore").read_text(), re.M)
    assert {name for name in kept if (ROOT / name).exists()} == copied


def test_it_is_small_and_has_no_tensorflow(environment):
    files = [path for path in environment.glob("lib/**/*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 350e6
    assert not list(environment.glob("lib/*/site-packages/tensorflow*"))


@pytest.mark.parametrize("unit", ["char", "word"])
def test_it_tags_with_every_input_and_a_dictionary(run, tmp_path, unit):
    support.random_model(unit, rich=True).save(tmp_path)
    (tmp_path / "names").write_text("ab\tLOC\n")
    printed = run("tag", "--model_dir=.", "--dictionary=names", text="Ab ab, 中文")
    [wanted] = Tagger.load(tmp_path, dictionary=tmp_path / "names").tag(["Ab ab, 中文"])
    assert [s["text"] for s in json.loads(printed)["spans"]] == [s.text for s in wanted]


def test_it_packs_describes_and_tags_a_table(run):
    run("pack", f"--model_dir={CHARS}", "--output=model.zip")
    assert json.loads(run("info", "--model_dir=model.zip", "--json"))["tasks"] == ["seg", "ner"]
    flags = ["--model_dir=model.zip", "--task=ner", "--text_field=t", "--output_format=csv"]
    assert "7,ner,1,3,LOC,北京," in run("tag", *flags, text="id,t\n7,去北京\n")


def test_it_reads_labelled_files(environment):
    code = f"import tfmtmd; print(len(tfmtmd.read('{ROOT}/docs/example/test.jsonl')))"
    printed = subprocess.check_output([environment / "bin/python", "-I", "-c", code])
    assert int(printed) == len(read(ROOT / "docs/example/test.jsonl")) > 0


def test_what_it_lacks_is_named(run, tmp_path):
    (tmp_path / "table").write_bytes(b"PAR1\x15\x04\x15\0\0\0\0\0PAR1")
    flags = [f"--model_dir={CHARS}", "--input=table", "--text_field=t"]
    assert "needs the package pyarrow" in run("tag", *flags, status=1)
    flags = [f"--dataset=task=ner,domain=a,train={ROOT}/docs/example/train.jsonl", "--model_dir=m"]
    assert "The small install only tags" in run("train", *flags, status=1)
