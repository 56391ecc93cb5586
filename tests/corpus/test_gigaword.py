"""On invented stories: Gigaword itself is licensed."""

import gzip
import logging

import pytest

from tfmtmd.corpus.raw import gigaword
from tfmtmd.corpus.raw.texts import read_text
from tfmtmd.errors import UserError

SGML = """<DOC id="XYZ_ENG_20400101.0001" type="story" >
<HEADLINE>
Ferry returns
to Ulvik
</HEADLINE>
<DATELINE>
ULVIK, Jan 1
</DATELINE>
<TEXT>
<P>
Marsh &AMP; Daughters mended the
hull for &lt;P&gt; & R&D.
</P>
<P>
Fares stay < 5 <crowns>, said Zoë.
</P>
</TEXT>
</DOC>
<DOC id="XYZ_ENG_20400101.0002" type="advis" >
<TEXT>
Editors: a picture follows.
</TEXT>
</DOC>
<DOC type=story id=XYZ_ENG_20400101.0003><TEXT>No
paragraphs.</TEXT></DOC>
"""
PROSE = """Ferry returns to Ulvik
Marsh & Daughters mended the hull for <P> & R&D.
Fares stay < 5 <crowns>, said Zoë.
No paragraphs.
"""


@pytest.mark.parametrize("text", [SGML, "\ufeff\n" + SGML.replace("\n", "\r\n").rstrip()])
def test_stories_are_read_and_other_documents_counted(tmp_path, caplog, text):
    caplog.set_level(logging.INFO)
    (tmp_path / "month").write_bytes(gzip.compress(text.encode()))
    assert "".join(read_text(tmp_path / "month")) == PROSE
    assert "read 2 stories; other documents left out: 1 advis" in caplog.text


def test_blocks_may_end_anywhere_and_are_read_only_as_needed():
    blocks = iter(SGML)
    stories = gigaword.read_stories(blocks, "month")
    assert next(stories) == "Ferry returns to Ulvik\n"
    assert "".join(blocks) == SGML.partition("</DOC>")[2]
    assert "".join(gigaword.read_stories(iter(SGML), "month")) == PROSE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SGML[:-20], "line 24: .*cut short"),
        (SGML.replace("</DOC>", "", 1), "line 1: this document has no </DOC>"),
        (SGML.replace(' type="advis"', ""), "line 19: a Gigaword document must start"),
        (SGML + "stray words", "line 26: a Gigaword document must start"),
    ],
)
def test_a_damaged_file_is_refused(text, message):
    with pytest.raises(UserError, match=f"month, {message}"):
        list(gigaword.read_stories(iter([text]), "month"))
