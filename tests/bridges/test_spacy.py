import shutil
import subprocess
import sys

import pytest
import spacy

from tests.conftest import ROOT
from tfmtmd import Tagger, UserError

CHARS = ROOT / "tests/stored/v2_char/run"
TEXTS = ["我们去哈尔滨看上海", "", "今天 下雨了北京"]


def pipeline(language="zh", model_dir=CHARS, **config):
    nlp = spacy.blank(language)
    nlp.add_pipe("tfmtmd", config={"model_dir": str(model_dir), **config})
    return nlp


def entities(doc):
    return [(span.start_char, span.end_char, span.label_) for span in doc.ents]


def test_a_document_gets_the_taggers_spans():
    nlp, tagged = pipeline(), Tagger.load(CHARS).tag(TEXTS, "ner")
    docs = list(nlp.pipe(TEXTS, batch_size=2))
    assert list(map(entities, docs)) == [[(s.start, s.end, s.label) for s in x] for x in tagged]
    assert docs[0].spans["ner"].attrs["scores"] == pytest.approx([s.score for s in tagged[0]])
    assert "".join(word.text for word in docs[0].spans["seg"]) == TEXTS[0]
    assert entities(nlp(TEXTS[0])) == entities(docs[0]) != []
    assert nlp.pipe_labels == {"tfmtmd": ["word", "LOC"]}


def test_a_saved_pipeline_keeps_its_precision(tmp_path):
    [wanted] = Tagger.load(CHARS, precision="int8").tag(TEXTS[:1], "ner")
    (nlp := pipeline(precision="int8")).to_disk(tmp_path)
    for each in (nlp, spacy.load(tmp_path)):
        assert each(TEXTS[0]).spans["ner"].attrs["scores"] == [span.score for span in wanted]


def test_a_span_inside_a_token_is_widened_and_keeps_its_offsets():
    doc = pipeline("en", task="ner")(TEXTS[0])
    assert entities(doc) == [(0, 9, "LOC")]
    assert (3, 6) in doc.spans["ner"].attrs["offsets"]


def test_entities_that_a_document_has_are_kept():
    nlp = pipeline()
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "CITY", "pattern": "哈尔"}])
    assert entities(nlp(TEXTS[0])) == [(3, 5, "CITY"), (7, 9, "LOC")]


def test_a_saved_pipeline_brings_its_model_and_needs_no_import(tmp_path):
    (tmp_path / "own").mkdir()
    shutil.copytree(CHARS, tmp_path / "own/run")
    (tmp_path / "own/names").write_bytes("我们\tLOC\n".encode())
    nlp = pipeline(model_dir=tmp_path / "own/run", dictionary=str(tmp_path / "own/names"))
    nlp.to_disk(tmp_path / "nlp")
    shutil.rmtree(tmp_path / "own")
    code = (
        f"import spacy; doc = spacy.load({str(tmp_path / 'nlp')!r})({TEXTS[0]!a});"
        "print([(s.start_char, s.end_char, s.label_) for s in doc.ents])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == str(entities(nlp(TEXTS[0])))
    assert printed.startswith("[(0, 2, 'LOC')")


def test_mistakes_are_named():
    with pytest.raises(UserError, match="Unknown task 'nre'"):
        pipeline(task="nre")("a")
    with pytest.raises(UserError, match="Name a model"):
        spacy.blank("en").add_pipe("tfmtmd")(spacy.blank("en")("a"))
