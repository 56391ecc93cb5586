"""Small made-up corpora, and settings that train on them at once."""

import dataclasses
import io
import random

from tfmtmd.vectors import VectorSettings
from tfmtmd.vectors.spool import Spool

# Every test uses one size, since each width of a row is compiled anew.
DIM = 12
SMALL = VectorSettings(dim=DIM, epochs=3, threads=1, min_count=1, subsample=0, top_k=2)
FLAGS = [f"--dim={DIM}", "--epochs=3", "--threads=1", "--min_count=1", "--subsample=0"]

ANIMALS = ["cat", "dog", "cow", "hen", "fox", "owl"]
FRUIT = ["fig", "plum", "pear", "lime", "kiwi", "date"]
TOOLS = ["saw", "axe", "awl", "file", "vice", "rasp"]


def small(**changes):
    return dataclasses.replace(SMALL, **changes)


def lines(*topics, count=600, seed=0):
    """Returns lines that each keep to one topic."""
    draw = random.Random(seed)
    return [" ".join(draw.choices(draw.choice(topics), k=8)) for _ in range(count)]


def spool_of(*blocks, **changes):
    return Spool(blocks, small(**{"unit": "word"} | changes), io.BytesIO())
