"""Text is the same wherever its bytes are cut into chunks."""

import bz2
import gzip
import io
import lzma
import random
import re

import pytest

from tfmtmd import UserError
from tfmtmd.io import compression, decoding, lines, streams

# The start of a file is read in one piece, so only what follows this line arrives in small ones.
FIRST_LINE = random.Random(0).randbytes(400).hex() * 100 + "\n"


class Pipe(io.BytesIO):
    """Brings a few bytes at a time."""

    def __init__(self, data, size):
        super().__init__(data)
        self.size = size

    def read1(self, _):
        return self.read(self.size)


def decoded(data, size, encoding=None):
    tail = range(len(data) - 120, len(data), size)
    chunks = [data[: tail.start], *(data[start : start + size] for start in tail)]
    return "".join(decoding.decode(compression.unpack(iter(chunks), "a")[1], "a", encoding))


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_chunks_may_end_anywhere(size, pack, encoding):
    stored = f"{FIRST_LINE}你好\r\nb\r\r\n\ufeffc\rd\x85e\u2028f\n\ng".encode(encoding)
    assert decoded(pack(stored), size) == f"{FIRST_LINE}你好\nb\nc\nd\x85e\u2028f\n\ng"


@pytest.mark.parametrize("size", [1, 3, 120])
def test_a_wrong_encoding_is_located_in_any_chunk(size):
    first, stored = FIRST_LINE.encode(), "a\r\nb\r\r\nc\r你好\n".encode("gbk")
    assert decoded(first + stored, size, "gbk") == f"{FIRST_LINE}a\nb\nc\n你好\n"
    with pytest.raises(UserError, match=r"a, line 5: not valid utf-8.*--encoding"):
        decoded(first + stored, size)
    with pytest.raises(decoding.CutCharacterError, match="line 3: not valid utf-8"):
        decoded(first + "a\n好".encode()[:-1], size)
    with pytest.raises(UserError, match="line 3: a NUL"):
        decoded(first + b"a\nb\0", size)


def test_named_utf16_needs_no_byte_order_mark(tmp_path):
    data = "你\n好".encode("utf-16-le")
    (tmp_path / "a").write_bytes(data)
    assert lines.read_lines(tmp_path / "a", "UTF16") == ["你", "好"]
    assert "".join(decoding.decode(iter([data]), "a", "utf-16")) == "你\n好"


def streamed(pipe, encoding=None):
    head, content = streams.content(pipe, "input", lambda size: None)
    groups = streams.line_groups(content, "input", decoding.choose_encoding(head, encoding))
    return (line for group in groups for line in group)


@pytest.mark.parametrize("size", [4, 5, 7, 1000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_lines_are_whole_however_the_reads_fall(size, encoding):
    pipe = Pipe("今天\r\n\n下雨\r了\0a\r\n好".encode(encoding), size)
    found = [line.text for line in streamed(pipe, "gbk" if encoding == "gbk" else None)]
    assert found == ["今天\r\n", "\n", "下雨\r了\0a\r\n", "好"]


@pytest.mark.parametrize("bad", [b"b\xff\nc\n", b"b\xe4\xb8", b"b\rc\xff"])
def test_a_bad_byte_spoils_only_its_own_line(bad):
    first, second, *others = streamed(io.BytesIO(b"a\n" + bad))
    assert [first, *others] == [(1, "a\n", None), *[(3, "c\n", None)] * bad.count(b"\nc")]
    assert re.match(r"input, line 2: not valid utf-8.*--encoding", str(second.fault))


@pytest.mark.parametrize("filler", [b"a", b"\r"])
def test_a_line_past_the_limit_is_refused_without_being_read_to_its_end(filler):
    limit = 50_000_000
    ahead = ("中" * 10 + "b" * (limit - 10) + "\nb\n").encode()
    data = io.BytesIO(ahead + filler * (limit + 3_000_000))
    found = streamed(data)
    assert [len(next(found).text) for _ in range(2)] == [limit + 1, 2]
    with pytest.raises(UserError, match="input, line 3: over 50,000,000 characters"):
        next(found)
    assert data.tell() < len(ahead) + limit + 1_000_000
