import bz2
import gzip
import lzma
import pickle

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tfmtmd.errors import UserError
from tfmtmd.vectors.files import read_blocks, read_vectors, write_vectors
from tfmtmd.vectors.table import Vectors

SMALL = Vectors(["the", "好", "a\xa0b"], np.float32([[0.1, -2], [3e-20, 4], [5, 1 / 3]]))
WORDS = st.text("a7.-#\0\x1c\x85\xa0\u2028\u3000好😀", min_size=1)
COUNTED = Vectors(["a", "b"], np.float32([[1, 2], [3, 4]]), np.array([9, 5]))


@pytest.fixture
def saved(tmp_path):
    def save(content, name="vectors"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def binary(entries, end=b"\n", header=None):
    rows = [word + b" " + np.array(values, "<f4").tobytes() + end for word, values in entries]
    return (header or b"%d %d\n" % (len(entries), len(entries[0][1]))) + b"".join(rows)


def entries(vectors):
    return list(zip(vectors.words, vectors.matrix.tolist(), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "a 1 2\nb 3 4\n",
        "2 2\na 1 2\nb 3 4",
        "2 2\na 1.0 2e0 \nb +3 4. \n\n \n",
        "\ufeff2 2\r\na 1 2\r\nb 3 4\r\n",
        "\n2 2\ra 1 2\rb 3 4\r",
        "a\t1\t2\n  b   3  4\n",
        "2 2\r\na 1 2\r\nb 3 4\r\n".encode("utf-16"),
        binary([(b"a", [1, 2]), (b"b", [3, 4])]),
        binary([(b"a", [1, 2]), (b"b", [3, 4])], end=b""),
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_content_tells_the_format(saved, content, pack):
    vectors = read_vectors(saved(pack(content.encode() if isinstance(content, str) else content)))
    assert entries(vectors) == [("a", [1, 2]), ("b", [3, 4])]
    assert vectors.matrix.dtype == np.float32
    assert vectors.matrix.flags.writeable
    assert vectors.counts is None


@pytest.mark.parametrize(
    "word", ["? ?", ". . .", "Windows 7", "\xa0", "\x85", "a \xa0", "\u3000", " ", "#", "nan", "\0"]
)
def test_odd_words_are_kept(saved, word):
    vectors = read_vectors(saved(f"a 1 2\n{word} 3.5 4\n"))
    assert entries(vectors) == [("a", [1, 2]), (word, [3.5, 4])]


def test_a_number_can_be_the_first_word(saved):
    assert read_vectors(saved("7 0.5 0.1\nb 1 2\n")).words == ["7", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2 3\na 1 2 3\nb 4", "line 3 has 1 value, 3 expected"),
        ("a 1 2\nb\n", "line 2 has 0 values, 2 expected"),
        ("a 1 2\nb 3 4 5\n", "line 2 has 3 values, 2 expected"),
        ("1 2\na 0.1 0.2 0.3\n", "line 2 has 3 values, 2 expected"),
        ("a 1 2\n\nb 3 x\n", "line 3: 'x' is not a number"),
        ("a 1 2\nb 3 1_0\n", "line 2: '1_0' is not a number"),
        ("1 3\na 1,0 2,0 3,0\n", "line 2: '3,0' is not a number"),
        ("a 0,5 0,1\n", "line 1: '0,1' is not a number"),
        ("a,1,2\n", "line 1 has no values"),
        ("a 1 2\nb nan 4\n", "line 2: the vector of 'b' holds NaN"),
        ("a 1 1e39\n", "line 1: the vector of 'a' holds NaN or infinity"),
        ("3 2\na 1 2\nb 3 4\n", "promises 3 entries, and the file has 2"),
        ("1 2\na 1 2\nb 3 4\n", "promises 1 entries, and the file has 2"),
        ("", "holds no vectors"),
        ("0 300\n", "holds no vectors"),
        (binary([(b"a", [1, 2]), (b"b", [np.inf, 4])]), "entry 2: the vector of 'b' holds NaN"),
        (binary([(b"a", [1, 2]), (b"b", [3, 4])])[:-3], "entry 2: the file ends inside"),
        (binary([(b"a", [1, 2])], header=b"2 2\n"), "promises 2 entries"),
        (binary([(b"a", [1, 2]), (b"b", [3, 4])], header=b"2 1\n"), "entry 2: no word starts"),
        (binary([(b"a", [1, 2]), (b"b c", [3, 4]), (b"d", [5, 6])]), "entry 3: no word starts"),
        (binary([(b"New York", [0.1, 0.2]), (b"b", [3, 4])], b""), "entry 2: no word starts"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"fastText model.*\.vec"),
        (pickle.dumps({}), "pickle.*save_word2vec_format"),
        (b"d\0\0\0\5\0\0\0", "neither text nor"),
    ],
)
def test_a_fault_is_located(saved, content, message):
    with pytest.raises(UserError, match=f"vectors.*{message}"):
        read_vectors(saved(content))


def test_the_first_of_a_duplicate_word_wins(saved, caplog):
    path = saved("a 1 2\nb 3 4\na 5 6\n")
    assert entries(read_vectors(path)) == [("a", [1, 2]), ("b", [3, 4])]
    assert "duplicate words, such as 'a': 1" in caplog.text
    assert next(read_blocks(path)).words == ["a", "b", "a"]


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_a_word_cut_inside_a_character_is_named_and_stays_apart(saved, caplog, tmp_path, end):
    words = ["你好".encode()[:4], "你好".encode()[:5], "你".encode(), "你\ufffd".encode()]
    vectors = read_vectors(saved(binary([(w, [i, 0.5]) for i, w in enumerate(words)], end)))
    assert entries(vectors)[2:] == [("你", [2, 0.5]), ("你\ufffd", [3, 0.5])]
    assert "entry 1 ('你\ufffd<e5>'), entry 2" in caplog.text
    write_vectors(vectors, tmp_path / "again")
    assert read_vectors(tmp_path / "again").words == vectors.words


@pytest.mark.parametrize("name", ["many.txt", "many.bin"])
def test_a_long_file_comes_in_blocks(tmp_path, name):
    matrix = np.random.default_rng(0).normal(size=(10_000, 50)).astype(np.float32)
    vectors = Vectors([f"词{row}" for row in range(10_000)], matrix)
    write_vectors(vectors, tmp_path / name)
    blocks = list(read_blocks(tmp_path / name))
    assert len(blocks) > 1
    assert [entry for block in blocks for entry in entries(block)] == entries(vectors)


def test_counts_are_matched_by_word(saved, caplog):
    path = saved("a 1\n? ? 2\nc 3\n")
    saved("other 3\r\n? ? 20\r\na 70\r\n", "vectors.counts")
    assert read_vectors(path).counts.tolist() == [70, 20, 3]
    assert "lacks 1 of the 3 words, such as 'c'" in caplog.text
    assert read_vectors(path, saved("a 3\n? ? 2\nc 1\n", "vocab")).counts.tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [("a 1\nb\n", "line 2"), ("a -1\n", "line 1"), ("x 1\n", "none of"), ("", "none of")],
)
def test_bad_counts_are_refused(saved, content, message):
    with pytest.raises(UserError, match=f"vocab.*{message}"):
        read_vectors(saved("a 1 2\n"), saved(content, "vocab"))


@pytest.mark.parametrize("name", ["v", "v.txt.gz", "v.vec.bz2", "v.bin", "v.bin.xz"])
def test_gensim_loads_what_is_written(tmp_path, name):
    write_vectors(SMALL, tmp_path / name)
    loaded = KeyedVectors.load_word2vec_format(str(tmp_path / name), binary=".bin" in name)
    assert entries(Vectors(loaded.index_to_key, loaded.vectors)) == entries(SMALL)


def test_gensim_loads_the_counts(tmp_path):
    write_vectors(COUNTED, tmp_path / "v", binary=True)
    loaded = KeyedVectors.load_word2vec_format(
        str(tmp_path / "v"), fvocab=str(tmp_path / "v.counts"), binary=True
    )
    assert loaded.get_vecattr("b", "count") == 5


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(data=st.data(), as_binary=st.booleans())
def test_a_round_trip_is_exact(tmp_path_factory, data, as_binary):
    words = data.draw(st.lists(WORDS, min_size=1, max_size=5, unique=True))
    values = st.floats(width=32, allow_nan=False, allow_infinity=False)
    matrix = data.draw(arrays(np.float32, (len(words), 4), elements=values))
    path = tmp_path_factory.getbasetemp() / "round_trip"
    write_vectors(Vectors(words, matrix, np.arange(len(words))), path, as_binary)
    again = read_vectors(path)
    assert (again.words, again.matrix.tobytes()) == (words, matrix.tobytes())
    assert again.counts.tolist() == list(range(len(words)))


def test_old_counts_do_not_outlive_their_vectors(tmp_path):
    write_vectors(COUNTED, tmp_path / "v")
    write_vectors(SMALL, tmp_path / "v")
    assert [path.name for path in tmp_path.iterdir()] == ["v"]


def test_an_interrupted_write_leaves_the_old_pair(tmp_path):
    class Interrupting(str):
        def encode(self):
            raise KeyboardInterrupt

    write_vectors(COUNTED, tmp_path / "v")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(KeyboardInterrupt):
        write_vectors(
            Vectors(["x", Interrupting("y")], COUNTED.matrix, COUNTED.counts), tmp_path / "v"
        )
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        *((Vectors(["a", w], COUNTED.matrix), "entry 2") for w in ["", "b c", "b\n", "\udc80"]),
        (Vectors(["a", "a"], COUNTED.matrix), "duplicate word 'a' has 2 vectors"),
        (Vectors(["a"], COUNTED.matrix), "a row of values for each word"),
        (Vectors(["a"], np.float32([[np.nan]])), "NaN"),
        (Vectors(["a", "b"], COUNTED.matrix, np.array([1])), "one count"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(tmp_path, vectors, message):
    with pytest.raises(UserError, match=message):
        write_vectors(vectors, tmp_path / "v")
    assert not list(tmp_path.iterdir())


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UserError, match=r"Cannot write .*absent"):
        write_vectors(COUNTED, tmp_path / "absent" / "v")


@pytest.mark.parametrize(
    ("name", "options", "invalid"),
    [
        ("crime-and-punishment.vec", {}, 0),
        ("euclidean_vectors.bin", {"binary": True}, 0),
        ("lee_fasttext.vec", {}, 0),
        ("pang_lee_polarity_fasttext.vec", {"unicode_errors": "surrogateescape"}, 5),
        ("test_glove.txt", {"no_header": True}, 0),
        ("word2vec_pre_kv_c", {}, 0),
    ],
)
def test_real_files_read_as_in_gensim(corpora, name, options, invalid):
    path = corpora / "vectors" / name
    ours, theirs = read_vectors(path), KeyedVectors.load_word2vec_format(str(path), **options)
    np.testing.assert_array_equal(ours.matrix, theirs.vectors)
    assert sum(a != b for a, b in zip(ours.words, theirs.index_to_key, strict=True)) == invalid
