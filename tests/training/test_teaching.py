"""Runs under `--teacher`."""

import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfmtmd
from tests import checkpoints, support
from tfmtmd import Dataset, Tagger, UserError, evaluate, train
from tfmtmd.corpus.relabelling import Relabelling
from tfmtmd.layers import Transformer
from tfmtmd.model.checkpoints import Checkpoint
from tfmtmd.tagging.classifier import Classifier
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.training import progress
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.prepare.plan import make_plan
from tfmtmd.training.prepare.taught import open_corpora
from tfmtmd.training.targets import AllowedTags, SoftTags
from tfmtmd.training.teaching import bigrams, labelling
from tfmtmd.training.teaching.run import Lesson

TEXT = "the IL-2 binds NF kappa in cells"
STUDENT = [*support.SMALL, "--epochs=3", "--crf=native", "--nochar_encoder"]


def raw_lines(count, seed=1):
    chance, phrases = random.Random(seed), ["the", "binds", "in", "cells", "IL-2", "NF kappa", "ab"]
    return [" ".join(chance.choices(phrases, k=chance.randint(7, 10))) for _ in range(count)]


def stored(folder, name):
    return json.loads(Path(folder, name).read_bytes())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("teaching")
    support.write_english(home)
    checkpoints.write(home / "tiny")
    (home / "test.conll").write_text("NF B-GENE\nkappa I-GENE\n" + "binds O\n" * 8)
    leak = "nf  KAPPA, " + "binds " * 8
    (home / "raw.txt").write_text("\n".join([*raw_lines(300), *raw_lines(5), leak]))
    return home


@pytest.fixture(scope="module")
def data(home):
    files = f"train={home}/genes.conll,test={home}/test.conll,unlabelled={home}/raw.txt,lr=0.03"
    return f"--dataset=task=ner,domain=bio,{files}"


@pytest.fixture(scope="module", autouse=True)
def short_rounds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(labelling, "UNITS_PER_ROUND", 1000)
        yield


@pytest.fixture(scope="module")
def flags(home, data):
    return [data, f"--teacher={home}/tiny", "--teacher_budget=2500", *STUDENT]


@pytest.fixture(scope="module")
def run(home, flags):
    assert train.main([*flags, f"--model_dir={home}/run"]) == 0
    return home / "run"


def count_calls(monkeypatch, owner, name, stop_at=None):
    calls, real = [], getattr(owner, name)

    def counted(*args):
        calls.append(args)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(owner, name, counted)
    return calls


def test_a_bare_encoder_becomes_a_teacher_and_the_student_an_ordinary_model(run, tmp_path):
    for folder in (run, run / "teacher"):
        assert [span.text for span in Tagger.load(folder).tag([TEXT])[0]] == ["IL-2", "NF kappa"]
    assert "lr=0.03" not in (run / "teacher/resolved.flags").read_text("utf-8")
    model = stored(run, "model.json")
    assert list(model["encoder"]) == ["bilstm"]
    vocabulary, frozen = (model["inputs"]["embedding"][key] for key in ("vocabulary", "frozen"))
    assert {"ab", "cell"} <= set(vocabulary[-frozen:]), "Of the raw text, and of the teacher."

    version = Path(tfmtmd.export_model(run, tmp_path))
    answer = tf.saved_model.load(str(version)).signatures["bio"](text=tf.constant([TEXT]))
    assert answer["ner_start"].numpy().tolist() == [[4, 15]]
    assert "| teacher | `tiny` |" in (version / "README.md").read_text("utf-8")


def test_the_budget_goes_to_distinct_sentences_that_no_labelled_split_has(run):
    texts = [example.text for example in tfmtmd.read(run / "labels/ner_bio.jsonl")]
    assert len(set(texts)) == len(texts)
    assert set(texts) < set(raw_lines(300))
    assert 2480 < sum(len(text.replace("-", " - ").split()) for text in texts) <= 2500


def test_the_run_ends_with_both_side_by_side_also_when_it_has_finished(
    run, flags, capsys, monkeypatch, tmp_path
):
    labelled = count_calls(monkeypatch, Predictor, "marginals")
    assert train.main([*flags, f"--model_dir={run}"]) == 0
    out, err = capsys.readouterr()
    rows = [line.split() for line in out.splitlines()]
    assert ["teacher", "student"] in rows
    assert ["F1,", "ner_bio", "test", "100.00", "100.00"] in rows
    assert {"units", "megabytes"} <= {row[0] for row in rows if row}
    assert "more that repeat training, dev or test sentences are left out" in err
    assert not labelled

    assert evaluate.main([f"--model_dir={run}", f"--report={tmp_path}/page.html"]) == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Teacher and student" in page
    assert "Sentences to label next" in page


