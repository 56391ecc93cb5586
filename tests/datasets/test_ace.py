"""ACE's two files, and the sentences made of them."""

import random

import pytest

from tests.ace_support import document
from tfmtmd.errors import UserError
from tfmtmd_datasets.ace2005.documents import Mention, read_document, read_sentences

SGM, APF = document("<TURN>\n[PER.NOM the {mayor} of\n[GPE.NAM Tarnby]] spoke.\n</TURN>")


def sentences(sgm, apf):
    return list(read_sentences(read_document(sgm, "a.sgm", apf, "a.apf.xml")))


def quoted(body):
    """Returns each sentence, followed by the head and the extent of each of its mentions."""
    return [
        (text, *((text[slice(*m.head)], text[slice(*m.extent)]) for m in mentions))
        for text, mentions in sentences(*document(body))
    ]


def test_offsets_count_all_but_tags_and_include_their_end():
    sgm = '<DOC>\n<DOCID> X.1 </DOCID>\n<TEXT a="\n">\nAt B&amp;Q, Zoë\nsang.</TEXT></DOC>\n'
    apf = """<source_file><document><entity TYPE="PER"><entity_mention TYPE="NAM">
        <extent><charseq START="20" END="22">Zoë</charseq></extent>
        <head><charseq START="20" END="22">Zoë</charseq></head>
        </entity_mention></entity></document></source_file>"""
    assert sentences(sgm, apf) == [("At B&Q, Zoë sang.", [Mention((8, 11), (8, 11), "PER", "NAM")])]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<SPEAKER>Anchor</SPEAKER>good day. rain", [("Anchor",), ("good day.",), ("rain",)]),
        ("[ORG.NAM B&amp;Q] &AMP; [ORG.NAM A&P]", [("B&Q & A&P", ("B&Q",) * 2, ("A&P",) * 2)]),
        ("[ORG.NOM the\n   {firm}] shut", [("the firm shut", ("firm", "the firm"))]),
        ("a[ORG.NAM  firm\n]shut", [("a firm shut", ("firm", "firm"))]),
        (
            "[ORG.NAM {Go! Air} too] flew. ok",
            [("Go! Air too flew.", ("Go! Air", "Go! Air too")), ("ok",)],
        ),
        ("so [PER.NOM {he} <B>who</B>] ran", [("so he who", ("he", "he who")), ("ran",)]),
        ('<QUOTE PREVIOUSPOST="\na < b\n"/>😀 [PER.PRO I]', [("😀 I", ("I", "I"))]),
        ("hi<POSTDATE>noon, [GPE.NAM Oslo]</POSTDATE>", [("hi",), ("Oslo", ("Oslo", "Oslo"))]),
        ("&odd[PER.NAM name]; x", [("&oddname; x", ("name", "name"))]),
    ],
)
def test_sentences_keep_every_mention_whole(body, expected):
    assert quoted(body) == expected


def test_random_documents_lose_no_word_and_move_no_mention():
    chance = random.Random(0)
    words = ["rain", "Zoë", "B&amp;Q", "dr.", "ends.", "why?", "😀"]
    gaps = [" ", "\n", "  ", "\n\n", " <TURN\n>", "</TURN>\n"]

    def phrase():
        parts = chance.choices(words, k=chance.randint(1, 3))
        written = "".join(chance.choice(gaps) * bool(n) + part for n, part in enumerate(parts))
        return written, " ".join(parts).replace("&amp;", "&")

    for _ in range(100):
        rows = [[phrase() for _ in range(3)] for _ in range(4)]
        found = quoted(" ".join(f"{a[0]} [PER.NAM {b[0]} {{{c[0]}}}]" for a, b, c in rows))
        assert " ".join(text for text, *_ in found) == " ".join(p[1] for row in rows for p in row)
        mentions = [mention for _, *mentions in found for mention in mentions]
        assert mentions == [(c[1], f"{b[1]} {c[1]}") for _, b, c in rows]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_copy_made_in_text_mode_reads_alike(mark, end):
    assert sentences(*(mark + x.replace("\n", end) for x in (SGM, APF))) == sentences(SGM, APF)


def test_offsets_may_count_carriage_returns():
    assert quoted("one\r\ntwo [PER.NAM Ana\r\nLind]") == [("one two Ana Lind", ("Ana Lind",) * 2)]


@pytest.mark.parametrize(
    ("sgm", "message"),
    [
        ("", r"a\.sgm has no </DOC>"),
        (SGM[:-20], r"a\.sgm has no </DOC>"),
        (SGM.replace("spoke", "\0" * 5), r"a\.sgm has a NUL character"),
        (SGM * 2, r"a\.sgm holds several documents"),
        (document("")[0], r"a\.sgm holds no text"),
        (
            SGM.replace("the", "a"),
            r"mention E1-1: its head is 'mayor', but the \.sgm file has 'yor",
        ),
        ("<DOC>hi</DOC>", r"mention E1-1: its head is 'mayor', but the \.sgm file has ''"),
    ],
)
def test_a_bad_text_is_refused(sgm, message):
    with pytest.raises(UserError, match=message):
        sentences(sgm, APF)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</source_file>", "", "cut short"),
        ("</head>", "", r"line \d+: not well-formed"),
        ("<document ", "<document x:y='' ", "not well-formed"),
        ("document", "article", "does not hold one <document>"),
        ("<timex2 ", "<entity_mention/><timex2 ", "outside any <entity>"),
        ("head>", "top>", "its head has no charseq"),
        ('START="', 'START="-', "its head has no charseq with START and END"),
        ('START="', 'START="9', "but the .sgm file has ''"),
        (">mayor<", ">&who;<", "the entity &who; is not expanded"),
        ('.dtd">', '.dtd" [<!ENTITY who "mayor">]>', "the entity &who; is not expanded"),
    ],
)
def test_bad_annotations_are_refused(old, new, message):
    with pytest.raises(UserError, match=rf"^a\.apf\.xml.*{message}"):
        sentences(SGM, APF.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "kept", "message"),
    [
        ('TYPE="GPE"', "", "PER", "E2-1: it or its entity has no TYPE"),
        ('TYPE="NOM"', "", "GPE", "E1-1: it or its entity has no TYPE"),
        (">mayor<", ">major<", "GPE", "E1-1: its head is 'major', but the .sgm file has 'mayor'"),
    ],
)
def test_one_faulty_mention_is_reported_and_costs_no_other(caplog, old, new, kept, message):
    [(_, mentions)] = sentences(SGM, APF.replace(old, new))
    assert [mention.label for mention in mentions] == [kept]
    assert f"a.apf.xml, mention {message}" in caplog.text.replace("X.1-", "")


def test_the_dtd_is_not_read(tmp_path):
    (dtd := tmp_path / "apf.dtd").write_text("not a DTD")
    assert sentences(SGM, APF.replace("apf.v5.1.1.dtd", dtd.as_uri())) == sentences(SGM, APF)
