import pytest

from tests import support
from tfmtmd import UserError
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.training.settings import Settings
from tfmtmd.tuning import ranges, results
from tfmtmd.tuning.jobs import DataSummary
from tfmtmd.tuning.ranges import Interval
from tfmtmd.tuning.space import Request, SearchSettings, assign, kind_of, value_of
from tfmtmd.tuning.trials import Outcome, Record

SIZES = {"small": 100, "medium": 500, "large": 2000, "sampled": 300}
KEYS = {"medium": {"lr": 0.001}, "sampled": {"sample": 0.5}}
BASE = support.settings_for(*(Dataset("ner", "a", n, train="x", **KEYS.get(n, {})) for n in SIZES))


def space_of(*texts, base=BASE, **search):
    request = Request.read(base, SearchSettings(space=texts, **search))
    given = request.base.optimization
    lr = given.lr or {"adam": 0.004, "sgd": 0.3}[given.optimizer]
    resolved = request.base.replace(lr=lr, unit="char", embedding_dim=100)
    return request.plan(DataSummary(resolved, SIZES, {}))


def test_the_default_space_is_the_papers_and_starts_at_the_flags():
    space = space_of()
    assert {name: (str(r), space.start[name]) for name, r in space.ranges.items()} == {
        "small.lr": ("0.001:0.016:log", 0.004),
        "medium.lr": ("0.00025:0.004:log", 0.001),
        "large.lr": ("0.001:0.016:log", 0.004),
        "sampled.lr": ("0.001:0.016:log", 0.004),
        "embedding_dropout": ("0.0:0.6", 0.3),
        "state_dropout": ("0.0:0.6", 0.4),
        "large.sample": ("0.05:1.0:log", 1.0),
        "sampled.sample": ("0.125:1.0:log", 0.5),
    }


def test_default_ranges_are_replaced_pinned_and_removed():
    space = space_of(
        "optimizer=sgd", "small.lr=1:2", "small.lr=0.1:0.5", "state_dropout=0.1", "large.sample="
    )
    assert (space.base.optimization.optimizer, space.base.model.state_dropout) == ("sgd", 0.1)
    assert not {"optimizer", "state_dropout", "large.sample"} & set(space.ranges)
    assert space.ranges["small.lr"] == Interval(0.1, 0.5)
    assert space.ranges["large.lr"] == Interval(0.075, 1.2, log=True)


@pytest.mark.parametrize("text", ["lr=0.001:0.01:log", "optimizer=adam,sgd"])
def test_default_rates_give_way_to_what_they_would_override(text):
    assert not any(name.endswith(".lr") for name in space_of(text).ranges)


def test_values_reach_the_settings_with_their_types_and_leave_the_rest():
    space = space_of(
        *("hidden_dim=50:300", "word_shape=True,false", "normalize=none|width,case"),
        *("lexicon=jieba,", "large.domain=a,b", "clip_norm=1,5"),
        default_space=False,
    )
    values = {name: r.extremes[0] for name, r in space.ranges.items()}
    values |= {"normalize": "width,case", "large.domain": "b"}
    settings = space.settings(values)
    assert settings == BASE.replace(
        dataset=settings.dataset,
        **{"hidden_dim": 50, "word_shape": True, "normalize": "width,case"},
        **{"lexicon": ("jieba",), "clip_norm": 1.0},
    )
    assert [spec.domain for spec in settings.dataset] == ["a", "a", "b", "a"]
    assert space.settings(space.start | {"normalize": "auto"}) == BASE


def test_the_start_is_what_auto_resolves_to_or_else_the_nearest_value(caplog):
    space = space_of("unit=word,char", "embedding_dim=50:200", "hidden_dim=200:300")
    assert [space.start[n] for n in ("unit", "embedding_dim", "hidden_dim")] == ["char", 100, 200]
    [message] = caplog.messages
    assert "hidden_dim=150, which is outside its range" in message