def test_a_run_stopped_in_each_stage_repeats_nothing_and_ends_the_same(
    run, flags, tmp_path, monkeypatch
):
    flags = [*flags, f"--model_dir={tmp_path}"]
    for stage, calls in (("show_epoch", 2), ("marginals", 2), ("show_epoch", 1)):
        with monkeypatch.context() as patch:
            owner = Predictor if stage == "marginals" else progress.Reporter
            count_calls(patch, owner, stage, stop_at=calls)
            assert train.main(flags) == 130
        if stage == "marginals":
            assert len(list(tmp_path.glob("labels/rounds/*"))) == 1
    epochs = count_calls(monkeypatch, progress.Reporter, "show_epoch")
    labelled = count_calls(monkeypatch, Predictor, "marginals")
    assert train.main(flags) == 0
    assert (len(epochs), len(labelled)) == (2, 0)
    for name in ("teacher/weights.npz", "labels/ner_bio.jsonl", "weights.npz", "metrics.json"):
        assert (tmp_path / name).read_bytes() == (run / name).read_bytes()


def test_other_text_is_labelled_again_but_only_with_leave(run, home, flags, tmp_path, capsys):
    folder = shutil.copytree(run, tmp_path / "run")
    (tmp_path / "raw.txt").write_text("\n".join(raw_lines(40, seed=2)))
    flags = [f.replace(f"{home}/raw", f"{tmp_path}/raw") for f in (*flags, f"--model_dir={folder}")]
    assert train.main(flags) == 1
    assert "not the labels that this command asks for" in capsys.readouterr().err
    written = (folder / "teacher/weights.npz").stat().st_mtime_ns
    (folder / "to_label.jsonl").write_text("corrected")
    assert train.main([*flags, "--overwrite", "--epochs=1", "--embeddings="]) == 0
    assert (folder / "to_label.jsonl").read_text() == "corrected"
    assert "\n--embeddings=\n" in (folder / "resolved.flags").read_text("utf-8")
    assert len(tfmtmd.read(folder / "labels/ner_bio.jsonl")) == 40
    assert (folder / "teacher/weights.npz").stat().st_mtime_ns == written


@pytest.fixture(scope="module")
def joint_lines():
    chance = random.Random(5)
    return ["".join(chance.choices(support.WORDS + support.PLACES, k=9)) for _ in range(200)]


def test_a_trained_teacher_needs_no_labels_and_teaches_several_tasks(
    trained, joint_lines, tmp_path
):
    datasets = [Dataset(task, "posts", unlabelled=joint_lines) for task in ("seg", "ner")]
    options = {"teacher": Tagger.load(trained), "epochs": 4, "crf": "native", **support.SIZES}
    student = tfmtmd.fit(datasets, **options)
    words, places = (student.tag(["今天去哈尔滨看朋友"], task)[0] for task in ("seg", "ner"))
    assert [span.text for span in words] == ["今天", "去", "哈尔滨", "看", "朋友"]
    assert [span.text for span in places] == ["哈尔滨"]
    comparison = stored(student.model_dir, "comparison.json")
    assert min(comparison["agreement"].values()) > 90
    assert comparison["student"]["f1"] == {}
    assert evaluate.main([f"--model_dir={student.model_dir}", f"--report={tmp_path}/a.html"]) == 0
    assert "F1 against the teacher, seg_posts" in (tmp_path / "a.html").read_text("utf-8")


def test_a_student_of_characters_gets_bigrams_of_the_raw_text_but_for_test_sentences(
    trained, joint_lines, tmp_path, monkeypatch
):
    monkeypatch.setattr(bigrams, "LEAST_CHARACTERS", 1000)
    learnt = count_calls(monkeypatch, bigrams, "_learn")
    raw = [*joint_lines, *["甲乙" * 30, "丙丁" * 30] * 9]
    posts = Dataset("ner", "posts", unlabelled=raw, test=[("甲乙" * 30, [])])
    recipe = {"teacher": trained, "epochs": 1, "crf": "native", "hidden_dim": 8, "overwrite": True}
    for seed in (1, 2):
        tfmtmd.fit(posts, tmp_path, seed=seed, **recipe)
    vocabulary = stored(tmp_path, "model.json")["inputs"]["bigrams"]["vocabulary"]
    assert ("丙丁" in vocabulary, "甲乙" in vocabulary, len(learnt)) == (True, False, 1)
    tfmtmd.fit(posts, tmp_path, bigrams="", **recipe)
    assert "bigrams" not in stored(tmp_path, "model.json")["inputs"]


