"""`fit` and `export_model`, beside the commands that they stand for."""

import json
import logging
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import tfmtmd
from tests import support
from tfmtmd import Dataset, UserError, evaluate, train
from tfmtmd.network import precision
from tfmtmd.training import progress

QUICK = {"epochs": 2, "crf": "native", **support.SIZES}


@pytest.fixture(scope="module")
def news(chinese):
    return Dataset("ner", "news", train=tfmtmd.read(chinese[1]), split=(8, 1, 1))


@pytest.fixture(scope="module")
def fitted(news):
    return tfmtmd.fit([news], **QUICK | {"epochs": 5}, verbose=False)


def stored(folder, name="metrics.json"):
    return json.loads((Path(folder) / name).read_bytes())


def test_examples_train_the_model_that_their_file_does(fitted, chinese, tmp_path):
    dataset = f"--dataset=task=ner,domain=news,train={chinese[1]},split=8:1:1"
    flags = [dataset, *support.SMALL, "--epochs=5", "--crf=native"]
    assert train.main([*flags, f"--model_dir={tmp_path}"]) == 0
    for name in ("weights.npz", "model.json", "metrics.json"):
        assert (tmp_path / name).read_bytes() == (Path(fitted.model_dir) / name).read_bytes()
    assert fitted.labels == {"ner": ("LOC",)}
    assert [span.text for span in fitted.tag(["我们去上海"])[0]] == ["上海"]


def test_evaluate_gives_the_score_of_metrics_json(trained, chinese):
    tagger, scores = tfmtmd.Tagger.load(trained), stored(trained)["datasets"]
    assert tagger.evaluate(chinese[1], "ner", "social") == scores["ner_social"]["test"]
    assert tagger.evaluate(tfmtmd.read(chinese[0])[-6:], "seg") == scores["seg_news"]["test"]


def test_a_long_text_is_tagged_as_its_parts_are(trained):
    words = (support.WORDS + support.PLACES) * 150
    (spans,) = tfmtmd.Tagger.load(trained).tag(["".join(words)], task="seg", scores=False)
    assert [span.text for span in spans] == words
    assert {span.score for span in spans} == {None}


def test_it_continues_from_a_model_with_no_word_about_its_shape(fitted):
    added = Dataset("ner", "social", train=[("李白去北京", [(0, 2, "PER"), (3, 5, "LOC")])] * 20)
    tagger = tfmtmd.fit(added, init_from=fitted, epochs=1, crf="native")
    assert (tagger.labels, tagger.domains) == ({"ner": ("LOC", "PER")}, ("news", "social"))
    with pytest.raises(UserError, match=r"has hidden_dim=12, so .* with hidden_dim=150"):
        tfmtmd.fit([added], init_from=fitted.model_dir, hidden_dim=150)


def test_a_stopped_fit_resumes_and_other_data_is_refused(news, fitted, tmp_path, monkeypatch):
    options = QUICK | {"epochs": 5}

    def stop(reporter):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(progress.Reporter, "show_epoch", stop)
        with pytest.raises(KeyboardInterrupt):
            tfmtmd.fit([news], tmp_path, **options)
    fewer = Dataset("ner", "news", train=news.train[1:], split=news.split)
    with pytest.raises(UserError, match=r"ner_news have changed.*add overwrite=True"):
        tfmtmd.fit([fewer], tmp_path, **options)
    assert tfmtmd.fit([news], tmp_path, **options).model_dir == str(tmp_path)
    assert stored(tmp_path) == stored(fitted.model_dir)


def test_a_command_says_that_the_folder_has_no_copy_of_data_in_memory(fitted, capsys):
    assert evaluate.main([f"--model_dir={fitted.model_dir}"]) == 1
    assert "had its train data in memory" in capsys.readouterr().err


