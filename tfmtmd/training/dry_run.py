"""Reads a run's data as training does, and reports on it."""

import collections
import logging
import re
import statistics
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tfmtmd import collector
from tfmtmd.corpus import lookalikes, partial
from tfmtmd.corpus.dataset import MEAN
from tfmtmd.corpus.overlap import Overlap, Texts
from tfmtmd.corpus.pseudo_labels import PseudoLabels
from tfmtmd.corpus.splits import SPLITS, Corpus
from tfmtmd.io import console
from tfmtmd.io.tables import align
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import WORD, Sentence, labels_of
from tfmtmd.training.dev_evaluator import STEADY_SPANS, unchecked_labels
from tfmtmd.training.prepare.alignment import Aligned, onto_units
from tfmtmd.training.prepare.plan import Plan, make_plan
from tfmtmd.training.prepare.taught import is_file
from tfmtmd.training.settings import Settings
from tfmtmd.training.teaching import teacher
from tfmtmd.training.teaching.run import Lesson

_log = logging.getLogger(__name__)

_UNITS = {"char": "characters", "word": "words"}
_SHOWN = 90  # Characters of a sentence.
_FEW = 10_000  # Sentences.

_Row = tuple[str, Sequence[int | None]]


def dry_run(settings: Settings) -> str:
    """Returns the report. An error in the data is raised just as training raises it."""
    with collector.paused():
        plan = _plan(settings)
        tasks: dict[str, list[Corpus]] = collections.defaultdict(list)
        for corpus in plan.corpora:
            _ = corpus.test, corpus.unlabelled  # Training reads these next.
            tasks[corpus.spec.task].append(corpus)

        sections = []
        for task, corpora in tasks.items():
            trained = {corpus.spec.name: Texts(corpus.train) for corpus in corpora}
            for corpus in corpora:
                title = f"{corpus.spec.name} (task {task}, domain {corpus.spec.domain})"
                sections.append(_section(title, _dataset(plan, corpus, trained)))
            if findings := list(_task(plan, task, corpora)):
                sections.append(_section(f"Labels of task {task}", findings))
    unit = plan.config.rules.unit
    verdict = f"The model reads {_UNITS[unit]} (--unit={unit}). Nothing was trained."
    return "\n\n".join([*sections, f"The next step: {_next_step(plan)}", verdict])


def _plan(settings: Settings) -> Plan:
    """A trained teacher labels a few sentences. A bare one labels none, as it is not fine-tuned."""
    if not (name := settings.data.teacher) or is_file(name):
        return make_plan(settings)
    lesson = Lesson(settings)
    if teacher.is_bare(name):
        teacher.fine_tuning(lesson.settings, lesson.corpora)
        corpora = [
            c.taught(PseudoLabels([], [])) if c.spec.unlabelled else c
            for c in lesson.corpora
            if c.has_labels
        ]
        if waiting := [c.spec.name for c in lesson.corpora if not c.has_labels]:
            _log.info(
                "The report leaves out %s, which only the teacher will label.", ", ".join(waiting)
            )
            lesson.settings = lesson.settings.replace(monitor=MEAN, default_domain=None)
    else:
        model = lesson.teacher()
        corpora = lesson.label(model, lesson.label_maps(model))
    with console.silenced():  # What it chooses for so few labels would not hold for all.
        specs = tuple(corpus.spec for corpus in corpora)
        return make_plan(lesson.settings.replace(dataset=specs), corpora=corpora)


def _next_step(plan: Plan) -> str:
    """Names what is likely to gain most for the monitored dataset."""
    settings = plan.settings
    corpus = plan.corpora[settings.dataset.index(settings.monitored)]
    name, dev_spans = corpus.spec.name, sum(len(s.spans) for s in corpus.labelled("dev"))
    if not corpus.has_labels:
        return f"label 100 sentences for {name}, from the to_label.jsonl that this run will write."
    if not (settings.data.teacher or plan.config.encoder.pretrained) and len(corpus.train) < _FEW:
        text = "".join(sentence.text for sentence in corpus.train)
        is_chinese = 2 * len(re.findall("[\u4e00-\u9fff]", text)) > sum(map(str.isalpha, text))
        is_english = 100 * len(re.findall(r"(?i)\b(?:the|and|of)\b", text)) > len(text.split())
        kind = "chinese" if is_chinese else "cased" if is_english else "multilingual-cased"
        raw = f", and give {name} raw text of its kind as unlabelled=FILE" * (
            not corpus.spec.unlabelled
        )
        return (
            f"add --teacher=google-bert/bert-base-{kind}{raw}. With {len(corpus.train):,} "
            "sentences, nothing else gains as much, and the model stays as fast."
        )
    if dev_spans < STEADY_SPANS:
        return f"label more dev data. With {dev_spans} spans, the scores of {name} are unsteady."
    if settings.data.teacher:
        return "train, and then correct the sentences in to_label.jsonl and add them to train=."
    return "train, and then label the sentences that tag --least_confident_first puts on top."


