"""Before its first step, a continued model tags as the one that it continues from."""

import dataclasses
import itertools

import numpy as np
import pytest

from tests import support
from tfmtmd import Tagger, UserError
from tfmtmd.model.config import Source
from tfmtmd.model.stored import StoredModel
from tfmtmd.network.model import TaggerModel
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.text.tagset import Tagset
from tfmtmd.training.continuing.growth import retagged
from tfmtmd.training.prepare.plan import make_plan

TEXTS = support.random_texts(20, 16, alphabet="abcdefAＢ7中文 ,新字")
CORPORA = {
    "same": "a B-PER\nb I-PER\n新 O\n中 B-LOC\n字 O\n字 O\nZ O\nZ O\n",
    "words": "a B-PER\nb I-PER\n新 O\n中 B-LOC\nZed O\nZed O\nZed O\nZed O\n",
    "pos": "fad B-N\nfad B-V\nfad B-N\n",
    "org": "a B-ORG\nb I-ORG\nc O\n",
    "tiled": "a B-PER\nb B-LOC\n",
    "gaps": "a B-word\nb I-word\nc O\n",
    "spaced": "a\tB-PER\n \tI-PER\nc\tO\nb\tB-LOC\n",
}


@pytest.fixture
def grow(tmp_path, monkeypatch):
    """Returns the plan that continues a model, and the model that it starts with."""
    monkeypatch.chdir(tmp_path)
    for name, text in CORPORA.items():
        (tmp_path / name).write_bytes(text.encode())
    (tmp_path / "old").mkdir()

    def grow(old, *args):
        old.save(tmp_path / "old")
        plan = make_plan(support.settings_of("--init_from=old", *args))
        model = TaggerModel(plan.config)
        model.assign(plan.first_weights())
        return plan, model.to_stored()

    return grow


@pytest.fixture(scope="module")
def old():
    return support.random_model(rich=True)


def dataset(task, domain, corpus="same", name=None):
    named = f",name={name}" if name else ""
    return f"--dataset=task={task},domain={domain},train={corpus},dev={corpus}{named}"


def tagged(model, task, domain, texts=TEXTS):
    """Returns the spans of some texts, and their probabilities."""
    found = Tagger(Predictor(model)).tag(texts, task, domain)
    spans = [(row, s.start, s.end, s.label) for row, each in enumerate(found) for s in each]
    assert spans
    return spans, pytest.approx([s.score for each in found for s in each], abs=1e-4)


def assert_alike(new, old, task, domain, old_domain=None):
    spans, scores = tagged(new, task, domain)
    assert (spans, scores.expected) == tagged(old, task, old_domain or domain)


def assert_keeps_all(new, old):
    for task, domain in itertools.product(old.config.tasks, old.config.domains):
        assert_alike(new, old, task, domain)


def input_of(model, name):
    return next(each for each in model.config.inputs if each.name == name)


def vectors_of(model, layer):
    rows = [model.weights[name] for name in model.weights if name.startswith(f"{layer}/")]
    keys = (None, *input_of(model, layer).vocabulary)
    return dict(zip(keys, np.vstack(rows).tolist(), strict=True))


@pytest.mark.parametrize(
    ("unit", "projection", "states"),
    [("char", "mask", 10), ("word", "linear", 6), ("char", "none", 6)],
)
def test_new_domains_tasks_and_units_change_nothing(grow, unit, projection, states):
    old = support.random_model(unit, 64, projection, rich=True)
    corpus = "same" if unit == "char" else "words"
    plan, new = grow(old, dataset("ner", "law", corpus), dataset("pos", "med", "pos"))
    assert new.config.domains == ("news", "social", "law", "med")
    assert (new.config.tasks, new.config.default_domain) == (("seg", "ner", "pos"), "law")
    assert (new.config.projection, new.config.encoder.hidden_dim) == (projection, states)
    assert new.config.rules == old.config.rules
    assert_keeps_all(new, old)
    for domain in ("law", "med"):
        assert_alike(new, old, "seg", domain, "news")
    assert_alike(new, old, "ner", "law", "social")

    rare = itertools.compress(new.config.inputs[0].vocabulary, plan.inputs[0].rare[1:])
    assert list(rare) == ["新"]  # 中 occurs once too, but the model knows it.
    if unit == "word":
        before, after = (dict(input_of(model, "characters").alphabet) for model in (old, new))
        assert after[ord("Z")] > max(before.values())


