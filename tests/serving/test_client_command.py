"""`python -m tfmtmd.tag --server`."""

import csv
import io
import json
import os
import re
import subprocess
import sys

import pytest

from tests import support
from tfmtmd import tag


@pytest.fixture
def lines(tmp_path):
    texts = ["", "a\u2028b", *support.random_texts(70, 40)]
    (tmp_path / "input").write_bytes("\n".join(texts).encode())
    return tmp_path / "input"


def test_it_prints_what_the_folder_gives_and_nothing_else(server, served_run, lines, capsys):
    flags = [f"--input={lines}", "--domain=news"]
    command = [sys.executable, "-m", "tfmtmd.tag", f"--server={server.address}", *flags]
    env = {k: v for k, v in os.environ.items() if not k.startswith("TF_")}
    done = subprocess.run(command, env=env, capture_output=True, check=True)
    assert done.stderr == b""

    def near(number):
        return pytest.approx(float(number), abs=1e-4)

    assert tag.main([f"--model_dir={served_run}", *flags]) == 0
    wanted = [json.loads(line, parse_float=near) for line in capsys.readouterr().out.splitlines()]
    assert list(map(json.loads, done.stdout.splitlines())) == wanted
    assert len(wanted) == 72


@pytest.mark.parametrize(
    "flags", ["conll --task=ner --min_score=0.3", "segmented --task=seg", "html"]
)
def test_it_writes_each_format_that_the_folder_gives(server, served_run, lines, capsys, flags):
    outputs = []
    for model in (f"--server={server.address}", f"--model_dir={served_run}"):
        assert tag.main([model, f"--input={lines}", *f"--output_format={flags}".split()]) == 0
        outputs.append(re.sub(r'[01]\.\d\d">', '">', capsys.readouterr().out))
    assert outputs[0] == outputs[1] != ""


def test_it_tags_records_as_the_folder_does(server, served_run, tmp_path, capsys):
    (tmp_path / "a.csv").write_text('id,body\n1,"ab c\n\nfed"\n2,\n3,abc\n')
    flags, outputs = [f"--input={tmp_path}/a.csv", "--text_field=body", "--output_format=csv"], []
    for model in (f"--server={server.address}", f"--model_dir={served_run}"):
        assert tag.main([model, *flags]) == 0
        outputs.append([row[:-1] for row in csv.reader(io.StringIO(capsys.readouterr().out))])
    assert outputs[0] == outputs[1]
    assert {row[0] for row in outputs[0]} == {"id", "1", "3"}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "--model_dir is missing. Give the folder that training wrote, or else --server."),
        (["--server={server}", "--model_dir={run}"], "Give one of them"),
        (["--model_dir={run}", "--timeout=3"], "--timeout is for --server"),
        (["--model_dir={run}", "--model_name=a"], "--model_name is for --server"),
        (["--server=localhost"], "is not HOST:PORT"),
        (["--server={server}", "--timeout=-1"], "above 0 seconds"),
        (["--server={server}", "--model_name=a"], "Servable not found for request: Latest(a)"),
        (["--server={server}", "--task=pos"], "Unknown task 'pos'"),
        (["--server={server}"], "INTERNAL: It broke here."),
    ],
)
def test_a_failure_ends_in_one_line(server, served_run, lines, capsys, args, message):
    server.refuse("INTERNAL", "It broke\n\there.")
    args = [arg.format(server=server.address, run=served_run) for arg in args]
    assert tag.main([*args, f"--input={lines}"]) == 1
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert message in output.err
