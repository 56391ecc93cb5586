"""Vector files and word lists on their way into a model."""

import logging

import numpy as np
import pytest

from tests import support
from tfmtmd import Tagger, UserError, load_keras_model, train
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.training import loop
from tfmtmd.training.prepare.plan import make_plan
from tfmtmd.training.step import train_step
from tfmtmd.training.step.train_step import TrainStep

ENGLISH = "The O\ncat O\nsat O\nin O\nOslo B-LOC\n"


@pytest.fixture
def plan_of(tmp_path, caplog):
    caplog.set_level(logging.INFO)

    def write(name, content):
        (tmp_path / name).write_bytes(content.encode())
        return str(tmp_path / name)

    def plan_of(text, dev=None, **options):
        options |= {k: write(k, options[k]) for k in ("embeddings", "bigrams") if k in options}
        lists = tuple(write(f"list{i}", x) for i, x in enumerate(options.pop("lexicon", ())))
        spec = Dataset("t", "d", train=write("train", text), dev=write("dev", dev or text))
        return make_plan(support.settings_for(spec, hidden_dim=2, lexicon=lists, **options))

    return plan_of


def first_vectors(plan, text):
    settings = plan.settings.optimization, plan.settings.hardware
    model = TrainStep(plan.config, *settings, plan.first_weights()).model
    return model.encoder.embed(model.preprocess([text])[0], training=False).numpy().tolist()


def test_a_file_gives_the_size_the_first_values_and_what_training_lacks(plan_of, caplog):
    file = "A 1 2\na 3 4\n猫狗 5 6\n狗 7 8\n鸟 9 9\n猫 0 1\n"
    plan = plan_of(
        "猫 a 鱼 鱼\n", "狗 鸟\n猫 猫\n", embeddings=file, unseen_vectors=1, init="uniform"
    )
    assert plan.settings.model.embedding_dim == 2
    assert first_vectors(plan, "ａ狗猫") == [[1, 2], [7, 8], [0, 1]]
    assert plan.config.inputs[0].vocabulary == ("鱼", "猫", "a", "狗")
    assert plan.config.inputs[0].frozen == 1
    for said in (
        "3 vectors of size 2 are used, 1 of them for what training lacks",
        "1 repeat an earlier one once normalised",
        "1 are not one character",
        "1 are beyond --unseen_vectors=1",
        "t_d: units covered in training / dev: --embeddings 50.0% / 75.0%",
    ):
        assert said in caplog.text


def test_a_word_takes_the_vector_of_its_lower_case_if_it_has_none(plan_of):
    plan = plan_of(ENGLISH, embeddings="Cat 1 1\ncat 2 2\nthe 3 3\nIL-2 4 4\n", unseen_vectors=0)
    assert first_vectors(plan, "The cat") == [[3, 3], [2, 2]]
    assert len(plan.config.inputs[0].vocabulary) == 5


@pytest.mark.parametrize(
    ("word", "shape", "folded"),
    [("paris", True, True), ("paris", False, False), ("Paris", True, False)],
)
def test_case_is_folded_for_lower_case_vectors_only_while_it_stays_in_view(
    plan_of, word, shape, folded
):
    plan = plan_of(ENGLISH, embeddings=f"cat 1 1\n{word} 2 2\n", word_shape=shape)
    assert ("case" in plan.settings.model.folds) == folded


def test_lists_merge_and_rank_by_frequency_then_order(plan_of, caplog):
    plan = plan_of("北京 大学\n", lexicon=["北京 1 ns\n京大 1000 j\n", "北京 9 x\n大学\n"])
    assert plan.config.inputs[1].classes == ("ns", "j", "x", "")
    begins = plan.training_sets[0].examples[0].ids[:, 2].tolist()
    assert [divmod(code - 1, 4) for code in begins[:3]] == [(1, 0), (12, 1), (0, 3)]
    assert "1 entries repeat an earlier one" in caplog.text
    assert "--lexicon 100.0% / 100.0%" in caplog.text


def test_a_phrase_matches_words_across_given_tokens(plan_of):
    ids = plan_of(ENGLISH, lexicon=["in Oslo\n"]).training_sets[0].examples[0].ids
    assert ids[:, 1:].any(axis=1).tolist() == [False, False, False, True, True]


def test_the_alphabet_keeps_case_and_leaves_out_what_occurs_once(plan_of):
    alphabet = dict(plan_of("Aa1 B-X\nAa2z O\n", char_encoder=True).config.inputs[1].alphabet)
    assert len({alphabet[ord(char)] for char in "AＡa7９"}) == 3
    assert ord("z") not in alphabet


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "北京 好\n",
            {"embeddings": "北京 1 2\n"},
            "no vector.*1 are not one character.*--unit=char",
        ),
        ("北京 好\n", {"bigrams": "北 1 2\n"}, "no vector.*--unit=bigram"),
        (
            "北京 好\n",
            {"embeddings": "北 1 2\n", "embedding_dim": 3},
            "size 2, but --embedding_dim is 3",
        ),
        ("北京 好\n", {"word_shape": True}, "--word_shape is for models with --unit=word"),
        (ENGLISH, {"bigrams": "ab 1 2\n"}, "--bigrams is for models with --unit=char"),
        (ENGLISH, {"freeze_embeddings": True}, "nothing to freeze"),
        (ENGLISH, {"lexicon": ["a " * 65]}, "65 units long; the limit is 64"),
    ],
)
def test_inputs_that_cannot_serve_are_refused(plan_of, text, options, message):
    with pytest.raises(UserError, match=message):
        plan_of(text, **options)


def test_an_empty_value_takes_a_file_back():
    spec = Dataset("t", "d", train="a")
    settings = support.settings_for(spec, embeddings="", lexicon=("a", "", "b", "c")).model
    assert (settings.embeddings, settings.lexicon) == (None, ("b", "c"))


def test_a_run_keeps_frozen_vectors_and_resumes_only_on_the_same_files(
    chinese, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(train_step, "LARGE_TABLE", 0)
    flags = [
        f"--dataset=task=seg,domain=news,train={chinese[0]}",
        *(*support.SMALL, *support.write_inputs(tmp_path), "--epochs=3"),
        *("--freeze_embeddings", "--nofreeze_bigrams"),
    ]
    assert train.main([*flags, "--model_dir=whole"]) == 0

    def stop(self):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop.Reporter, "show_epoch", stop)
        assert train.main([*flags, "--model_dir=parts"]) == 130
    words = (tmp_path / "words.txt").read_bytes()
    (tmp_path / "words.txt").write_bytes(words + b"new\n")
    assert train.main([*flags, "--model_dir=parts"]) == 1
    assert "what --lexicon gives has changed" in capsys.readouterr().err
    (tmp_path / "words.txt").unlink()
    (tmp_path / "moved.txt").write_bytes(words)
    assert train.main([*flags, "--lexicon=", "--lexicon=moved.txt", "--model_dir=parts"]) == 0

    weights = load_keras_model("parts").to_stored().weights
    np.testing.assert_equal(weights, load_keras_model("whole").to_stored().weights)
    characters, bigrams = (
        np.loadtxt(name, np.float32, usecols=range(1, 13), encoding="utf-8")
        for name in ("chars.vec", "bigrams.vec")
    )
    np.testing.assert_equal(weights["embedding/frozen"], characters)
    assert not np.isin(weights["bigrams/embeddings"], bigrams).any()
    (spans,) = Tagger.load("parts").tag(["我们去哈尔滨"])
    assert [span.text for span in spans] == ["我们", "去", "哈尔滨"]
