import itertools
import json
import random
import re

import numpy as np
import pytest

from tests import support
from tests.training.steps import Outcome, assert_same, batches, make_step
from tfmtmd import evaluate, train
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.errors import UserError
from tfmtmd.kernels.crf import Chain
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence, Span, Unknown
from tfmtmd.text.tagset import Tagset
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.prepare.alignment import onto_units
from tfmtmd.training.prepare.examples import make_examples
from tfmtmd.training.prepare.plan import make_plan
from tfmtmd.training.targets import AllowedTags

NER, SEG = Tagset(("A", "B")), Tagset(("word",), tiles=True)


def legal_paths(tagset, length):
    moves, paths = tagset.legal_transitions(), [(t,) for t in tagset.legal_starts().nonzero()[0]]
    for _ in range(length - 1):
        paths = [(*path, tag) for path in paths for tag in moves[path[-1]].nonzero()[0]]
    return [path for path in paths if tagset.legal_ends()[path[-1]]]


def allowed_tags(sentences, tagset, unit="char", window=512):
    """Returns for each window the tags that agree with its labels."""
    aligned = onto_units(sentences, TextRules.create(unit))
    ids = np.zeros((sum(row.length for row in aligned), 1), np.int32)
    examples, make_target = make_examples("name", aligned, ids, tagset, window)
    targets = (make_target(example.labels) for example in examples)
    one_hot = np.eye(len(tagset.names), dtype=bool)
    return [
        each.labels if isinstance(each, AllowedTags) else one_hot[each.labels] for each in targets
    ]


def read(tmp_path, tags, keys="", tokens="甲乙丙丁戊"):
    rows = zip(tokens, tags.split(), strict=False)
    (tmp_path / "a").write_bytes("".join(f"{token} {tag}\n" for token, tag in rows).encode())
    return open_corpus(Dataset.parse(f"task=t,domain=d,train={tmp_path}/a,split=1:0{keys}"))


@pytest.mark.parametrize(
    ("tagset", "tags", "keys", "pattern"),
    [
        (NER, "B-A I-A O ? ?", "", "B-A E-A O ."),
        (NER, "B-A ? ? I-B O", "", "[BS]-A . [ES]-B O"),
        (NER, "? I-A ? O B-B", "", ". [BIES]-A . O S-B"),
        (NER, "S-A ? ? B-B E-B", "", "S-A . B-B E-B"),
        (NER, "B-A B-B I-B B-A O", ",relabel=B:?", "S-A . S-A O"),
        (NER, "O O B-A O O", ",annotates=A", r"((O|\w-B) ){2}S-A( (O|\w-B)){2}"),
        (NER, "O ? O B-A O", ",annotates=A", r"(O|\w-B) . (O|\w-B) S-A (O|\w-B)"),
        (NER, "O O B-A O O", ",annotates=A,B", "O O S-A O O"),
        (SEG, "? E B ? S", "", ". [ES]-word [BS]-word . S-word"),
    ],
)
def test_the_loss_and_its_gradients_are_those_of_the_paths_that_agree(
    tmp_path, tagset, tags, keys, pattern
):
    """In a pattern, a dot stands for any tags."""
    (allowed,) = allowed_tags(read(tmp_path, tags, keys).train, tagset)
    chance, count = np.random.default_rng(0), len(tagset.names)
    scores, *weights = (chance.normal(size=s) for s in ((5, count), (count, count), count, count))
    legal = tagset.legal_transitions(), tagset.legal_starts(), tagset.legal_ends()
    chain = Chain(*legal, *(weight.astype(np.float32) for weight in weights))
    found = chain.log_likelihood_within(scores, allowed, np.array([5]))

    paths = np.array(legal_paths(tagset, 5))
    spelt = [" ".join(tagset.names[tag] for tag in path) for path in paths]
    agree = np.array([bool(re.fullmatch(pattern.replace(".", ".+"), path)) for path in spelt])
    hot = np.eye(count)[paths]
    uses = hot, np.einsum("pti,ptj->pij", hot[:, :-1], hot[:, 1:]), hot[:, 0], hot[:, -1]
    uses = [use.reshape(len(paths), -1) for use in uses]
    totals = np.exp(sum(u @ w.ravel() for u, w in zip(uses, [scores, *weights], strict=True)))
    assert found[0] == pytest.approx(np.log(totals[agree].sum() / totals.sum()), abs=1e-5)
    shift = totals * agree / totals[agree].sum() - totals / totals.sum()
    for gradient, use in zip(found[1:], uses, strict=True):
        np.testing.assert_allclose(gradient.ravel(), shift @ use, atol=1e-5)


@pytest.mark.parametrize("unit", ["char", "word"])
def test_every_window_keeps_a_path_that_agrees(unit):
    chance, sentences = random.Random(0), []
    for _ in range(100):
        edges = sorted({0, 12, *chance.choices(range(12), k=4)})
        parts = [(*pair, chance.choice("AB?O")) for pair in itertools.pairwise(edges)]
        spans = tuple(Span(*part) for part in parts if part[2] in "AB")
        joins = [chance.random() < 0.7 for _ in "ab"]
        unknown = tuple(Unknown(*part[:2], *joins) for part in parts if part[2] == "?")
        text = "".join(chance.choices("ab ,", k=12))
        sentences.append(Sentence(text, spans, unknown=unknown))
    paths = {length: np.array(legal_paths(NER, length)) for length in (1, 2, 3)}
    windows = allowed_tags(sentences, NER, unit, window=3)
    assert {allowed.sum() == len(allowed) for allowed in windows} == {True, False}
    for allowed in windows:
        length = len(allowed)
        assert allowed[np.arange(length), paths[length]].all(axis=1).any()


