import dataclasses
import functools
import itertools
import json
import operator
import shutil

import numpy as np
import pytest

from tests import support
from tests.conftest import ROOT
from tfmtmd import Tagger, UserError
from tfmtmd.model.config import Source
from tfmtmd.model.stored import opened


def test_a_task_uses_the_crf_of_its_dataset_then_of_its_domain_then_its_first():
    rows = [("a", "ner", "news"), ("b", "ner", "web"), ("c", "ner", "web"), ("d", "seg", "law")]
    sources = tuple(Source(name, task, domain, head=name) for name, task, domain in rows)
    config = dataclasses.replace(support.random_model().config, sources=sources)
    assert config.route("ner", "web", "c").head == "c"
    assert config.route("ner", "web").head == "b"
    assert config.route("ner", "law").head == "a"


def test_any_vocabulary_survives_saving(tmp_path):
    vocabulary = ["\n", " ", "\0", "a\0", '"', "\\", "[UNK]", "", "😀", "\u2028", "\ufeff", "x\ty"]
    model = support.random_model("word", vocabulary=vocabulary)
    model.save(tmp_path)
    with opened(tmp_path) as loaded:
        assert loaded.config == model.config
        np.testing.assert_equal(loaded.weights, model.weights)


def newer(folder):
    stored = json.loads((folder / "model.json").read_bytes())
    (folder / "model.json").write_text(json.dumps(stored | {"format_version": 99}))


def with_bias(values):
    def damage(folder):
        weights = dict(np.load(folder / "weights.npz"))
        np.savez(folder / "weights.npz", **weights | {"bilstm/forward_bias": values})

    return damage


def edited(old, new):
    def damage(folder):
        text = (folder / "model.json").read_bytes()
        (folder / "model.json").write_bytes(text.replace(old, new))

    return damage


def truncate(path):
    path.write_bytes(path.read_bytes()[:300])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "format version 99.*Upgrade"),
        (lambda folder: truncate(folder / "model.json"), "model.json is damaged"),
        (lambda folder: truncate(folder / "weights.npz"), "weights.npz is damaged"),
        (lambda folder: np.savez(folder / "weights.npz", x=[{}]), "weights.npz is damaged"),
        (with_bias(np.ones(8)), "weights.npz is damaged, or does not belong"),
        (with_bias(np.full(24, np.nan)), "weights.npz is damaged"),
        (edited(b'"overlap": 64', b'"overlap": 0'), "model.json is damaged"),
        (edited(b'_domain": "social"', b'_domain": "sociak"'), "model.json is damaged"),
        (edited(b'"kinds": [[0, 2]', b'"kinds": [[0, 7]'), "model.json is damaged"),
        (edited(b'"LOC"', b"7"), "model.json is damaged"),
        (edited(b'"window": 512', b'"window": 32.0'), "model.json is damaged"),
        (edited(b'"projection": "mask"', b'"projection": "x"'), "model.json is damaged"),
        (edited(b'"breaks": "none"', b'"breaks": "sentences"'), "model.json is damaged"),
        (lambda folder: (folder / "model.json").write_text("[" * 10**5), "model.json is damaged"),
        (lambda folder: (folder / "weights.npz").unlink(), "Cannot read .*weights.npz"),
        (lambda folder: (folder / "model.json").unlink(), "has no model.json"),
    ],
)
def test_a_folder_that_cannot_be_loaded_says_why(tmp_path, damage, message):
    support.random_model().save(tmp_path)
    damage(tmp_path)
    with pytest.raises(UserError, match=message):
        Tagger.load(tmp_path)


def places_in(value, path=()):
    """Yields the path to each part of some JSON, and to the first item only of a long list."""
    yield path
    if isinstance(value, dict | list):
        for key in (
            value if isinstance(value, dict) else range(len(value) if value[5:6] == [] else 1)
        ):
            yield from places_in(value[key], (*path, key))


@pytest.mark.parametrize("source", ["word", "v2_char"])
def test_any_wrong_value_in_the_config_is_named_or_harmless(tmp_path, source):
    if source.startswith("v"):
        shutil.copytree(ROOT / "tests/stored" / source / "run", tmp_path, dirs_exist_ok=True)
    else:
        support.random_model(source, window=32, rich=True).save(tmp_path)
    whole, refused = (tmp_path / "model.json").read_bytes(), 0
    wrong = itertools.cycle([None, "x", 32.0, -1, [], {}, True, 10**30, [[]], "", float("nan")])
    for *parents, key in filter(None, places_in(json.loads(whole))):
        for value in itertools.islice(wrong, 2):
            stored = json.loads(whole)
            functools.reduce(operator.getitem, parents, stored)[key] = value
            (tmp_path / "model.json").write_text(json.dumps(stored))
            try:
                tagger = Tagger.load(tmp_path)
            except UserError as error:
                refused += "is damaged" in str(error)
            else:
                assert len(tagger.tag(["Ab 中文.\n\nab, a" * 9])) == 1, (parents, key, value)
    assert refused > 60


def test_a_changed_byte_in_the_weights_is_named_or_harmless(tmp_path):
    support.random_model().save(tmp_path)
    whole, texts = (tmp_path / "weights.npz").read_bytes(), ["ab 中文"]
    wanted, chance, refused = Tagger.load(tmp_path).tag(texts), np.random.default_rng(0), 0
    # The archive's headers stand at both ends.
    for place in chance.integers(-400, 200, 100):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << chance.integers(8)
        (tmp_path / "weights.npz").write_bytes(damaged)
        try:
            tagger = Tagger.load(tmp_path)
        except UserError as error:
            refused += "weights.npz is damaged" in str(error)
        else:
            assert tagger.tag(texts) == wanted
    assert refused > 30


def test_loading_runs_no_code_from_the_folder(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    support.random_model().save(tmp_path)
    np.savez(tmp_path / "weights.npz", **{"embedding/embeddings": np.array([Payload()])})
    with pytest.raises(UserError, match="is damaged"):
        Tagger.load(tmp_path)
    assert not (tmp_path / "ran").exists()
