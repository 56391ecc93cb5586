"""What all builders share: format, metadata, local copies, downloads and recovery."""

import functools
import hashlib
import http.server
import importlib
import shutil
import threading
import types

import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download.checksums import UrlInfo
from tensorflow_datasets.core.utils import gcs_utils

import tfmtmd_datasets
from tfmtmd.errors import UserError

CONFIGS = [
    f"{name}/{config}".rstrip("/")
    for name in tfmtmd_datasets.NAMES
    for config in tfds.builder_cls(name).builder_configs or [""]
]
TREEBANK_FILES = ("train.conll", "dev.conll", "test.conll")


def conll(word):
    return f"1\t{word}\t_\tNN\tNN\t_\t0\t_\t_\t_\n".encode()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a one-word treebank from the loopback, in place of the real one."""
    folder = tmp_path / "served"
    folder.mkdir()
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    httpd = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    thread = threading.Thread(target=httpd.serve_forever, args=(0.01,))
    thread.start()

    def stop():
        httpd.shutdown()
        httpd.server_close()
        thread.join()

    address = f"http://127.0.0.1:{httpd.server_port}"
    data = conll("远方")
    info = UrlInfo(tfds.core.utils.Size(len(data)), hashlib.sha256(data).hexdigest(), None)
    for name in TREEBANK_FILES:
        (folder / name).write_bytes(data)
    infos = {f"{address}/{name}": info for name in TREEBANK_FILES}
    monkeypatch.setattr(tfds.builder_cls("weibo_seg"), "url_infos", infos)
    yield types.SimpleNamespace(address=address, folder=folder, requests=requests, stop=stop)
    stop()


@pytest.mark.parametrize("name", CONFIGS)
def test_format_and_metadata(tmp_path, name):
    builder = tfds.builder(name, data_dir=tmp_path)
    offsets = {"start": (None,), "end": (None,)}
    shared = {"text": (), "spans": {**offsets, "label": (None,)}, "tokens": offsets}
    if builder.name in ("imdb", "yelp"):
        shared = {"text": (), "label": (), "rating": ()}
    assert builder.info.features.shape.items() >= shared.items()
    assert builder.info.description
    assert builder.info.citation.startswith("@")
    assert builder.info.redistribution_info.license
    assert builder.HOMEPAGE or builder.name == "sample"
    assert builder.missing_split_advice("train").startswith(f"{name} needs ")


def test_load_gives_the_stored_types_and_prints_nothing_to_stdout(tmp_path, capsys):
    example = next(iter(tfds.load("sample/ner_news", split="train", data_dir=tmp_path)))
    spans, tokens = example["spans"], example["tokens"]
    assert {value.dtype.name for value in (example["text"], spans["label"])} == {"string"}
    assert {v.dtype.name for v in (spans["start"], spans["end"], *tokens.values())} == {"int32"}
    assert capsys.readouterr().out == ""


def test_examples_keep_the_order_of_the_file(put, prepare, read):
    texts = [str(number) for number in range(300)]
    put("\n".join(texts), "pku_training.utf8")
    builder = prepare("sighan2005")
    assert [s.text for s in read(builder, "train") + read(builder, "dev")] == texts


def test_the_import_switches_cloud_storage_off(monkeypatch, prepare):
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", False)
    with pytest.raises(pytest.fail.Exception, match="Would have opened gs://"):
        prepare("sample")
    importlib.reload(tfmtmd_datasets)
    prepare("sample")


@pytest.mark.parametrize("name", ["weibo_nre", "weibo_ner/orignal", "kaggle:weibo_ner"])
def test_a_misspelt_name_contacts_no_host(tmp_path, name):
    with pytest.raises(ValueError, match="weibo_n"):
        tfds.load(name, data_dir=tmp_path, try_gcs=True)


def test_listing_the_builders_contacts_no_host():
    assert set(tfmtmd_datasets.NAMES) <= set(tfds.list_builders())


def test_downloads_once(server, prepare, read):
    builder = prepare("weibo_seg", None)
    assert read(builder, "dev")[0].text == "远方"
    shutil.rmtree(builder.data_dir)
    prepare("weibo_seg", None)
    assert server.requests == [f"/{name}" for name in TREEBANK_FILES]


def test_a_local_copy_comes_first_and_is_warned_of_if_it_differs(
    server, put, prepare, read, caplog
):
    put(conll("近处"), "weibo_seg/train.conll")
    put(conll("远方"), "weibo_seg/dev.conll")
    assert read(prepare("weibo_seg"), "train")[0].text == "近处"
    assert server.requests == ["/test.conll"]
    assert f"train.conll differs from {server.address}/train.conll" in caplog.text
    assert "dev.conll differs" not in caplog.text


def test_a_loose_file_with_a_common_name_counts_only_if_it_is_the_published_one(
    server, put, prepare, read
):
    put(conll("别的"), "train.conll")
    put(conll("远方"), "dev.conll", "test.conll")
    assert read(prepare("weibo_seg"), "train")[0].text == "远方"
    assert server.requests == ["/train.conll"]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda server: (server.folder / "dev.conll").write_text("x"), "wrong checksum"),
        (lambda server: (server.folder / "dev.conll").unlink(), "404"),
        (lambda server: server.stop(), "refused"),
    ],
)
def test_a_failed_download_says_what_to_fetch_and_where_to_put_it(
    server, manual, prepare, spoil, reason
):
    spoil(server)
    with pytest.raises(UserError, match=f"^Cannot download weibo_seg/treebank: .*{reason}") as info:
        prepare("weibo_seg")
    assert f"\n  {server.address}/dev.conll\n" in str(info.value)
    assert f"\n  {manual / 'weibo_seg' / 'dev.conll'}\n" in str(info.value)


def test_a_manual_dir_that_does_not_exist_leads_to_no_download(server, tmp_path, prepare):
    with pytest.raises(UserError, match="typo, but there is no such folder"):
        prepare("weibo_seg", tmp_path / "typo")
    assert server.requests == []


@pytest.mark.parametrize("given", ["manual", "typo", None])
@pytest.mark.parametrize(
    ("name", "file", "source"),
    [
        ("ace2005/bn", "ace2005/ace_2005_td_v7_LDC2006T06.tgz", "catalog.ldc.upenn.edu"),
        ("peoples_daily", "peoples_daily/199801.txt", "doi.org"),
        ("sighan2005/as", "sighan2005/as_testing_gold.utf8", "icwb2-data.zip"),
        ("sighan2006", "sighan2006/msra_train_bio", "github.com"),
        ("weibo_seg/nlpcc2016", "weibo_seg/nlpcc2016-wordseg-dev.dat", "agreement"),
    ],
)
def test_a_missing_corpus_says_what_to_get_and_where_to_put_it(
    tmp_path, prepare, given, name, file, source
):
    with pytest.raises(UserError, match=f"^{name} needs") as info:
        prepare(name, given and tmp_path / given)
    assert source in str(info.value)
    assert f"\n  {tmp_path / (given or 'data/downloads/manual') / file}\n" in str(info.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("雨/n\n雪\n", ", line 2: '雪' is not a word with its part of speech"),
        (b"a/n\n\xff/n\n", ", line 2: not valid gb18030"),
        ("\n", " holds no sentences"),
        ("雨/n\n", " is too short to split"),
    ],
)
def test_a_bad_file_is_a_clean_error_that_blocks_nothing(manual, put, prepare, content, message):
    put(content, "199801.txt")
    with pytest.raises(UserError) as info:
        prepare("peoples_daily")
    assert str(info.value).startswith(f"{manual / '199801.txt'}{message}")
    put("雨/n\n雪/n\n", "199801.txt")
    assert prepare("peoples_daily").is_prepared()


def test_a_file_added_later_is_picked_up(manual, put, prepare, read, sizes):
    put("雨 停 了\n", "pku_test_gold.utf8")
    builder = prepare("sighan2005/pku")
    for split in ("train", "dev"):
        assert str(manual / "sighan2005/pku_training.utf8") in builder.missing_split_advice(split)
    put("山路 很 陡\n" * 10, "sighan2005/pku_training.utf8")
    builder = prepare("sighan2005/pku")
    assert sizes(builder) == {"train": 9, "dev": 1, "test": 1}
    assert len(read(builder, "train")) == 9


def test_load_picks_up_a_file_added_later(tmp_path, put):
    load = functools.partial(tfds.load, "sighan2005", data_dir=tmp_path)
    options = {"download_dir": tmp_path}  # TFDS's default manual folder lies in it.
    put("雨 停 了\n", "pku_test_gold.utf8")
    assert set(load(download_and_prepare_kwargs=options)) == {"test"}
    put("山路 很 陡\n" * 10, "pku_training.utf8")
    config = tfds.download.DownloadConfig(manual_dir=tmp_path / "manual")
    assert len(load(download_and_prepare_kwargs={"download_config": config})) == 3


def test_prepared_data_is_reused_until_a_file_changes(put, prepare, read):
    put("雨 停 了\n", "pku_test_gold.utf8")
    marker = prepare("sighan2005").data_path / "marker"
    marker.touch()
    prepare("sighan2005")
    prepare("sighan2005", None)
    assert marker.exists()
    put("雪 停 了\n", "pku_test_gold.utf8")
    assert read(prepare("sighan2005"), "test")[0].text == "雪停了"


def test_what_a_killed_preparation_leaves_blocks_nothing(tmp_path, monkeypatch, prepare, read):
    def die(*_):
        shutil.copytree(tmp_path / "data", tmp_path / "at_death")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(tfds.core.DatasetInfo, "write_to_directory", die)
        with pytest.raises(KeyboardInterrupt):
            prepare("sample")
    shutil.copytree(tmp_path / "at_death", tmp_path / "data", dirs_exist_ok=True)
    assert read(prepare("sample"), "test")


def test_an_empty_folder_is_not_taken_for_prepared_data(tmp_path, prepare, read):
    tfds.builder("sample", data_dir=tmp_path / "data").data_path.mkdir(parents=True)
    assert read(prepare("sample"), "test")


@pytest.mark.parametrize("has_started", [False, True])
def test_another_process_may_prepare_the_same_data(
    tmp_path, monkeypatch, prepare, read, has_started
):
    builder = tfds.builder("sample", data_dir=tmp_path / "data")
    owner, name = (builder.info, "set_splits") if has_started else (builder, "download_and_prepare")
    step = getattr(owner, name)

    def overtaken(*args):
        monkeypatch.setattr(owner, name, step)
        prepare("sample")
        return step(*args)

    monkeypatch.setattr(owner, name, overtaken)
    builder.download_and_prepare()
    assert getattr(owner, name) is step
    assert read(builder, "test")


def test_a_data_dir_that_cannot_be_written_is_a_clean_error(tmp_path):
    builder = tfds.builder("sample", data_dir=tmp_path / "data")
    (tmp_path / "data").touch()
    with pytest.raises(UserError, match="give another --data_dir"):
        builder.download_and_prepare()
