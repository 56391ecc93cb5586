import json
import shutil
from pathlib import Path

import pytest

from tests.studies.conftest import FLAGS, TEXTS, write_labelled
from tests.vectors import domains
from tfmtmd import compare
from tfmtmd.io.locks import holding
from tfmtmd.studies import methods
from tfmtmd.studies.probes.spans import SpanProbe
from tfmtmd.studies.texts import Text
from tfmtmd.vectors import read_vectors

STORED = Path(__file__).parents[1] / "stored"


def rows(results):
    return results["tables"][-1]["methods"]


@pytest.fixture
def fits(monkeypatch):
    """Records the sentences that each fit of a probe learns from and scores."""
    calls, tally = [], SpanProbe.tally

    def recorded(self, trained, scored, vectors):
        calls.append((trained.tolist(), scored.tolist()))
        return tally(self, trained, scored, vectors)

    monkeypatch.setattr(SpanProbe, "tally", recorded)
    return calls


def test_a_study_finds_the_vectors_that_know_the_words(study, here, capsys):
    results = study(*TEXTS)
    found = rows(results)
    assert list(found) == ["discrete", "source", "target", "all", "concat", "darep", "regularised"]
    assert max(found[name]["test"]["f1"] for name in ("discrete", "source")) < 75
    for name in ("target", "all", "concat", "regularised"):
        assert found[name]["test"]["f1"] > 95
        assert found[name]["against"]["discrete"]["p"] < 0.05
    ours = found["regularised"]
    assert [row["transfer_lambda"] for row in ours["tried"]] == [0.1, 5]
    assert ours["dev"]["f1"] == max(row["dev"]["f1"] for row in ours["tried"])
    assert read_vectors(ours["files"][0]).dim == domains.DIM

    printed, logged = capsys.readouterr()
    assert "Training the vectors darep" in logged
    assert not any(detail in logged for detail in ("words/s", "pivots"))
    assert printed == (here / "study/results.txt").read_text()
    assert printed.startswith("12,000 words of target text, 100% of the labels\n")
    assert "cannot be trusted" not in printed
    assert f"Best on dev: {results['tables'][0]['best']}" in printed
    assert [path.name for path in here.glob("study/*.png")] == ["methods.png"]


def test_lambda_is_chosen_on_dev_and_then_train_and_dev_are_learnt(study, fits):
    study(*TEXTS, "--methods=regularised")
    on_dev = list(range(32)), list(range(32, 48))
    on_test = list(range(48)), list(range(48, 80))
    assert fits == [on_dev, on_test, on_dev, on_dev, on_test]


def test_shares_and_sizes_give_a_table_each_and_curves(study, here, fits):
    results = study(*TEXTS, "--methods=target", "--shares=0.25,0.5", "--corpus_sizes=400")
    amounts = [(table["corpus_size"], table["share"]) for table in results["tables"]]
    assert amounts == [(400, 0.25), (400, 0.5), (12000, 0.25), (12000, 0.5)]
    quarter, half = (set(fits[index][0]) for index in (0, 4))
    assert (len(quarter), len(half)) == (8, 16)
    assert quarter < half
    assert len(list(here.glob("study/*.png"))) == 3


def test_a_text_too_small_for_darep_costs_only_its_row(study, here, capsys):
    flags = [*TEXTS, "--corpus_sizes=24", "--lambdas=5"]
    small, whole = (set(table["methods"]) for table in study(*flags)["tables"])
    assert whole - small == {"darep"}
    assert "The study goes on without them." in capsys.readouterr().err
    assert (here / "study/corpus_sizes.png").exists()
    assert compare.main([*FLAGS, *flags, "--methods=darep"]) == 1


def test_a_larger_sample_of_text_holds_the_smaller_even_on_one_line():
    text = Text([" ".join(f"w{n}" for n in range(20_000))], domains.small(unit="word"))
    small, large = (" ".join(text.sample(size).corpus).split() for size in (3000, 9000))
    assert text.size == 20_000
    assert 3000 <= len(small) < 5100
    assert set(small) < set(large) < set(text.parts[0].split())


def test_a_stopped_study_resumes_to_the_same_results(study, here, monkeypatch, fits):
    flags = [*TEXTS, "--methods=all,regularised"]
    whole = study(*flags)
    shutil.rmtree(here / "study")
    total, tally = len(fits), SpanProbe.tally

    def stopping(*args):
        if len(fits) == total + 3:
            raise KeyboardInterrupt
        return tally(*args)

    with monkeypatch.context() as patch:
        patch.setattr(SpanProbe, "tally", stopping)
        assert compare.main([*FLAGS, *flags]) == 130
    monkeypatch.delattr(methods, "train_vectors")
    assert study(*flags) == whole
    assert len(fits) == 2 * total


def test_what_changed_or_is_damaged_is_made_again(study, here, fits):
    flags = "--corpus=target.txt", "--methods=target"
    before = study(*flags)
    next(here.glob("study/arrays/*")).write_bytes(b"PK")
    assert study(*flags) == before
    assert len(fits) == 4 + 1
    shutil.copy("source.txt", "target.txt")
    assert rows(study(*flags))["target"]["test"]["f1"] < 75
    assert len(fits) == 5 + 2
    write_labelled(here / "test.conll", 24, 30)
    assert study(*flags)["sizes"]["test"] == 12


def test_a_users_files_are_rows_and_a_source(study):
    (made,) = rows(study("--corpus=target.txt", "--methods=target"))["target"]["files"]
    found = rows(study(f"--source_vectors={made}", f"--vectors=mine={made}", "--corpus=source.txt"))
    assert list(found) == ["discrete", "source", "target", "concat", "regularised", "mine"]
    assert found["mine"]["test"] == found["source"]["test"]
    assert found["mine"]["test"]["f1"] > 95


