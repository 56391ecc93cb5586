import json
import os
import subprocess
import sys

import pytest

from tfmtmd import Tagger, evaluate, export, tag, train


def test_tag_answers_each_line_at_once_and_prints_nothing_else(trained):
    command = [sys.executable, "-m", "tfmtmd.tag", f"--model_dir={trained}", "--task=ner"]
    env = {k: v for k, v in os.environ.items() if not k.startswith("TF_")}
    env |= {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=env, **pipes) as process:
        process.stdin.write("我们去北京\n".encode())
        process.stdin.flush()
        record = json.loads(process.stdout.readline())
        process.stdout.close()
        process.stdin.write(b"nobody reads this\n")
        process.stdin.close()
        assert process.stderr.read() == b""
    span = {"task": "ner", "start": 3, "end": 5, "label": "LOC", "text": "北京"}
    assert record == {"text": "我们去北京", "spans": [span | {"score": pytest.approx(1, abs=0.2)}]}


def test_tag_prints_a_line_for_each_line(trained, tmp_path, capsys):
    texts = ["今天下雨了", "", " 上海\u2028很好\x85"]
    (tmp_path / "input").write_bytes("\r\n".join(texts).encode("utf-16"))
    assert tag.main([f"--model_dir={trained}", f"--input={tmp_path}/input", "--domain=social"]) == 0
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [record["text"] for record in records] == texts
    for record, spans in zip(
        records, Tagger.load(trained).tag(texts, domain="social"), strict=True
    ):
        assert [(s["task"], s["text"]) for s in record["spans"]] == [
            (s.task, s.text) for s in spans
        ]


@pytest.mark.parametrize("split", ["dev", "test"])
def test_evaluate_gives_the_scores_of_training(trained, capsys, split):
    assert evaluate.main([f"--model_dir={trained}", f"--split={split}", "--json"]) == 0
    stored = json.loads((trained / "metrics.json").read_bytes())["datasets"]
    wanted = {name: {split: scores[split]} for name, scores in stored.items() if split in scores}
    assert json.loads(capsys.readouterr().out) == {"datasets": wanted}


def test_evaluate_takes_a_new_file_and_finds_its_unseen_words(trained, tmp_path, capsys):
    (tmp_path / "test").write_bytes("我们 去看 朋友 了\n".encode())
    dataset = f"--dataset=task=seg,domain=social,test={tmp_path}/test"
    assert evaluate.main([f"--model_dir={trained}", dataset]) == 0
    row = capsys.readouterr().out.splitlines()[1].split()
    assert row == ["seg_social", "test", "60.00", "75.00", "66.67", "25.00", "0.00", "4", "5"]


def test_evaluate_can_leave_out_what_training_saw(trained, tmp_path, capsys):
    (tmp_path / "train").write_bytes("我们 去 北京\n今天 很 好\n".encode())
    (tmp_path / "test").write_bytes("我们 去 北京\n下雨 了\n".encode())
    dataset = f"--dataset=task=seg,domain=news,train={tmp_path}/train,test={tmp_path}/test"
    flags = [f"--model_dir={trained}", dataset, "--unseen", "--json"]
    assert evaluate.main(flags) == 0
    assert json.loads(capsys.readouterr().out)["datasets"]["seg_news"]["test"]["gold"] == 2
    assert evaluate.main([*flags, "--split=train"]) == 1
    assert "Every train sentence of seg_news occurs in training" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "args", "message"),
    [
        (train, ["--model_dir=x"], "No corpus is named"),
        (train, ["--dataset=task=a,domain=b,train=c"], "--model_dir is missing"),
        (train, ["--epoch=3"], "Did you mean: epochs"),
        (train, ["--epochs=many"], "--epochs=many"),
        (train, ["--flagfile=absent"], "absent"),
        (train, ["demo.flags"], "'demo.flags' is not a flag"),
        (tag, ["--model_dir=absent", "--input={model}/run.json"], "absent is not a folder"),
        (tag, ["--model_dir={model}", "--input=absent"], "absent: No such file"),
        (tag, ["--model_dir={model}", "--input={model}/run.json", "--task=pos"], "Unknown task"),
        (export, ["--model_dir={model}", "--export_dir={model}/run.json"], "is a file"),
        (evaluate, [], "Give --model_dir"),
        (evaluate, ["--gold=a"], "--predicted is missing"),
        (evaluate, ["--model_dir={model}", "--gold=a"], "Give one of them"),
        (evaluate, ["--model_dir={model}", "--dataset=task=ner,domain=news,train=a"], "no test"),
    ],
)
def test_a_mistake_ends_in_one_message(trained, capsys, command, args, message):
    assert command.main([arg.format(model=trained) for arg in args]) != 0
    output = capsys.readouterr()
    (line,) = output.err.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert output.out == ""


@pytest.mark.parametrize("command", [train, evaluate, tag, export])
def test_help_lists_the_flags(command, capsys):
    assert command.main(["--help"]) == 0
    assert "--model_dir\n    The folder" in capsys.readouterr().out


@pytest.mark.parametrize("first", ["", "\r\n", "# A comment.\r\n"])
def test_a_flagfile_may_start_with_a_byte_order_mark(tmp_path, capsys, first):
    (tmp_path / "flags").write_bytes(f"{first}--gold=a\r\n".encode("utf-8-sig"))
    assert evaluate.main([f"--flagfile={tmp_path}/flags"]) == 1
    assert "--predicted is missing" in capsys.readouterr().err
