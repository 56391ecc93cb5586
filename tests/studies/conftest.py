import itertools
import json
import random

import pytest

from tests.vectors import domains
from tfmtmd import compare
from tfmtmd.studies.probes import crf

# Names that only unlabelled text tells apart: their spelling says nothing.
NAMES = ["".join(letters) for letters in itertools.product("bdgk", "aeiou", "lmnr")]
random.Random(0).shuffle(NAMES)
GENES, CITIES = NAMES[:40], NAMES[40:]


def write_labelled(path, first, stop):
    rows = [
        f"we X O\nsaw X O\n{name} N B-{label}\n\n"
        for label, names in (("GENE", GENES), ("CITY", CITIES))
        for name in names[first:stop]
    ]
    path.write_text("".join(rows))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder with labelled files, and text of two domains."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(crf, "MIN_STEPS", 40)
    for split, part in {"train": (0, 16), "dev": (16, 24), "test": (24, 40)}.items():
        write_labelled(tmp_path / f"{split}.conll", *part)
    shared = domains.ANIMALS + domains.FRUIT
    target = domains.lines(GENES + domains.ANIMALS, CITIES + domains.FRUIT, count=1500)
    source = domains.lines(shared + domains.TOOLS[:3], shared + domains.TOOLS[3:])
    (tmp_path / "target.txt").write_text("\n".join(target))
    (tmp_path / "source.txt").write_text("\n".join(source))
    return tmp_path


FLAGS = [
    *domains.FLAGS,
    "--study_dir=study",
    "--dataset=train=train.conll,dev=dev.conll,test=test.conll",
    "--lambdas=0.1,5",
]
TEXTS = ["--corpus=target.txt", "--source_corpus=source.txt"]


@pytest.fixture
def study(here):
    """Runs a study, and returns its results."""

    def run(*flags):
        assert compare.main([*FLAGS, *flags]) == 0
        return json.loads((here / "study/results.json").read_bytes())

    return run