def test_a_changed_teacher_labels_again(trained, joint_lines, tmp_path, monkeypatch):
    teacher = shutil.copytree(trained, tmp_path / "teacher")
    settings = support.settings_for(
        Dataset("ner", "posts", unlabelled=joint_lines), teacher=str(teacher), teacher_budget=900
    )

    def label():
        lesson = Lesson(settings)
        model = lesson.teacher()
        lesson.label(model, lesson.label_maps(model), RunFolder(tmp_path))

    labelled = count_calls(monkeypatch, Predictor, "marginals")
    label(), label()
    assert len(labelled) == 1
    (path,) = tmp_path.glob("labels/rounds/*")
    path.write_text("[[")
    label()
    assert len(labelled) == 2
    weights = dict(np.load(teacher / "weights.npz"))
    np.savez(teacher / "weights.npz", **weights | {"crf_ner/bias": weights["crf_ner/bias"] + 1})
    label()
    assert len(labelled) == 3


def test_sentences_that_promise_spans_get_the_budget(trained, monkeypatch):
    monkeypatch.setattr(labelling, "UNITS_PER_ROUND", 300)
    chance = random.Random(0)
    lines = [
        "".join([*chance.choices(support.WORDS, k=9), *["上海"] * (n % 5 == 0)]) for n in range(900)
    ]
    spec = Dataset("ner", "posts", unlabelled=lines)
    lesson = Lesson(support.settings_for(spec, teacher=str(trained), teacher_budget=2000))
    model = lesson.teacher()
    (corpus,) = lesson.label(model, lesson.label_maps(model))
    assert np.mean([bool(each.spans) for each in corpus.pseudo_labels.train]) > 0.35


def test_a_file_takes_the_teachers_place_and_the_users_labels_win(home, tmp_path):
    def row(text):
        spans = [(at, at + 4, "protein") for at in range(len(text)) if text[at:][:4] == "IL-2"]
        return json.dumps({"text": text, "spans": spans}) + "\n"

    rare = "the cells in the cells ab binds"
    (tmp_path / "llm.jsonl").write_text("".join(map(row, [*raw_lines(600), rare])))
    own = [(rare, [(23, 25, "GENE")]), ("the IL-2", [(4, 8, "GENE")])]
    spec = Dataset("ner", "bio", train=own, dev=own, relabel={"protein": "GENE"})
    options = {"teacher": tmp_path / "llm.jsonl", "epochs": 3, "crf": "native", **support.SIZES}
    student = tfmtmd.fit([spec], tmp_path / "run", char_encoder=False, **options)
    found = student.tag([rare, "in ab binds IL-2 NF kappa in"])
    assert [[span.text for span in spans] for spans in found] == [["ab"], ["IL-2"]]
    assert stored(tmp_path / "run", "comparison.json")["teacher"] is None


def plan_under(teacher, spec):
    lesson = Lesson(support.settings_of(f"--teacher={teacher}", f"--dataset={spec}"))
    model = lesson.teacher()
    return make_plan(lesson.settings, corpora=lesson.label(model, lesson.label_maps(model)))


def test_a_teachers_doubt_is_taught(run, data):
    plan = plan_under(run / "teacher", data.removeprefix("--dataset="))
    (taught,) = plan.taught_sets
    tags = np.vstack([example.labels for example in taught.examples]).astype(float)
    assert taught.make_target is SoftTags
    np.testing.assert_allclose(tags.sum(axis=1), 1, atol=2e-3)
    assert tags.max(axis=1).min() < 0.9


def classifier(folder, names, scale=1.0):
    """Gives a tiny checkpoint a random head."""
    checkpoints.write(folder)
    chance = np.random.default_rng(1)
    head = {
        "classifier.weight": scale * chance.normal(size=(len(names), checkpoints.SIZE)),
        "classifier.bias": np.zeros(len(names)),
    }
    checkpoints.save(folder, checkpoints.load(folder) | {k: np.float32(v) for k, v in head.items()})
    config = {"architectures": ["BertForTokenClassification"], "id2label": dict(enumerate(names))}
    (folder / "config.json").write_text(json.dumps(stored(folder, "config.json") | config))
    return folder


@pytest.mark.parametrize(
    ("names", "rules"),
    [
        (["O", "B-A", "I-A", "B-B", "I-B"], ""),
        (["I-A", "O", "I-B", "B-B"], ""),
        (["LABEL_0", "LABEL_1", "LABEL_2"], "LABEL_0:O,1:B-A,LABEL_2:I-A"),
    ],
)
def test_a_classifier_is_read_by_first_pieces_as_conlleval_reads_tags(tmp_path, names, rules):
    checkpoint = Checkpoint.open(classifier(tmp_path, names, scale=300))
    words = ["the", "cells", "binds", "abab", "in", "kappa", "IL", "cells"]
    pieces = checkpoints.make_tokenizer("bert")
    pieces.no_truncation()
    encoded = pieces.encode(" ".join(words))
    states = Transformer.from_pretrained(tmp_path)(np.array([[2, *encoded.ids, 3]])).numpy()[
        0, 1:-1
    ]
    firsts = [encoded.word_ids.index(word) for word in range(len(words))]
    names = ["O", "B-A", "I-A"] if rules else names
    tags = [names[best] for best in (states[firsts] @ checkpoint.classifier()[1]).argmax(axis=1)]
    (wanted,) = tfmtmd.read([{"tokens": words, "tags": tags}])

    relabelling = Relabelling.parse(rules) if rules else Relabelling()
    (found,) = Tagger(Classifier(checkpoint, "word", relabelling)).tag([wanted.text])
    assert [(s.start, s.end, s.label) for s in found] == [s[:3] for s in wanted.spans] != []


