"""The defaults that follow the data, and vectors from a transformer."""

import json

import numpy as np
import pytest

from tests import checkpoints, support
from tests.conftest import ROOT
from tfmtmd import UserError, train
from tfmtmd.model import checkpoints as hub
from tfmtmd.scoring.epochs import Epoch
from tfmtmd.training import progress
from tfmtmd.training.history import History
from tfmtmd.training.prepare.plan import make_plan
from tfmtmd.training.settings import OptimizationSettings

SPELLING = {"char_encoder": True, "word_shape": True}
SCHEDULE = {"epochs": 50, "average": 2, "lr_schedule": "constant"}
SMALL = {"batch_size": 8, "recurrent_dropout": 0.3} | SCHEDULE


@pytest.fixture
def english(tmp_path):
    return f"--dataset=task=ner,domain=bio,train={support.write_english(tmp_path)}"


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ([], SPELLING | SMALL | {"normalize": "width,case,digits", "embedding_dropout": 0.5}),
        (["--unit=char"], SMALL),
        (["--word_shape", "--batch_size=32"], {"recurrent_dropout": 0.3} | SCHEDULE),
        (["--epochs=3"], SPELLING | {"batch_size": 8}),
        ([f"--flagfile={ROOT}/configs/paper_recipe.flags"], {}),
    ],
)
def test_a_small_corpus_gets_what_the_user_has_not_settled(english, given, chosen):
    settings = make_plan(support.settings_of(english, *given)).settings
    assert settings.chosen == chosen
    assert settings.values() | chosen == settings.values()


def test_a_corpus_of_the_papers_size_keeps_the_defaults(tmp_path):
    dataset = f"--dataset=task=seg,domain=a,train={support.write_chinese(tmp_path, 800)[0]}"
    assert make_plan(support.settings_of(dataset)).settings.chosen == {}


def test_the_choice_is_recorded_and_a_run_from_before_it_goes_on_as_it_began(
    english, tmp_path, monkeypatch, capsys
):
    def stop(reporter):
        raise KeyboardInterrupt

    monkeypatch.setattr(progress.Reporter, "show_epoch", stop)
    flags = [english, "--hidden_dim=8", "--crf=native", "--epochs=5", f"--model_dir={tmp_path}/run"]
    assert train.main([*flags, "--nochar_encoder"]) == 130
    assert "To suit the data: --batch_size=8." in capsys.readouterr().err
    record = json.loads((tmp_path / "run/run.json").read_bytes())
    assert record.pop("chosen") == {"batch_size": 8}

    record["settings"]["batch_size"] = 32
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    for epoch in (1, 2):
        assert train.main(flags) == 130
        assert f"Resuming after epoch {epoch}." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("scores", "gain"),
    [([10, 20, 30, 33], 3), ([10, 20, 30, 30.5], 0), ([1, 2, 3, 4, 5, 6, 9, 8], 0), ([40], 0)],
)
def test_a_run_is_still_improving_if_its_last_epochs_gained_clearly(scores, gain):
    epochs = [Epoch(number, {}, {}, f1, 1.0, 0.0) for number, f1 in enumerate(scores, 1)]
    assert History(OptimizationSettings(), epochs).late_gain() == gain


@pytest.mark.parametrize("family", checkpoints.FAMILIES[::2])
def test_a_word_is_the_sum_of_its_pieces_in_the_main_components(english, tmp_path, family):
    folder = checkpoints.write(tmp_path / "tiny", family)
    plan = make_plan(support.settings_of(english, f"--embeddings={folder}"))
    table, weights = plan.inputs[0][:2]
    vectors = dict(zip(table.vocabulary[::-1], weights["frozen"][::-1], strict=False))
    embeddings = hub.Checkpoint.open(folder).weights()["embeddings"]
    tokenizer = checkpoints.make_tokenizer(family)
    words = ["cells", "kappa", "the"]
    sums = [(embeddings - embeddings.mean(0))[tokenizer.encode(f" {w}").ids].sum(0) for w in words]
    wanted = 4 * np.array(sums) / np.linalg.norm(sums, axis=1, keepdims=True)
    found = np.array([vectors[word] for word in words])
    # All 16 components are kept, so the vectors are only turned.
    np.testing.assert_allclose(found @ found.T, wanted @ wanted.T, atol=0.05)


def test_a_missing_file_of_vectors_is_not_looked_for_on_the_hub(english, monkeypatch):
    monkeypatch.setattr(hub.Checkpoint, "open", None)
    with pytest.raises(UserError, match=r"nowhere/words\.bin"):
        make_plan(support.settings_of(english, "--embeddings=nowhere/words.bin"))