def test_a_flagfile_comes_before_the_keywords_and_raw_text_may_be_a_list(news, chinese, tmp_path):
    lines = [f"--dataset=task=seg,domain=news,train={chinese[0]}", "--epochs=9", "--seed=3"]
    (tmp_path / "flags").write_text("\n".join([*lines, f"--model_dir={tmp_path}/run"]))
    raw = Dataset("ner", "news", train=news.train, unlabelled=["去上海", " ", "看朋友"])
    assert tfmtmd.fit([raw], flagfile=tmp_path / "flags", **QUICK).tasks == ("seg", "ner")
    settings = stored(tmp_path / "run", "run.json")["settings"]
    assert (settings["epochs"], settings["seed"]) == (2, 3)


def test_a_dry_run_prints_its_report(news, capsys):
    assert tfmtmd.fit([news], dry_run=True) is None
    assert "sentences 1 to 48 of train of ner_news" in capsys.readouterr().out


def test_progress_is_shown_unless_it_is_not_wanted_and_no_state_is_left(news, capsys, monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda: True)  # Or a warning is due.

    def state():
        loggers = [logging.getLogger(name) for name in ("", "tfmtmd", "absl", "tensorflow")]
        settings = [(each.level, each.propagate, list(each.handlers)) for each in loggers]
        seeds = random.getstate(), np.random.get_state()[1].tolist()
        return settings, seeds, dict(os.environ), keras.config.dtype_policy().name, sys.stdout

    before = state()
    tfmtmd.load_keras_model(tfmtmd.fit([news], **QUICK))
    shown = capsys.readouterr().err
    assert re.search(r"epoch +loss +ner_news", shown)
    assert "--" not in shown
    tfmtmd.fit([news], verbose=False, precision="mixed_bfloat16", **QUICK)
    assert capsys.readouterr() == ("", "")
    assert state() == before


def test_importing_changes_no_global_state():
    code = """if True:
        import gc, logging, os, sys, warnings, numpy
        def state():
            return dict(os.environ), list(logging.root.handlers), logging.root.level, gc.isenabled()
        before = state()
        from tfmtmd import Dataset, Example, Tagger, export_model, fit, load_keras_model, read
        from absl import flags
        print(state() == before, list(flags.FLAGS), {"tensorflow", "keras"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"True [] set()"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 2}, "Unknown keyword 'epoch'. Did you mean 'epochs'"),
        ({"learning_rate": 0.1}, "It is called 'lr'"),
        ({"tpu": "x"}, "needs distribute='tpu'. Add that, or leave it out"),
        ({"epochs": "2"}, "^epochs must be a whole number; received '2'"),
        ({"epochs": 0}, "^`epochs` must be positive"),
        ({"char_encoder": 1}, "char_encoder must be True or False"),
        ({"projection": "masks"}, "^Unknown `projection` 'masks'"),
        ({"word_shape": True}, "^`word_shape` is for models with unit='word', .* unit='char'\\. "),
        ({"freeze_embeddings": True}, "nothing to freeze. Add embeddings=FILE"),
        ({"encoder": "lstm"}, "Unknown `encoder` 'lstm'"),
        ({"lexicon": [3]}, "lexicon must be a string"),
        ({"flagfile": "nowhere"}, "nowhere"),
    ],
)
def test_a_mistake_raises_in_the_words_of_python(news, options, message):
    with pytest.raises(UserError, match=message) as caught:
        tfmtmd.fit([news], **options)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize("datasets", [[], "train.conll", [("text", [])]])
def test_fit_takes_only_datasets(datasets):
    with pytest.raises(UserError, match="fit takes a list of datasets"):
        tfmtmd.fit(datasets)


def test_two_datasets_of_one_name_are_refused(news):
    with pytest.raises(UserError, match="Two datasets are named ner_news"):
        tfmtmd.fit([news, Dataset("ner", "news", train=news.train[:9])])


def test_an_export_says_what_is_wrong_with_its_arguments(fitted, tmp_path):
    with pytest.raises(UserError, match="Unknown target 'tpus'"):
        tfmtmd.export_model(fitted.model_dir, tmp_path, target="tpus")
    with pytest.raises(UserError, match="dictionary must be a string or a path"):
        tfmtmd.export_model(fitted, tmp_path, dictionary={"Oslo": "LOC"})
    assert not list(tmp_path.iterdir())
