import json

import pytest

from tests import support
from tfmtmd import UserError, evaluate
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.corpus.splits import SPLITS
from tfmtmd.studies.settings import StudySettings
from tfmtmd.text.spans import labels_of
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.settings import Settings


@pytest.fixture
def corpus_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def corpus_of(rules, tested=True, labels_texts=False, **contents):
        for split, content in contents.items():
            (tmp_path / split).write_bytes(content.encode())
        files = {split: split for split in contents}
        spec = Dataset("t", "d", relabel=rules, **files)
        return open_corpus(spec, tested=tested, labels_texts=labels_texts)

    return corpus_of


def labels(corpus):
    return [labels_of(getattr(corpus, split)) for split in SPLITS]


def test_the_rules_are_stored_only_where_they_are_given():
    plain = "task=t,domain=d,name=t_d,train=a,sample=1.0"
    assert str(Dataset.parse(plain)) == plain
    spec = Dataset.parse("task=t,relabel=G#a:人,PER.NAM:PER,%3D:O,domain=d,train=a")
    assert spec.relabelling.rename("=") is None
    settings = support.settings_for(spec)
    assert Settings.from_json(json.loads(json.dumps(settings.to_json()))) == settings
    assert StudySettings(dataset="train=a,relabel=A:B").specs["dataset"].relabel == "A:B"
    with pytest.raises(UserError, match=r"--dataset=.*'A' is not OLD:NEW"):
        Dataset.parse(f"{plain},relabel=A")


def test_every_split_is_relabelled_and_counted(corpus_of, caplog):
    caplog.set_level("INFO")
    both = "a B-per\nb B-X\n"
    corpus = corpus_of("per:PER,X:O,Y:PER", train=both, dev=both, test="a B-Y\nb O\n")
    assert labels(corpus) == [{"PER"}] * 3
    assert "t_d: train is relabelled: 1 X dropped, 1 per to PER." in caplog.text
    assert "test has no span for 2 of 3 rules: per, X." in caplog.text


def test_a_builder_is_relabelled(tmp_path_factory):
    spec = Dataset("ner", "d", tfds="sample/ner_news", relabel="PER:name,*:O")
    corpus = open_corpus(spec, data_dir=str(tmp_path_factory.getbasetemp() / "tfds"))
    assert labels(corpus) == [{"name"}] * 3
    assert corpus.origin("dev") == "sample/ner_news [dev]"
    assert next(corpus.readings()).startswith("sample/ner_news: TFDS builder 1.")


def test_a_label_that_no_split_has_is_refused_once_all_are_read(corpus_of):
    files = {"train": "a B-PER\nb O\n\nc O\n", "test": "a B-LOC\nb O\n"}
    with pytest.raises(UserError, match=r"rule per:X .* Did you mean 'PER'\? .*: LOC, PER\."):
        labels(corpus_of("per:X", **files))
    assert labels(corpus_of("LOC:X", tested=False, **files)) == [{"PER"}, set(), set()]


def test_breaking_a_tiling_is_warned_of(corpus_of, caplog):
    assert corpus_of("X:O", train="a B-X\nb O\n").train[0].spans == ()
    assert "covered" not in caplog.text
    assert corpus_of(".:O", train="It\tPRP\nis\tVBZ\n.\t.\n").train[0].mentions() == ["It", "is"]
    assert "leaves text without one in 1 of 1 sentences" in caplog.text
    assert labels_of(corpus_of("word:W", train="今天 下雨\n").train) == {"W"}
    assert "no segmentation any more" in caplog.text


def test_a_text_is_dropped_with_its_label(corpus_of):
    reviews = "text,label\ngood,positive\nbad,negative\n"
    corpus = corpus_of("negative:O", labels_texts=True, test=reviews)
    assert [sentence.text for sentence in corpus.test] == ["good"]
    assert list(corpus.readings()) == ["test is relabelled: 1 negative dropped."]
    assert not list(corpus.warnings())


def test_numbers_are_named_as_tags_before_labels_are_mapped(corpus_of):
    record = json.dumps({"tokens": ["Ole", "Bull", "in", "Oslo"], "ner_tags": [1, 2, 0, 3]})
    names = "0:O,1:B-PER,2:I-PER,3:B-LOC,4:I-LOC"
    assert corpus_of(names, test=record).test[0].mentions() == ["Ole Bull", "Oslo"]
    corpus = corpus_of(f"{names},LOC:O", test=record)
    assert (labels_of(corpus.test), list(corpus.warnings())) == ({"PER"}, [])
    assert "BIO tags as numbers in column 2" in next(corpus.readings())
    with pytest.raises(UserError, match="line 1: the tag 2 has no name"):
        _ = corpus_of("0:O,1:B-PER", test=record).test


def test_evaluate_scores_the_new_labels(trained, chinese, tmp_path, capsys):
    renamed = tmp_path / "renamed"
    renamed.write_bytes(chinese[1].read_bytes().replace(b"LOC", b"place"))
    dataset = f"--dataset=task=ner,domain=social,test={renamed},relabel=place:LOC"
    assert evaluate.main([f"--model_dir={trained}", dataset, "--json"]) == 0
    stored = json.loads((trained / "metrics.json").read_text())["datasets"]["ner_social"]
    scores = json.loads(capsys.readouterr().out)["datasets"]["ner_social"]
    assert scores["test"]["labels"] == stored["test"]["labels"]
