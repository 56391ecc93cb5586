"""Measures the F1 and the speed of English models, in both precisions, beside spaCy.

    python tools/benchmark.py students --model_dir=DIR --model_dir=DIR --test=FILE --plot=FILE

With --spacy_dir, spaCy's pipeline there joins them. --spacy_train first trains one into it.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
from absl import flags

from benchmarks.speed import table
from benchmarks.timing import Figure, Race
from tfmtmd import Example, Tagger, UserError, read
from tfmtmd.cli import command
from tfmtmd.io import figures
from tfmtmd.model.stored import opened
from tfmtmd.scoring.spans import Counts

_WORDS_TIMED = 60_000
_SPACY = "spaCy"

Tag = Callable[[Sequence[str]], Iterable[Iterable[Any]]]
Rival = tuple[str, int | None]
"""A precision and a --hidden_dim, or spaCy."""


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string("model_dir", [], "A model with one task.", flag_values=values)
    flags.DEFINE_string("test", None, "Labelled sentences.", values)
    flags.DEFINE_string("spacy_dir", None, "A spaCy pipeline.", values)
    flags.DEFINE_multi_string("spacy_train", [], "A labelled file for it.", flag_values=values)
    flags.DEFINE_integer("rounds", 5, "How often each rival is timed.", 1, flag_values=values)
    flags.DEFINE_string("plot", None, "Where to draw F1 against speed.", values)


def _benchmark(values: flags.FlagValues) -> None:
    command.require(values, "test")
    examples, rivals = read(values.test), _rivals(values)
    texts = [each.text for each in examples]
    words = sum(len(text.split()) for text in texts)
    copies = -(-_WORDS_TIMED // words)
    work = {_name(rival): functools.partial(tag, texts * copies) for rival, tag in rivals.items()}
    race = Race(work, values.rounds)
    points = {
        rival: (words * copies / race.seconds(_name(rival)), _f1(examples, tag(texts)))
        for rival, tag in rivals.items()
    }
    rows = []
    for name, (speed, f1) in zip(work, points.values(), strict=True):
        rows += [
            Figure(name, speed, "words/s", race.speedups(name, _SPACY)),
            Figure(name, f1, "F1"),
        ]
    print(table(rows))
    if values.plot:
        _draw(points, Path(values.plot))


def _rivals(values: flags.FlagValues) -> dict[Rival, Tag]:
    rivals: dict[Rival, Tag] = {}
    for folder in values.model_dir:
        with opened(folder) as stored:
            size = stored.config.encoder.hidden_dim
        if ("int8", size) in rivals:
            raise UserError(f"{folder} is the second model with --hidden_dim={size}. Give one.")
        for precision in ("float32", "int8"):
            tagger = Tagger.load(folder, precision=precision)
            rivals[precision, size] = functools.partial(_spans, tagger)
    if values.spacy_dir:
        from benchmarks import spacy_peer

        if examples := [each for path in values.spacy_train for each in read(path)]:
            spacy_peer.train(examples, Path(values.spacy_dir))
        rivals[_SPACY, None] = spacy_peer.SpacyTagger(Path(values.spacy_dir))
    return rivals


def _spans(tagger: Tagger, texts: Sequence[str]) -> list[list[tuple[int, int, str]]]:
    return [[(s.start, s.end, s.label) for s in each] for each in tagger.tag(texts, scores=False)]


def _name(rival: Rival) -> str:
    return ", ".join(str(part) for part in rival if part)


def _f1(examples: Sequence[Example], found: Iterable[Iterable[Any]]) -> float:
    gold = {(row, s.start, s.end, s.label) for row, each in enumerate(examples) for s in each.spans}
    ours = {(row, *span) for row, spans in enumerate(found) for span in spans}
    return Counts(len(gold), len(ours), len(gold & ours)).f1


def _draw(points: Mapping[Rival, tuple[float, float]], path: Path) -> None:
    with figures.drawing({}):
        figure = matplotlib.figure.Figure((5.2, 3.2), layout="constrained")
        axes = figure.subplots()
        for kind in dict.fromkeys(kind for kind, _ in points):
            own = {size: (x / 1000, y) for (its, size), (x, y) in points.items() if its == kind}
            [line] = axes.plot(*zip(*own.values(), strict=True), marker="o", label=kind)
            offset = (-8, 7 if kind == "int8" else -15)
            style: dict[str, Any] = {"textcoords": "offset points", "color": line.get_color()}
            for size, point in own.items():
                axes.annotate(str(size or ""), point, offset, **style)
        axes.set(xlabel="thousand words a second", ylabel="F1", xlim=(0, None))
        axes.margins(0.1)
        axes.legend(frameon=False, loc="lower right")
        figures.save(figure, path)


def main(args: Sequence[str]) -> int:
    return command.run(__doc__, _define_flags, _benchmark, args)
