"""Damaged files give sound sentences or a `UserError`. Set FUZZ_ROUNDS for a longer run."""

import itertools
import os
import random
import re

from tests.corpus import writers
from tests.corpus.conftest import CASES
from tfmtmd import UserError
from tfmtmd.corpus import formats
from tfmtmd.corpus.diagnostics import ReaderOptions
from tfmtmd.corpus.formats import counting
from tfmtmd.corpus.formats.table import join_tokens
from tfmtmd.corpus.wordlist import read_word_list
from tfmtmd.dictionary.entries import read_entries
from tfmtmd.text.spans import Span
from tfmtmd.text.tagset import Tagset

SENTENCES = [
    join_tokens(["😀", "Edvard", "Munch", ","], [Span(1, 3, "PER")], characters=False),
    join_tokens(["去", "北京"], [Span(1, 2, "LOC")], characters=False),
]
SCRAPS = [
    *' \t\n\r,;|/_"#[]{}:0O\\\0\ufeff\x85😀',
    *("", "\n\n", "-1", "9" * 5000, "²", "B-", "sep=;\n", "word,tag\n", "\\ud83d", "1-2", "T1\t"),
]
VALUES = [
    "null",
    "true",
    "[]",
    "{}",
    "[[]]",
    "[{}]",
    '""',
    '" "',
    "-1",
    "3",
    "1e999",
    "NaN",
    '["a"]',
]
COLUMNS = [None] * 12 + [0, 1, 9, "text", "tag", "label", "NER", "_"]
JSON_VALUE = re.compile(r'"[^"]*"(?!:)|\d+|\[[^][]*\]|\{[^{}]*\}')


def damaged(text, chance):
    if isinstance(text, bytes):
        at = chance.randrange(len(text))
        return text[:at] + chance.randbytes(1) + text[at + chance.choice([1, 1, 1, 9, len(text)]) :]
    for _ in range(chance.randrange(1, 4)):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice([0, 0, 1, 1, 5, 40, len(text)])
        new = chance.choice([*SCRAPS, text[chance.randrange(len(text) + 1) :][:30]])
        if text[:1] in "[{" and chance.random() < 0.8 and (found := JSON_VALUE.search(text, start)):
            (start, end), new = found.span(), chance.choice(VALUES)
        text = text[:start] + new + text[end:]
    data = chance.choice([str.encode] * 30 + list(writers.SAVINGS.values()))(text)
    if chance.random() < 0.05:
        at = chance.randrange(len(data) + 1)
        data = data[:at] + chance.randbytes(1) + data[at + 1 :]
    return data


def test_damage_ends_in_sound_sentences_or_a_clean_error(tmp_path):
    chance = random.Random(0)
    text, annotations = writers.brat(SENTENCES)
    seeds = [annotations, "今天 下雨\n", *(write(SENTENCES) for write in writers.FORMATS.values())]
    seeds += [write(SENTENCES) for write in (*writers.BINARY.values(), writers.docbin)]
    path, read = tmp_path / "a.ann", 0
    rounds = int(os.environ.get("FUZZ_ROUNDS", 1500))
    for seed in itertools.islice(itertools.cycle(seeds), rounds):
        path.unlink(missing_ok=True)  # Some file systems flush a file that is overwritten.
        path.write_bytes(damaged(seed, chance))
        if seed is annotations:
            (tmp_path / "a.txt").write_bytes(chance.choice([text.encode(), damaged(text, chance)]))
        format = chance.choice([None] * 24 + list(formats.FORMATS))
        options = ReaderOptions(
            *(format, None, chance.choice(COLUMNS), chance.choice(COLUMNS)),
            offsets=chance.choice([None] * 24 + list(counting.NAMED)),
            depth=chance.choice([1] * 12 + [2]),
        )
        try:
            sentences, diagnostics = formats.read(path, options)
        except UserError as error:
            message = str(error)
        else:
            read, message = read + 1, " ".join([diagnostics.summary(), *diagnostics.warnings()])
            for sentence in sentences:
                edges = [0, *(at for span in sentence.spans for at in span[:2]), len(sentence.text)]
                assert edges == sorted(edges)
                assert sentence.text
                assert all(span.start < span.end and span.label for span in sentence.spans)
        assert str(tmp_path) in message
    assert 0.05 * rounds < read < 0.95 * rounds


def test_a_damaged_list_gives_phrases_or_a_clean_error(tmp_path):
    chance, path = random.Random(0), tmp_path / "list"
    seeds = [file.read_text("utf-8") for file in sorted((CASES / "lists").iterdir())]
    seeds += ["word,count\nNew York,7\n", "花/n 开/v\n云计算 5 n\n", '{"LOC": ["Oslo"], "a": 3}']
    tagsets = {"seg": [Tagset(("word",), tiles=True)], "ner": [Tagset(("LOC", "ORG"))]}
    readers = [read_word_list, lambda name: [entry[1:] for entry in read_entries(name, tagsets)]]
    for seed in itertools.islice(itertools.cycle(seeds), int(os.environ.get("FUZZ_ROUNDS", 1500))):
        path.unlink(missing_ok=True)
        path.write_bytes(damaged(seed, chance))
        try:
            entries, message = chance.choice(readers)(str(path)), str(path)
        except UserError as error:
            entries, message = [], str(error)
        assert str(path) in message
        assert all(entry[0].strip() for entry in entries)
