import dataclasses
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager

from tfmtmd.errors import UserError
from tfmtmd.io import fonts, tables
from tfmtmd.vectors.report import TransferReport
from tfmtmd.vectors.table import Vectors

pytestmark = pytest.mark.filterwarnings("error")

SIZE = 300


def domains(moved="cell"):
    """A source and a rotation of it, in which one frequent word and one rare word have moved."""
    random = np.random.default_rng(0)
    words = [moved, *(f"w{row}" for row in range(1, SIZE))]
    matrix = random.normal(size=(SIZE, 16)).astype(np.float32)
    matrix[0] = matrix[1] + 0.01
    turned = matrix @ np.linalg.qr(random.normal(size=(16, 16)))[0].astype(np.float32)
    turned[0], turned[-1] = turned[2] + 0.01, -turned[-1]
    counts = np.append(np.arange(1000, 1000 - SIZE + 1, -1), 3)
    source = Vectors(words[::-1], matrix[::-1], counts[::-1] * 2)
    return Vectors(words, turned, counts), source, np.linspace(0, 1, SIZE)


def test_rotation_and_rare_words_are_not_movement():
    report = TransferReport(*domains())
    first, second, *_ = report.furthest
    assert first.word == "cell"
    assert (first.source_neighbours[0], first.target_neighbours[0]) == ("w1", "w2")
    assert first.distance > 0.5
    assert second.distance < 0.01


def test_the_text_ranks_the_words_that_were_pulled():
    report = TransferReport(*domains())
    assert report.most_pulled[0] == ("w299", 1, 3, 6)
    assert report.least_pulled[0].word == "w1"
    for part in ("They share 300", "299 were pulled", "Pulled least", "source: w1 ", "target: w2 "):
        assert part in report.text()


def test_words_copied_from_the_source_are_not_shared():
    target, source, weights = domains()
    target.counts[-10:] = 0
    assert "has 290 words and the source 300. They share 290" in (
        TransferReport(target, source, weights).text()
    )


def test_a_source_needs_no_counts_nor_the_same_dimension():
    target, source, weights = domains()
    source = Vectors(source.words, np.pad(source.matrix, [(0, 0), (0, 4)]))
    report = TransferReport(target, source, weights)
    assert report.furthest[0].word == "cell"
    assert "in source" not in report.text()


@pytest.mark.parametrize(
    ("words", "remark"), [(["x", "y"], "share none"), (["x", "w299"], "may be noise")]
)
def test_little_in_common_is_said(tmp_path, words, remark):
    report = TransferReport(domains()[0], Vectors(words, np.zeros((2, 16))), np.zeros(SIZE))
    assert remark in report.text()
    report.plot(tmp_path / "plot.svg")


def test_bad_arguments_are_named(tmp_path):
    target, source, weights = domains()
    with pytest.raises(UserError, match="no counts"):
        TransferReport(dataclasses.replace(target, counts=None), source, weights)
    with pytest.raises(UserError, match="one for each"):
        TransferReport(target, source, weights[1:])
    with pytest.raises(UserError, match=r"\.png or \.svg"):
        TransferReport(target, source, weights).plot(tmp_path / "plot.gif")


def test_columns_line_up_in_any_script():
    rows = [["你好", "1"], ["e\u0301", "22"], ["\x85", "3"]]
    assert tables.table("T", rows, "<>") == "T\n你好   1\ne\u0301     22\n\\x85   3"


@pytest.fixture
def no_chinese_font(monkeypatch):
    names = ["Last Resort High-Efficiency", "STIXGeneral", "DejaVu Sans Light", "DejaVu Sans"]
    monkeypatch.setattr(font_manager, "get_font_names", lambda: names)


@pytest.mark.usefixtures("no_chinese_font")
def test_fonts_are_chosen_by_their_glyphs():
    assert fonts.choose("a") == (["DejaVu Sans"], set())
    assert fonts.choose("a\u210a好") == (["DejaVu Sans", "STIXGeneral"], {"好"})


@pytest.mark.usefixtures("no_chinese_font")
def test_a_png_without_a_font_says_so_once(tmp_path, caplog):
    TransferReport(*domains("细胞")).plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert ["no installed font" in message for message in caplog.messages] == [True]


@pytest.mark.usefixtures("no_chinese_font")
def test_an_svg_keeps_words_as_they_are(tmp_path, caplog):
    before = matplotlib.rcParams["font.family"]
    TransferReport(*domains("$细胞^$")).plot(tmp_path / "plot.svg")
    assert ">$细胞^$</text>" in (tmp_path / "plot.svg").read_text("utf-8")
    assert not caplog.messages
    assert matplotlib.rcParams["font.family"] == before


def test_matplotlib_waits_for_a_plot():
    code = "import sys, tfmtmd.vectors.report; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
