import socket

import pytest
import tensorflow_datasets as tfds
from etils import epath

import tfmtmd_datasets  # noqa: F401
from tfmtmd.text.spans import Sentence, Span


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    """Fails a test that turns to any host but the loopback, before a packet is sent.

    TensorFlow opens gs:// in C++, past Python's sockets, so that is caught in TFDS's paths.
    `pytest.fail` raises no `Exception`, so TFDS cannot take it for a host that is down.
    """
    resolve = socket.getaddrinfo
    path_class = type(epath.Path())
    backend = path_class._backend.fget

    def resolve_loopback(host, *args, **kwargs):
        if host != "127.0.0.1":
            pytest.fail(f"Would have contacted {host}.")
        return resolve(host, *args, **kwargs)

    def local_backend(path):
        if "://" in str(path):
            pytest.fail(f"Would have opened {path}.")
        return backend(path)

    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    monkeypatch.setattr(path_class, "_backend", property(local_backend))


@pytest.fixture
def manual(tmp_path):
    """An empty manual folder."""
    (tmp_path / "manual").mkdir()
    return tmp_path / "manual"


@pytest.fixture
def put(manual):
    """Writes text or bytes to files under the manual folder."""

    def put(content, *names):
        for name in names:
            (manual / name).parent.mkdir(parents=True, exist_ok=True)
            (manual / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return put


@pytest.fixture
def prepare(tmp_path, manual):
    """Prepares a dataset and returns its builder."""

    def prepare(name, manual_dir=manual):
        builder = tfds.builder(name, data_dir=tmp_path / "data")
        config = tfds.download.DownloadConfig(manual_dir=manual_dir)
        builder.download_and_prepare(download_config=config)
        return builder

    return prepare


@pytest.fixture(scope="session")
def read():
    """Reads a prepared split back as sentences."""

    def sentence(example):
        spans, tokens = example["spans"], example["tokens"]
        labels = map(bytes.decode, spans["label"])
        return Sentence(
            example["text"].decode(),
            tuple(map(Span, spans["start"].tolist(), spans["end"].tolist(), labels)),
            tuple(zip(tokens["start"].tolist(), tokens["end"].tolist(), strict=True)),
        )

    return lambda builder, split: list(map(sentence, builder.as_dataset(split).as_numpy_iterator()))


@pytest.fixture(scope="session")
def sizes():
    """Counts the examples in each split of a builder."""
    return lambda builder: {name: split.num_examples for name, split in builder.info.splits.items()}


@pytest.fixture
def examples(tmp_path, manual):
    """Returns by split what a builder would store, without the time that storing takes."""

    def examples(name, manual_dir=manual):
        return tfds.builder(name, data_dir=tmp_path / "data").read_examples(manual_dir)

    return examples