def test_a_window_ends_before_an_unknown_stretch_and_a_word_that_it_touches_is_unknown():
    sentence = Sentence("a b cc dd e", (Span(10, 11, "A"),), unknown=(Unknown(5, 8),))
    windows = allowed_tags([sentence], NER, "word", window=3)
    assert [each.sum(axis=1).tolist() for each in windows] == [[1, 1], [9, 9, 1]]


def test_a_segmentation_with_unknown_stretches_still_tiles(tmp_path):
    line = json.dumps({"text": "甲乙 丙丁", "label": [[0, 1, "word"], [1, 4, "?"], [4, 5, "word"]]})
    (tmp_path / "a").write_text(line)
    plan = make_plan(support.settings_for(Dataset("t", "d", train=str(tmp_path / "a"))))
    assert plan.config.heads == {"t": SEG}


def partial_steps(step):
    """Takes two steps in which a random half of all tags agree, beside the gold one."""
    chance, route, losses = np.random.default_rng(1), step.model.config.route("ner"), []
    for batch in itertools.islice(batches(), 2):
        tags = np.eye(9, dtype=bool)[batch.target.labels] | (chance.random((5, 7, 9)) < 0.5)
        losses.append(float(step(batch._replace(target=AllowedTags(tags)), route, 0.01)))
    return Outcome(losses, step.model.to_stored().weights, step.optimizer_state())


@pytest.fixture(scope="module")
def by_kernels():
    return partial_steps(make_step(engine="kernels", optimizer="sgd"))


def test_tensorflow_addons_takes_the_same_steps(by_kernels):
    step = make_step(engine="kernels", crf="addons", xla="on", optimizer="sgd")
    assert_same(partial_steps(step), by_kernels)


def test_the_graph_takes_the_same_steps(by_kernels):
    assert_same(partial_steps(make_step(optimizer="sgd")), by_kernels)


def test_it_learns_what_taking_the_unlabelled_as_outside_does_not(tmp_path, capsys):
    """A small corpus labels people and places. A large one of the same kind labels only people."""
    chance = random.Random(0)
    names = {"PER": "李白 杜甫", "LOC": "北京 上海", "O": "我们 去 看 今天"}
    words = [(word, label) for label, its in names.items() for word in its.split()]
    for name, size, hidden in (("full", 16, ""), ("people", 80, "LOC"), ("test", 30, "")):
        lines = [
            " ".join(
                f"{char}/O" if label in ("O", hidden) else f"{char}/{'BI'[at]}-{label}"
                for word, label in chance.choices(words, k=5)
                for at, char in enumerate(word)
            )
            for _ in range(size)
        ]
        (tmp_path / name).write_bytes("\n".join(lines).encode())
    full = f"--dataset=task=ner,domain=d,name=full,train={tmp_path}/full,test={tmp_path}/test"
    people = f"--dataset=task=ner,domain=d,train={tmp_path}/people,split=8:1:1"

    def scores(keys):
        folder = f"--model_dir={tmp_path}/model"
        flags = [full, people + keys, "--epochs=5", "--crf=native", *support.SMALL]
        assert train.main([*flags, folder, "--overwrite"]) == 0
        capsys.readouterr()
        assert evaluate.main([folder, "--json"]) == 0
        return [its["test"] for its in json.loads(capsys.readouterr().out)["datasets"].values()]

    assert scores("")[0]["labels"]["LOC"]["recall"] < 20
    on_full, on_people = scores(",annotates=PER")
    assert on_full["labels"]["LOC"]["f1"] > 90
    assert (on_people["f1"] > 90, list(on_people["labels"])) == (True, ["PER"])
    assert on_people["unscored"] > 0


def test_the_dry_run_counts_unknown_stretches_and_suggests_the_key(tmp_path, capsys):
    (tmp_path / "a").write_text("a B-PER\nb B-LOC\nc O\n")
    (tmp_path / "b").write_text("a B-PER\nb O\nc ?\nd ?\n")
    first, second = (f"--dataset=task=ner,domain={x},train={tmp_path}/{x}" for x in "ab")
    assert train.main(["--dry_run", first, second]) == 0
    report = capsys.readouterr().out
    assert re.search(r"unknown stretches +1\n +their characters +2\n", report)
    assert re.findall("If (.*) unlabelled, give it: (.*)", report) == [
        ("ner_b leaves LOC", "annotates=PER")
    ]
    assert train.main(["--dry_run", first, f"{second},annotates=PER,OGR"]) == 0
    report = capsys.readouterr().out
    assert "not taught as absent and not scored: LOC." in report
    assert "annotates= that no split has: OGR." in report
    assert "share a CRF" not in report
    assert "give it:" not in report
    assert re.findall("No dataset of domain (.*) for ner", report) == ["b annotates LOC"]


def test_a_run_does_not_resume_on_other_partial_labels(tmp_path):
    ways = ("O O B-A", ""), ("? O B-A", ""), ("O ? B-A", ""), ("O O B-A", ",annotates=A")
    hashes = [read(tmp_path, *way).fingerprint() for way in (*ways, ("? O B-A", ",relabel=?:O"))]
    assert len(set(hashes)) == len(ways)
    assert hashes[0] == hashes[-1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (",annotates=A", "line 1: it has labels that annotates=A leaves out: B. .* relabel=B:O"),
        (",annotates=A,,B", "comma-separated labels"),
        (",annotates=*", "write %2A"),
        (",relabel=?:O", "no label for the rule"),
    ],
)
def test_bad_keys_are_refused(tmp_path, keys, message):
    with pytest.raises(UserError, match=message):
        _ = read(tmp_path, "B-A B-B O", keys).train