@pytest.mark.parametrize(("projection", "states"), [("mask", 9), (None, 6), ("none", 6)])
def test_a_model_of_one_domain_takes_any_projection(grow, old, projection, states):
    old = support.in_one_domain(old)
    given = [f"--projection={projection}"] if projection else []
    _, new = grow(old, dataset("ner", "law"), *given)
    assert (new.config.projection, new.config.encoder.hidden_dim) == (
        projection or "linear",
        states,
    )
    assert_keeps_all(new, old)
    assert_alike(new, old, "ner", "law", "news")


def test_a_new_domain_copies_the_one_with_most_of_its_tasks(grow, old):
    _, new = grow(old, dataset("ner", "law"), dataset("seg", "law", "org"))
    # seg has ceased to tile, so spans may now start on any mark.
    rules = dataclasses.replace(old.config.rules, punctuation="")
    unbound = dataclasses.replace(old, config=dataclasses.replace(old.config, rules=rules))
    assert_alike(new, unbound, "ner", "law", "news")


def test_a_task_that_changes_its_default_domain_is_named(grow, old, caplog):
    grow(old, dataset("ner", "law"))
    assert "tag it as before" not in caplog.text
    _, wider = grow(old, dataset("seg", "social", "gaps"))
    grow(wider, dataset("ner", "law"))
    assert "of seg, so that task is now tagged as in news. To tag it as before" in caplog.text


def test_a_task_ignores_the_states_of_a_domain_that_is_new_to_it(grow, old):
    _, new = grow(old, dataset("seg", "social", "gaps"))
    rows = new.weights["crf_seg/kernel"].any(axis=1)
    assert rows.tolist() == [True, True, True, True, False, False] * 2


def test_a_new_label_is_not_found_before_it_is_learnt(grow, old, caplog):
    _, new = grow(old, dataset("ner", "news", "org"))
    assert new.config.heads["ner"] == Tagset(("LOC", "ORG", "PER"))
    assert "has no LOC, PER. The model keeps" in caplog.text
    for domain in old.config.domains:
        assert tagged(new, "ner", domain)[0] == tagged(old, "ner", domain)[0]
    before, after = (model.config.heads["ner"].names for model in (old, new))
    kept = [after.index(name) for name in before]
    for part in ("kernel", "bias", "starts", "ends"):
        name = f"crf_ner/{part}"
        np.testing.assert_array_equal(new.weights[name][..., kept], old.weights[name])


@pytest.mark.parametrize("tiles", [False, True])
def test_a_path_with_new_tags_scores_the_mean_of_the_old_ones_less_a_handicap(tiles):
    old, new = Tagset(("A", "C"), tiles), Tagset(("A", "B", "C"))
    chance, size = np.random.default_rng(0), len(old.names)
    shapes = {"kernel": (5, size), "transitions": (size, size)}
    parts = ("kernel", "transitions", "bias", "starts", "ends")
    weights = {part: chance.normal(size=shapes.get(part, size)) for part in parts}

    def score(crf, tagset, names):
        tags = [tagset.names.index(name) for name in names]
        steps = crf["kernel"][range(5), tags].sum() + crf["bias"][tags].sum()
        moves = crf["transitions"][tags[:-1], tags[1:]].sum()
        return crf["starts"][tags[0]] + steps + moves + crf["ends"][tags[-1]]

    gaps = ["S-A", "S-C"] if tiles else ["O"]
    scores = [
        score(weights, old, [f"B-{x}", f"I-{x}", f"E-{x}", f"S-{y}", gap])
        for x, y, gap in itertools.product("AC", "AC", gaps)
    ]
    found = score(retagged(weights, old, new), new, ["B-B", "I-B", "E-B", "S-B", "O"])
    assert found == pytest.approx(np.mean(scores) - 3 * (2 + tiles), abs=1e-5)


def test_a_tiling_task_gains_o_and_still_tiles(grow, old, caplog):
    _, new = grow(old, dataset("seg", "news", "gaps"))
    assert new.config.heads["seg"] == Tagset(("word",), tiles=False)
    assert "may now leave gaps" in caplog.text
    texts = [text.replace(" ", "") for text in TEXTS]
    assert tagged(new, "seg", "news", texts)[0] == tagged(old, "seg", "news", texts)[0]


def test_a_task_keeps_o_and_never_regains_the_space_rule(grow, old):
    assert grow(old, dataset("ner", "news", "tiled"))[1].config.heads == old.config.heads
    _, new = grow(old, dataset("ner", "news", "spaced"))
    assert not new.config.heads["ner"].space_rule
    assert not grow(new, dataset("ner", "news"))[1].config.heads["ner"].space_rule