def test_vectors_that_lack_the_words_get_a_warning(study, here, capsys):
    (here / "few.txt").write_text("we 1 2\nthey 2 1\n")
    study("--methods=discrete", "--vectors=few.txt")
    assert "Warning: few.txt has a vector for 33% of the dev tokens." in capsys.readouterr().err


def test_splits_that_would_mislead_get_a_warning(study, here, capsys):
    write_labelled(here / "test.conll", 14, 18)
    study("--methods=discrete")
    assert "4 of the 8 test examples are also in training" in capsys.readouterr().err
    lines = (f"so {label} {n},{label}\n" for label in ("bad", "fair", "good") for n in range(10))
    (here / "sorted.csv").write_text("text,label\n" + "".join(lines))
    study("--methods=discrete", "--task=sentiment", "--dataset=train=sorted.csv")
    assert "training has and dev lacks: bad, fair." in capsys.readouterr().err


def test_without_a_test_set_the_scores_are_on_dev(study, capsys):
    found = rows(study("--dataset=train=train.conll,dev=dev.conll"))
    assert "test" not in found["target"]
    printed = capsys.readouterr().out
    assert printed.splitlines()[1].split()[:4] == ["precision", "recall", "dev", "F1"]
    assert "all scores are on dev" in printed
    assert "With 16 dev example(s), the p-values cannot be trusted." in printed


def test_a_column_of_the_files_is_a_feature(study, here):
    for path in here.glob("*.conll"):
        path.write_text(path.read_text().replace("N B-GENE", "G B-GENE"))
    results = study("--methods=discrete", "--feature_columns=2")
    assert results["token_features"] == ["column 2 from the data"]
    assert rows(results)["discrete"]["test"]["f1"] == 100


def test_the_tagger_of_parts_of_speech_learns_no_sentence_that_is_scored(study, here, capsys):
    write_labelled(here / "pos.conll", 0, 40)
    results = study("--methods=discrete", "--pos_dataset=train=pos.conll")
    assert "48 sentence(s) left out" in capsys.readouterr().err
    assert "a tagger trained on train=pos.conll" in results["token_features"][0]
    assert rows(results)["discrete"]["test"]["f1"] < 75


def test_sentiment_takes_its_text_from_both_training_sets(study, here):
    for name, good, bad in (("films", domains.ANIMALS, domains.FRUIT), ("food", ["yum"], ["ugh"])):
        texts = zip(domains.lines(good, count=30), domains.lines(bad, count=30), strict=True)
        lines = (f"{one},positive\n{another},negative\n" for one, another in texts)
        (here / f"{name}.csv").write_text("text,label\n" + "".join(lines))
    datasets = "--dataset=train=films.csv,split=4:1:1", "--source_dataset=train=food.csv"
    results = study("--task=sentiment", *datasets, "--methods=source,lu")
    assert results["tables"][0]["corpus_size"] == 40 * 8
    assert sorted(read_vectors(rows(results)["source"]["files"][0]).words) == ["ugh", "yum"]
    assert rows(results)["lu"]["test"]["f1"] == 100
    assert len(rows(results)["lu"]["tried"]) == len(methods.CORRELATIONS)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--methods=regularized", "regularised"),
        ("--methods=all", "The method all needs --source_corpus."),
        ("--methods=lu", "needs --task=sentiment and --source_dataset"),
        ("--lambdas=1;2", "--lambdas must be comma-separated numbers"),
        ("--shares=10", "--shares must be"),
        ("--corpus_sizes=99999", "the target text only 96 words"),
        ("--vectors=absent.bin", "absent.bin"),
        ("--vectors=target=a.bin", "Two rows would be named target"),
        ("--corpus=.", "lies in the corpus"),
        ("--corpus=~", "lies in the corpus"),
        ("--study_dir=.", "holds files, but no study"),
        ("--feature_columns=3", "Column 3 of train.conll holds the labels"),
        ("--source_dataset=train=train.conll", "of no use to --task=entities"),
        ("--dataset=train=train.conll,sample=0.5", "--shares takes part of the labels"),
        ("--dataset=train=train.conll,split=1:0", "no dev sentences"),
        ("--unit=bigram", "Give --unit=word or char"),
    ],
)
def test_a_mistake_is_named_before_any_training(here, capsys, monkeypatch, flag, message):
    monkeypatch.setenv("HOME", str(here))
    assert compare.main([*FLAGS, flag]) != 0
    assert message in capsys.readouterr().err
    assert not list(here.glob("study/*/*"))


def test_a_second_study_or_a_newer_one_is_refused(here, capsys):
    with holding(here / "study/.lock", ""):
        assert compare.main(FLAGS) == 1
    assert "Another study is running" in capsys.readouterr().err
    (here / "study/study.json").write_text('{"format_version": 99}')
    assert compare.main(FLAGS) == 1
    assert "99" in capsys.readouterr().err


def test_a_study_of_format_1_resumes_from_its_cache(tmp_path, monkeypatch, fits):
    monkeypatch.chdir(shutil.copytree(STORED / "study_v1", tmp_path / "copy"))
    monkeypatch.delattr(methods, "train_vectors")
    before = json.loads(Path("study/results.json").read_bytes())
    assert compare.main(["--flagfile=study.flags"]) == 0
    assert json.loads(Path("study/results.json").read_bytes()) == before
    assert not fits


@pytest.mark.parametrize("keys", ["relabel=CITY:?", "annotates=CITY,GENE"])
def test_partial_labels_are_refused(here, capsys, keys):
    assert compare.main([*FLAGS, f"--dataset=train=train.conll,{keys}"]) == 1
    assert "a study needs full labels" in capsys.readouterr().err
