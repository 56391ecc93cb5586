"""Small corpora and models for the tests. Nothing here imports TensorFlow."""

import dataclasses
import random

import numpy as np
from absl import flags

from tfmtmd.cli import settings_flags
from tfmtmd.dictionary.tables import read_dictionary
from tfmtmd.model.config import ModelConfig, Source
from tfmtmd.model.encoders import BiLSTMConfig
from tfmtmd.model.inputs.lexicon import Lexicon
from tfmtmd.model.inputs.spelling import Characters, WordShape
from tfmtmd.model.inputs.vectors import Bigrams, Embedding
from tfmtmd.model.stored import StoredModel
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.tagging.tagger import Tagger
from tfmtmd.text.passages import PUNCTUATION
from tfmtmd.text.rules import TextRules
from tfmtmd.text.tagset import Tagset
from tfmtmd.text.trie import make_trie
from tfmtmd.training.settings import Settings

SIZES = {"embedding_dim": 12, "hidden_dim": 12, "batch_size": 8, "lr": 0.03}
SMALL = [f"--{name}={value}" for name, value in SIZES.items()]
PLACES = ["北京", "上海", "哈尔滨"]
WORDS = ["我们", "去", "看", "朋友", "今天", "很", "好", "下雨", "了"]


def settings_of(*args):
    """Reads flags as `train` does."""
    values = flags.FlagValues()
    settings_flags.define(values)
    values(["train", *args])
    return settings_flags.read(values)


def settings_for(*datasets, **values):
    return Settings.create(dataset=datasets, **values)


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


def write_inputs(folder, dim=12):
    """Writes vectors and a word list for `write_chinese`'s text, and returns their flags."""
    chance = np.random.default_rng(0)
    words = [*PLACES, *WORDS[:-2], "长安"]
    files = {
        "chars.vec": dict.fromkeys("".join(words)),
        "bigrams.vec": [w[:2] for w in words if w[1:]],
    }
    for name, keys in files.items():
        rows = (" ".join([key, *map(str, chance.normal(0, 0.3, dim))]) + "\n" for key in keys)
        (folder / name).write_bytes("".join(rows).encode())
    rows = (f"{word} {3**i} {'ns' if word in PLACES else 'x'}\n" for i, word in enumerate(words))
    (folder / "words.txt").write_bytes("".join(rows).encode())
    return ["--embeddings=chars.vec", "--bigrams=bigrams.vec", "--lexicon=words.txt"]


def random_model(unit="char", window=512, projection="mask", vocabulary="abcdef0中文", rich=False):
    """An untrained model with large weights, so that it finds all sorts of spans.

    A `rich` one has every input and every break that its unit allows.
    """
    inputs, trie = [Embedding(tuple(vocabulary), 6, frozen=3 * rich)], {}
    if rich and unit == "char":
        inputs.append(Bigrams(("ab", "中文", "a0", "ba"), 3, frozen=2))
    if rich:
        entries = np.array([1, 1, 2, 2, 3, 1, 3]), np.array([1, 2, 3, 1]), np.array([1, 4, 6, 3])
        trie = dict(zip(("lexicon/edges", "lexicon/codes"), make_trie(*entries, 4), strict=True))
        inputs.append(Lexicon(("a", "b", ","), len(trie["lexicon/edges"]), 3, ("", "n")))
    if rich and unit == "word":
        inputs += [Characters(((65, 2), (97, 3), (98, 4))), WordShape()]
    rules = TextRules.create(unit, window=window)
    if rich:
        rules = rules.with_breaks("sentences" if unit == "word" else "paragraphs", PUNCTUATION)
    config = ModelConfig(
        sources=(
            Source("seg_news", "seg", "news", "seg"),
            Source("ner_news", "ner", "news", "ner"),
            Source("ner_social", "ner", "social", "ner"),
        ),
        heads={"seg": Tagset(("word",), tiles=True), "ner": Tagset(("LOC", "PER"))},
        default_domain="social",
        rules=rules,
        inputs=tuple(inputs),
        encoder=BiLSTMConfig(6),
        projection=projection,
        embedding_dropout=0.5,
        state_dropout=0.5,
    )
    chance = np.random.default_rng(0)
    arrays = {name: chance.normal(size=shape) for name, shape in _shapes(config)}
    if rich:  # Keeps the gates from saturating on so many inputs.
        arrays |= {name: arrays[name] / 3 for name in arrays if name.endswith("ward_kernel")}
    return StoredModel(config, {name: a.astype(np.float32) for name, a in arrays.items()} | trie)


def _shapes(config):
    for each in config.inputs:
        yield from ((f"{each.name}/{name}", w.shape) for name, w in each.weights().items())
    size = sum(each.size for each in config.inputs)
    for side in ("forward", "backward"):
        parts = {"kernel": (size, 24), "recurrent": (6, 24), "bias": 24}
        yield from ((f"bilstm/{side}_{name}", shape) for name, shape in parts.items())
    if config.projection == "linear":
        yield "projection/kernel", (2, 12, 12)
    for head, tagset in config.heads.items():
        n = len(tagset.names)
        parts = {"kernel": (12, n), "bias": n, "transitions": (n, n), "starts": n, "ends": n}
        yield from ((f"crf_{head}/{name}", shape) for name, shape in parts.items())


def with_weights(model, **arrays):
    """Replaces some weights. `__` in a keyword stands for `/`."""
    changed = {name.replace("__", "/"): np.float32(array) for name, array in arrays.items()}
    return StoredModel(model.config, model.weights | changed)


def in_one_domain(stored):
    """Cuts a `random_model` down to both tasks in news, which exports sooner."""
    sources = tuple(source for source in stored.config.sources if source.domain == "news")
    config = dataclasses.replace(stored.config, sources=sources, default_domain="news")
    return dataclasses.replace(stored, config=config)


def tagger_of(model, dictionary=None):
    return Tagger(Predictor(model, dictionary and read_dictionary(dictionary, model.config)))


def random_texts(count, longest, alphabet="abcdefAＢ7中文 ,😀"):
    chance = random.Random(0)
    return ["".join(chance.choices(alphabet, k=chance.randint(0, longest))) for _ in range(count)]


def random_documents(count, longest):
    """Texts with every sort of line end, full stop and capital, and some blank lines."""
    pieces = ["a", "ab", "Ab", "Abcde", "bab", ". ", ". Ab", *"7中.,)   "]
    return random_texts(count, longest, [*pieces, "\n", "\r\n", "\r", "\u2029", "\n \n"])
