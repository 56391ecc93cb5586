import sys
from pathlib import Path

import pytest

from tests import support
from tfmtmd import train
from tfmtmd.io import startup

ROOT = Path(__file__).parent.parent


class NoTensorFlow:
    @staticmethod
    def find_spec(name, *_):
        if name in ("tensorflow", "keras"):
            raise ImportError(f"This test needs {name}, so it does not belong to `make test-fast`.")


def pytest_addoption(parser):
    parser.addoption("--no-tensorflow", action="store_true", help="Make importing it an error.")
    parser.addoption("--small-install", help="The environment that `make test-small` makes.")


def pytest_configure(config):
    if config.getoption("--no-tensorflow"):
        sys.meta_path.insert(0, NoTensorFlow)
        return
    startup.prefer_onednn()  # As in the commands that tests start and compare with.
    import tensorflow as tf

    # Two devices for `--distribute=mirrored`. They can be made only before the first op runs.
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )


@pytest.fixture(scope="session")
def corpora():
    """The real corpora, which cannot be distributed with the project."""
    folder = ROOT.parent / "shared" / "corpora"
    if not folder.is_dir():
        pytest.skip(f"no real corpora in {folder}")
    return folder


@pytest.fixture(scope="session")
def chinese(tmp_path_factory):
    """A small segmented file and a small column file."""
    return support.write_chinese(tmp_path_factory.mktemp("chinese"))


@pytest.fixture(scope="session")
def joint_flags(chinese):
    """Both tasks in one domain, and one of them in a second."""
    seg, ner = chinese
    return [
        f"--dataset=task=seg,domain=news,train={seg},split=8:1:1",
        f"--dataset=task=ner,domain=news,train={ner},sample=0.5,lr=0.02",
        f"--dataset=task=ner,domain=social,train={ner},test={ner}",
        "--epochs=8",
        *support.SMALL,
    ]


@pytest.fixture(scope="session")
def trained(tmp_path_factory, joint_flags):
    """The folder of a finished run with `joint_flags`. Tests must not change it."""
    folder = tmp_path_factory.mktemp("trained")
    assert train.main([*joint_flags, f"--model_dir={folder}"]) == 0
    return folder