def test_every_training_flag_can_be_named_unless_it_decides_the_data():
    fixed = {
        "dataset",
        "manual_dir",
        "data_dir",
        "teacher",
        "teacher_budget",
        "monitor",
        "unseen_dev",
        "breaks",
    }
    for name in Settings.fields().keys() - fixed:
        assert kind_of(BASE, name) in (bool, int, float, str)
        if (own := value_of(BASE, name)) is not None:
            assert assign(BASE, {name: ranges.to_text(own)}) == BASE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hiden_dim=1:2", "Did you mean 'hidden_dim'"),
        ("smal.lr=1:2", "Did you mean 'small.lr'"),
        ("hidden_dim", "No values follow"),
        ("hidden_dim=1.5:3", "'1.5' is not a whole number"),
        ("hidden_dim=9:3", "the lower first"),
        ("clip_norm=0:inf", "finite"),
        ("clip_norm=0:5:log", "must start above 0"),
        ("clip_norm=0:5:1", "LOW:HIGH or LOW:HIGH:log"),
        ("clip_norm=1,1.0", "duplicate choice"),
        ("word_shape=yes,no", "'yes' is not true or false"),
        ("state_dropout=0:1", "includes state_dropout=1.0: --state_dropout must be"),
        ("small.sample=0:1", "includes small.sample=0.0: sample is a share"),
        ("projection=mask,linaer", "Did you mean 'linear'"),
        ("window=2", "includes window=2: --window must be"),
        ("small.dev=a,b", "decides which data is scored"),
        ("small.annotates=PER,LOC", "decides which data is scored"),
        ("monitor=small,large", "decides which data is scored"),
    ],
)
def test_a_bad_range_is_refused_before_any_data_is_read(text, message):
    with pytest.raises(UserError, match=message):
        Request.read(BASE, SearchSettings(space=(text,)))


def test_a_search_that_could_not_work_is_refused():
    one = BASE.replace(dataset=BASE.dataset[1:2])
    with pytest.raises(UserError, match="Nothing is left"):
        space_of("hidden_dim=20", default_space=False)
    with pytest.raises(UserError, match="Nothing is left"):
        space_of("lr=", "state_dropout=", "embedding_dropout=", base=one)
    with pytest.raises(UserError, match="every dataset has a rate of its own"):
        space_of("lr=0.1:1", base=one)
    with pytest.raises(UserError, match="shares out the epochs"):
        space_of("epochs=3:9", oracle="hyperband")
    with pytest.raises(UserError, match="has no beam"):
        space_of(beam_width=3)


def test_rounding_and_grids_keep_to_the_range():
    assert Interval(0.001, 0.016, log=True).rounded(0.00312345) == 0.00312
    assert Interval(0.999, 0.9999).rounded(0.99954321) == 0.999543
    assert Interval(0.12345, 1.0).rounded(0.12346) == 0.12345
    assert Interval(0.001, 0.016, log=True).grid(0.003) == [0.001, 0.002, 0.003, 0.008, 0.016]
    assert Interval(1, 3).grid(2) == [1, 2, 3]


def test_the_table_and_the_plot_show_every_trial():
    space = space_of("hidden_dim=50:300:log", "init=scaled,uniform", default_space=False)
    records = [
        Record(1, {"hidden_dim": 150, "init": "scaled"}, outcome=Outcome(70, 9)),
        Record(2, {"hidden_dim": 60, "init": "uniform"}, outcome=Outcome(cause="Killed.")),
        Record(3, {"hidden_dim": 80, "init": "uniform"}, until=3, outcome=Outcome(75, 3)),
        Record(4, {"hidden_dim": 80, "init": "uniform"}, parent=3, outcome=Outcome(80, 9)),
    ]
    assert results.table(space, records).splitlines() == [
        "Trials by mean dev F1",
        "rank  trial  dev F1  epochs  hidden_dim     init",
        "   1      4   80.00       9          80  uniform  Continues trial 3.",
        "   2      1   70.00       9         150   scaled",
        "   3      3   75.00       3          80  uniform  Cut short.",
        "          2  failed                  60  uniform  Killed.",
    ]
    size, init = results.plot(space, records).axes
    assert (size.get_xlabel(), size.get_xscale()) == ("hidden_dim", "log")
    assert {line.get_label(): line.get_xydata().tolist() for line in init.lines} == {
        "cut short": [[1, 75]],
        "trained in full": [[1, 80], [0, 70]],
        "first": [[0, 70]],
        "best": [[1, 80]],
        "failed": [[1, 0]],
    }
