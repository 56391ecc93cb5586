"""What whole commands cost, each in a process of its own."""

import json
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.process import run_python
from benchmarks.timing import Figure

_MEGABYTE = 1_000_000


def of_run(arguments: str) -> Iterator[Figure]:
    """Trains with these arguments of `tfmtmd.train`, which name its folder too."""
    script = Path(__file__).with_name("timed_run.py")
    measured = run_python(script, str(time.time()), *shlex.split(arguments))
    found = json.loads(measured.output.splitlines()[-1])
    yield Figure("a run", measured.seconds, "s")
    yield Figure("a run, to the end of its first step", found["first_step"], "s")
    yield Figure("a run, compiling", 100 * found["compiling"] / measured.seconds, "%")
    yield Figure("a run, kinds of step", found["shapes"], "shapes")


def of_tagging(model_dir: str, texts: Sequence[str], task: str | None) -> Iterator[Figure]:
    """Runs `tag` on 10 MB and 100 MB of lines, and on single lines of two lengths."""
    lines = "".join(f"{text}\n" for text in texts).encode()
    joined = "".join(texts)
    flags = [f"--model_dir={model_dir}", *([f"--task={task}"] if task else [])]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.txt")
        for megabytes in (10, 100):
            with path.open("wb") as file:
                file.writelines(lines for _ in range(-(-megabytes * _MEGABYTE // len(lines))))
            cost = run_python("-m", "tfmtmd.tag", *flags, f"--input={path}", keep_stdout=False)
            yield Figure(f"tag, {megabytes} MB", cost.seconds, "s")
            yield Figure(f"tag, {megabytes} MB, peak memory", cost.peak_megabytes, "MB")
        for length in (1, 1_000_000, 4_000_000):
            path.write_bytes((joined * (length // len(joined) + 1))[:length].encode())
            cost = run_python("-m", "tfmtmd.tag", *flags, f"--input={path}", keep_stdout=False)
            yield Figure(f"tag, one line of {length:,}", cost.seconds, "s")


def of_training(path: str) -> Iterator[Figure]:
    """Trains on one copy of a labelled file and on ten. The second epoch is timed."""
    from tfmtmd.corpus.formats import read_file

    content, costs = Path(path).read_bytes(), []
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            train, run = Path(folder, f"{copies}.txt"), Path(folder, f"run{copies}")
            with train.open("wb") as file:
                file.writelines(content + b"\n\n" for _ in range(copies))
            flags = [f"--dataset=task=t,domain=d,train={train}", "--epochs=2", "--xla=on"]
            measured = run_python("-m", "tfmtmd.train", *flags, f"--model_dir={run}")
            seconds = json.loads((run / "history.json").read_bytes())[-1]["seconds"]
            costs.append((seconds, measured.peak_megabytes))
    (short, small), (long, large) = costs
    added = 9 * sum(len(sentence.text) for sentence in read_file(path))
    name = f"ten times {Path(path).name}"
    yield Figure(f"{name}, an epoch", long / short, "times as long")
    yield Figure(
        f"{name}, peak memory", (large - small) * _MEGABYTE / added, "bytes/added character"
    )
