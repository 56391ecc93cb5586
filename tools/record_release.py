"""Records a release's interface, and runs that it stopped partway, for the tests of later ones.

    python tools/record_release.py tests/stored/release_COMMIT

Run it from this checkout, with that release as the `tfmtmd` that Python imports.
"""

import contextlib
import dataclasses
import importlib
import json
import logging
import random
import runpy
import shutil
import sys
import tempfile
import types
from pathlib import Path
from typing import Any

releases = types.SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parent.parent / "tests" / "releases.py"))
)

_COMMANDS = ("train", "tune", "evaluate", "tag", "info", "pack", "export", "embed", "compare")
_PACKAGES = ("tfmtmd", "tfmtmd.layers", "tfmtmd.vectors")
_STOP_AFTER = 4
_RECIPE = ["--epochs=7", "--batch_size=4", "--crf=native"]
_SMALL = ["--embedding_dim=4", "--hidden_dim=4", "--window=32"]
_CHINESE = dict.fromkeys(["我们", "去", "看", "朋友", "今天", "很", "好", "下雨"], "O")
_CHINESE |= {"北京": "LOC", "上海": "LOC", "哈尔滨": "LOC"}
_PEOPLE = _CHINESE | {"鲁迅": "PER", "老舍": "PER"}
_ENGLISH = dict.fromkeys(["the", "binds", "in", "cells"], "O") | {"IL-2": "GENE", "NF kB": "GENE"}
_CHINESE_TEXTS = ["我们去哈尔滨看朋友", "鲁迅今天去长安，ＡＢ 12", "北京下雨老舍去上海" * 5, ""]
_ENGLISH_TEXTS = ["IL-2 binds NF kB in the cells.", "Il-7 binds p53", "the NF kB binds " * 10, ""]


def _sentences(labels: dict[str, str], seed: int) -> list[list[str]]:
    chance = random.Random(seed)
    return [chance.choices(list(labels), k=chance.randint(3, 7)) for _ in range(40)]


def _write(name: str, lines: list[str]) -> None:
    Path(name).write_bytes("".join(line + "\n" for line in lines).encode())


def _write_columns(name: str, labels: dict[str, str], seed: int) -> None:
    rows = []
    for phrases in _sentences(labels, seed):
        for phrase in phrases:
            label = labels[phrase]
            for index, unit in enumerate(phrase.split() if phrase.isascii() else phrase):
                prefix = "" if label in "O?" else "I-" if index else "B-"
                rows.append(f"{unit}\t{prefix}{label}")
        rows.append("")
    _write(name, rows)


def _write_vectors(name: str, keys: list[str]) -> None:
    chance = random.Random(name)
    _write(name, [key + "".join(f" {chance.gauss(0, 0.3):.3f}" for _ in range(4)) for key in keys])


def _char_run() -> list[str]:
    _write("seg.txt", list(map(" ".join, _sentences(_CHINESE, 0))))
    _write_columns("news.conll", _PEOPLE, 1)
    _write_columns("social.conll", _CHINESE | {"鲁迅": "O", "上海": "?"}, 2)
    words = [*list(_PEOPLE)[1:], "长安"]
    _write_vectors("chars.vec", list(dict.fromkeys("".join(words))))
    _write_vectors("bigrams.vec", [word[:2] for word in words if word[1:]])
    _write("words.txt", [f"{w} {2**i} {_PEOPLE.get(w, 'LOC')}" for i, w in enumerate(words)])
    return [
        "--dataset=task=seg,domain=news,train=seg.txt",
        "--dataset=task=ner,domain=news,train=news.conll",
        "--dataset=task=ner,domain=social,train=social.conll,annotates=LOC",
        *("--embeddings=chars.vec", "--bigrams=bigrams.vec", "--lexicon=words.txt", *_SMALL),
        *("--average=1", "--recurrent_dropout=0.1", "--unknown_dropout=0.05", "--lr=0.03"),
    ]


