"""A model describes itself, and goes into one file."""

import json
import struct
import zipfile

import pytest

import tfmtmd
from tests import support
from tests.conftest import ROOT
from tfmtmd import Tagger, UserError, evaluate, info, pack

TEXTS = ["我们去哈尔滨看朋友"]


def described(model_dir, capsys):
    capsys.readouterr()
    assert info.main([f"--model_dir={model_dir}", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def packed(model_dir, output):
    assert pack.main([f"--model_dir={model_dir}", f"--output={output}"]) == 0
    return output


@pytest.fixture
def small_pack(tmp_path):
    support.random_model().save(tmp_path)
    return packed(tmp_path, tmp_path / "model.zip")


def test_info_tells_labels_data_and_scores(trained, chinese, capsys):
    found = described(trained, capsys)
    assert found["labels"] == {"seg": ["word"], "ner": ["LOC"]}
    assert (found["domains"], found["unit"]) == (["news", "social"], "char")
    assert found["sentences"]["seg_news"] == 48
    assert {"use": "seg_news, train", "kind": "file", "name": "seg.txt"} in found["lineage"][0]
    f1 = json.loads((trained / "metrics.json").read_bytes())["datasets"]["ner_social"]["test"]["f1"]
    assert found["scores"]["ner_social"]["test"]["f1"] == f1

    assert info.main([f"--model_dir={trained}"]) == 0
    for shown in (capsys.readouterr().out, (trained / "MODEL_CARD.md").read_text("utf-8")):
        assert all(part in shown for part in ("LOC", "seg.txt", "48", f"{f1:.2f}"))
        assert str(chinese[0].parent) not in shown


@pytest.mark.parametrize("run", sorted((ROOT / "tests/stored").glob("*/run")), ids=str)
def test_older_models_are_described_and_packed(run, tmp_path, capsys):
    file, tagger = packed(run, tmp_path / "a.zip"), Tagger.load(run)
    assert described(file, capsys) == described(run, capsys)
    assert described(file, capsys)["tasks"] == list(tagger.tasks)
    assert Tagger.load(file).tag([*TEXTS, "IL-2 binds"]) == tagger.tag([*TEXTS, "IL-2 binds"])


def test_a_pack_holds_just_the_model_and_opens_where_a_folder_does(
    trained, chinese, tmp_path, capsys
):
    file = packed(trained, tmp_path / "a.zip")
    names = {"model.json", "weights.npz", "training.json", "MODEL_CARD.md"}
    assert set(zipfile.ZipFile(file).namelist()) == names
    assert described(file, capsys) == described(trained, capsys)
    assert packed(file, tmp_path / "b.zip").read_bytes() == file.read_bytes()
    dataset = f"--dataset=task=ner,domain=social,test={chinese[1]}"
    assert evaluate.main([f"--model_dir={file}", dataset]) == 0
    assert "ner_social" in capsys.readouterr().out
    assert evaluate.main([f"--model_dir={file}"]) == 1
    assert "is a pack, which names no data" in capsys.readouterr().err

    zipfile.ZipFile(file).extractall(tmp_path / "unpacked")
    assert described(tmp_path / "unpacked", capsys) == described(trained, capsys)


def test_a_model_that_continues_a_pack_keeps_its_lineage(trained, tmp_path, capsys):
    data = tfmtmd.Dataset(
        "ner", "news", train=[("去北京", [(1, 3, "LOC")])] * 9, dev=[("去上海", [(1, 3, "LOC")])]
    )
    file, folder = packed(trained, tmp_path / "a.zip"), tmp_path / "next"
    tfmtmd.fit([data], init_from=file, epochs=1, model_dir=folder)
    own, *earlier = described(folder, capsys)["lineage"]
    assert earlier == described(trained, capsys)["lineage"]
    assert own[0]["kind"] == "memory"
    assert "seg.txt" in (folder / "MODEL_CARD.md").read_text("utf-8")


def test_a_pack_replaces_only_a_pack(small_pack, tmp_path, capsys):
    assert packed(tmp_path, small_pack).exists()
    (notes := tmp_path / "notes.txt").write_text("mine")
    assert pack.main([f"--model_dir={tmp_path}", f"--output={notes}"]) == 1
    assert (notes.read_text(), "is no pack" in capsys.readouterr().err) == ("mine", True)
    with pytest.raises(UserError, match="is a file, but no pack"):
        Tagger.load(notes)


def test_no_entry_of_a_pack_is_written_anywhere(small_pack, tmp_path, monkeypatch):
    with zipfile.ZipFile(small_pack, "a") as archive:
        for name in ("../outside", f"{tmp_path}/outside", "__main__.py"):
            archive.writestr(name, "raise SystemExit")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    before = set(tmp_path.rglob("*"))
    assert Tagger.load(small_pack).tag(TEXTS) == Tagger.load(tmp_path).tag(TEXTS)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("method", "lies", "message"),
    [
        (zipfile.ZIP_DEFLATED, False, "would unpack to over 64 MiB"),
        (zipfile.ZIP_DEFLATED, True, "is damaged"),
        (zipfile.ZIP_BZIP2, True, "is compressed in a way that is not read"),
    ],
)
def test_a_pack_cannot_unpack_without_bound(tmp_path, method, lies, message):
    file, size = tmp_path / "bomb.zip", 70 << 20
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("model.json", b" " * size)
    if lies:
        file.write_bytes(file.read_bytes().replace(struct.pack("<I", size), struct.pack("<I", 9)))
    with pytest.raises(UserError, match=message):
        Tagger.load(file)


def test_a_pack_that_is_cut_short_is_named(small_pack):
    small_pack.write_bytes(small_pack.read_bytes()[:-100])
    with pytest.raises(UserError, match=r"model\.zip is damaged"):
        Tagger.load(small_pack)
