import json

import pytest

from tfmtmd.corpus import formats
from tfmtmd.corpus.diagnostics import Notice, ReaderOptions
from tfmtmd.corpus.formats.columns import parse_table
from tfmtmd.corpus.formats.table import read_tagged
from tfmtmd.corpus.relabelling import Relabelling
from tfmtmd.errors import UserError
from tfmtmd.text.schemes import Scheme
from tfmtmd.text.spans import Sentence, Span, Unknown


@pytest.fixture
def read(tmp_path):
    def read(content, name="corpus", **options):
        (tmp_path / name).write_bytes(content.encode())
        return formats.read(tmp_path / name, ReaderOptions(**options))

    return read


def rows(tokens, tags, mark=" "):
    return "".join(f"{token}{mark}{tag}\n" for token, tag in zip(tokens, tags, strict=True))


WORDS = ["Oslo", "is", "not", "on", "any", "old", "map"]
TEXT, TAGS = " ".join(WORDS), ["B-LOC", "O", *"?????"]


@pytest.mark.parametrize(
    "content",
    [
        rows(WORDS, TAGS),
        rows(WORDS, TAGS, "\t"),
        rows(WORDS, TAGS, ","),
        "Wort;Klasse\n" + rows(WORDS, TAGS, ";"),
        rows(WORDS, [f"{tag} x" for tag in TAGS]),
        rows(WORDS, ["B-LOC", "O", "B-?", *["I-?"] * 4]),
        *(rows(WORDS, TAGS, mark).replace("\n", " ") for mark in "/_|"),
        json.dumps({"tokens": WORDS, "tags": TAGS}),
        json.dumps({"text": TEXT, "label": [[0, 4, "LOC"], [8, 18, "?"], [12, 26, "?"]]}),
    ],
)
def test_every_format_marks_unknown_text_even_if_most_is(read, content):
    sentences, diagnostics = read(content)
    assert [(s.text, s.spans, s.unknown) for s in sentences] == [
        (TEXT, (Span(0, 4, "LOC"),), (Unknown(8, 26),))
    ]
    assert diagnostics.notices[Notice.UNKNOWN].times == 1
    assert Notice.ILL_FORMED not in diagnostics.notices


def test_in_offsets_it_gives_way_to_known_spans(read, tmp_path):
    (tmp_path / "a.txt").write_text("Go.\nin Oslo now\n")
    ann = "T1\t? 4 15\tin Oslo now\nT2\tLOC 7 11\tOslo\n"
    (first, second), diagnostics = read(ann, "a.ann")
    assert not first.unknown
    assert (second.spans, second.unknown) == ((Span(3, 7, "LOC"),), (Unknown(0, 3), Unknown(7, 11)))
    assert list(diagnostics.notices) == [Notice.UNKNOWN]


def test_numbers_may_stand_among_it_or_for_it(read):
    names = Relabelling.parse("0:O,1:B-LOC,2:?")
    (sentence,), _ = read(rows("abcd", "10?2"), relabelling=names)
    assert (sentence.spans, sentence.unknown) == ((Span(0, 1, "LOC"),), (Unknown(2, 4),))
    with pytest.raises(UserError, match="numbers for tags"):
        read(rows("abcd", "10?2"))


@pytest.mark.parametrize(
    ("tags", "scheme", "joins", "repairs"),
    [
        ("B-X ? B-X O", "BIO", (True, False), 0),
        ("B-X ? I-X O", "BIO", (True, True), 0),
        ("B-X ? O I-X", "BIO", (True, False), 1),
        ("S-X ? B-X E-X", "BIOES", (False, False), 0),
        ("B-X ? E-X S-X", "BIOES", (True, True), 0),
        ("S ? E S", "BIOES", (False, True), 0),
        ("PER ? PER O", "IO", (True, True), 0),
        ("DT ? NN VB", "plain", (False, False), 0),
    ],
)
def test_an_edge_is_open_unless_its_tag_fixes_it(read, tags, scheme, joins, repairs):
    (sentence,), diagnostics = read(rows("甲乙丙丁", tags.split()))
    assert (diagnostics.scheme, sentence.unknown) == (scheme, (Unknown(1, 2, *joins),))
    counts = {notice: tally.times for notice, tally in diagnostics.notices.items()}
    assert counts.get(Notice.ILL_FORMED, 0) == repairs
    assert counts.get(Notice.OPEN_EDGE, 0) == sum(joins)


def test_an_open_edge_takes_the_space_beside_it(read):
    (sentence,), _ = read("Ada B-PER\nvon ?\nOslo B-LOC\n")
    assert sentence.unknown == (Unknown(3, 7, joins_before=True),)


@pytest.mark.parametrize(
    "content",
    ["Why RRQ\n? ?\n", json.dumps({"text": "Why ?", "label": [[0, 3, "R"], [4, 5, "?"]]})],
)
def test_a_part_of_speech_that_is_a_question_mark_stays_one(read, content):
    (sentence,), diagnostics = read(content)
    assert (sentence.spans[1], sentence.unknown) == (Span(4, 5, "?"), ())
    assert list(diagnostics.notices) == [Notice.QUESTION_TAG]
    assert Relabelling.parse("?:?").apply([sentence])[0].unknown == (Unknown(4, 5),)


def test_a_corpus_for_restoring_punctuation_keeps_its_question_marks(read):
    (sentence,), diagnostics = read("well\t,\nare\tO\nyou\tO\nhere\t?\n")
    assert ([span.label for span in sentence.spans], sentence.unknown) == ([",", "?"], ())
    assert list(diagnostics.notices) == [Notice.QUESTION_TAG]


def test_segmented_questions_are_not_taken_for_tags(read):
    assert read("你 好 ?\n他 来 ?\n")[1].format == "segmented"


def test_a_builder_refuses_it():
    with pytest.raises(UserError, match="line 2: '\\?' is not a BIO tag"):
        read_tagged(parse_table(["a O", "b ?"], "file"), scheme=Scheme.BIO)


@pytest.mark.parametrize(
    ("rules", "spans", "unknown"),
    [
        ("B:?", [(0, 1, "A")], [(1, 3), (3, 4)]),
        ("*:O", [], [(1, 3)]),
        ("*:?,?:O", [], [(0, 1), (3, 4)]),
        ("?:C,B:%3F", [(0, 1, "A"), (2, 3, "C"), (3, 4, "?")], []),
    ],
)
def test_rules_make_and_unmake_unknown_stretches(rules, spans, unknown):
    sentence = Sentence("a cb", (Span(0, 1, "A"), Span(3, 4, "B")), unknown=(Unknown(1, 3),))
    (after,) = Relabelling.parse(rules).apply([sentence])
    assert (list(after.spans), [stretch[:2] for stretch in after.unknown]) == (spans, unknown)
