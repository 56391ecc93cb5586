"""Runs with a pretrained encoder, from its flags to its export."""

import json
import shutil
import types
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfmtmd
from tests import checkpoints, support
from tests.serving.answers import assert_cpp_answers
from tests.training.steps import Outcome, assert_same
from tfmtmd import Dataset, Tagger, UserError, evaluate, train
from tfmtmd.model.checkpoints import Checkpoint
from tfmtmd.model.encoders import TransformerConfig
from tfmtmd.network import precision
from tfmtmd.serving.check import graph_faults
from tfmtmd.serving.records import Call
from tfmtmd.serving.saved_graph import SavedGraph
from tfmtmd.serving.saved_model import export
from tfmtmd.tagging.network import Network
from tfmtmd.training import loop, progress
from tfmtmd.training.distribute.job import Job
from tfmtmd.training.distribute.strategies import make_strategy
from tfmtmd.training.prepare.batches import draw_epoch
from tfmtmd.training.prepare.plan import make_plan
from tfmtmd.training.settings import HardwareSettings
from tfmtmd.training.step.train_step import TrainStep
from tfmtmd.tuning.jobs import DataSummary
from tfmtmd.tuning.space import Request, SearchSettings

TEXT = "the IL-2 binds NF kappa in cells"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("transformer")
    support.write_english(home)
    checkpoints.write(home / "tiny")
    return home


@pytest.fixture(scope="module")
def flags(home):
    return [f"--dataset=task=ner,domain=bio,train={home}/genes.conll", f"--encoder={home}/tiny"]


@pytest.fixture(scope="module")
def quick(flags):
    return [*flags, "--epochs=2", "--passes=5", "--lr=0.03", "--crf=native", "--window=40"]


@pytest.fixture(scope="module")
def run(home, quick):
    assert train.main([*quick, f"--model_dir={home}/run"]) == 0
    return home / "run"


def test_the_folder_tags_any_length_without_the_checkpoint(run, home, monkeypatch):
    monkeypatch.setattr(Checkpoint, "open", None)
    tagger = Tagger.load(run)
    short, long = tagger.tag([TEXT, f"{TEXT} " * 30])
    assert [span.text for span in short] == ["IL-2", "NF kappa"]
    assert [span.text for span in long] == ["IL-2", "NF kappa"] * 30
    assert tagger.n_best([TEXT], "ner", n=2)[0][0].spans[0].score == pytest.approx(
        short[0].score, abs=1e-4
    )
    assert evaluate.main([f"--model_dir={run}", "--split=dev"]) == 0
    assert str(home) not in (run / "model.json").read_text("utf-8")


def test_a_stopped_run_resumes_to_the_same_weights_on_the_same_checkpoint_only(
    run, home, quick, tmp_path, monkeypatch, capsys
):
    def stop(reporter):
        raise KeyboardInterrupt

    moved = shutil.copytree(home / "tiny", tmp_path / "tiny")
    with monkeypatch.context() as patch:
        patch.setattr(progress.Reporter, "show_epoch", stop)
        assert train.main([*quick, f"--model_dir={tmp_path}/run"]) == 130
    assert "Training will take about 1 minute(s)" in capsys.readouterr().err
    assert "weights/transformer/embeddings" not in np.load(tmp_path / "run/checkpoint.npz")

    again = [*quick, f"--model_dir={tmp_path}/run", f"--encoder={moved}"]
    checkpoints.save(moved, {name: 2 * array for name, array in checkpoints.load(moved).items()})
    assert train.main(again) == 1
    assert "what --encoder gives has changed" in capsys.readouterr().err
    shutil.copy(home / "tiny/model.safetensors", moved)
    assert train.main(again) == 0
    assert (tmp_path / "run/weights.npz").read_bytes() == (run / "weights.npz").read_bytes()


def test_it_is_continued_in_a_new_domain_with_its_own_defaults(run, home):
    added = Dataset("ner", "notes", train=home / "genes.conll")
    tagger = tfmtmd.fit([added], init_from=run, epochs=1, frozen_layers=1, crf="native")
    assert [span.text for span in tagger.tag([TEXT], domain="notes")[0]] == ["IL-2", "NF kappa"]
    settings = json.loads(Path(tagger.model_dir, "run.json").read_bytes())["settings"]
    assert (settings["optimizer"], settings["passes"]) == ("adamw", 1)
    old, new = (np.load(Path(folder, "weights.npz")) for folder in (run, tagger.model_dir))
    same = [
        np.array_equal(old[k], new[k])
        for k in map("transformer/layer_{}_output_kernel".format, "01")
    ]
    assert same == [True, False]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ([], (4, 8, 8, "adamw", 0.002, 5e-5)),
        (["--epochs=30"], (30, 1, 8, "adamw", 0.002, 5e-5)),
        (
            ["--batch_size=32", "--optimizer=adam", "--encoder_lr=1e-5"],
            (4, 8, 32, "adam", 0.004, 1e-5),
        ),
    ],
)
def test_the_defaults_follow_the_data_and_flags_win(flags, given, wanted):
    values = make_plan(support.settings_of(*flags, *given)).settings.values()
    names = "epochs", "passes", "batch_size", "optimizer", "lr", "encoder_lr"
    assert tuple(map(values.get, names)) == wanted