def test_a_dataset_with_a_crf_of_its_own_starts_from_that_of_its_task(grow, old, caplog):
    sources = (Source("a", "seg", "news", "a"), Source("b", "ner", "social", "b"))
    heads = dict(zip("ab", old.config.heads.values(), strict=True))
    weights = {
        name.replace("crf_seg", "crf_a").replace("crf_ner", "crf_b"): array
        for name, array in old.weights.items()
    }
    old = StoredModel(dataclasses.replace(old.config, sources=sources, heads=heads), weights)
    _, new = grow(old, dataset("ner", "law"), dataset("ner", "social", "org"))
    assert list(new.config.heads) == ["a", "b", "ner_law", "ner_social"]
    assert new.config.heads["ner_social"].labels == ("ORG",)
    assert "give ner_social name=b" in caplog.text
    assert "ner_social has no LOC, PER, and its CRF will find none" in caplog.text
    assert_keeps_all(new, old)
    assert_alike(new, old, "ner", "law", "social")


@pytest.mark.parametrize("freeze", [False, True])
def test_a_file_gives_vectors_only_to_what_the_model_lacks(grow, old, tmp_path, caplog, freeze):
    before, pairs = vectors_of(old, "embedding"), vectors_of(old, "bigrams")
    files = {
        "chars": {"a": [-x for x in before["a"]], "新": [1] * 6, "另": [2] * 6},
        "pairs": {"ab": [2 * x for x in pairs["ab"]], "b新": [3] * 3},
    }
    for name, rows in files.items():
        lines = (" ".join(map(str, [key, *row])) + "\n" for key, row in rows.items())
        (tmp_path / name).write_bytes("".join(lines).encode())
    given = "--embeddings=chars", "--bigrams=pairs", f"--freeze_embeddings={freeze}"
    _, new = grow(old, dataset("ner", "news"), *given)
    added = {"新": [1] * 6, "另": [2] * 6, "字": before[None], "z": before[None]}
    assert vectors_of(new, "embedding") == before | added
    assert vectors_of(new, "bigrams") == pairs | {"b新": [3] * 3}
    learnt = new.config.inputs[0].vocabulary[: len(new.weights["embedding/embeddings"]) - 1]
    assert set(learnt) == set("字z" if freeze else "字zab新中")
    assert "--embeddings are unlike" in caplog.text
    assert "--bigrams are unlike" not in caplog.text


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--hidden_dim=150", "has --hidden_dim=6, so it cannot be continued with --hidden_dim=150"),
        ("--embedding_dim=7", "has --embedding_dim=6"),
        ("--unit=word", "has --unit=char"),
        ("--normalize=none", "has --normalize=width,case,digits"),
        ("--projection=linear", "has --projection=mask"),
        ("--decoders=per_dataset", "has --decoders=per_task"),
        ("--word_shape", "has --word_shape=false"),
        ("--embeddings=file", "size 1, and the model of --init_from reads 6"),
        ("--bigrams=file", "size 1, and the model of --init_from reads 3"),
        ("--lexicon=file", "is not the word list of the model"),
        ("--default_domain=law", "Choose from: news, social"),
        (dataset("ner", "law", name="seg_news"), "knows seg_news as task seg in domain news"),
        ("--init_from=nowhere", "--init_from: nowhere is not a folder"),
    ],
)
def test_what_contradicts_the_model_is_refused(grow, old, tmp_path, flag, message):
    (tmp_path / "file").write_text("a 5\nab 7\n")
    with pytest.raises(UserError, match=message):
        grow(old, dataset("ner", "news"), flag)


def test_flags_that_agree_with_the_model_are_taken(grow, old):
    same = "--hidden_dim=6", "--unit=auto", "--normalize=digits,case,width", "--projection=mask"
    _, new = grow(old, dataset("ner", "law"), *same, "--window=32", "--default_domain=social")
    assert (new.config.rules.window, new.config.default_domain) == (32, "social")


def test_a_model_gains_no_input(grow):
    with pytest.raises(UserError, match="trained without --lexicon"):
        grow(support.random_model(), dataset("ner", "news"), "--lexicon=same")


def test_a_damaged_model_is_named(grow, old):
    cut = StoredModel(old.config, old.weights | {"crf_ner/ends": np.zeros(2)})
    with pytest.raises(UserError, match=r"--init_from: .*weights\.npz is damaged"):
        grow(cut, dataset("ner", "news"))