def _word_run() -> list[str]:
    _write_columns("papers.conll", _ENGLISH, 0)
    _write_columns("notes.conll", _ENGLISH | {"p53": "GENE"}, 1)
    return [
        "--dataset=task=ner,domain=papers,train=papers.conll",
        "--dataset=task=ner,domain=notes,train=notes.conll",
        *("--char_encoder", "--word_shape", "--projection=linear", *_SMALL),
        *("--optimizer=sgd", "--lr=0.1", "--normalize=digits"),
    ]


def _continued_run() -> list[str]:
    _write_columns("news.conll", _CHINESE, 0)
    _write_columns("social.conll", _PEOPLE, 1)
    news = "--dataset=task=ner,domain=news,train=news.conll"
    _train(news, *_SMALL, *_RECIPE, "--lr=0.03", "--normalize=width", "--model_dir=origin")
    return [
        "--dataset=task=ner,domain=social,train=social.conll",
        "--init_from=origin",
        "--lr=0.03",
    ]


class _Interrupt(logging.Handler):
    """Stands for Ctrl-C, as soon as the last wanted epoch is reported."""

    def emit(self, record: logging.LogRecord) -> None:
        if Path("run/history.json").exists() and len(releases.epochs("run")) == _STOP_AFTER:
            raise KeyboardInterrupt


def _train(*flags: str, status: int = 0) -> None:
    found, printed = releases.run_command("train", *flags)
    assert found == status, printed


def _record_run(flags: list[str], texts: list[str]) -> None:
    logger, interrupt = logging.getLogger("tfmtmd"), _Interrupt()
    logger.addHandler(interrupt)
    _train(*flags, *_RECIPE, "--model_dir=run", status=130)
    logger.removeHandler(interrupt)
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(shutil.copytree(".", Path(scratch, "copy"))),
    ):
        _train(*releases.RESUME)
        epochs = releases.epochs("run")
    expected = {"texts": texts, "tagged": releases.tagged("run", texts), "epochs": epochs}
    _write("expected.json", [_compact(expected, depth=2)])
    for path in list(Path().glob("*/tensorboard")):
        shutil.rmtree(path)
    for path in list(Path().glob("*/.lock")):
        path.unlink()


def _interface(folder: Path) -> dict[str, Any]:
    paths = [f"{p}.{name}" for p in _PACKAGES for name in importlib.import_module(p).__all__]
    things = {path: releases.resolve(path) for path in paths}
    with tempfile.TemporaryDirectory() as scratch:
        signatures = releases.serving_signatures(folder / "word" / "run", scratch)
    return {
        "flags": {command: releases.flags_of(command) for command in _COMMANDS},
        "dataset_keys": releases.dataset_keys(),
        "names": {path: releases.describe(thing) for path, thing in things.items()},
        "pickled_as": {
            path: f"{thing.__module__}.{thing.__name__}"
            for path, thing in things.items()
            if isinstance(thing, type) and dataclasses.is_dataclass(thing)
        },
        "signatures": {"word": signatures},
    }


def _compact(value: Any, depth: int, indent: str = "") -> str:
    """Returns JSON with a line for each key down to `depth`."""
    if not (depth and value and isinstance(value, dict)):
        return json.dumps(value, ensure_ascii=False)
    lines = (f'{indent} "{k}": {_compact(v, depth - 1, indent + " ")}' for k, v in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def main(folder: Path) -> None:
    for name, prepare, texts in (
        ("char", _char_run, _CHINESE_TEXTS),
        ("word", _word_run, _ENGLISH_TEXTS),
        ("continued", _continued_run, _CHINESE_TEXTS),
    ):
        (folder / name).mkdir(parents=True)
        with contextlib.chdir(folder / name):
            _record_run(prepare(), texts)
    _write(str(folder / "interface.json"), [_compact(_interface(folder), depth=4)])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