@pytest.mark.parametrize(
    ("sentences", "passes", "rows"), [(100, 20, 8), (1350, 3, 8), (50_000, 3, 32)]
)
def test_more_sentences_take_fewer_passes(sentences, passes, rows):
    schedule = TransformerConfig.schedule(sentences)
    assert (schedule["epochs"] * schedule["passes"], schedule["batch_size"]) == (passes, rows)


def test_two_devices_and_xla_take_the_step_that_skips_the_padding(flags, home, tmp_path):
    still = shutil.copytree(home / "tiny", tmp_path / "still")
    config = (still / "config.json").read_text()
    (still / "config.json").write_text(config.replace('prob": 0.1', 'prob": 0.0'))

    def outcome(xla, strategy=None):
        given = f"--encoder={still}", "--state_dropout=0", "--optimizer=sgd", "--encoder_layers=1"
        plan = make_plan(support.settings_of(*flags, *given, f"--xla={xla}", "--crf=native"))
        settings, steps = plan.settings, plan.config.encoder.steps
        step = TrainStep(
            plan.config, settings.optimization, settings.hardware, plan.first_weights(), strategy
        )
        batches = draw_epoch(plan.training_sets, 8, None, np.random.default_rng(0), steps)
        longest = max(batches, key=lambda batch: batch.ids.shape[1])
        assert longest.lengths.max() <= 16 < longest.ids.shape[1], "Its pieces need two windows."
        losses = [float(step(longest, plan.config.route("ner"), 0.1)) for _ in range(2)]
        return Outcome(losses, step.weights(), step.optimizer_state())

    plain, mirrored = outcome("off"), make_strategy(HardwareSettings(distribute="mirrored"), Job())
    assert_same(outcome("on"), plain)
    assert_same(outcome("whole"), plain)
    assert_same(outcome("off", mirrored), plain)


def test_a_search_varies_the_encoders_rate_and_keeps_the_schedule_of_the_data(flags):
    settings = support.settings_of(*flags)
    summary = DataSummary(
        resolved=make_plan(settings).settings, sizes={"ner_bio": 54}, fingerprints={}
    )
    search = Request.read(settings, SearchSettings()).plan(summary)
    assert search.start == {"encoder_lr": 5e-5, "state_dropout": 0.1}
    varied = SearchSettings(space=("epochs=3:30", "batch_size=8,16,32"), default_space=False)
    plan = Request.read(settings, varied).plan(summary)
    first = plan.settings(plan.start).optimization
    assert (first.epochs, first.passes, first.batch_size) == (4, 1, 8)
    with pytest.raises(UserError, match="an encoder with other defaults"):
        Request.read(settings, SearchSettings(space=("encoder=bilstm",)))
    assert "--epochs=4\n--passes=8\n--batch_size=8\n" in search.base.to_flags()


@pytest.mark.parametrize("target", ["cpu", "gpu", "tpu"])
def test_an_export_suits_its_server_and_tags_raw_text(run, tmp_path, target):
    version = export(run, tmp_path, target, checked=target == "cpu")  # The whole check is slow.
    assert not list(graph_faults(SavedGraph(version), target))
    served = tf.saved_model.load(str(version))
    answer = served.signatures["serving_default"](text=tf.constant([TEXT]))
    assert (answer["ner_start"].numpy().tolist(), answer["ner_end"].numpy().tolist()) == (
        [[4, 15]],
        [[8, 23]],
    )
    assert "the pretrained model `tiny`" in (tmp_path / "1/README.md").read_text("utf-8")
    outputs = {name: tensor.numpy() for name, tensor in answer.items()}
    call = Call("serving_default", {"text": np.array([TEXT.encode()], object)}, outputs)
    assert_cpp_answers(version, [call])


def test_a_model_with_another_vocabulary_trains_but_is_not_exported(chinese, tmp_path):
    encoder = checkpoints.write(tmp_path / "tiny", "xlm-roberta")
    data = Dataset("ner", "news", train=chinese[1])
    tagger = tfmtmd.fit([data], encoder=encoder, epochs=1, passes=12, lr=0.03, encoder_lr=0.003)
    assert [span.text for span in tagger.tag(["我们去哈尔滨看朋友"])[0]] == ["哈尔滨"]
    with pytest.raises(UserError, match=r"tokenizer is Unigram.*teach a BiLSTM"):
        tfmtmd.export_model(tagger.model_dir, tmp_path / "out")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--encoder=bert-base-cased", "Unknown --encoder.*as owner/model"),
        ("--encoder=transformer", "transformer is not a folder"),
        ("--word_shape", "--word_shape does not go with a pretrained"),
        ("--hidden_dim=7", "has 16 states"),
        ("--encoder_layers=3", "has 2 layers"),
        ("--frozen_layers=3", "has 2 layers"),
        ("--engine=kernels", "cannot run --encoder=transformer"),
        ("--encoder=bilstm --frozen_layers=1", "is for a pretrained transformer"),
    ],
)
def test_flags_that_it_cannot_serve_are_refused(flags, flag, message):
    with pytest.raises(UserError, match=message):
        make_plan(support.settings_of(*flags, *flag.split()))


