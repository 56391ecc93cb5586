import bz2
import gzip
import json
import tracemalloc

import pytest

from tfmtmd import UserError
from tfmtmd.corpus import reviews
from tfmtmd.corpus.raw import xml_fields
from tfmtmd.io import compression, lines, records


@pytest.mark.parametrize("read", [lines.read_lines, reviews.read_file])
def test_a_bomb_is_refused_before_it_fills_memory(tmp_path, read):
    (tmp_path / "bomb").write_bytes(bz2.compress(b"\n" * (1 << 20)) * 10_000)  # 10 GiB.
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=r"unpacks to over \d+ MiB.*unpack it first"):
            read(str(tmp_path / "bomb"))
        assert tracemalloc.get_traced_memory()[1] < 2 * compression.ANY_EXPANSION_BYTES
    finally:
        tracemalloc.stop()


def test_only_a_compressed_file_has_a_greatest_size(opened, monkeypatch):
    monkeypatch.setattr(compression, "MOST_BYTES", 5)
    assert opened("Oslo B-LOC\n")[0] == [["Oslo:LOC"]]
    with pytest.raises(UserError, match="unpacks to over"):
        opened(gzip.compress(b"Oslo B-LOC\n"))


def test_a_line_is_limited(opened):
    with pytest.raises(UserError, match="line 2: 10,000,001 characters; the limit is 10,000,000"):
        opened("a O\n" + "a" * (lines.LONGEST_LINE + 1))


def test_an_array_on_one_line_is_limited_by_object(opened, monkeypatch):
    for module in (lines, records):
        monkeypatch.setattr(module, "LONGEST_LINE", 50)
    short, long = ({"text": "a" * size, "spans": []} for size in (1, 50))
    assert len(opened(json.dumps([short] * 9))[0]) == 9
    with pytest.raises(UserError, match="line 1, object 2: an object of 75 characters"):
        opened(json.dumps([short, long]))


def test_nesting_is_limited(opened):
    def nested(depth):
        return '{"text": "a", "spans": [], "meta": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    assert opened(nested(records.DEEPEST_JSON))[0] == [[]]
    for depth in (records.DEEPEST_JSON + 1, 1_000_000):
        with pytest.raises(UserError, match="line 1: JSON nested over 100 deep"):
            opened(nested(depth))


def test_a_long_run_of_carriage_returns_is_cut_in_linear_time():
    assert len(lines.split_lines("\r" * 300_000 + "a")) == 300_001


def test_xml_opens_no_other_file(tmp_path):
    (tmp_path / "a.dtd").write_text('<!ENTITY x "secret">')
    uri = (tmp_path / "a.dtd").as_uri()
    doctypes = [
        f'SYSTEM "{uri}"',
        f'[<!ENTITY x SYSTEM "{uri}">]',
        f'[<!ENTITY % x SYSTEM "{uri}"> %x;]',
        '[<!ENTITY y "yy"><!ENTITY x "&y;&y;">]',
    ]
    for doctype in doctypes:
        document = iter([f"<!DOCTYPE a {doctype}><a><b>&x;</b></a>"])
        with pytest.raises(UserError, match="is not expanded"):
            list(xml_fields.read_fields(document, "a.xml", ["a/b"]))
