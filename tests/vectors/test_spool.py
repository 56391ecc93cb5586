import collections
import random
import tracemalloc

import numpy as np
import pytest

from tests.vectors.domains import small, spool_of
from tfmtmd.vectors import sampling, train_vectors
from tfmtmd.vectors.spool import LINE_END, RARE


def entries(spool):
    names = {LINE_END: "|", RARE: "?"} | dict(enumerate(spool.words))
    return " ".join(names[entry] for entry in spool.read(0, spool.length)).rstrip("| ")


@pytest.mark.parametrize(
    ("unit", "wanted"),
    [
        ("word", "Ab0 , 中文 | c"),
        ("char", "a b 0 , 中 文 | c"),
        ("bigram", "ab b0 0, 中文"),
    ],
)
def test_units_are_the_same_wherever_a_block_ends(unit, wanted):
    text = "Ａb7,\u3000中文\n c\n"
    assert entries(spool_of(*text, unit=unit)) == wanted
    for cut in range(len(text) + 1):
        assert entries(spool_of(text[:cut], text[cut:], unit=unit)) == wanted


def test_words_are_sorted_by_falling_count_and_rare_ones_get_no_row():
    spool = spool_of("b c a a b a d d", min_count=2)
    assert (spool.words, spool.counts.tolist(), spool.total) == (["a", "b", "d"], [3, 2, 2], 8)
    assert entries(spool) == "b ? a a b a d d"


def test_the_table_grows_with_the_vocabulary():
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefgh", k=draw.randint(1, 6))) for _ in range(40_000)]
    words.append("z" * 100_000)
    spool = spool_of(" ".join(words))
    assert dict(zip(spool.words, spool.counts, strict=True)) == collections.Counter(words)
    assert entries(spool) == " ".join(words)


def all_windows(spool, **changes):
    sampler = sampling.Sampler(spool, small(**changes))
    chunks = range(-(-spool.length // sampling.CHUNK))
    return [sampler.draw(chunk, key=7)[0] for chunk in chunks]


def test_windows_keep_to_their_line_and_pass_over_rare_words():
    spool = spool_of("\na x b\n\nc\na b c\n", min_count=2)
    [(words, centres, firsts, stops, targets)] = all_windows(spool, window=1)
    spelt = ["".join(spool.words[w] for w in words[i:j]) for i, j in np.stack([firsts, stops], 1)]
    assert spelt == ["ab", "ab", "c", "ab", "abc", "bc"]
    assert targets[:, 0].tolist() == words[centres].tolist()


def test_a_line_longer_than_a_chunk_loses_no_pair():
    length = 3 * sampling.CHUNK + 5
    windows = all_windows(spool_of("a" * length, unit="char"), window=1)
    assert sum((w.stops - w.firsts - 1).sum() for w in windows) == 2 * (length - 1)


def test_reach_subsampling_and_negatives_follow_their_distributions():
    counts = np.array([81_000, 16_000, 1_000])
    text = "".join(np.random.default_rng(0).permutation(np.repeat(list("abc"), counts)))
    windows = all_windows(spool_of(text, unit="char"), subsample=0.01, window=4)
    targets = np.concatenate([w.targets for w in windows])
    reaches = np.concatenate([w.centres - w.firsts for w in windows])[4:]

    # For "a": r = 0.01 * 98,000 / 81,000, and sqrt(r) + r = 0.122.
    assert np.bincount(targets[:, 0]) / counts == pytest.approx([0.122, 0.309, 1], abs=0.01)
    negatives = targets[:, 1:].ravel()
    assert np.bincount(negatives) / len(negatives) == pytest.approx(
        np.array([27, 8, 1]) / 36, abs=0.005
    )
    assert np.bincount(reaches) / len(reaches) == pytest.approx([0, *[0.25] * 4], abs=0.015)


def test_memory_does_not_grow_with_a_single_line(tmp_path):
    def peak(millions):
        path = tmp_path / "line.txt"
        path.write_text("north south " * (500_000 * millions))
        tracemalloc.start()
        trained = train_vectors(path, small(epochs=1, subsample=1e-4))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert trained.vectors.counts.sum() == 1_000_000 * millions
        return most

    train_vectors(["to compile"], small())
    assert peak(5) < 1.2 * peak(1)
