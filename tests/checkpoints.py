"""Tiny random checkpoints of each family, as Hugging Face stores them."""

import dataclasses
import json

import numpy as np
import safetensors.numpy
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, trainers

import tfmtmd
from tests import support
from tfmtmd.model.checkpoints import Checkpoint
from tfmtmd.model.config import prefixed
from tfmtmd.model.encoders import TransformerConfig
from tfmtmd.model.inputs.pieces import Pieces
from tfmtmd.model.settings import ModelSettings
from tfmtmd.text.rules import TextRules

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
SIZE, WIDE, LAYERS, POSITIONS = 16, 24, 2, 18

_TEXT = ["the IL-2 binds NF kappa in cells, (it's there).", *support.WORDS, *support.PLACES] * 3
_PIECES = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "binds", "cell", "ab", "##ab", "##bab"),
    *("IL", "NF", "ka", "##pp", "in", "##이", "ᄒ", "##ᅡ", "##ᆫ", "é", "##é", "ß", "σ", "##ς", "##σ"),
    *"abcdefABSEP27-,.[]€中文",
    *(f"##{char}" for char in "abcdefsABEP27€"),
    *dict.fromkeys("".join(support.WORDS + support.PLACES)),
]
_ROBERTA_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
_BERT_PARTS = {
    **{f"attention.self.{name}": (SIZE, SIZE) for name in ("query", "key", "value")},
    **{"attention.output.dense": (SIZE, SIZE), "attention.output.LayerNorm": (SIZE,)},
    **{"intermediate.dense": (WIDE, SIZE), "output.dense": (SIZE, WIDE)},
    "output.LayerNorm": (SIZE,),
}
_DISTILBERT_PARTS = [
    *(f"attention.{name}_lin" for name in ("q", "k", "v", "out")),
    *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
]


def make_tokenizer(family, lowercase=False):
    if family == "roberta":
        tokenizer = tokenizers.Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        options = {"special_tokens": _ROBERTA_SPECIALS, "initial_alphabet": alphabet}
        trainer = trainers.BpeTrainer(vocab_size=400, show_progress=False, **options)
        tokenizer.train_from_iterator(_TEXT, trainer)
    elif family == "xlm-roberta":
        pieces = ["▁", "▁the", "▁binds", *support.PLACES, *dict.fromkeys("".join(_TEXT) + "<>/")]
        scored = [
            *((name, 0.0) for name in _ROBERTA_SPECIALS),
            *((p, -5.0) for p in pieces if p != " "),
        ]
        tokenizer = tokenizers.Tokenizer(models.Unigram(scored, unk_id=3))
        steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
        tokenizer.add_special_tokens(_ROBERTA_SPECIALS)
    else:
        ids = {piece: index for index, piece in enumerate(_PIECES)}
        tokenizer = tokenizers.Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.add_special_tokens(_PIECES[:5])
    tokenizer.enable_truncation(8)  # As some published ones do.
    return tokenizer


def layer_parts(family):
    """Returns what the family calls its stack of layers, and the shape of each part of one."""
    if family == "distilbert":
        return "transformer", dict(zip(_DISTILBERT_PARTS, _BERT_PARTS.values(), strict=True))
    return "encoder", _BERT_PARTS


def write(folder, family="bert", lowercase=False):
    """Writes a checkpoint whose windows hold 16 pieces, and returns its folder."""
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = make_tokenizer(family, lowercase)
    tokenizer.save(str(folder / "tokenizer.json"))
    positions = POSITIONS + 2 * family.endswith("roberta")
    config = {"vocab_size": tokenizer.get_vocab_size(), "max_position_embeddings": positions}
    shapes = {
        "embeddings.word_embeddings": (config["vocab_size"], SIZE),
        "embeddings.position_embeddings": (positions, SIZE),
        "embeddings.LayerNorm": (SIZE,),
    }
    if family == "distilbert":
        config |= {"dim": SIZE, "hidden_dim": WIDE, "n_layers": LAYERS, "n_heads": 2}
        config |= {"activation": "gelu", "dropout": 0.1, "attention_dropout": 0.1}
    else:
        config |= {"hidden_size": SIZE, "intermediate_size": WIDE, "num_hidden_layers": LAYERS}
        config |= {"num_attention_heads": 2, "hidden_act": "gelu", "layer_norm_eps": 1e-5}
        config |= {"hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.1}
        shapes["embeddings.token_type_embeddings"] = 2, SIZE
    stack, parts = layer_parts(family)
    shapes |= {f"{stack}.layer.{i}.{name}": s for i in range(LAYERS) for name, s in parts.items()}
    (folder / "config.json").write_text(json.dumps(config | {"model_type": family}))

    chance, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        is_norm, prefix = len(shape) == 1, f"{family.removeprefix('xlm-')}.{name}"
        kernel, bias = ("gamma", "beta") if is_norm and family == "bert" else ("weight", "bias")
        tensors[f"{prefix}.{kernel}"] = chance.normal(
            is_norm, 0.6 if "word" in name else 0.15, shape
        )
        if not name.endswith("_embeddings"):
            tensors[f"{prefix}.{bias}"] = chance.normal(0, 0.1, shape[0])
    save(folder, {name: array.astype(np.float32) for name, array in tensors.items()})
    return folder


def load(folder):
    return safetensors.numpy.load_file(folder / "model.safetensors")


def save(folder, tensors):
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")


def make_model(folder, unit="word", window=64):
    """Returns a Keras model on a checkpoint, which takes TensorFlow."""
    wanted = ModelSettings(encoder=str(folder))
    encoder, pieces = TransformerConfig.create(wanted), Pieces(*Checkpoint.open(folder).tokenizer())
    parts = {
        "encoder": encoder,
        "inputs": (pieces,),
        "rules": TextRules.create(unit, window=window),
    }
    model = tfmtmd.TaggerModel(dataclasses.replace(support.random_model().config, **parts))
    model.assign(prefixed("transformer", encoder.first_weights(wanted)))
    return model
