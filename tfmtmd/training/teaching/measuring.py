"""Measures a finished student beside its teacher."""

import time
from collections.abc import Iterator, Mapping, Sequence

from tfmtmd.corpus.pseudo_labels import LabelMap
from tfmtmd.corpus.splits import Corpus
from tfmtmd.io import files
from tfmtmd.model.config import Route
from tfmtmd.scoring.comparison import Comparison, Difference, Figures
from tfmtmd.scoring.partial import certain, decidable
from tfmtmd.scoring.spans import score
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text.spans import Sentence
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.training.teaching.teacher import Teacher

_TIMED, _SEARCHED, _MOST_DIFFERENCES = 300, 5000, 100  # Sentences.


def compare(
    model_dir: files.Place,
    corpora: Sequence[Corpus],
    teacher: Teacher | None,
    names: Mapping[str, LabelMap],
) -> Comparison:
    """Scores both on the datasets that were taught. `names` has the teacher's labels for each."""
    student = Teacher.open(str(model_dir))
    taught = [(c, labels) for c in corpora if (labels := c.pseudo_labels)]
    corpora, agreement, differences = [corpus for corpus, _ in taught], {}, []
    for corpus, labels in taught:
        name, sentences = corpus.spec.name, [*labels.dev, *labels.train[:_SEARCHED]]
        found = student.predictor.tag_sentences(sentences, student.route(corpus.spec))
        if labels.dev:
            agreement[name] = score(labels.dev, found[: len(labels.dev)]).overall.f1
        for sentence, spans in zip(map(certain, sentences), found, strict=True):
            own = sorted(decidable(sentence, spans))
            differences.append(Difference(name, sentence.text, list(sentence.spans), own))
    disputed = {index: len({*d.teacher} ^ {*d.student}) for index, d in enumerate(differences)}
    ranked = sorted(filter(disputed.get, disputed), key=lambda index: -disputed[index])

    texts = [sentence.text for sentence in taught[0][1].train[:_TIMED]]
    units = int(Tokenizer(student.predictor.config.rules).tokenize(texts).counts.sum())

    def figures(model: Teacher, names: Mapping[str, LabelMap]) -> Figures:
        seconds = _seconds(model.predictor, model.route(corpora[0].spec), texts)
        return Figures(dict(_f1(model, corpora, names)), units / seconds, model.size / 1e6)

    return Comparison(
        figures(teacher, names) if teacher else None,
        figures(student, {}),
        agreement,
        [differences[index] for index in ranked[:_MOST_DIFFERENCES]],
    )


def _f1(
    model: Teacher, corpora: Sequence[Corpus], names: Mapping[str, LabelMap]
) -> Iterator[tuple[str, float]]:
    for corpus in corpora:
        for split in ("dev", "test"):
            if gold := corpus.labelled(split):
                found = model.predictor.tag_sentences(gold, model.route(corpus.spec))
                if its := names.get(corpus.spec.name):
                    found = [list(its.sentence(Sentence("", tuple(s))).spans) for s in found]
                yield f"{corpus.spec.name} {split}", score(gold, found).overall.f1


def _seconds(predictor: Predictor, route: Route, texts: Sequence[str]) -> float:
    """Returns the least of some runs, as many as fit into a few seconds."""
    predictor.find(texts[:1], [route], probabilities=False)
    times: list[float] = []
    while len(times) < 5 and sum(times) < 3:
        began = time.perf_counter()
        predictor.find(texts, [route], probabilities=False)
        times.append(time.perf_counter() - began)
    return min(times)
