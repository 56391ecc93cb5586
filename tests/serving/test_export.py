import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import support
from tfmtmd import export
from tfmtmd.corpus.sentence import Sentence
from tfmtmd.serving import saved_model
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.training.corpora import Corpus
from tfmtmd.training.spec import DatasetSpec

FIELDS = ("start", "end", "label", "score")
TEXTS = ["", " ", "\ufeffa\0", *support.random_texts(40, 150)]


def export_and_move(model, folder):
    """Leaves nothing but the export, and not where it was written."""
    (folder / "run").mkdir()
    model.snapshot().save(folder / "run")
    assert export.main([f"--model_dir={folder}/run", f"--export_dir={folder}/out"]) == 0
    shutil.rmtree(folder / "run")
    return (folder / "out" / "1").rename(folder / "moved")


def serve(folder, *requests):
    command = [sys.executable, "-I", Path(__file__).with_name("recipient.py"), folder]
    return json.loads(subprocess.check_output(command, input=json.dumps(requests).encode()))


def spans_of(answer, task):
    columns = [answer[f"{task}_{field}"]["rows"] for field in FIELDS]
    rows = [list(zip(*row, strict=True)) for row in zip(*columns, strict=True)]
    counts = answer[f"{task}_count"]["rows"]
    for row, count in zip(rows, counts, strict=True):
        assert set(row[count:]) <= {(-1, -1, "", 0)}
    return [row[:count] for row, count in zip(rows, counts, strict=True)]


def assert_same(answer, tagged):
    for task in ("seg", "ner"):
        assert spans_of(answer, task) == [
            [
                (s.start, s.end, s.label, pytest.approx(s.score, abs=1e-4))
                for s in row
                if s.task == task
            ]
            for row in tagged
        ]


@pytest.fixture(scope="module")
def characters(tmp_path_factory):
    model = support.random_model(window=64, rich=True)
    return support.tagger_of(model), export_and_move(model, tmp_path_factory.mktemp("export"))


@pytest.fixture(scope="module")
def report(characters):
    requests = [(name, {"text": TEXTS}) for name in ("serving_default", "news", "social")]
    requests += [("news", {"text": texts}) for texts in ([""], [], ["ab\udce4\udcb8c", "ok"])]
    return serve(characters[1], *requests)


def test_each_signature_gives_the_spans_of_the_tagger(characters, report):
    assert report["signatures"] == ["news", "serving_default", "social"]
    for answer, domain in zip(report["answers"], (None, "news", "social"), strict=False):
        assert_same(answer, characters[0].tag(TEXTS, domain=domain))


def test_outputs_are_dense_and_have_a_column_even_without_spans(report):
    types = {"start": "int32", "end": "int32", "label": "object", "score": "float32"}
    for answer, batch in zip(report["answers"][3:5], (1, 0), strict=True):
        wanted = {f"{t}_{k}": (v, [batch, 1]) for t in ("seg", "ner") for k, v in types.items()}
        wanted |= {f"{task}_count": ("int32", [batch]) for task in ("seg", "ner")}
        assert {key: (out["dtype"], out["shape"]) for key, out in answer.items()} == wanted


def test_invalid_bytes_do_not_fail_their_batch(characters, report):
    assert_same(report["answers"][5], characters[0].tag(["ab\ufffdc", "ok"], domain="news"))


def test_only_core_ops_are_used(report):
    assert "While" in report["ops"]
    assert not [op for op in report["ops"] if "PyFunc" in op or op.startswith(("Cudnn", "Xla"))]
    assert not report["must_compile"]


def test_the_weibo_test_text_gives_the_spans_of_the_tagger(characters, corpora, tmp_path):
    spec = DatasetSpec("ner", "social", tfds="weibo_ner")
    texts = [sentence.text for sentence in Corpus(spec, str(corpora), str(tmp_path)).test]
    (answer,) = serve(characters[1], ("social", {"text": texts}))["answers"]
    assert len(texts) == 270
    assert_same(answer, characters[0].tag(texts))


def test_a_word_model_takes_raw_text_and_tokens(tmp_path):
    model = support.random_model("word", 16, "linear", ["a", "b", "ab", "-", "0", ","], rich=True)
    tokens = [["a-b", "ab", "7-a", "b"] * 6, ["b", "a-a-a", *[""] * 22], [""] * 24]
    report = serve(
        export_and_move(model, tmp_path),
        ("news", {"text": TEXTS}),
        ("news_tokens", {"tokens": tokens}),
    )
    assert report["signatures"][:2] == ["news", "news_tokens"]
    assert_same(report["answers"][0], support.tagger_of(model).tag(TEXTS, domain="news"))

    words = spans_of(report["answers"][1], "seg")
    assert [[i for span in row for i in range(*span[:2])] for row in words] == [
        [*range(24)],
        [0, 1],
        [],
    ]
    sentence = Sentence("b a-a-a", tokens=((0, 1), (2, 7)))
    (spans,) = Predictor(model.snapshot()).tag_sentences(
        [sentence], model.config.route("seg", "news")
    )
    edges = [
        (sentence.tokens[start][0], sentence.tokens[end - 1][1]) for start, end, *_ in words[1]
    ]
    assert [span[:2] for span in spans] == edges


def test_versions_count_up_and_a_failed_one_leaves_nothing(tmp_path, monkeypatch):
    support.random_model().snapshot().save(tmp_path)
    (tmp_path / "out" / "9").mkdir(parents=True)
    monkeypatch.setattr(saved_model, "make_signatures", lambda model: {})
    assert saved_model.export(tmp_path, tmp_path / "out").name == "10"

    def fail(root, path, signatures):
        Path(path).mkdir()
        raise OSError("disk full")

    monkeypatch.setattr(saved_model.tf.saved_model, "save", fail)
    with pytest.raises(OSError, match="disk full"):
        saved_model.export(tmp_path, tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"9", "10"}
