import contextlib

import pytest

from tests import support
from tests.serving.server import Servable, Server
from tfmtmd import Client, Tagger
from tfmtmd.serving import saved_model


@pytest.fixture(scope="session")
def served_run(tmp_path_factory):
    """The folder of a character model with tasks `seg` and `ner`, in `news` and `social`."""
    folder = tmp_path_factory.mktemp("served_run")
    support.random_model(window=64, rich=True).save(folder)
    return folder


@pytest.fixture(scope="session")
def served_export(tmp_path_factory, served_run):
    """Its --export_dir. Tests must not change it."""
    folder = tmp_path_factory.mktemp("served") / "export"
    saved_model.export(served_run, folder, checked=False)
    return folder


@pytest.fixture(scope="session")
def served_tagger(served_run):
    return Tagger.load(served_run)


@pytest.fixture(scope="session")
def servable(served_export):
    loaded = Servable.load(served_export / "1")
    with contextlib.closing(loaded.session):
        yield loaded


@pytest.fixture
def server(servable):
    with contextlib.closing(Server(servable)) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected
