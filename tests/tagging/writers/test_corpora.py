"""What is written as a corpus reads back the same, or is refused."""

import itertools
import random

import pytest

from tfmtmd import TaggedSpan, UserError
from tfmtmd.corpus.formats import read_file
from tfmtmd.tagging import writers
from tfmtmd.tagging.writers import Record

PIECES = [
    *"中文aB7# =\u3000\xa0\x0b\x85\u2028\u0301😀",
    *["-DOCSTART-", "# a = b", "##", "B-PER", "O", "123"],
]
LABELS = ["PER", "word", "O", "B", "job title", "地名", "a-B"]


def record(text, *places):
    return Record(1, text, [TaggedSpan("t", a, b, label, text[a:b], 1.0) for a, b, label in places])


def random_records(seed, labels, share):
    chance = random.Random(seed)
    for _ in range(chance.randint(1, 6)):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 6)))
        edges = sorted({0, len(text), *chance.choices(range(len(text)), k=5)})
        pairs = [pair for pair in itertools.pairwise(edges) if chance.random() < share]
        yield record(text, *((*pair, chance.choice(labels)) for pair in pairs))


@pytest.fixture
def read(tmp_path):
    def read(parts, format):
        (tmp_path / "corpus").write_bytes("".join(parts).encode())
        return read_file(tmp_path / "corpus", format=format)

    return read


def test_characters_in_columns_keep_the_text_and_every_span(read):
    for seed in range(200):
        records = list(random_records(seed, LABELS, 0.6))
        records[0] = records[0]._replace(confidence=0.5 if seed % 2 else None)
        sentences = read((writers.conll(r, "char") for r in records), "columns")
        assert [(s.text, list(s.spans)) for s in sentences] == [
            (r.text, [(s.start, s.end, s.label) for s in r.spans]) for r in records
        ]


def test_words_in_columns_keep_all_but_white_space(read):
    def squeezed(text, spans):
        places = [(text[: s.start], text[s.start : s.end], s.label) for s in spans]
        return "".join(text.split()), [["".join(p.split()) for p in place] for place in places]

    for seed in range(200):
        # No span of a word model starts or ends in white space.
        records = [
            r._replace(spans=[s for s in r.spans if s.text == s.text.strip()])
            for r in [record("x"), *random_records(seed, LABELS, 0.6)]
        ]
        sentences = read((writers.conll(r, "word") for r in records), "columns")
        assert [squeezed(s.text, s.spans) for s in sentences] == [
            squeezed(r.text, r.spans) for r in records if r.text.strip()
        ]


def test_a_word_model_has_a_row_for_each_of_its_units():
    written = writers.conll(record("the\tIL-2  gene", (4, 8, "GENE")), "word")
    assert written == "the\tO\nIL\tB-GENE\n-\tI-GENE\n2\tI-GENE\ngene\tO\n\n"


def test_segmented_text_keeps_every_word_that_is_not_white_space(read):
    lines = [
        ["#", "-DOCSTART-", " ", "中文"],
        [],
        ["\t", "\r"],
        ["a\xa0b", "\u3000", "a/n", "\x85"],
    ]
    records = []
    for words in lines:
        edges = itertools.pairwise(itertools.accumulate(map(len, words), initial=0))
        records.append(record("".join(words), *((*pair, "word") for pair in edges)))
    sentences = read(map(writers.segmented, records), "segmented")
    assert [(s.line, s.mentions()) for s in sentences] == [
        (1, ["#", "-DOCSTART-", "中文"]),
        (4, ["a\xa0b", "a/n"]),
    ]


@pytest.mark.parametrize(("text", "unit"), [("", "char"), ("", "word"), (" \t", "word")])
def test_a_line_without_units_has_no_rows(text, unit):
    assert writers.conll(Record(1, text, confidence=1.0), unit) == ""


@pytest.mark.parametrize("char", "\t\r\n\0\ufeff\ud800", ids=ascii)
def test_a_character_that_a_reader_would_lose_is_refused(char):
    tagged = record(f"ab{char}c", (0, 4, "word"))
    with pytest.raises(UserError, match=r"character 3, .*would not read back"):
        writers.conll(tagged, "char")
    with pytest.raises(UserError, match=r"character 3, .*would not read back"):
        writers.segmented(tagged)


@pytest.mark.parametrize("label", ["a\tb", " a", "a ", "A B"])
def test_a_label_that_a_reader_would_change_is_refused(label):
    with pytest.raises(UserError, match="cannot be a tag"):
        writers.conll(record("a", (0, 1, label)), "char")


@pytest.mark.parametrize(
    ("span", "cause"),
    [((0, 3, "word"), "character 2, ' '"), ((0, 1, "word"), "not a segm"), ((2, 3, "N"), "not a")],
)
def test_spans_that_are_not_words_are_refused_as_segmented_text(span, cause):
    with pytest.raises(UserError, match=cause):
        writers.segmented(record("a b", span))
