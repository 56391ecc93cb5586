"""Says of a file that no reader claims what it looks like, and how it can be read."""

import re
from typing import NamedTuple

from tfmtmd.corpus.formats.base import LabelledFile, share
from tfmtmd.errors import UserError
from tfmtmd.text.spaces import is_spaced

_ROWS = "Give each token a row with its tag, and leave a blank line after each sentence."
_TAG = r"(?:O|[BIESLUM](?:[-_]\S+)?)"


class _Guess(NamedTuple):
    """What a file looks like if more than the share `least` of its lines have the `sign`."""

    sign: str
    least: float
    what: str
    cure: str


_GUESSES = (
    _Guess(
        r"^version https://git-lfs",
        0,
        "a pointer of Git LFS, and not the data",
        "Fetch that with `git lfs pull`.",
    ),
    _Guess(
        r"(?i)^\s*<(?:!doctype html|html)",
        0,
        "a web page",
        "If it shows the data, download the raw file instead.",
    ),
    _Guess(
        r"^\s*<[?/]?\w.*>\s*$",
        0.5,
        "XML, which is not read",
        "From INCEpTION or WebAnno, export WebAnno TSV 3. Otherwise write a JSON object for each "
        'text, as {"text": "In Oslo", "spans": [[3, 7, "LOC"]]}.',
    ),
    _Guess(
        r"\[[^][]+\][({A-Z]|<(\w+)[^<>]*>.*</\1>|\[\w+[ :][^][]+\]|\{[^{}]+[:|][^{}]+\}",
        0.2,
        "text with inline markup of a kind that is not read",
        "Write each span as {{LOC:Oslo}} or <LOC>Oslo</LOC>.",
    ),
    _Guess(
        rf"^\s*{_TAG}(?:\s+{_TAG})*\s*$",
        0.25,
        "tags on lines of their own",
        f"{_ROWS} Or put a sentence's tags on its line, after a tab.",
    ),
    _Guess(
        r"^(?:[^\s/|]+[/|]){3}",
        0.5,
        "paths, or words with a mark between them",
        "Put spaces between words.",
    ),
    _Guess(r"^\S+(?:\s*\t\S+)+$", 0.5, "columns without tags", "Name theirs with tag_column=."),
    _Guess(
        r"^\S{1,6}$|^[!-~]{1,20}$",
        0.9,
        "a word on each line, so nothing is labelled",
        f"{_ROWS} If the words are a segmentation, add format=words.",
    ),
)
_RAW = (
    "Label it in a tool such as doccano, or give it as unlabelled=. If brat holds its labels, name "
    "the .ann file."
)


def refusal(file: LabelledFile) -> UserError:
    if not file.sample:
        return UserError(f"{file.name} holds no sentences.")
    heads = [line[:300] for line in file.sample[:200]]
    fitting = (g for g in _GUESSES if share(re.search(g.sign, line) for line in heads) > g.least)
    what, cure = "raw text, so nothing is labelled", _RAW
    if guess := next(fitting, None):
        what, cure = guess.what, guess.cure
    elif is_spaced("".join(heads)) or any(" " in line for line in heads):
        cure += " If the spaces between its words are what is to be learnt, add format=segmented."
    shown = "".join(f"\n  {line[:80]!r}" for line in heads[:3])
    return UserError(f"{file.name} looks like {what}. {cure} It starts:{shown}")
