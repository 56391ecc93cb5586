"""Each builder passes TFDS's own test case, and `tfds build` works in its folder."""

import subprocess
import sys
from pathlib import Path

import tensorflow_datasets as tfds

import tfmtmd_datasets
from tests.ace_support import document
from tests.conftest import ROOT
from tests.datasets.support import packed

SPLITS = ("train", "dev", "test")
ONE_EACH = dict.fromkeys(SPLITS, 1)
HELD_OUT = {"train": 9, "dev": 1, "test": 1}
TENTHS = {"train": 8, "dev": 1, "test": 1}


def ten(template):
    return "".join(template.replace("#", letter) for letter in "abcdefghij")


def by_split(name, template):
    return {name.format(split): template.replace("@", split) for split in SPLITS}


def ace():
    for number in range(10):
        texts = document(f"[PER.NAM Ana] is {number}.", f"bn.{number}")
        for suffix, text in zip(("sgm", "apf.xml"), texts, strict=True):
            yield f"ace_2005_td_v7/data/English/bn/timex2norm/bn.{number}.{suffix}", text


TWEET = "#\tB-PERSON\t0\tNONE\t0\t_\t_\tneutral\tNNP\tB-neutral\n\n"
ARTICLE = "<article><bibliomisc>MEDLINE:{0}</bibliomisc><sentence>Zo {0}</sentence></article>"
REVIEWS = {
    f"aclImdb/{split}/{folder}/{number}_{rating}.txt": f"{split} {folder} {number}"
    for split in ("train", "test")
    for folder, rating in (("pos", 9), ("neg", 1))
    for number in range(5)
}
# By builder: a config, its files, and the sizes of its splits.
CORPORA = {
    "ace2005": ("bn", dict(ace()), TENTHS),
    "genia": (
        "five",
        {"GENIAcorpus3.02.xml": f"<set>{''.join(map(ARTICLE.format, range(20)))}</set>"},
        {"train": 17, "dev": 1, "test": 2},
    ),
    "imdb": ("maas2011", {"aclImdb_v1.tar.gz": packed(REVIEWS)}, HELD_OUT | {"test": 10}),
    "jnlpba": (
        "original",
        {
            "Genia4ERtask2.iob2": "".join(f"###MEDLINE:{n}\n\nZo{n}\tB-DNA\n\n" for n in range(10)),
            "Genia4EReval2.iob2": "###MEDLINE:99\n\nQ\tB-DNA\n",
        },
        HELD_OUT,
    ),
    "mitchell2013": (
        "en",
        {"en/train.1.coll": ten(TWEET), "en/test.1.coll": TWEET.replace("#", "z")},
        HELD_OUT,
    ),
    "peoples_daily": (None, {"199801.txt": ten("#/n  完/v\n")}, {"train": 9, "dev": 1}),
    "sample": ("ner_news", {}, None),
    "sighan2005": (
        "pku",
        {"pku_training.utf8": ten("山路 #\n"), "pku_test_gold.utf8": "雨 停\n"},
        HELD_OUT,
    ),
    "sighan2006": (None, {"msra_train_bio": ten("#\tO\n\n"), "msra_test_bio": "晴\tO\n"}, HELD_OUT),
    "uner_gsdsimp": (
        "ner",
        by_split("zh_gsdsimp-ud-{}.iob2", "# text = @\n1\t@\tB-PER\t-\t-\n"),
        ONE_EACH,
    ),
    "weibo_ner": (
        "original",
        {f"weiboNER.conll.{s}": f"{c}\tB-PER.NAM\n" for s, c in zip(SPLITS, "甲乙丙", strict=True)},
        ONE_EACH,
    ),
    "weibo_seg": ("treebank", by_split("{}.conll", "1\t@\t_\tN\tN\t_\t0\t_\t_\t_\n"), ONE_EACH),
    "yelp": ("csv", {"yelp.csv": "stars,text\n" + ten("5,#\n")}, TENTHS),
}


def case_for(name):
    config, files, sizes = CORPORA[name]
    if sizes is None:
        lines = (ROOT / "datasets/sample/news.txt").read_bytes().count(b"\n")
        sizes = {"train": lines - lines // 10 * 2, "dev": lines // 10, "test": lines // 10}

    class Case(tfds.testing.DatasetBuilderTestCase):
        DATASET_CLASS = tfds.builder_cls(name)
        BUILDER_CONFIG_NAMES_TO_TEST = config and [config]
        EXAMPLE_DIR = ROOT / "datasets" / name
        SPLITS = sizes

        def setUp(self):
            super().setUp()
            for path, content in files.items():
                file = Path(self.tmp_dir, "downloads/manual", name, path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.encode() if isinstance(content, str) else content)

    return Case


globals().update({f"Test_{name}": case_for(name) for name in tfmtmd_datasets.NAMES})


def test_tfds_builds_in_a_builders_folder(tmp_path):
    """The `tfds` script itself imports Apache Beam, so this runs its `build` directly."""
    code = (
        "import simple_parsing; from tensorflow_datasets.scripts.cli import build;"
        "simple_parsing.parse(build.Args).execute()"
    )
    command = [sys.executable, "-I", "-c", code, f"--data_dir={tmp_path}", "--config=ner_news"]
    done = subprocess.run(command, cwd=ROOT / "datasets/sample", capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert tfds.builder("sample/ner_news", data_dir=tmp_path).info.splits.keys() == set(SPLITS)
