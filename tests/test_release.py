"""Each release's flags, names and models still work. Additions pass; removals and changes fail.

`test_release_tensorflow.py` has the part that needs TensorFlow.
"""

import json

import pytest

from tests import releases


@pytest.mark.parametrize(("command", "flags"), releases.cases("flags"))
def test_a_command_keeps_its_flags(command, flags):
    today = releases.flags_of(command)
    assert not flags.keys() - today.keys()
    for name, (kind, default, choices) in flags.items():
        kind_today, default_today, choices_today = today[name]
        kind_today = kind_today if "multi" in kind else kind_today.removeprefix("multi ")
        assert (kind_today, default_today) == (kind, default), name
        assert not choices_today or (choices and set(choices) <= set(choices_today)), name


@pytest.mark.parametrize("release", releases.RELEASES, ids=lambda path: path.name)
def test_a_dataset_keeps_its_keys(release):
    assert set(releases.recorded(release, "dataset_keys")) <= set(releases.dataset_keys())


@pytest.mark.parametrize(
    ("path", "described"), [c for c in releases.cases("names") if ".layers." not in c.id]
)
def test_a_public_name_takes_the_same_calls(path, described):
    releases.assert_compatible(path, described)


@pytest.mark.parametrize(("path", "pickled_as"), releases.cases("pickled_as"))
def test_a_pickle_still_finds_its_class(path, pickled_as):
    assert releases.resolve(pickled_as) is releases.resolve(path)


@pytest.mark.parametrize("folder", releases.RUNS, ids=releases.name_of)
def test_a_stopped_model_tags_alike(folder):
    expected = json.loads((folder / "expected.json").read_bytes())
    tagged = releases.tagged(folder / "run", expected["texts"])
    assert list(tagged) == list(expected["tagged"])
    for domain, texts in expected["tagged"].items():
        assert any(texts)
        assert tagged[domain] == [[pytest.approx(s, abs=1e-4) for s in spans] for spans in texts]
