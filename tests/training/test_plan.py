import json

import pytest

from tests import support
from tfmtmd import UserError
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.layers import addons
from tfmtmd.network import units
from tfmtmd.network.model import TaggerModel
from tfmtmd.serving.graph.signatures import Reader
from tfmtmd.text.spans import Span
from tfmtmd.text.tagset import Tagset
from tfmtmd.training.prepare.alignment import Aligned
from tfmtmd.training.prepare.examples import make_tagset
from tfmtmd.training.prepare.plan import make_plan
from tfmtmd.training.step.train_step import TrainStep


@pytest.fixture
def plan_of(tmp_path):
    def plan_of(content, format=None, **options):
        path = tmp_path / "train"
        path.write_bytes(content.encode())
        return make_plan(
            support.settings_for(
                Dataset("t", "d", train=str(path), dev=str(path), format=format), **options
            )
        )

    return plan_of


def tags(plan):
    names = plan.config.heads["t"].names
    return [[names[tag] for tag in example.labels] for example in plan.training_sets[0].examples]


def test_english_is_read_in_words_cut_as_raw_text_is(plan_of):
    plan = plan_of("IL-2 B-G\nbinds O\nIL B-G\n")
    assert (plan.settings.model.unit, plan.config.inputs[0].vocabulary) == (
        "word",
        ("IL", "-", "0", "binds"),
    )
    assert tags(plan) == [["B-G", "I-G", "E-G", "O", "S-G"]]
    assert plan.inputs[0].rare.tolist() == [False, False, True, True, True]


def test_chinese_words_are_read_in_characters_unless_asked(plan_of):
    content = "住在 O\n北京 B-LOC\n"
    assert tags(plan_of(content)) == [["O", "O", "B-LOC", "E-LOC"]]
    assert tags(plan_of(content, unit="word")) == [["O", "S-LOC"]]


def test_training_and_tagging_give_the_same_ids(plan_of):
    plan = plan_of("Ａb 😀１ \x85\n")
    cut = units.tokenize(plan.config.rules, units.to_tensor(["Ａb😀１\x85"]))
    ids = Reader(TaggerModel(plan.config)).read(cut).numpy().tolist()
    assert ids == plan.training_sets[0].examples[0].ids.tolist() == [[1], [2], [3], [4], [5]]


def test_a_long_sentence_is_trained_on_whole(plan_of):
    pieces = tags(plan_of("哈尔滨 " * 11 + "\n", window=16))
    assert pieces == [["B-word", "I-word", "E-word"] * count for count in (5, 5, 1)]


def test_the_rule_for_white_space_gives_way_to_the_data(plan_of):
    assert plan_of("a\tB\nb\tE\n \tS\n").config.heads["t"].space_rule
    assert not plan_of("a\tB\n \tM\nb\tE\n").config.heads["t"].space_rule
    assert plan_of("IL-2 NN\nbinds VBZ\n").config.heads["t"].space_rule
    assert not plan_of("the B-NP\ncell I-NP\n").config.heads["t"].space_rule


def spans_as_json(*records):
    return "".join(json.dumps({"text": text, "label": spans}) + "\n" for text, spans in records)


def test_spans_without_tokens_get_words_unless_they_cut_many(plan_of, caplog):
    whole, cut = ("in Oslo.", [[3, 7, "LOC"]]), ("Oslos", [[0, 4, "LOC"], [4, 5, "X"]])
    plan = plan_of(spans_as_json(cut, *[whole] * 40))
    assert tags(plan)[:2] == [["S-LOC"], ["O", "S-LOC", "O"]]
    assert "line 1: the span 'Oslo' cuts a word, as do 2 of 42" in caplog.text
    assert "cannot learn 1 span(s)" in caplog.text
    assert plan.corpora[0].dev[0].mentions() == ["Oslo", "s"]
    assert plan_of(spans_as_json(cut, whole)).settings.model.unit == "char"
    assert plan_of(spans_as_json(("去北京", [[0, 3, "X"]]))).settings.model.unit == "char"
    assert (
        plan_of("it rains\nso we stay in\nall day long\n", format="segmented").settings.model.unit
        == "char"
    )


def test_what_cannot_be_learnt_is_refused(plan_of, monkeypatch):
    with pytest.raises(UserError, match=r"line 1: the span '今天' cuts a word.*--unit=char"):
        plan_of("今天 下雨 了\n", unit="word")
    with pytest.raises(UserError, match="has no spans"):
        plan_of("a O\nb O\n")
    with pytest.raises(UserError, match="has 300 labels"):
        plan_of("".join(f"word\tB-T{number}\n" for number in range(300)))
    monkeypatch.setattr(addons, "installed", lambda: False)
    with pytest.raises(UserError, match="Use --crf=native"):
        plan_of("a B-X\n", crf="addons")


@pytest.mark.parametrize(
    ("names", "options", "heads", "projection"),
    [
        (["ner_social"], {}, ["ner"], None),
        (["seg_news", "ner_news"], {}, ["seg", "ner"], None),
        (["ner_news", "ner_social"], {"projection": "linear"}, ["ner"], "LinearProjection"),
        (["seg_news", "ner_social"], {"projection": "none"}, ["seg", "ner"], None),
        (["seg_news", "ner_news", "ner_social"], {}, ["seg", "ner"], "DomainMask"),
        (
            ["ner_news", "ner_social"],
            {"projection": "none", "decoders": "per_dataset"},
            ["ner_news", "ner_social"],
            None,
        ),
    ],
)
def test_each_setting_of_the_paper_follows_from_flags(chinese, names, options, heads, projection):
    files = dict(zip(("seg", "ner"), map(str, chinese), strict=True))
    specs = tuple(Dataset(*name.split("_"), train=files[name[:3]]) for name in names)
    plan = make_plan(support.settings_for(*specs, hidden_dim=6, **options))
    layer = TaggerModel(plan.config).projection
    assert (list(plan.config.heads), layer and type(layer).__name__) == (heads, projection)


def test_the_default_domain_is_the_named_then_the_monitored_then_the_first(chinese):
    specs = tuple(Dataset("seg", domain, train=str(chinese[0])) for domain in "abc")
    options = [{}, {"monitor": "seg_b"}, {"monitor": "seg_b", "default_domain": "c"}]
    assert [
        make_plan(support.settings_for(*specs, **o)).config.default_domain for o in options
    ] == list("abc")


def test_the_uniform_start_fills_every_weight(tmp_path):
    spec = Dataset("ner", "bio", train=str(support.write_english(tmp_path)))
    plan = make_plan(support.settings_for(spec, init="uniform", hidden_dim=6))
    step = TrainStep(plan.config, plan.settings.optimization, plan.settings.hardware, {})
    for array in step.weights().values():
        assert 0.3 < abs(array).max() <= 1


@pytest.mark.parametrize(("annotates", "warns"), [(None, True), (frozenset({"LOC"}), False)])
def test_an_old_label_fades_only_where_it_was_looked_for(annotates, warns, caplog):
    sentence = Aligned(3, [Span(0, 2, "LOC")], annotates=annotates)
    assert make_tagset("ner", [sentence], Tagset(("PER",))).labels == ("LOC", "PER")
    assert ("has no PER" in caplog.text) == warns
