"""Reading a pretrained transformer, and giving its pieces to units."""

import json
import types

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest

from tests import checkpoints
from tfmtmd import UserError
from tfmtmd.model.checkpoints import Checkpoint
from tfmtmd.model.inputs.pieces import Pieces
from tfmtmd.text.rules import TextRules
from tfmtmd.text.spans import Sentence
from tfmtmd.text.tokenizer import Tokenizer
from tfmtmd.text.units import tokenize, tokenize_words

COMMIT = "0123456789" * 4


@pytest.fixture
def folder(tmp_path):
    return checkpoints.write(tmp_path / "tiny")


def read(folder, texts, unit="word", split=tokenize):
    """Returns each unit's role and pieces."""
    declared, rules = Pieces(*Checkpoint.open(folder).tokenizer()), TextRules.create(unit)
    ids = declared.reader(rules, {})(split(Tokenizer(rules), texts))
    return [(row[0], [declared.parsed.id_to_token(i - 1) for i in row[1:] if i]) for row in ids]


def flat(units):
    return [piece for _, pieces in units for piece in pieces]


@pytest.mark.parametrize("family", checkpoints.FAMILIES)
@pytest.mark.parametrize("unit", ["word", "char"])
def test_the_pieces_are_those_of_the_published_tokenizer_on_raw_text(tmp_path, family, unit):
    texts = ["the cells, (it's there). IL-27 binds", "", "NF kappa 去北京 €2"]
    published = checkpoints.make_tokenizer(family)
    published.no_truncation()
    wanted = [piece for text in texts for piece in published.encode(text).tokens]
    found = flat(read(checkpoints.write(tmp_path, family), texts, unit))
    assert len(found) == len(wanted) > 16
    assert all(a == b or a == " <unk>" for a, b in zip(found, wanted, strict=True))


@pytest.mark.parametrize("text", ["it's", "it 's"])
def test_given_tokens_are_read_as_their_text_has_them(tmp_path, text):
    folder = checkpoints.write(tmp_path, "roberta")
    sentence = Sentence(text, tokens=((0, 2), (len(text) - 2, len(text))))
    assert read(folder, [sentence], split=tokenize_words) == read(folder, [text])


def test_a_unit_without_a_piece_shifts_no_other(folder):
    assert read(folder, ["a \u200b \xad b"]) == [(2, ["a"]), (3, []), (1, []), (0, ["b"])]
    assert read(folder, ["\u200b", "the 中"], "char") == [
        (1, []),
        *[(2, ["the"]), (3, []), (1, []), (5, [])],
        (0, ["中"]),
    ]


def test_a_long_word_is_one_unit(folder):
    (_, many), (_, unknown) = read(folder, ["c" * 40 + " " + "c" * 101])
    assert (many, unknown) == (["c", *["##c"] * 30], ["[UNK]"])


@pytest.mark.parametrize("family", checkpoints.FAMILIES)
def test_a_special_piece_in_a_text_is_ordinary_text(tmp_path, family):
    pieces = flat(read(checkpoints.write(tmp_path, family), ["a [SEP] </s> <s>[MASK]"]))
    assert not {"[SEP]", "</s>", "<s>", "[MASK]"} & set(map(str.strip, pieces))


def test_the_checkpoints_own_rule_on_case_holds(folder):
    assert flat(read(folder, ["A 7"])) == ["A", "7"]
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert flat(read(folder, ["A É"])) == ["a", "e"]


def test_a_vocabulary_file_does_for_a_tokenizer(folder):
    wanted = read(folder, ["the cells [SEP] A"])
    checkpoints.make_tokenizer("bert").model.save(str(folder))
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert read(folder, ["the cells [SEP] A"]) == wanted


