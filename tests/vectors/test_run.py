import itertools
import random

import numpy as np
import pytest

from tests.vectors.domains import ANIMALS, FRUIT, TOOLS, lines, small
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.vectors import dice, read_vectors, skipgram, train_vectors
from tfmtmd.vectors.run import checkpoint_path
from tfmtmd.vectors.skipgram import SkipGram

TARGET, SOURCE = lines(ANIMALS, FRUIT, count=5000), lines(ANIMALS, TOOLS)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "vectors.txt"


@pytest.fixture
def interrupt(monkeypatch, output):
    """Gives a function that starts a run with a source corpus, and stops it after some epochs."""

    def interrupt(epochs):
        train_epoch, begun = SkipGram.train_epoch, itertools.count()

        def train_or_stop(model, epoch):
            train_epoch(model, epoch)
            if next(begun) == epochs:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(SkipGram, "train_epoch", train_or_stop)
            with pytest.raises(KeyboardInterrupt):
                train_vectors(TARGET, small(), sources=[SOURCE], output=output)

    return interrupt


@pytest.mark.parametrize("threads", [1, 3])
def test_words_of_one_topic_end_up_together(threads):
    vectors = train_vectors(iter(TARGET), small(threads=threads)).vectors
    directions = vectors.matrix / np.linalg.norm(vectors.matrix, axis=1, keepdims=True)
    is_animal = np.isin(vectors.words, ANIMALS)
    alike, cosines = is_animal[:, None] == is_animal, directions @ directions.T
    assert cosines[alike].min() > cosines[~alike].max() + 0.3


def test_one_thread_and_a_seed_give_the_same_bits():
    first, again, other = (train_vectors(TARGET, small(seed=s)).vectors.matrix for s in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()


def test_a_few_repeated_characters_stay_small():
    draw = random.Random(0)
    text = "".join(draw.choice("哈哈哈！。好") * draw.randint(1, 60) for _ in range(3000))
    vectors = train_vectors([text], small(window=20, negatives=15, threads=1)).vectors
    assert sorted(vectors.words) == sorted("哈!。好")
    assert np.abs(vectors.matrix).max() < 5


def test_divergence_is_reported():
    with pytest.raises(UserError, match=r"diverged in epoch 1 at --lr=1\.0"):
        train_vectors(TARGET, small(lr=1.0, negatives=200))


def test_all_threads_stop_when_one_is_interrupted(monkeypatch):
    learn, calls = skipgram.learn, itertools.count()

    def learn_or_stop(*args):
        if next(calls) == 2:
            raise KeyboardInterrupt
        learn(*args)

    monkeypatch.setattr(skipgram, "learn", learn_or_stop)
    with pytest.raises(KeyboardInterrupt):
        train_vectors(TARGET * 40, small(threads=2))
    assert next(calls) < 100  # An epoch has 110 chunks.


@pytest.mark.parametrize("epochs", [0, 1, 3, 5], ids="after {} of 3 + 3 epochs".format)
def test_a_stopped_run_resumes_to_the_same_bits(epochs, interrupt, output, caplog):
    whole = train_vectors(TARGET, small(), sources=[SOURCE]).vectors
    output.write_text("an earlier result")
    interrupt(epochs)
    assert output.read_text() == "an earlier result"

    caplog.clear()
    with caplog.at_level("INFO"):
        train_vectors(TARGET, small(), sources=[SOURCE], output=output)
    assert caplog.text.count("words/s") == 6 - epochs
    assert read_vectors(output).matrix.tobytes() == whole.matrix.tobytes()
    assert {path.name for path in output.parent.glob("v*")} == {"vectors.txt", "vectors.txt.counts"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"settings": small(epochs=4)}, "--epochs was 3, is 4"),
        ({"corpus": TARGET[::-1]}, "the corpus has changed"),
        ({"sources": [SOURCE[1:]]}, "the source has changed"),
        ({"significance": lambda *args: dice(*args) / 2}, "the significance of words has changed"),
    ],
)
def test_another_run_does_not_take_up_a_checkpoint(changes, message, interrupt, output):
    interrupt(1)
    run = {"corpus": TARGET, "settings": small(), "sources": [SOURCE], "output": output}
    with pytest.raises(UserError, match=f"{message}. To start again, delete"):
        train_vectors(**run | changes)
    train_vectors(**run | {"settings": small(threads=2)})


def test_a_newer_or_damaged_checkpoint_is_named(interrupt, output):
    interrupt(1)
    path = checkpoint_path(output)
    files.write_arrays(path, files.read_arrays(path) | {"format_version": 2})
    with pytest.raises(UserError, match="format version 2"):
        train_vectors(TARGET, small(), sources=[SOURCE], output=output)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match=r"checkpoint is damaged.*delete"):
        train_vectors(TARGET, small(), sources=[SOURCE], output=output)
