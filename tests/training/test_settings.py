import pytest

from tests.conftest import ROOT
from tests.support import settings_of
from tfmtmd import UserError
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.training.prepare import open_corpus

DATASET = "--dataset=task=ner,domain=news,train=a"


def test_a_dataset_is_read_from_its_pairs():
    spec = Dataset.parse("task=ner, domain=law,train=a,b.txt,split=8:1:1,lr=3e-3,sample=.5")
    assert spec == Dataset(
        "ner", "law", "ner_law", train="a,b.txt", split=(8, 1, 1), lr=0.003, sample=0.5
    )
    assert Dataset.parse(str(spec)) == spec


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train.conll", "is not key=value"),
        ("task=ner,train=a", "domain= is missing"),
        ("task=ner,domain=news", "No data is named"),
        ("task=NER,domain=news,train=a", "lower-case"),
        ("task=ner,domain=news_tokens,train=a", "clash"),
        ("task=ner,domain=news,trian=a", "Did you mean 'train'"),
        ("task=ner,domain=news,train=a,train=b", "given twice"),
        ("task=ner,domain=news,train=a,tfds=b", "same split"),
        ("task=ner,domain=news,train=a,lr=fast", "lr must be a number"),
        ("task=ner,domain=news,train=a,lr=nan", "lr must be positive"),
        ("task=ner,domain=news,train=a,sample=3000", "sample is a share"),
        ("task=ner,domain=news,train=a,split=1", "train:dev"),
        ("task=ner,domain=news,train=a,dev=b,split=8:1:1", "Make that share 0"),
        ("task=ner,domain=news,tfds=a,encoding=gbk", "applies to files"),
        ("task=ner,domain=news,train=a,format=xls", "Unknown format"),
    ],
)
def test_a_bad_dataset_is_refused(text, message):
    with pytest.raises(UserError, match=f"--dataset={text}: .*{message}"):
        Dataset.parse(text)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--epochs=0", "--epochs must be positive"),
        ("--state_dropout=1", "below 1"),
        ("--projection=masks", "Did you mean 'mask'"),
        ("--monitor=ner_new", "Did you mean 'ner_news'"),
        ("--default_domain=law", "Unknown --default_domain"),
        ("--normalize=width,accents", "Unknown --normalize 'accents'"),
    ],
)
def test_a_bad_setting_is_refused(flag, message):
    with pytest.raises(UserError, match=message):
        settings_of(DATASET, flag)


def test_a_later_dataset_replaces_one_of_its_name_in_place():
    settings = settings_of(DATASET, "--dataset=task=seg,domain=news,train=b", DATASET + "2")
    assert [spec.train for spec in settings.dataset] == ["a2", "b"]


@pytest.mark.parametrize(
    "path",
    sorted([*ROOT.glob("configs/*.flags"), *ROOT.glob("configs/taught/*")]),
    ids=lambda p: p.name,
)
def test_each_config_parses_and_its_flags_round_trip(path, tmp_path):
    settings = settings_of(DATASET, f"--flagfile={path}")
    (tmp_path / "flags").write_text(settings.to_flags())
    assert settings_of(f"--flagfile={tmp_path}/flags") == settings != settings_of(DATASET)


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        ("train={0}", (54, 6, 0)),
        ("train={0},split=8:1:1", (48, 6, 6)),
        ("train={0},dev={0},test={0}", (60, 60, 60)),
        ("train={0},dev={0},split=3:0:1", (45, 60, 15)),
        ("tfds=sample/seg_news", (176, 22, 22)),
        ("tfds=sample/seg_news,test_tfds=sample/seg_social", (176, 22, 18)),
        ("tfds=sample/seg_news,split=1:1", (99, 99, 22)),
        ("tfds=sample/seg_news,dev={0}", (176, 60, 22)),
    ],
)
def test_the_splits_of_a_dataset(chinese, tmp_path_factory, keys, sizes):
    spec = Dataset.parse("task=seg,domain=news," + keys.format(chinese[0]))
    corpus = open_corpus(spec, data_dir=str(tmp_path_factory.getbasetemp() / "tfds"))
    assert (len(corpus.train), len(corpus.dev), len(corpus.test)) == sizes


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wiebo_ner", "Did you mean 'weibo_ner'"),
        ("weibo_ner/revized", "Did you mean 'weibo_ner/revised'"),
        ("mnist", "TFDS's own"),
        ("sighan2006", "msra_train_bio"),
    ],
)
def test_a_corpus_that_cannot_be_had_says_why(tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        _ = open_corpus(Dataset("ner", "news", tfds=name), data_dir=str(tmp_path)).train