def test_weights_may_be_in_bfloat16_and_in_shards(folder):
    wanted, tensors = Checkpoint.open(folder).weights(), checkpoints.load(folder)
    for half in (0, 1):
        items = list(tensors.items())[half::2]
        checkpoints.save(folder, {name: a.astype(ml_dtypes.bfloat16) for name, a in items})
        (folder / "model.safetensors").rename(folder / f"model-{half}-of-2.safetensors")
    (folder / "model_old.safetensors").write_text("Not read.")
    for name, array in Checkpoint.open(folder).weights().items():
        np.testing.assert_allclose(array, wanted[name], atol=0.01, strict=True)


def configured(**changes):
    def change(folder):
        config = json.loads((folder / "config.json").read_bytes())
        (folder / "config.json").write_text(json.dumps(config | changes))

    return change


def as_pickle(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (configured(model_type="gpt2"), "has the architecture 'gpt2'. Supported are: bert"),
        (configured(position_embedding_type="relative_key"), "'bert, relative_key'"),
        (configured(auto_map={"AutoModel": "mine.Model"}), "needs code of its own"),
        (configured(hidden_act="silu"), "The activation silu"),
        (configured(num_hidden_layers=3), "lacks the weight encoder.layer.2.attention.self.query"),
        (configured(intermediate_size=8), r"intermediate.dense.weight is not \(8, 16\)"),
        (configured(num_attention_heads=0), "Sizes must be positive"),
        (configured(tokenizer_class="BertJapaneseTokenizer"), "BertJapaneseTokenizer, which needs"),
        (configured(model_type="roberta", pad_token_id=-1), "does not fit.*<s> and </s>"),
        (as_pickle, "is a pickle, which can run code"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot read the config.json"),
        (lambda folder: (folder / "model.safetensors").write_text("x"), "Cannot read the weights"),
        (lambda folder: (folder / "tokenizer.json").write_text("x"), "Cannot read the tokenizer"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer.json"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(folder, change, message):
    change(folder)
    with pytest.raises(UserError, match=message):
        _ = Checkpoint.open(folder).weights(), Checkpoint.open(folder).tokenizer()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the hub's client, with one model, and records what would go to the network."""
    state = types.SimpleNamespace(
        asked=[], online=True, folder=checkpoints.write(tmp_path / COMMIT)
    )

    def snapshot_download(name, revision, allow_patterns, local_files_only=False):
        if not local_files_only:
            state.asked.append((name, revision, allow_patterns))
        if name != "owner/tiny" or not (state.asked if local_files_only else state.online):
            raise huggingface_hub.errors.LocalEntryNotFoundError("No connection.\nMore.")
        return str(state.folder)

    def hf_hub_download(name, file, **options):
        return f"{snapshot_download(name, allow_patterns=[file], **options)}/{file}"

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hf_hub_download)
    monkeypatch.chdir(tmp_path)
    return state


def test_a_cache_without_the_tokenizer_is_not_taken_for_whole(hub):
    source = Checkpoint.open("owner/tiny").source()
    (hub.folder / "tokenizer.json").unlink()
    Checkpoint.open(source)
    assert "tokenizer.json" in hub.asked[-1][2]


def test_a_hub_name_is_recorded_with_its_commit_which_then_needs_no_network(hub):
    source = Checkpoint.open("owner/tiny@main").source()
    assert (source, hub.asked[0]) == (
        f"owner/tiny@{COMMIT}",
        ("owner/tiny", "main", ["config.json"]),
    )
    hub.online = False
    assert Checkpoint.open(source).folder == hub.folder
    assert len(hub.asked) == 1
    assert Checkpoint.open("owner/tiny").folder == hub.folder
    with pytest.raises(
        UserError, match=r"Cannot get owner/other, .*No connection\. .*give a folder"
    ):
        Checkpoint.open("owner/other")


@pytest.mark.parametrize("name", [f"{COMMIT}/typo", "./models", "/models/bert", "a/b/c"])
def test_a_missing_folder_is_not_looked_for_on_the_hub(hub, name):
    with pytest.raises(UserError, match="is not a folder"):
        Checkpoint.open(name)
    assert not hub.asked