def _dataset(plan: Plan, corpus: Corpus, trained: Mapping[str, Texts]) -> Iterator[str]:
    """`trained` has the training sentences of each dataset of the task."""
    spec, rules = corpus.spec, plan.config.rules
    origins = [(split, corpus.origin(split)) for split in SPLITS]
    if corpus.pseudo_labels:
        source = str(plan.settings.data.teacher)
        origins.append(("taught", source if is_file(source) else spec.source("unlabelled")))
    elif spec.unlabelled:
        origins.append(
            ("unlabelled", f"{len(corpus.unlabelled):,} lines of {spec.source('unlabelled')}")
        )
    yield align(origins, "<<")
    yield from corpus.readings()
    yield from (f"  {_marked(sentence)}" for sentence in _shown(corpus.train))

    splits = {split: sentences for split in SPLITS if (sentences := getattr(corpus, split))}
    if corpus.dev is corpus.train:
        del splits["dev"]
    aligned = {split: onto_units(sentences, rules) for split, sentences in splits.items()}
    texts = [trained[spec.name], *map(Texts, list(splits.values())[1:])]
    rows = [*_sizes(aligned.values(), rules), *_overlap("repeated", [t.repeats() for t in texts])]
    for name, training in ({spec.name: texts[0]} | dict(trained)).items():  # Its own first.
        shared = [None if t is training else t.within(training) for t in texts]
        if name == spec.name or any(overlap and overlap.sentences for overlap in shared):
            rows += _overlap("also in train" + f" of {name}" * (name != spec.name), shared)
    rows.append(("spans", [sum(len(s.spans) for s in each) for each in splits.values()]))
    rows += [(f"  {label}", counts) for label, counts in _by_label(splits.values())]
    rows += _unknown(aligned.values(), rules)
    yield f"\n{_counts(splits, rows)}"

    learnt = plan.config.heads[plan.config.route(spec.task, spec.domain, spec.name).head].labels
    if annotated := corpus.annotated_labels:
        free = ", ".join(label for label in learnt if label not in annotated)
        yield f"Not annotated, so not taught as absent and not scored: {free or 'none'}."
        if idle := annotated.difference(learnt, *map(labels_of, splits.values())):
            yield f"! Labels of annotates= that no split has: {', '.join(sorted(idle))}."
    for split, sentences in splits.items():
        yield from _misfits(split, sentences, aligned[split])
        new = labels_of(sentences) - labels_of(corpus.train)
        if missed := ", ".join(sorted(new.difference(learnt))):
            yield f"! Labels of {split} that training lacks, which count as missed: {missed}."
        if lent := ", ".join(sorted(new.intersection(learnt))):
            yield f"! Labels of {split} that only another dataset trains: {lent}."
    yield from (f"! {warning}" for warning in corpus.warnings())


