"""The tweets and the reviews on tiny files, read as training reads them."""

import zipfile

import pytest
import tensorflow_datasets as tfds

from tests.datasets.support import packed
from tfmtmd.errors import UserError
from tfmtmd.text.spans import Sentence, Span
from tfmtmd.training.prepare.builders import BuiltCorpus

SPLITS = ("train", "dev", "test")
TANG = {"imdb": "imdb/imdb.{}.txt.ss", "yelp": "yelp/yelp-2014-seg-20-20.{}.ss"}
ACL = {
    f"aclImdb/{split}/{folder}/{number}_{rating}.txt": f"{folder} {number}<br />a\x85b"
    for split in ("train", "test")
    for folder, rating in (("pos", 10), ("neg", 4), ("unsup", 0))
    for number in (2, 10)
}


@pytest.fixture
def built(manual, tmp_path):
    return lambda name: BuiltCorpus(name, str(manual), str(tmp_path / "data"))


def put_tweets(put, language, *rows):
    """Writes nine tweets of rows that are each a token and a tag's prefix."""
    lines = (
        f"{token}\t{tag}-PERSON\t0110\tNONE\t011\tSENT:weak\t_\tnegative\tNNP \t{tag}-negative\n"
        if tag
        else f"{token}\tO\t1\tURL\t1\t_\tSENT:strong\t_\tVB \tO\n"
        for token, tag in rows
    )
    names = (f"mitchell2013/{language}/{split}.1.coll" for split in ("train", "test"))
    put(("".join(lines) + "\n") * 9, *names)


def whole(text, label):
    return Sentence(text, (Span(0, len(text), label),))


@pytest.mark.parametrize(("config", "label"), [("en", "negative"), ("en_ner", "PERSON")])
def test_tweets_have_their_columns_but_no_gold_one(put, built, config, label):
    put_tweets(put, "en", ("#Zoë".encode().decode("latin-1"), "B"), ("\xe2\x80\x85é", ""))
    corpus = built(f"mitchell2013/{config}")
    assert not corpus.labels_texts
    assert {s: len(corpus.read(s)) for s in corpus.splits} == {"train": 8, "dev": 1, "test": 9}
    tweet = Sentence("#Zoë \xe2\x80\x85é", (Span(0, 4, label),), ((0, 4), (5, 9)))
    assert corpus.read("dev") == [tweet]
    assert corpus.read_columns("dev") == {
        "cluster": [["0110", "1"]],
        "coarse_cluster": [["011", "1"]],
        "form": [["NONE", "URL"]],
        "lexicon": [["SENT:weak", "_"]],
        "pos": [["NNP", "VB"]],
        "second_lexicon": [["_", "SENT:strong"]],
    }


def test_spanish_escapes_are_read_and_no_target_has_white_space_at_its_edge(put, examples):
    targets = [(r"\nJos\xe9\xa0", "B"), (r"\r\n", "B"), ("Ana", "I"), (r"\n", "I")]
    put_tweets(put, "es", *targets, (r"\ud83d\ude00\ud83d", ""), (r"\o/", ""))
    (example,) = examples("mitchell2013/es")["dev"]
    assert example["text"] == "José Ana 😀\ufffd \\o/"
    assert example["spans"] == {"start": [0, 5], "end": [4, 8], "label": ["negative"] * 2}
    assert example["columns"]["pos"] == ["NNP", "NNP", "VB", "VB"]


def test_tweets_need_ten_columns(put, built):
    put("Ana\tB-PERSON\n", "mitchell2013/es/train.1.coll", "mitchell2013/es/test.1.coll")
    with pytest.raises(UserError, match=r"has 2 column\(s\), not 10"):
        built("mitchell2013/es")


@pytest.mark.parametrize("is_packed", [True, False])
def test_imdb_is_in_the_order_of_its_numbers_and_the_labels_take_turns(put, examples, is_packed):
    for name, content in ({"aclImdb_v1.tar.gz": packed(ACL)} if is_packed else ACL).items():
        put(content, f"imdb/{name}")
    splits = examples("imdb")
    assert splits["train"] + splits["dev"] == splits["test"]
    assert splits["test"] == [
        {"text": f"{label[:3]} {number}\na\x85b", "label": label, "rating": rating}
        for number in (2, 10)
        for label, rating in (("positive", 10), ("negative", 4))
    ]


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (packed(ACL)[:-6], "is damaged"),
        (packed({k: v for k, v in ACL.items() if "test/neg" not in k}), "no reviews in test/neg"),
    ],
    ids=["cut", "incomplete"],
)
def test_a_bad_imdb_archive_is_refused(put, examples, archive, message):
    put(archive, "imdb/aclImdb_v1.tar.gz")
    with pytest.raises(UserError, match=message):
        examples("imdb")


@pytest.mark.parametrize(("name", "label"), [("imdb", "negative"), ("yelp", "positive")])
def test_ss_files_are_read_on_their_corpus_scale(put, built, name, label):
    middle = 5 if name == "imdb" else 3
    for split in SPLITS:
        rows = f"u\t\tp\t\t4\t\t{split} . <sssss> né .\nu\t\tq\t\t{middle}\t\tso so\n"
        put(rows, TANG[name].format(split))
    corpus = built(f"{name}/tang2015")
    assert corpus.labels_texts
    assert corpus.read_columns("train") == {}
    for split in SPLITS:
        assert corpus.read(split) == [whole(f"{split} .\nné .", label)]


def test_yelp_reads_a_zipped_csv_and_tfds_decodes_the_same(manual, built, monkeypatch):
    rows = "".join(f'{n},{1 + n % 2 * 4},"Row,\n{n}"\n{n},3,Fair\n' for n in range(10))
    with zipfile.ZipFile(manual / "yelp.csv.zip", "w") as zipped:
        zipped.writestr("yelp.csv", f"id,stars,text\n{rows}")
        zipped.writestr("__MACOSX/._yelp.csv", "litter")
    corpus = built("yelp")
    expected = [whole(f"Row,\n{n}", ("negative", "positive")[n % 2]) for n in range(10)]
    assert list(map(corpus.read, SPLITS)) == [expected[:8], expected[8:9], expected[9:]]
    # The records of a shuffled dataset are left to TFDS to decode.
    monkeypatch.setattr(tfds.core.DatasetInfo, "disable_shuffling", False)
    assert corpus.read("train") == expected[:8]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\na,good\n", "holds no ratings"),
        ("text,stars\na,3\n", "no rating is up to 2 or from 4"),
        ("text,stars\na,8\n", "line 2: 8 is not a rating from 1 to 5"),
        ("text,stars\na,5\n", "too short to split"),
    ],
)
def test_a_bad_yelp_file_is_refused(put, built, content, message):
    put(content, "yelp/yelp.csv")
    with pytest.raises(UserError, match=message):
        built("yelp")


def test_missing_ss_files_come_with_their_address(built):
    with pytest.raises(UserError, match=r"(?s)needs imdb\.train\.txt\.ss.*dataset\.7z"):
        built("imdb/tang2015")
