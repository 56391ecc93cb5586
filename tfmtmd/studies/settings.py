"""What a study compares, and on what. Each field is also a flag of `tfmtmd.compare`."""

import dataclasses
import re
from pathlib import Path

from tfmtmd import errors, fields
from tfmtmd.corpus.dataset import Dataset
from tfmtmd.errors import UserError
from tfmtmd.fields import FACTOR, NOT_NEGATIVE, POSITIVE, Rule, setting

METHODS = ("discrete", "source", "target", "all", "concat", "darep", "regularised", "lu")
BASELINE, OURS = "discrete", "regularised"

_DEFAULT_L2 = {"entities": 1.0, "targeted": 2.0, "sentiment": 0.1}
_NAMED_FILE = re.compile(r"([\w.-]+)=(.+)")
_WHOLE: Rule = (lambda value: value >= 1 and value.is_integer(), "whole numbers from 1")


@dataclasses.dataclass(frozen=True)
class StudySettings:
    task: str = setting(
        "entities",
        "What is learnt: labelled spans, a label for each text, or spans with a polarity.",
        *("entities", "sentiment", "targeted"),
    )
    dataset: str = setting(
        "", "The labelled data, as for training: tfds=BUILDER, or train=FILE,dev=FILE,test=FILE."
    )
    source_dataset: str = setting("", "For sentiment, labelled texts of the source domain.")
    pos_dataset: str = setting("", "A corpus to train a part-of-speech tagger on, for features.")
    feature_columns: str = setting(
        "", "Columns of the dataset's files to use as features, such as 2,3; the first is 1."
    )
    methods: str = setting(
        "auto", f"Any of {','.join(METHODS)}; auto is all for which there is the data."
    )
    vectors: tuple[str, ...] = setting((), "A vector file to compare, as FILE or NAME=FILE.")
    lambdas: str = setting("0.1,1,5,10,20,30,50", "The regularised method's lambdas to try.")
    shares: str = setting("1", "The shares of the labelled data to learn from, such as 0.1,0.5,1.")
    corpus_sizes: str = setting(
        "", "Numbers of words to cut the target text to, such as 50000,500000, besides all of it."
    )
    l2: float | None = setting(
        None, "The penalty on the probe's weights; by default the task's own.", rule=POSITIVE
    )

    def __post_init__(self) -> None:
        fields.check(self)
        for method in self.named_methods:
            if method not in METHODS:
                raise errors.unknown("method", method, METHODS)
        for flag in ("source_dataset", "pos_dataset", "feature_columns"):
            if getattr(self, flag) and (flag == "source_dataset") != (self.task == "sentiment"):
                raise UserError(f"--{flag} is of no use to --task={self.task}. Leave it out.")
        if not (self.lambda_grid and self.share_grid):
            raise UserError("--lambdas and --shares each need at least one number.")
        _ = self.specs, self.size_grid, self.column_numbers, self.vector_files

    @property
    def specs(self) -> dict[str, Dataset]:
        """The datasets that are named, by flag."""
        flags = filter(vars(self).get, ("dataset", "source_dataset", "pos_dataset"))
        return {flag: _spec(flag, getattr(self, flag)) for flag in flags}

    @property
    def named_methods(self) -> list[str]:
        """Empty for auto."""
        return [] if self.methods == "auto" else _items(self.methods.lower()) or [BASELINE]

    @property
    def vector_files(self) -> dict[str, Path]:
        """The user's vectors, by the name that each has in the results."""
        found: dict[str, Path] = {}
        for text in filter(None, self.vectors):
            named = None if Path(text).exists() else _NAMED_FILE.fullmatch(text)
            name, path = named.groups() if named else (Path(text).name, text)
            if name in found or name in METHODS:
                raise UserError(f"Two rows would be named {name}. Write --vectors=NAME={path}.")
            found[name] = Path(path).expanduser()
        return found

    @property
    def lambda_grid(self) -> list[float]:
        return self._numbers("lambdas", NOT_NEGATIVE)

    @property
    def share_grid(self) -> list[float]:
        return self._numbers("shares", FACTOR)

    @property
    def size_grid(self) -> list[int]:
        return list(map(int, self._numbers("corpus_sizes", _WHOLE)))

    @property
    def column_numbers(self) -> list[int]:
        return list(map(int, self._numbers("feature_columns", _WHOLE)))

    @property
    def penalty(self) -> float:
        return self.l2 or _DEFAULT_L2[self.task]

    def _numbers(self, flag: str, rule: Rule) -> list[float]:
        text = getattr(self, flag)
        try:
            numbers = sorted(set(map(float, _items(text))))
        except ValueError:
            raise UserError(f"--{flag} must be comma-separated numbers; received {text}.") from None
        if not all(map(rule[0], numbers)):
            raise UserError(f"--{flag} must be {rule[1]}; received {text}.")
        return numbers


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _spec(flag: str, text: str) -> Dataset:
    spec = Dataset.parse(text, flag, task="any", domain="any", name=f"the_{flag}")
    if spec.lr or spec.unlabelled or spec.sample < 1:
        raise UserError(
            f"--{flag}: lr, sample and unlabelled belong to training. Leave them out; --shares "
            "takes part of the labels, and --corpus names unlabelled text."
        )
    if spec.annotates:
        raise UserError(
            f"--{flag}: a study needs full labels. Leave annotates= out: a probe learns one "
            "corpus, and so only the labels that it has."
        )
    if flag != "dataset" and spec.train and not spec.split:  # It is never scored, so needs no dev.
        return dataclasses.replace(spec, split=(1, 0))
    return spec