def test_labels_that_one_side_lacks_are_never_taught_as_no_span(home, data, tmp_path):
    teacher = classifier(tmp_path / "published", ["O", "B-PROT", "I-PROT", "B-MISC", "I-MISC"])
    (tmp_path / "own.conll").write_text("IL-2 B-GENE\nin O\ncells B-CELL\n\n" * 2)
    spec = f"task=ner,domain=bio,train={tmp_path}/own.conll,unlabelled={home}/raw.txt"
    with pytest.raises(UserError, match=r"labels \(MISC, PROT\) give ner_bio none of its own"):
        plan_under(teacher, spec)
    with pytest.raises(UserError, match=r"no label for the rule PROTT:GENE.*Did you mean 'PROT'"):
        plan_under(teacher, f"{spec},relabel=PROTT:GENE")
    plan = plan_under(teacher, f"{spec},relabel=PROT:GENE")
    (taught,), names = plan.taught_sets, plan.config.heads["ner"].names
    target = taught.make_target(np.concatenate([example.labels for example in taught.examples]))
    assert isinstance(target, AllowedTags)
    allowed = {frozenset(np.compress(row, names)) for row in target.labels}
    assert frozenset(names) in allowed, "Where it found MISC."
    assert {"S-CELL" in each for each in allowed if "O" in each} == {True}
    assert any("O" not in each for each in allowed)


@pytest.mark.parametrize(
    ("dataset", "teacher", "message"),
    [
        ("train={0}/genes.conll", "{0}/tiny", "no text to label"),
        ("unlabelled={0}/raw.txt", "{0}/tiny", "no dataset has labels for ner"),
        ("unlabelled={0}/raw.txt", "", "no training data.*or name a trained --teacher"),
        ("train={0}/genes.conll,unlabelled={0}/gone.txt", "{0}/tiny", "Cannot read .*gone.txt"),
        ("train={0}/genes.conll", "missing/labels.jsonl", "Cannot read missing/labels.jsonl"),
        ("train={0}/genes.conll", "{0}/genes.conll", "Every sentence of .* repeats a labelled one"),
        ("train={0}/genes.conll", "bert-base-cased", "as owner/model"),
        ("unlabelled={0}/raw.txt", "{0}/numbered", "does not say what its tags LABEL_0, LABEL_1"),
    ],
)
def test_a_fault_shows_before_anything_is_trained(
    home, tmp_path, dataset, teacher, message, capsys
):
    classifier(home / "numbered", ["LABEL_0", "LABEL_1"])
    flags = f"--dataset=task=ner,domain=bio,{dataset}", f"--teacher={teacher}"
    assert train.main([*(flag.format(home) for flag in flags), f"--model_dir={tmp_path}"]) == 1
    assert re.search(message, capsys.readouterr().err)
    assert not list(tmp_path.rglob("*.json"))


def test_a_search_does_not_learn_test_sentences_from_a_file(home, tmp_path):
    texts = ["NF kappa" + " binds" * 8, *raw_lines(3)]
    rows = (json.dumps({"text": text, "spans": [[0, 2, "GENE"]]}) + "\n" for text in texts)
    (tmp_path / "llm.jsonl").write_text("".join(rows))
    spec = Dataset("ner", "bio", train=home / "genes.conll", test=home / "test.conll")
    (corpus,) = open_corpora(support.settings_for(spec, teacher=f"{tmp_path}/llm.jsonl"), False)
    assert [sentence.text for sentence in corpus.pseudo_labels.train] == texts[1:]


def test_a_search_is_pointed_to_the_file_of_labels(flags):
    with pytest.raises(UserError, match=r"give its labels/DATASET\.jsonl as --teacher"):
        make_plan(support.settings_of(*flags), tested=False)


def test_a_dry_run_names_the_next_step_and_trains_no_teacher(home, flags, data, capsys):
    assert train.main([data, "--dry_run"]) == 0
    assert "The next step: add --teacher=google-bert/bert-base-cased. " in capsys.readouterr().out
    other = f"--dataset=task=ner,domain=notes,unlabelled={home}/raw.txt"
    assert train.main([*flags, other, "--monitor=ner_notes", "--dry_run"]) == 0
    out = capsys.readouterr().out
    assert f"taught  {home}/raw.txt" in out
    assert "The next step: label more dev data" in out