def _shown(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Returns the first, a middle and the last of those that have spans."""
    rows = [sentence for sentence in sentences if sentence.spans] or sentences
    return [rows[index] for index in sorted({0, len(rows) // 2, len(rows) - 1})] if rows else []


def _marked(sentence: Sentence) -> str:
    """Returns a line such as `In [Oslo]LOC`, from a little before the first span."""
    text, parts = sentence.text, []
    first = done = max(sentence.spans[0].start - _SHOWN // 3, 0) if sentence.spans else 0
    for start, end, label in sentence.spans:
        if start < first + _SHOWN:
            parts += [text[done:start], f"[{text[start:end]}]", "" if label == WORD else label]
            done = end
    parts += [text[done : first + _SHOWN], "..." * (max(done, first + _SHOWN) < len(text))]
    line = "..." * bool(first) + "".join(parts)
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)


def _sizes(splits: Iterable[Sequence[Aligned]], rules: TextRules) -> list[_Row]:
    lengths = [[sentence.length for sentence in split] for split in splits]
    return [
        ("sentences", list(map(len, lengths))),
        (_UNITS[rules.unit], list(map(sum, lengths))),
        ("median length", list(map(statistics.median_low, lengths))),
        ("longest", list(map(max, lengths))),
        (
            f"over window ({rules.window})",
            [sum(n > rules.window for n in ns) for ns in lengths],
        ),
    ]


def _unknown(splits: Iterable[Sequence[Aligned]], rules: TextRules) -> Iterator[_Row]:
    lengths = [[u.end - u.start for row in split for u in row.unknown] for split in splits]
    if any(lengths):
        yield "unknown stretches", list(map(len, lengths))
        yield f"  their {_UNITS[rules.unit]}", list(map(sum, lengths))


def _overlap(title: str, overlaps: Sequence[Overlap | None]) -> Iterator[_Row]:
    yield title, [overlap.sentences if overlap else None for overlap in overlaps]
    conflicts = [overlap.conflicts if overlap else None for overlap in overlaps]
    if any(conflicts):
        yield "  with other spans", conflicts


def _by_label(columns: Iterable[Sequence[Sentence]]) -> list[_Row]:
    counts = [collections.Counter(span.label for s in each for span in s.spans) for each in columns]
    return [(label, [count[label] for count in counts]) for label in sorted(set().union(*counts))]


def _misfits(split: str, sentences: Sequence[Sentence], rows: Sequence[Aligned]) -> Iterator[str]:
    """Counts the spans that a word model cannot take as they are."""
    pairs = list(zip(sentences, rows, strict=True))
    cut = [sentence for sentence, row in pairs for _ in row.cutting]
    lost = [sentence for sentence, row in pairs for _ in sentence.spans[len(row.spans) :]]
    for found, problem, in_training in (
        (cut, "cut a word", "widened to whole words"),
        (lost, "have no word of their own", "left out"),
    ):
        if found:
            first = f"on line {found[0].line}" if found[0].line else f"in {found[0].text[:40]!r}"
            fate = in_training if split == "train" else "they count as missed"
            yield f"! {len(found):,} span(s) of {split} {problem}, the first {first}; {fate}."


def _task(plan: Plan, task: str, corpora: Sequence[Corpus]) -> Iterator[str]:
    labels = {corpus.spec.name: labels_of(corpus.train) for corpus in corpora}
    share_crf = plan.settings.model.decoders == "per_task"
    if known := plan.origin.labels(task) if plan.origin else set():
        yield f"In the model of --init_from: {', '.join(sorted(known))}."
    if len(corpora) > 1:
        yield from _differences(corpora, share_crf)
    renamed = {}
    for corpus in corpora:
        name = corpus.spec.name
        others = [theirs for other, theirs in labels.items() if other != name]
        if known:  # A trained model cannot be relabelled, so its spelling outvotes all others.
            others += [known] * (len(corpora) + 1)
        renamed[name] = changes = lookalikes.suggest(labels[name], others)
        if changes:
            found = corpus.relabeller.labels or labels[name]
            rules = corpus.spec.relabelling.followed_by(changes, found)
            yield f"! Some look alike. If they mean the same, give {name}: relabel={rules}"
    if share_crf:
        yield from _unannotated(corpora, renamed)
    yield from (f"! {warning}" for warning in unchecked_labels(plan, task))


def _differences(corpora: Sequence[Corpus], share_crf: bool) -> Iterator[str]:
    rows = _by_label(corpus.train for corpus in corpora)
    shared = ", ".join(label for label, counts in rows if all(counts))
    yield f"In every training set: {shared or 'none'}."
    if differing := [(label, counts) for label, counts in rows if not all(counts)]:
        yield _counts([corpus.spec.name for corpus in corpora], differing, "only in some")
    sought = [index for index, corpus in enumerate(corpora) if not corpus.annotated_labels]
    if share_crf and not all(counts[index] for _, counts in differing for index in sought):
        yield "! These datasets share a CRF, so each teaches it that the labels it lacks are wrong."


def _unannotated(corpora: Sequence[Corpus], renamed: Mapping[str, dict[str, str]]) -> Iterator[str]:
    """Suggests `annotates=` for the labels that a dataset still lacks once all are `renamed`."""

    def labels(corpus: Corpus, splits: Sequence[str]) -> set[str]:
        found = set[str]().union(*(labels_of(getattr(corpus, split)) for split in splits))
        return {renamed[corpus.spec.name].get(label, label) for label in found}

    learnt = set[str]().union(*(labels(corpus, ["train"]) for corpus in corpora))
    for corpus in corpora:
        own, name = labels(corpus, SPLITS), corpus.spec.name
        if own and (lacking := ", ".join(sorted(learnt - own))) and not corpus.annotated_labels:
            also = " with that relabel=" * bool(renamed[name])
            yield (
                f"! If {name} leaves {lacking} unlabelled, give it{also}: "
                f"annotates={partial.spell_labels(own)}"
            )


def _counts(columns: Iterable[str], rows: Iterable[_Row], corner: str = "") -> str:
    head = [corner, *columns]
    body = [[title, *("" if n is None else f"{n:,}" for n in counts)] for title, counts in rows]
    return align([head, *body], "<" + ">" * (len(head) - 1))


def _section(title: str, parts: Iterable[str]) -> str:
    return "\n".join([title, *(textwrap.indent(part, "  ") for part in parts)])
