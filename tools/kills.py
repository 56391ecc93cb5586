"""Kills training and export at random moments, and checks what each kill leaves.

    python tools/kills.py [--kills=20] [--signal=KILL] [--seed=1]
    python tools/kills.py --taught=FLAGFILE

Run it from the project's root. Kills alternate between the two commands. Of each, every other one
falls while a file is being written, which a moment drawn from the whole run would seldom hit.
With --taught, one run with a bare teacher is killed once in each of its stages instead.
"""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from absl import flags

from tfmtmd import Tagger, UserError
from tfmtmd.cli import command

_TRAIN = ["tfmtmd.train", "--flagfile=configs/demo.flags", "--epochs=4", "--crf=native"]
_TEXT = "鲁迅从上海来到北京大学。"
_POLL_SECONDS = 0.0005
# What shows that each stage of a taught run has stored some work.
_STAGES = {
    "fine-tuning": "teacher/checkpoint.npz",
    "labelling": "labels/rounds/[!.]*.json",
    "the student's training": "checkpoint.npz",
}


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("kills", 20, "How many commands to kill.", 1, flag_values=values)
    flags.DEFINE_enum("signal", "KILL", ["KILL", "INT"], "INT is Ctrl-C.", values)
    flags.DEFINE_string("taught", None, "A flagfile whose --teacher is a bare encoder.", values)
    flags.DEFINE_integer("seed", 1, "Draws the moments.", flag_values=values)


def _run(args: Sequence[str]) -> float:
    """Runs a command to its end, and returns the seconds that it took."""
    began = time.monotonic()
    process = subprocess.run([sys.executable, "-m", *args], capture_output=True, text=True)
    if process.returncode:
        raise UserError(f"{' '.join(args)} failed:\n{process.stderr}")
    return time.monotonic() - began


def _writes(folder: Path, process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Yields whenever another partial file or version appears in the folder."""
    seen: set[Path] = set()
    while process.poll() is None:
        present = set(folder.glob(".*partial*"))
        if present - seen:
            yield
        seen = present
        time.sleep(_POLL_SECONDS)


def _kill(args: Sequence[str], folder: Path, how: int, seconds: float, writes: int) -> bool:
    """Sends a signal after some seconds, then writes. Tells whether the command still ran."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-m", *args],
            stdout=log,
            stderr=log,
            start_new_session=True,
            env=os.environ | {"TMPDIR": str(folder.parent)},
            # A shell starts background jobs with Ctrl-C ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        for _ in zip(range(writes), _writes(folder, process), strict=False):
            pass
        if process.poll() is None:
            os.killpg(process.pid, how)
        process.wait()
        log.seek(0)
        if b"Traceback" in (said := log.read()):
            raise UserError(f"{' '.join(args)} ended with:\n{said.decode(errors='replace')}")
        return process.returncode != 0


def _check_run(folder: Path, whole: Path) -> str:
    """What the kill left must load if it has a model, and resume to the weights of a whole run."""
    loads = (folder / "model.json").exists() and bool(Tagger.load(folder).tag([_TEXT])[0])
    _run([*_TRAIN, f"--model_dir={folder}"])
    if (folder / "weights.npz").read_bytes() != (whole / "weights.npz").read_bytes():
        raise UserError(f"{folder} resumed to other weights than {whole} has.")
    return ("loaded, and " if loads else "had no model yet, and ") + "resumed to the same weights"


def _check_export(folder: Path, export: Sequence[str]) -> str:
    """Every version must answer as the first does, and the next export must succeed."""
    command.start_tensorflow()
    import tensorflow as tf

    def answers() -> list[list[int]]:
        versions = (path for path in folder.iterdir() if path.name.isdecimal())
        models = [tf.saved_model.load(str(version)) for version in versions]
        outputs = (model.signatures["serving_default"](tf.constant([_TEXT])) for model in models)
        return [output["seg_end"].numpy()[0].tolist() for output in outputs]

    left = len(answers())
    _run(export)
    after = answers()
    if len(after) != left + 1 or any(ends != after[0] for ends in after):
        raise UserError(f"The versions in {folder} differ, or the next export added none.")
    return f"left {left} whole version(s), and the next export added one"


def _kill_in_each_stage(flagfile: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        whole, folder = Path(scratch, "whole"), Path(scratch, "killed")
        train = ["tfmtmd.train", f"--flagfile={flagfile}", f"--model_dir={folder}"]
        _run([*train, f"--model_dir={whole}"])
        for stage, sign in _STAGES.items():
            with subprocess.Popen([sys.executable, "-m", *train], stderr=subprocess.DEVNULL) as run:
                while run.poll() is None and not any(folder.glob(sign)):
                    time.sleep(0.1)
                time.sleep(1)
                run.kill()
            if run.returncode != -signal.SIGKILL:
                raise UserError(f"The run ended before it could be killed in {stage}.")
            print(f"Killed in {stage}.", flush=True)
        _run(train)
        for name in ("teacher/weights.npz", "weights.npz", "metrics.json"):
            if (folder / name).read_bytes() != (whole / name).read_bytes():
                raise UserError(f"The resumed run has another {name} than a whole one.")
        print("It resumed to the same teacher, student and scores.")


def _stress(values: flags.FlagValues) -> None:
    chance, how = random.Random(values.seed), signal.Signals[f"SIG{values.signal}"]
    with tempfile.TemporaryDirectory() as scratch:
        whole, exported, folder = (Path(scratch, name) for name in ("whole", "exported", "killed"))
        export = ["tfmtmd.export", f"--model_dir={whole}", f"--export_dir={folder}"]
        train = [*_TRAIN, f"--model_dir={folder}"]
        _run(train)  # The first run may also prepare the corpora and compile the kernels.
        lengths = (
            _run([*_TRAIN, f"--model_dir={whole}"]),
            _run([*export, f"--export_dir={exported}"]),
        )
        done = 0
        while done < values.kills:
            exports, in_write = done % 2, done // 2 % 2
            shutil.rmtree(folder, ignore_errors=True)
            if exports:
                shutil.copytree(exported, folder)
            seconds = 0 if in_write else chance.uniform(0.1, 1) * lengths[exports]
            writes = in_write * (1 if exports else chance.randint(1, 12))
            if _kill(export if exports else train, folder, how, seconds, writes):
                done += 1
                outcome = _check_export(folder, export) if exports else _check_run(folder, whole)
                moment = f"in write {writes}" if in_write else f"after {seconds:.1f} s"
                print(f"{done}. {'export' if exports else 'train'} {moment}: {outcome}", flush=True)


def _check(values: flags.FlagValues) -> None:
    if values.taught:
        _kill_in_each_stage(values.taught)
    else:
        _stress(values)


def main(args: Sequence[str] | None = None) -> int:
    return command.run(__doc__, _define_flags, _check, args)


if __name__ == "__main__":
    sys.exit(main())
