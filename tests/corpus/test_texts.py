import bz2
import gzip
import io
import logging
import lzma
import re
import subprocess
import sys
import tarfile
import tracemalloc
import zipfile
from xml.sax.saxutils import escape

import pytest

from tfmtmd.corpus.raw import mediawiki, texts
from tfmtmd.corpus.raw.texts import list_files, read_text
from tfmtmd.errors import UserError

PACKERS = [gzip.compress, bz2.compress, lzma.compress]
SITE = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.3/"><siteinfo><namespaces>
<namespace key="0" /><namespace key="1">Talk</namespace><namespace key="14">分类</namespace>
</namespaces></siteinfo>"""
PUBMED = """<?xml version="1.0" ?>
<!DOCTYPE PubmedArticleSet PUBLIC "-//NLM//DTD PubMedArticle//EN" "pubmed.dtd">
<PubmedArticleSet><PubmedArticle><Article><Journal><Title>JAMA</Title></Journal>
<ArticleTitle>CO<sub>2</sub> in <i>E. coli</i>.</ArticleTitle>
<Abstract><AbstractText Label="AIM">P &lt; .05
  in &#946; cells.</AbstractText><AbstractText/><AbstractText>Done.</AbstractText></Abstract>
</Article></PubmedArticle></PubmedArticleSet>
"""


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, encoding=None):
        (tmp_path / "corpus").write_bytes(content.encode() if isinstance(content, str) else content)
        return "".join(read_text(tmp_path / "corpus", encoding))

    return save_and_read


def page(title, *revisions, extra=""):
    body = "".join(f"<revision><text>{escape(text)}</text></revision>" for text in revisions)
    return f"<page><title>{title}</title>{extra}{body}</page>\n"


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_text_is_the_same_however_it_is_stored(read, pack, encoding):
    stored = "你好\r\nb\r\r\n\ufeffc\rd\x85e\u2028f\n\ng".encode(encoding)
    assert read(pack(stored)) == "你好\nb\nc\nd\x85e\u2028f\n\ng\n"


def test_a_wrong_encoding_is_located(read):
    stored = "a\r\nb\n你好\n".encode("gbk")
    assert read(stored, "gbk") == "a\nb\n你好\n"
    with pytest.raises(UserError, match=r"corpus, line 3: not valid utf-8.*--encoding"):
        read(stored)
    with pytest.raises(UserError, match="line 2: not valid utf-8"):
        read("a\n好".encode()[:-1])
    with pytest.raises(UserError, match="line 2: a NUL"):
        read("a\nb\0")


@pytest.mark.parametrize("pack", PACKERS)
def test_damage_to_any_stream_is_an_error(read, pack):
    first, second = pack(b"one\n"), pack(b"two\n")
    assert read(first + second + bytes(8)) == "one\ntwo\n"
    with pytest.raises(UserError, match="cut short"):
        read(first + second[:-4])
    with pytest.raises(UserError, match="damaged"):
        read(first + b"??" + second[2:])


def test_archives_are_refused(read):
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a", "text")
    with tarfile.open(fileobj=tarred, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a"))
    for kind, file in {"zip": zipped, "tar": tarred}.items():
        with pytest.raises(UserError, match=f"a {kind} archive. Unpack it"):
            read(file.getvalue())


def test_a_folder_is_read_in_order(tmp_path, caplog):
    contents = {
        "b/z": b"2",
        "a": b"1",
        "c": gzip.compress(b"3\n"),
        "d": b"",
        ".e/f": b"",
        ".g": b"",
    }
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert list_files(tmp_path) == [tmp_path / name for name in ("a", "b/z", "c", "d")]
    sizes = []
    assert "".join(read_text(tmp_path, progress=sizes.append)) == "1\n2\n3\n"
    assert sum(sizes) == sum(map(len, contents.values()))
    assert f"{tmp_path / 'd'} holds no text." in caplog.messages


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(UserError, match="holds no files"):
        list_files(tmp_path)
    with pytest.raises(UserError, match=r"Cannot read .*absent: No such file"):
        list_files(tmp_path / "absent")


@pytest.mark.skipif(sys.platform == "win32", reason="no /dev/stdin")
def test_a_pipe_is_read():
    code = (
        "from tfmtmd.corpus.raw import texts; print(repr(''.join(texts.read_text('/dev/stdin'))))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], input=lzma.compress(b"a"))
    assert output.strip() == rb"'a\n'"


def test_one_long_line_takes_little_memory(tmp_path):
    (tmp_path / "line").write_bytes(gzip.compress(b"word " * 1_000_000, 1) * 8)
    tracemalloc.start()
    sizes = [len(block) for block in read_text(tmp_path / "line")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(sizes) == 40_000_001
    assert max(sizes) <= texts.BLOCK_CHARACTERS
    assert peak < 15_000_000


@pytest.mark.parametrize(
    ("markup", "prose"),
    [
        ("a {{b|c={{d}}\n|}} e", "a e"),
        ("a\n:{| class=x\n|-\n| b\n{|\n| c\n|}\nd\n|}\ne", "a\ne"),
        ("a\n{| class=x\n| b\n{{end}}\nc", "a\nc"),
        ('a<ref name="x/y" /> b<REF>{{c</ref >.<!-- <ref> --> d', "a b. d"),
        ("[[a]]s [[b (c)|b]] [[:Category:D|d]] [[wikt:e|e]] [[Up: F]]", "as b d e Up: F"),
        (
            "a[[File:b.png|thumb|[[c|d]] [http://e f]]][[Category:G]][[zh-yue:H]][[Bild:i.JPG|j]]",
            "a",
        ),
        ("[http://a.example b c] d [http://e.example] http://f.example", "b c d"),
        ("== '''a''' ==\n*# ''b''\n----\n__TOC__", "a\nb"),
        ("a&nbsp;b &amp; &#x597D; &c; AT&T", "a b & 好 &c; AT&T"),
        ('H<sub>2</sub>O<br/><span lang="x">y</span> 1 < 2 > 0', "H2O y 1 < 2 > 0"),
        ("<nowiki>{{a}} [[b]]</nowiki> <math>{{</math> c", "{{a}} [[b]] c"),
        ("-{zh-cn:软件;zh-tw:軟體}-和-{书}-", "软件和书"),
        ("a ({{b}}; {{c}}) d", "a d"),
        ("a {{b <ref>c [[d", "a b c d"),
    ],
)
def test_markup_is_removed(markup, prose):
    assert mediawiki.to_prose(markup) == prose + "\n"


@pytest.mark.parametrize("opening", ["{{", "[[", "<ref>", "<!--", "[//", "<b ", "-{", "=", "{|\n"])
def test_markup_that_is_never_closed_loses_no_prose(opening):
    assert mediawiki.to_prose(opening * 20_000 + "\nend").endswith("end\n")


def test_only_articles_are_read(read, caplog):
    caplog.set_level(logging.INFO)
    pages = [
        page("A", "old", "new[[分类:B]]"),
        page("Talk:A", "talk"),
        page("B", "#redirect [[A]]"),
        page("C", "#重定向 [[A]]", extra="<ns>0</ns><redirect />"),
        page("Draft:D", "draft", extra="<ns>118</ns>"),
        page("2001: A Film", "film"),
    ]
    assert read(SITE + "".join(pages) + "</mediawiki>") == "new\nfilm\n"
    assert "2 articles, left out 4" in caplog.text


def test_a_dump_may_be_cut_anywhere(read, caplog):
    start, last = (SITE + page("A", "one")).encode(), page("B", "二 & three").encode()
    for size in range(len(last) + 1):
        caplog.clear()
        assert "one\n二 & three\n".startswith(read(start + last[:size]).removesuffix("\n"))
        assert "cut short" in caplog.text
    assert read(start + last[: last.index(b"ee")]) == "one\n二 & thr\n"


def test_pubmed_gives_titles_and_abstracts(read):
    assert read(PUBMED) == "CO2 in E. coli.\nP < .05 in β cells.\nDone.\n"
    declared = PUBMED.replace(" ?>", ' encoding="ISO-8859-1"?>').replace("Done", "Café")
    assert read(declared.encode("latin-1")).endswith("Café.\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PUBMED[:-30], "line 7: the XML is cut short"),
        (PUBMED.replace("</i>", ""), "line 4: not well-formed"),
        (PUBMED * 2, "line 8: not well-formed.*folder"),
        (PUBMED.replace("&lt;", "&less;"), "line 5: the entity &less;"),
        (PUBMED.replace('dtd">', 'dtd" [<!ENTITY a "b">]>'), "line 2: the entity &a;"),
        ('<?xml version="1.0"?>\n<!-- c --><set>a</set>', "starts with <set>"),
        ("<!doctype html><html>a", "starts with <html>"),
        ('<DOC id="1">\n<P>a</P>\n</DOC>', "starts with <DOC>"),
        ("<set>\n<item>a</item></set>", "starts with <set>"),
    ],
)
def test_other_or_faulty_xml_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize("text", ["<unk> <unk> a\n", "<s> <unk> a </s>\n", "<3 you\n", "BZh\n", ""])
def test_text_is_not_taken_for_something_else(read, text):
    assert read(text) == text


def test_the_real_dump_leaves_no_markup(corpora):
    text = "".join(read_text(corpora / "text" / "enwiki-dump-sample.xml.bz2"))
    assert text.startswith("Anarchism is a political philosophy that advocates self-governed")
    assert len(text) > 2_500_000
    assert not re.search(r"\{\{|\[\[|</?ref|&[a-z]+;|thumb\||#REDIRECT|Category:|'''", text)


def test_the_real_abstracts_are_all_read(corpora):
    text = "".join(read_text(corpora / "text" / "pubmed-sample.xml.gz"))
    assert text.startswith("CSF biomarkers and incipient Alzheimer disease")
    assert text.count("\n") == 91 + 141
