"""Weight averaging, dropout on the recurrent weights and on inputs, and self-training."""

import dataclasses
import json

import numpy as np
import pytest

from tests import support
from tests.training.steps import assert_same, make_step, take_steps
from tfmtmd import Tagger, UserError, train
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.corpus.raw import raw_lines
from tfmtmd.io import files
from tfmtmd.training import loop, trainer
from tfmtmd.training.prepare.batches import draw_epoch, hide_inputs
from tfmtmd.training.teaching import self_training
from tfmtmd.training.trainer import Average


@pytest.mark.parametrize("steps", [1, 3, 8, 21])
def test_the_average_weighs_each_look_by_its_age(steps):
    average, chance, seen = Average(1.5), np.random.default_rng(0), []
    for epoch in (1, 2, 3):
        for done in filter(lambda done: average.is_due(done, steps), range(1, steps + 1)):
            seen.append(chance.normal(size=4))
            average.add({"w": seen[-1]}, epoch, done, steps)
    assert average.is_due(steps, steps)
    assert len(seen) == 3 * min(steps, 8)
    ages = np.arange(len(seen))[::-1] / min(steps, 8)
    np.testing.assert_allclose(average.arrays["w"], np.average(seen, 0, np.exp(-ages / 1.5)))


def test_both_engines_drop_the_same_recurrent_weights():
    def steps(**options):
        step = make_step(optimizer="sgd", **options)
        step.seed_dropout(np.random.default_rng(0))
        return take_steps(step)

    dropped = steps(recurrent_dropout=0.5, engine="kernels")
    assert_same(dropped, steps(recurrent_dropout=0.5))
    assert dropped.losses[0] != pytest.approx(steps(engine="kernels").losses[0], rel=1e-3)


def test_an_input_is_hidden_whole_and_apart_from_the_others():
    ids = np.ones((50, 80, 5), np.int32)
    hide_inputs(ids, [slice(0, 1), slice(1, 4)], 0.25, np.random.default_rng(0))
    assert ids.mean(axis=(0, 1)) == pytest.approx([0.75, 0.75, 0.75, 0.75, 1], abs=0.02)
    np.testing.assert_array_equal(ids[..., 1], ids[..., 3])
    assert np.mean(ids[..., 0] * ids[..., 1]) == pytest.approx(0.75**2, abs=0.02)


def test_a_run_with_them_all_resumes_to_the_same_average(tmp_path, chinese, monkeypatch, capsys):
    raw = tmp_path / "raw.txt"
    raw.write_bytes("今天我们去上海\n\n朋友很好\n哈尔滨下雨了\n".encode("gbk"))
    labelled = tmp_path / "ner.conll"
    labelled.write_bytes(chinese[1].read_text("utf-8").encode("gbk"))
    spec = f"task=ner,domain=a,train={labelled},unlabelled={raw},encoding=gbk"
    flags = [f"--dataset={spec}", *support.SMALL, "--crf=native", "--epochs=6"]
    flags += ["--average=1", "--recurrent_dropout=0.2", "--unknown_dropout=0.05"]
    epochs, stops = [], []

    def watched(sets, *others):
        epochs.append(sets)
        if len(epochs) in stops:
            raise KeyboardInterrupt
        return draw_epoch(sets, *others)

    monkeypatch.setattr(trainer, "draw_epoch", watched)
    assert train.main([*flags, f"--model_dir={tmp_path}/whole"]) == 0
    assert list(map(len, epochs)) == [1, 1, 1, 2, 2, 2]
    # O is tag 0, and B, I and E follow. The line without a place is left out.
    taught = {tuple(example.labels) for example in epochs[-1][1].examples}
    assert taught == {(0, 0, 0, 0, 0, 1, 3), (1, 2, 3, 0, 0, 0)}

    stops.append(len(epochs) + 5)
    flags.append(f"--model_dir={tmp_path}/parts")
    assert train.main(flags) == 130
    checkpoint = files.read_arrays(tmp_path / "parts/checkpoint.npz")
    kept = files.read_arrays(tmp_path / "parts/weights.npz")["crf_ner/kernel"]
    np.testing.assert_array_equal(kept, checkpoint["average/crf_ner/kernel"])
    assert not np.allclose(kept, checkpoint["weights/crf_ner/kernel"])
    assert train.main(flags) == 0
    for name in ("weights.npz", "metrics.json"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert list(json.loads((tmp_path / "whole/history.json").read_bytes())[-1]["losses"]) == [
        "ner_a"
    ]

    raw.write_bytes(b"other text")
    assert train.main(flags) == 1
    assert "the sentences of ner_a have changed" in capsys.readouterr().err


def test_only_texts_whose_spans_are_all_likely_are_taught():
    model, texts = support.random_model(), support.random_texts(200, 8)
    sure = self_training.confident_labels(model, texts, model.config.route("ner"))
    wanted = [
        (text, [(span.start, span.end, span.label) for span in spans])
        for text, spans in zip(texts, support.tagger_of(model).tag(texts, "ner"), strict=True)
        if spans and min(span.score for span in spans) > 0.5
    ]
    assert sure == wanted
    assert 0 < len(sure) < len(texts)


def test_a_word_model_learns_from_raw_lines_longer_than_its_window(tmp_path, monkeypatch):
    (tmp_path / "raw").write_text("the IL-2 binds NF kappa in new cells " * 4)
    spec = Dataset("ner", "a", train=str(support.write_english(tmp_path)))
    settings = support.settings_for(
        dataclasses.replace(spec, unlabelled=tmp_path / "raw"),
        **support.SIZES,
        **{"epochs": 6, "window": 16, "crf": "native"},
    )
    taught = []
    monkeypatch.setattr(
        trainer,
        "draw_epoch",
        lambda sets, *others: taught.append(sets) or draw_epoch(sets, *others),
    )
    loop.train(settings, tmp_path / "run")
    lengths = [len(example.ids) for example in taught[-1][1].examples]
    assert max(lengths) <= 16
    assert sum(lengths) == 40 * 2 * len(taught[-1][0].examples)  # IL-2 is three units.
    (spans,) = Tagger.load(tmp_path / "run").tag(["IL-2 binds NF kappa in new cells"])
    assert [span.text for span in spans] == ["IL-2", "NF kappa"]


def test_a_large_text_is_sampled_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(raw_lines, "MOST_LINES", 500)
    (tmp_path / "raw").write_text("\r\n \n".join(map(str, range(20_000))))
    numbers = list(map(int, raw_lines.sample_lines(str(tmp_path / "raw"), None)))
    assert len(set(numbers)) == 500
    assert np.mean(numbers) == pytest.approx(10_000, rel=0.1)


@pytest.mark.parametrize(
    ("text", "message"), [(" \n\n", "holds no text"), ("a\n" + "b" * 10_001, "starts 'bbb")]
)
def test_text_that_is_not_a_sentence_a_line_is_refused(tmp_path, text, message):
    (tmp_path / "raw").write_text(text)
    with pytest.raises(UserError, match=message):
        raw_lines.sample_lines(str(tmp_path / "raw"), None)


def test_a_search_may_take_the_unlabelled_text_away():
    spec = Dataset("ner", "a", train="x", unlabelled="")
    assert Dataset.parse(str(spec)) == Dataset("ner", "a", train="x")
