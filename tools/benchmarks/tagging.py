"""Tagging speed, from raw text to spans: tfmtmd, its export, PyTorch and jieba."""

import dataclasses
import functools
import importlib.util
import logging
import statistics
import tempfile
import timeit
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from benchmarks.timing import Figure, Race
from tfmtmd import Tagger, load_keras_model
from tfmtmd.network.model import TaggerModel
from tfmtmd.serving.saved_model import export
from tfmtmd.tagging.predictor import Predictor

_SENTENCE_LENGTH, _SENTENCE_REPEATS = 50, 100
_BATCH_SIZE = 64
_PLAIN, _INT8, _RICH = "spans", "spans, int8", "spans, more inputs"
_EXPORT = "export, all tasks and probabilities"

Tag = Callable[[Sequence[str]], object]


def measure(
    model_dir: str,
    rich_dir: str | None,
    texts: Sequence[str],
    task: str | None,
    rounds: int,
    limit: float,
) -> Iterator[Figure]:
    """Tags `texts` for one task, by default the model's first, in each way that the table lists."""
    model = load_keras_model(model_dir)
    tagger, task = Tagger.load(model_dir), task or model.config.tasks[0]
    ours: dict[str, tuple[Tag, TaggerModel]] = {
        _PLAIN: (functools.partial(tagger.tag, task=task, scores=False), model),
        "spans and probabilities": (functools.partial(tagger.tag, task=task), model),
        "spans of all tasks": (functools.partial(tagger.tag, scores=False), model),
    }
    ours[_INT8] = _in(model_dir, "int8", task), model
    if rich_dir:
        rich = load_keras_model(rich_dir)
        for precision in ("float32", "int8"):
            ours[f"{_RICH}, {precision}"] = _in(rich_dir, precision, rich.config.tasks[0]), rich
    ours[_EXPORT] = _exported(model_dir), model
    peers = dict(_peers(model, task))

    rivals = {name: tag for name, (tag, _) in ours.items()} | peers
    race = Race({name: functools.partial(tag, texts) for name, tag in rivals.items()}, rounds)
    size, torch = sum(map(len, texts)), race.fastest("PyTorch")
    for name in rivals:
        speed = size / race.seconds(name)
        if name in peers:
            yield Figure(f"tagging, {name}", speed, "characters/s")
            continue
        others = {
            _PLAIN: (torch, "jieba"),
            _EXPORT: (race.fastest("all tasks in PyTorch"), torch),
        }.get(name, (_PLAIN, "jieba"))
        share = None if "int8" in name else speed * _operations(ours[name][1]) / limit
        yield Figure(f"tagging, {name}", speed, "characters/s", race.speedups(name, *others), share)

    sentence = ["".join(texts)[:_SENTENCE_LENGTH]]
    waits = {name: _wait(tag, sentence) for name, tag in rivals.items()}
    for name in (_PLAIN, "spans and probabilities", *({torch} & peers.keys())):
        ratios = {torch: waits[torch] / waits[name]} if torch in peers and name in ours else {}
        yield Figure(f"one sentence, {name}", 1000 * waits[name], "ms", ratios)
    yield Figure("as one line, spans that a single pass finds too", _agreement(model, texts), "%")


def _in(model_dir: str, precision: str, task: str) -> Tag:
    tagger = Tagger.load(model_dir, precision=precision)
    return functools.partial(tagger.tag, task=task, scores=False)


def _agreement(model: TaggerModel, texts: Sequence[str]) -> float:
    """Tags the texts run together, in the model's windows and in one that holds them all."""
    line, stored = "".join(texts), model.to_stored()
    rules = dataclasses.replace(model.config.rules, window=len(line) + model.config.rules.window)
    whole = dataclasses.replace(stored, config=dataclasses.replace(model.config, rules=rules))
    windowed, single = (
        set(Tagger(Predictor(m)).tag([line], scores=False)[0]) for m in (stored, whole)
    )
    return 200 * len(windowed & single) / max(len(windowed) + len(single), 1)


def _peers(model: TaggerModel, task: str) -> Iterator[tuple[str, Tag]]:
    is_plain = model.config.rules.unit == "char" and len(model.config.inputs) == 1
    if importlib.util.find_spec("torchcrf") and is_plain:
        from benchmarks.torch_peer import TorchTagger

        routes = {name: model.config.route(name) for name in model.config.tasks}
        others = [TorchTagger(model, routes[name], True) for name in routes if name != task]
        for way, packed in (("padded", False), ("packed", True)):
            tag = TorchTagger(model, routes[task], packed).tag
            yield f"PyTorch, {way}", tag
            yield f"all tasks in PyTorch, {way}", functools.partial(tag, others=others)
    if importlib.util.find_spec("jieba"):
        with warnings.catch_warnings(action="ignore"):
            import jieba

        jieba.setLogLevel(logging.WARNING)
        yield "jieba", lambda texts: [list(jieba.tokenize(text)) for text in texts]


def _exported(model_dir: str) -> Tag:
    """Calls the SavedModel on the batches that PyTorch gets."""
    with tempfile.TemporaryDirectory() as folder:
        loaded = tf.saved_model.load(str(export(model_dir, folder)))

    def tag(texts: Sequence[str]) -> list[dict[str, Any]]:
        serve, ranked = loaded.signatures["serving_default"], sorted(filter(None, texts), key=len)
        batches = (ranked[i : i + _BATCH_SIZE] for i in range(0, len(ranked), _BATCH_SIZE))
        answers = (serve(text=tf.constant(batch)) for batch in batches)
        return [{name: output.numpy() for name, output in answer.items()} for answer in answers]

    return tag


def _operations(model: TaggerModel) -> int:
    """Returns a unit's products and sums in the BiLSTM, but for those of its inputs."""
    return 2 * 8 * model.config.encoder.hidden_dim**2


def _wait(tag: Tag, sentence: Sequence[str]) -> float:
    return statistics.median(
        timeit.repeat(lambda: tag(sentence), number=1, repeat=_SENTENCE_REPEATS)
    )
