"""One corpus, in every format and however it is saved, has the same spans."""

import re
import tarfile
from pathlib import Path

import pytest

from tests.corpus import writers
from tfmtmd.corpus import formats
from tfmtmd.corpus.diagnostics import ReaderOptions
from tfmtmd.scoring.files import score_files
from tfmtmd.text.spans import Sentence, Span

SAMPLE = Path(__file__).parents[2] / "datasets/sample/social.txt"
# These tell how a format was read, and of nothing that was lost.
HARMLESS = {"AS_UTF16", "AS_CODE_POINTS", "RECOUNTED", "INCLUSIVE", "OPEN_ENDS", "AFFIX"}


@pytest.fixture(scope="module")
def sample():
    sentences = []
    for line in SAMPLE.read_text("utf-8").splitlines()[:60]:
        text, spans = "", []
        for name, label, word in re.findall(r"\{(.+?)\}([A-Z]+)|(\S+)", line):
            start, text = len(text), text + (word or name.replace(" ", ""))
            spans += [Span(start, len(text), label)] * bool(label)
        sentences.append(Sentence(text, tuple(spans)))
    return [*sentences, Sentence('😀"去,北京;/_|', (Span(4, 6, "LOC"),))]


def assert_same(sentences, folder, name, saving="plain"):
    path, save = folder / "data", writers.SAVINGS[saving]
    if name == "brat":
        path = folder / "data.ann"
        for file, content in zip((folder / "data.txt", path), writers.brat(sentences), strict=True):
            file.write_bytes(save(content))
    else:
        path.write_bytes(save(writers.FORMATS[name](sentences)))
    found, diagnostics = formats.read(path, ReaderOptions(**writers.CHOICES.get(name, {})))
    assert [(s.text, s.spans) for s in found] == [(s.text, s.spans) for s in sentences]
    assert {notice.name for notice in diagnostics.notices} <= HARMLESS
    if name in writers.WITH_TAGS:
        assert found == sentences


@pytest.mark.parametrize("name", [*writers.FORMATS, "brat"])
def test_the_sample_however_it_is_saved(sample, tmp_path, name):
    for saving in writers.SAVINGS:
        assert_same(sample, tmp_path, name, saving)


@pytest.mark.parametrize(
    "file",
    [
        "sighan2006/msra_test_bio",
        "uner_gsdsimp/zh_gsdsimp-ud-test.iob2",
        "jnlpba/Genia4EReval1.iob2",
    ],
)
def test_real_corpora(corpora, tmp_path, file):
    sentences = formats.read_file(corpora / file)[:100]
    savings = list(writers.SAVINGS) * 3
    for name, saving in zip([*writers.FORMATS, "brat"], savings, strict=False):
        assert_same(sentences, tmp_path, name, saving)


def test_msra_as_phrases_has_the_names_of_its_columns(corpora):
    names = {"nr": "PER", "ns": "LOC", "nt": "ORG"}
    phrases = formats.read_file(corpora / "sighan2006/testright1.txt")
    columns = {s.text: s.spans for s in formats.read_file(corpora / "sighan2006/msra_test_bio")}
    shared = [s for s in phrases if s.text in columns]
    same = [columns[s.text] == tuple((a, b, names[x]) for a, b, x in s.spans) for s in shared]
    assert len(shared) > 1000
    assert sum(same) > 0.995 * len(same)  # The two copies differ in a few labels.


def test_jnlpba_as_a_folder_of_standoff(corpora, tmp_path):
    with tarfile.open(corpora / "jnlpba/standoff.tar.gz") as archive:
        members = [m for m in archive if re.search(r"train/903\d+\.(txt|ann)", m.name)]
        archive.extractall(tmp_path, members, filter="data")
    rows = [row for ann in tmp_path.rglob("*.ann") for row in ann.read_text().splitlines()]
    mentions = [m for sentence in formats.read_file(tmp_path) for m in sentence.mentions()]
    assert len(rows) > 100
    assert sorted(mentions) == sorted(row.split("\t")[2] for row in rows)


@pytest.mark.parametrize("name", sorted(writers.FORMATS.keys() - writers.CHOICES.keys()))
def test_any_format_is_scored_against_any_other(sample, tmp_path, name):
    gold, predicted = str(tmp_path / "gold"), str(tmp_path / "predicted")
    (tmp_path / "gold").write_bytes(writers.columns(sample).encode())
    missed = [*sample[:-1], Sentence(sample[-1].text)]
    (tmp_path / "predicted").write_bytes(writers.FORMATS[name](missed).encode())
    forth, back = score_files(gold, predicted).overall, score_files(predicted, gold).overall
    assert forth.gold - 1 == forth.predicted == forth.correct == back.gold == back.correct


def test_tagged_raw_text_is_scored_against_columns(tmp_path):
    (tmp_path / "gold").write_text("Well O\n, O\nNew B-LOC\nYork I-LOC\n. O\n")
    (tmp_path / "predicted").write_text(
        '{"text": "Well, New York.", "spans": [{"task": "pos", "start": 0, "end": 4, "label": '
        '"UH"}, {"task": "ner", "start": 6, "end": 14, "label": "LOC"}]}'
    )
    assert score_files(str(tmp_path / "gold"), str(tmp_path / "predicted")).overall.f1 == 100
