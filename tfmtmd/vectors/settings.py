"""Everything that decides how vectors are trained. Each field is also a flag of `tfmtmd.embed`."""

import dataclasses

from tfmtmd import errors, fields
from tfmtmd.fields import FACTOR, NOT_NEGATIVE, POSITIVE, RATE, SEED, between, setting
from tfmtmd.text.rules import FOLDS, TextRules, parse_folds
from tfmtmd.text.spaces import is_spaced

DEFAULT_DIM = 100
MAX_DIM = 4096


@dataclasses.dataclass(frozen=True)
class VectorSettings:
    """The defaults are word2vec's. "auto" and None are resolved from the data and the machine."""

    unit: str = setting(
        "auto",
        "What gets a vector; auto is word where words are space-separated, else char.",
        *("auto", "word", "char", "bigram"),
    )
    normalize: str = setting(
        "auto",
        "Differences that are not seen: any of width,case,digits, or none. As in the tagger, auto "
        "is all three for characters and bigrams, and width,digits for words.",
    )
    encoding: str | None = setting(None, "The encoding of corpus files; by default UTF-8.")
    min_count: int = setting(5, "A unit that occurs less often gets no vector.", rule=POSITIVE)

    dim: int | None = setting(
        None,
        f"The size of a vector; by default that of the source vectors, else {DEFAULT_DIM}.",
        rule=between(1, MAX_DIM),
    )
    epochs: int = setting(5, "Passes over the corpus.", rule=POSITIVE)
    window: int = setting(
        5, "The most units on each side that count as context.", rule=between(1, 1000)
    )
    negatives: int = setting(5, "Negative samples for each context.", rule=between(1, 1000))
    subsample: float = setting(
        1e-3, "Units well above this share of the corpus are subsampled; 0 keeps all.", rule=RATE
    )
    lr: float = setting(0.025, "The first learning rate; it falls linearly.", rule=FACTOR)
    threads: int | None = setting(
        None, "By default one for each core. Only 1 repeats a run exactly.", rule=POSITIVE
    )
    seed: int = setting(1, "The random seed.", rule=SEED)

    transfer_lambda: float = setting(
        10.0, "How strongly shared words are pulled towards the source.", rule=NOT_NEGATIVE
    )
    weight: str = setting(
        "tanh",
        "A word's pull, from its significance phi: tanh(lambda phi / 2) as in the authors' "
        "program, or sigmoid(lambda phi) as in their equation 3.",
        *("tanh", "sigmoid"),
    )
    top_k: int = setting(
        20,
        "This many of the most frequent words count as only as frequent as the next one.",
        rule=NOT_NEGATIVE,
    )
    start_from_source: bool = setting(False, "Start each shared word at its source vector.")
    keep_source_words: bool = setting(
        False, "Add the words that only the source knows to the output, with their source vectors."
    )

    def __post_init__(self) -> None:
        fields.check(self)
        for fold in self.folds:
            if fold not in FOLDS:
                raise errors.unknown("--normalize", fold, (*FOLDS, "none"))

    @property
    def folds(self) -> tuple[str, ...]:
        """The members of `normalize`, once `unit` is resolved."""
        if self.normalize == "auto":
            return ("width", "digits") if self.unit == "word" else FOLDS
        return parse_folds(self.normalize)

    @property
    def rules(self) -> TextRules:
        """The rules of a tagger that reads these units, once `unit` is resolved."""
        return TextRules.create("word" if self.unit == "word" else "char", self.folds)


def resolve_unit(settings: VectorSettings, sample: str) -> VectorSettings:
    """Replaces the unit "auto" by the one that suits a sample of the text."""
    if settings.unit != "auto":
        return settings
    return dataclasses.replace(settings, unit="word" if is_spaced(sample) else "char")
