"""The folder of versions, and the command that adds to it."""

import concurrent.futures
import time
from pathlib import Path

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.saved_model import fingerprinting_utils
from tensorflow_serving.config import model_server_config_pb2

from tests import support
from tfmtmd import export
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.serving import check
from tfmtmd.serving.versions import ExportFolder

CONFIGS = {"models.config", "batching.config"}


def names(folder):
    return {name.rstrip("/") for name in tf.io.gfile.listdir(folder)}


@pytest.fixture
def built(tmp_path):
    (tmp_path / "built" / "variables").mkdir(parents=True)
    for name in ("saved_model.pb", "variables/data", "z"):
        (tmp_path / "built" / name).write_text(name)
    return tmp_path / "built"


@pytest.fixture(params=["disk", "bucket"])
def out(request, tmp_path):
    return files.locate({"disk": "", "bucket": "ram:/"}[request.param] + f"{tmp_path}/out")


@pytest.fixture(scope="module")
def model_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    support.in_one_domain(support.random_model(window=16)).save(folder)
    return folder


def test_the_command_publishes_under_a_name_and_says_nothing_else(
    model_dir, tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr(check, "replay_in_subprocess", lambda *_: [])  # It is slow.
    flags = [f"--model_dir={model_dir}", f"--export_dir={tmp_path}", "--model_name=zh-1"]
    assert export.main(flags) == 0
    assert capfd.readouterr() == (f"{tmp_path / '1'}\n", "")
    assert names(tmp_path) == {"1", *CONFIGS}
    assert "/v1/models/zh-1:predict" in (tmp_path / "1" / "README.md").read_text("utf-8")

    config = model_server_config_pb2.ModelServerConfig()
    (model,) = text_format.Parse(
        (tmp_path / "models.config").read_text(), config
    ).model_config_list.config
    assert (model.name, model.base_path) == ("zh-1", "/models/zh-1")

    version = str(tmp_path / "1")
    stored = tf.saved_model.experimental.read_fingerprint(version)
    fingerprinting_utils.write_fingerprint(version)
    fresh = tf.saved_model.experimental.read_fingerprint(version)
    assert stored.saved_model_checksum == fresh.saved_model_checksum


def test_a_failed_check_publishes_nothing(model_dir, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(check, "graph_faults", lambda *_: map(str, range(7)))
    assert export.main([f"--model_dir={model_dir}", f"--export_dir={tmp_path}"]) == 1
    assert "was not published:\n  0\n  1\n  2\n  3\n  4\n  and 2 more\n" in capsys.readouterr().err
    assert not names(tmp_path)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ('--model_name=a"b', "cannot be part of a URL"),
        ("--export_dir=nowhere://out", "no driver for nowhere://"),
        (f"--export_dir={__file__}", "is a file"),
    ],
    ids=["name", "scheme", "file"],
)
def test_bad_flags_are_explained(model_dir, tmp_path, capsys, flag, message):
    assert export.main([f"--model_dir={model_dir}", f"--export_dir={tmp_path}", flag]) == 1
    assert message in capsys.readouterr().err


def test_versions_count_up(built, out):
    folder = ExportFolder(out)
    assert folder.publish(built) == out / "1"
    for name in ("9", "٩٩", "v20"):
        (out / name).mkdir(parents=True, exist_ok=True)
    assert folder.publish(built) == out / "10"
    assert (out / "10" / "variables" / "data").read_bytes() == b"variables/data"
    assert names(out) == {"1", "9", "10", "٩٩", "v20", *CONFIGS}


def test_every_version_is_served_from_where_it_is(built, out):
    ExportFolder(out).publish(built)
    config = model_server_config_pb2.ModelServerConfig()
    [model] = text_format.Parse(
        (out / "models.config").read_bytes(), config
    ).model_config_list.config
    assert model.base_path == (str(out) if "://" in str(out) else "/models/tagger")
    assert model.model_version_policy.WhichOneof("policy_choice") == "all"


def test_a_version_that_was_rolled_back_keeps_its_number_and_many_are_warned_of(
    built, tmp_path, caplog
):
    folder = ExportFolder(tmp_path / "out")
    folder.publish(built).rename(tmp_path / "out/1.off")
    assert [folder.publish(built).name for _ in range(5)] == list("23456")
    assert not caplog.text
    folder.publish(built)
    assert "has 6 versions" in caplog.text


def test_exports_at_once_get_a_number_each(built, tmp_path):
    def publish(_):
        return ExportFolder(tmp_path / "out").publish(built)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(publish, range(24)))
    assert names(tmp_path / "out") == {*map(str, range(1, 25)), *CONFIGS}
    assert all(names(version) == names(built) for version in versions)


def test_an_export_that_loses_its_number_takes_the_next(built, tmp_path, monkeypatch):
    folder = ExportFolder(tmp_path / "out")
    rename = Path.rename

    def rename_after_another_export(source, target):
        monkeypatch.undo()
        assert ExportFolder(tmp_path / "out").publish(built) == target
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_after_another_export)
    assert folder.publish(built).name == "2"


def test_in_a_bucket_the_graph_comes_last_and_a_failure_leaves_no_version(
    built, tmp_path, monkeypatch
):
    out, rename = files.locate(f"ram:/{tmp_path}/out"), tf.io.gfile.rename

    def fail_on_the_graph(source, target, overwrite=False):
        if str(target).endswith("saved_model.pb"):
            assert names(out / "1") == {"variables", "z"}
            raise tf.errors.UnavailableError(None, None, "timed out")
        rename(source, target, overwrite)

    monkeypatch.setattr(tf.io.gfile, "rename", fail_on_the_graph)
    with pytest.raises(UserError, match=r"Cannot write to ram://.*: timed out"):
        ExportFolder(out).publish(built)
    assert names(out) == CONFIGS


def test_only_old_leftovers_are_removed(built, out):
    old, recent = (f".partial-{int(time.time()) - age}-{'a' * 32}" for age in (90_000, 60))
    for name in (old, recent):
        (out / name).mkdir(parents=True, exist_ok=True)
    ExportFolder(out).publish(built)
    assert names(out) == {"1", recent, *CONFIGS}


def test_edited_configs_are_kept(built, out):
    folder = ExportFolder(out)
    files.write_text(out / "batching.config", "# mine")
    folder.publish(built)
    assert (out / "batching.config").read_bytes() == b"# mine"


def test_another_model_and_a_version_are_no_place_to_publish(built, out):
    version = ExportFolder(out, "first").publish(built)
    with pytest.raises(UserError, match="does not name 'second'"):
        ExportFolder(out, "second")
    with pytest.raises(UserError, match="is one version"):
        ExportFolder(version, "first")
    assert names(out) == {"1", *CONFIGS}
