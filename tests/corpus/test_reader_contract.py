"""What every format in `formats.READERS` must do. A new one needs a line in `FILES`."""

import contextlib
import re

import pytest

from tests.corpus import writers
from tfmtmd import UserError
from tfmtmd.corpus import formats
from tfmtmd.corpus.diagnostics import ReaderOptions
from tfmtmd.text.spans import Sentence, Span

NAMES = [
    Sentence("😀去北京", (Span(2, 4, "LOC"),)),
    Sentence("下雨了"),
    Sentence("鲁迅在上海", (Span(0, 2, "PER"), Span(3, 5, "LOC"))),
]
WORDS = [Sentence.from_words(["😀", "去", "北京"]), Sentence.from_words(["下雨", "了"])]
TEXT, ANNOTATIONS = writers.brat(NAMES)

# By format: the sentences, and the files that hold them. The first file is the one to name.
FILES = {
    "columns": (NAMES, {"data": writers.columns(NAMES)}),
    "segmented": (WORDS, {"data": "😀 去 北京\n下雨 了\n"}),
    "words": (WORDS, {"data": "😀\n去\n北京\n\n下雨\n了\n"}),
    "word_tag": (NAMES, {"data": writers.word_tag(NAMES)}),
    "json": (NAMES, {"data": writers.FORMATS["tag"](NAMES)}),
    "doccano": (NAMES, {"data": writers.FORMATS["doccano"](NAMES)}),
    "brat": (NAMES, {"data.ann": ANNOTATIONS, "data.txt": TEXT}),
    "csv": (NAMES, {"data": writers.sheet(NAMES)}),
    "text_rows": (NAMES, {"data": writers.as_csv(writers.entity_rows(NAMES))}),
    "webanno": (NAMES, {"data": writers.webanno(NAMES)}),
    "pubtator": (NAMES, {"data": writers.pubtator(NAMES)}),
    "inline": (NAMES, {"data": writers.inline(NAMES)}),
    "parquet": (NAMES, {"data": writers.parquet}),
    "spacy": (NAMES, {"data": writers.docbin}),
}
BINARY = ("parquet", "spacy")  # Their files are written when they are needed.
TEXTUAL = [name for name in formats.READERS if name not in BINARY]
# What the others are recognised as, if they are not named.
RECOGNISED_AS = {"doccano": "json", "words": None}


@pytest.fixture(params=formats.READERS)
def format(request):
    return request.param


@pytest.fixture
def write(tmp_path, format):
    def write(save=writers.as_bytes):
        _, files = FILES[format]
        for name, content in files.items():
            (tmp_path / name).write_bytes(save(content(NAMES) if callable(content) else content))
        return tmp_path / next(iter(files))

    return write


@pytest.mark.parametrize("format", TEXTUAL)
@pytest.mark.parametrize("saving", writers.SAVINGS)
def test_the_sentences_are_the_same_however_the_file_is_saved(format, write, saving):
    path = write(writers.SAVINGS[saving])
    sentences, diagnostics = formats.read(path, ReaderOptions(format))
    assert sentences == FILES[format][0]
    assert diagnostics.summary().startswith(f"{path}: {format}, utf-")
    assert {notice.name for notice in diagnostics.notices} <= {"RECOUNTED"}


@pytest.mark.parametrize("format", TEXTUAL)
def test_a_named_encoding_is_used_and_a_wrong_one_is_located(format, write):
    path = write(lambda text: text.encode("gb18030"))
    assert formats.read_file(path, format=format, encoding="gb18030") == FILES[format][0]
    with pytest.raises(UserError, match=r"data.*, line \d: not valid utf-8.*encoding="):
        formats.read_file(path, format=format)


def test_each_sentence_knows_its_line(format, write):
    lines = [sentence.line for sentence in formats.read_file(write(), format=format)]
    assert lines == sorted(set(lines) - {0})


def test_it_is_recognised_or_refused_but_never_misread(format, write):
    if name := RECOGNISED_AS.get(format, format):
        sentences, diagnostics = formats.read(write(), ReaderOptions())
        assert (sentences, diagnostics.format) == (FILES[format][0], name)
    else:
        with pytest.raises(UserError, match=f"format={format}"):
            formats.read_file(write())


@pytest.mark.parametrize("content", [b"", b"\n \n"])
def test_an_empty_file_is_refused_by_name(format, write, content):
    path = write(lambda _: content)
    with pytest.raises(UserError, match=f"{re.escape(str(path))} holds no sentences"):
        formats.read_file(path, format=format)


def test_a_missing_file_is_refused_by_name(format, write):
    (path := write()).unlink()
    with pytest.raises(UserError, match=f"{re.escape(str(path))}: No such file"):
        formats.read_file(path, format=format)


def test_half_a_file_is_refused_or_gives_less(format, write):
    path = write(lambda content: (data := writers.as_bytes(content))[: len(data) // 2])
    with contextlib.suppress(UserError):
        assert formats.read_file(path, format=format) != FILES[format][0]
