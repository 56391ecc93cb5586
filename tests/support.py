"""Small corpora and models for the tests."""

import random

import numpy as np

from tfmtmd.corpus.rules import TextRules
from tfmtmd.corpus.tagset import Tagset
from tfmtmd.model.config import ModelConfig, Source
from tfmtmd.model.model import Model

SMALL = ["--embedding_dim=12", "--hidden_dim=12", "--batch_size=8", "--lr=0.03"]
PLACES = ["北京", "上海", "哈尔滨"]
WORDS = ["我们", "去", "看", "朋友", "今天", "很", "好", "下雨", "了"]


def write_chinese(folder, size=60, seed=0):
    """Writes the same random sentences as `seg.txt` and `ner.conll`, and returns their paths."""
    chance = random.Random(seed)
    sentences = [chance.choices(WORDS + PLACES, k=chance.randint(2, 7)) for _ in range(size)]

    def rows(word):
        tags = ["B-LOC", "I-LOC", "I-LOC"] if word in PLACES else "OO"
        return "".join(f"{char}\t{tag}\n" for char, tag in zip(word, tags, strict=False))

    seg, ner = folder / "seg.txt", folder / "ner.conll"
    seg.write_bytes("".join(" ".join(words) + "\n" for words in sentences).encode())
    ner.write_bytes("".join("".join(map(rows, words)) + "\n" for words in sentences).encode())
    return seg, ner


def write_english(folder, size=60):
    chance = random.Random(0)
    phrases = ["the O", "binds O", "in O", "cells O", "IL-2 B-GENE", "NF B-GENE\nkappa I-GENE"]
    sentences = ["\n".join(chance.choices(phrases, k=chance.randint(2, 6))) for _ in range(size)]
    (folder / "genes.conll").write_text("\n\n".join(sentences))
    return folder / "genes.conll"


def random_model(unit="char", window=512, projection="mask", vocabulary="abcdef0中文"):
    """An untrained model with large weights, so that it finds all sorts of spans."""
    config = ModelConfig(
        sources=(
            Source("seg_news", "seg", "news", "seg"),
            Source("ner_news", "ner", "news", "ner"),
            Source("ner_social", "ner", "social", "ner"),
        ),
        heads={"seg": Tagset(("word",), tiles=True), "ner": Tagset(("LOC", "PER"))},
        default_domain="social",
        projection=projection,
        embedding_dim=6,
        hidden_dim=6,
        embedding_dropout=0.5,
        state_dropout=0.5,
        rules=TextRules.create(unit, window=window),
        vocabulary=tuple(vocabulary),
    )
    model = Model(config)
    chance = np.random.default_rng(0)
    shapes = {name: array.shape for name, array in model.network.to_arrays().items()}
    model.network.assign_arrays({name: chance.normal(size=size) for name, size in shapes.items()})
    return model


def random_texts(count, longest, alphabet="abcdefAＢ7中文 ,😀"):
    chance = random.Random(0)
    return ["".join(chance.choices(alphabet, k=chance.randint(0, longest))) for _ in range(count)]