def test_the_forecast_is_for_the_epochs_that_the_data_decides(flags, tmp_path, monkeypatch):
    def stop(plan, folder, epochs):
        raise UserError(f"{epochs} epochs")

    monkeypatch.setattr(loop, "forecast", stop)
    with pytest.raises(UserError, match=r"^4 epochs"):
        loop.train(support.settings_of(*flags), tmp_path)


def test_its_own_flags_continue_it(run, home):
    again = f"--flagfile={run}/resolved.flags", f"--init_from={run}"
    added = f"--dataset=task=ner,domain=notes,train={home}/genes.conll"
    config = make_plan(support.settings_of(*again, added)).config
    assert (config.domains, config.projection) == (("bio", "notes"), "linear")


def test_a_mask_that_gains_a_domain_becomes_a_linear_projection_that_scores_alike(home, tmp_path):
    old = checkpoints.make_model(home / "tiny").to_stored()
    assert (old.config.projection, len(old.config.domains)) == ("mask", 2)
    old.save(tmp_path)
    given = f"--init_from={tmp_path}", f"--dataset=task=pos,domain=notes,train={home}/genes.conll"
    plan = make_plan(support.settings_of(*given))
    new = tfmtmd.TaggerModel(plan.config)
    new.assign(plan.first_weights())
    ids = new.preprocess([TEXT])[0]
    routes = [old.config.route(source.task, source.domain) for source in old.config.sources]
    scores = (Network(m).scores(ids, np.array([len(ids)]), routes) for m in (old, new.to_stored()))
    np.testing.assert_allclose(*map(np.hstack, scores), atol=1e-5)
    (tmp_path / "again.flags").write_text(plan.settings.to_flags())
    again = make_plan(support.settings_of(f"--flagfile={tmp_path}/again.flags"))
    assert again.config.projection == plan.config.projection == "linear"


@pytest.fixture
def bfloat16(monkeypatch):
    """A processor that has it, and a gain from it even for the tiny checkpoint."""
    monkeypatch.setattr(precision, "has_bfloat16", lambda: True)
    monkeypatch.setattr(TransformerConfig, "bfloat16_from", checkpoints.SIZE)


def test_bfloat16_is_chosen_where_it_gains_and_no_flag_says_otherwise(flags, bfloat16, monkeypatch):
    def chosen(*given):
        return make_plan(support.settings_of(*flags, *given)).settings.hardware.precision

    assert chosen() == "mixed_bfloat16"
    assert chosen("--precision=float32") == "float32"
    assert chosen("--encoder=bilstm", "--precision=auto") == "float32"
    monkeypatch.setattr(precision, "has_bfloat16", lambda: False)
    assert chosen() == "float32"


def test_it_learns_and_tags_in_bfloat16(quick, bfloat16, tmp_path):
    assert train.main([*quick, "--epochs=1", f"--model_dir={tmp_path}"]) == 0
    assert {array.dtype.name for array in np.load(tmp_path / "weights.npz").values()} == {"float32"}
    rough, exact = (Tagger.load(tmp_path, precision=p).tag([TEXT])[0] for p in ("auto", "float32"))
    assert [span.text for span in rough] == [span.text for span in exact] == ["IL-2", "NF kappa"]
    assert 0 < abs(rough[0].score - exact[0].score) < 0.01
    with pytest.raises(UserError, match=r"Unknown precision 'half'.*auto, float32"):
        Tagger.load(tmp_path, precision="half")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"num_heads": 2', '"num_heads": 0'),
        ('"num_layers": 2', '"num_layers": 1'),
        ('"first": 2', '"first": 999'),
    ],
)
def test_a_damaged_config_is_named(run, tmp_path, old, new):
    shutil.copy(run / "weights.npz", tmp_path)
    (tmp_path / "model.json").write_text(
        (run / "model.json").read_text("utf-8").replace(old, new), "utf-8"
    )
    with pytest.raises(UserError, match=r"model\.json is damaged|does not belong to the model"):
        Tagger.load(tmp_path)


def test_a_disk_without_room_is_named_before_training(quick, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=1000))
    assert train.main([*quick, f"--model_dir={tmp_path}"]) == 1
    assert "for its model and checkpoints" in capsys.readouterr().err
