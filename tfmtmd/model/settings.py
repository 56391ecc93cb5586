"""The settings that decide a model's shape. Each field is also a flag of `tfmtmd.train`."""

import dataclasses
import itertools

from tfmtmd import errors, fields
from tfmtmd.fields import NOT_NEGATIVE, POSITIVE, RATE, between, setting
from tfmtmd.text.rules import BREAKS, FOLDS, parse_folds

PROJECTIONS = ("mask", "linear", "none")


@dataclasses.dataclass(frozen=True)
class ModelSettings:
    """How text is read, the inputs, the encoder, and what lies above it."""

    init_from: str | None = setting(
        None, "The folder of a trained model to continue from. It decides the model's shape."
    )
    unit: str = setting("auto", "What the model reads.", "auto", "char", "word")
    normalize: str = setting(
        "auto",
        "Differences that the model does not see: any of width,case,digits, or none. auto is all "
        "three for characters, and width,digits for words; with case too if --embeddings is in "
        "lower case and --char_encoder or --word_shape keeps it in view.",
    )
    window: int = setting(512, "The most units that are read at once.", rule=between(16, 8192))
    breaks: str = setting(
        "auto",
        "Where tagging cuts a text, so that no span crosses: at blank lines (paragraphs), or for "
        "a word model between sentences too. auto follows the training data.",
        *("auto", *BREAKS),
    )
    embedding_dim: int | None = setting(
        None,
        "The size of a unit's vector; by default that of --embeddings, or 100.",
        rule=POSITIVE,
    )
    encoder: str = setting(
        "bilstm",
        "The encoder that all datasets share: bilstm, or a pretrained transformer as a folder or "
        "as owner/model[@revision] on the Hugging Face hub. A transformer has other defaults.",
    )
    encoder_layers: int | None = setting(
        None, "Keep only this many of a transformer's lowest layers.", rule=POSITIVE
    )
    frozen_layers: int = setting(
        0, "Do not train this many of a transformer's lowest layers.", rule=NOT_NEGATIVE
    )
    hidden_dim: int = setting(150, "The BiLSTM's states in each direction.", rule=POSITIVE)
    projection: str = setting("mask", "What each domain has of its own.", *PROJECTIONS)
    decoders: str = setting("per_task", "What has a CRF of its own.", "per_task", "per_dataset")
    default_domain: str | None = setting(
        None, "The domain when tagging names none; by default the monitored or the first dataset's."
    )

    embeddings: str | None = setting(
        None,
        "What the units' vectors start from: a vector file, or a pretrained transformer, as a "
        "folder or as owner/model. Under --teacher the default is its transformer.",
    )
    freeze_embeddings: bool = setting(False, "Keep the vectors of --embeddings as they are.")
    bigrams: str | None = setting(
        None, "A vector file of character bigrams, which a character model then reads too."
    )
    freeze_bigrams: bool = setting(True, "Keep the vectors of --bigrams as they are.")
    unseen_vectors: int = setting(
        200_000,
        "The most vectors to keep, from the top of each file, for what the training text lacks.",
        rule=NOT_NEGATIVE,
    )
    lexicon: tuple[str, ...] = setting(
        (),
        "A list of `word [frequency] [class]` whose matches the model reads, or jieba for that "
        "package's. Repeat it to merge several; of equal entries the first counts.",
    )
    char_encoder: bool = setting(False, "Let a word model read the characters of each word.")
    word_shape: bool = setting(False, "Let a word model read capitals, digits and length.")
    extra_input: tuple[str, ...] = setting(
        (), "The name of an input that your own code declares. Repeat it for more."
    )
    embedding_dropout: float = setting(0.3, "Dropout on the embeddings.", rule=RATE)
    state_dropout: float = setting(0.4, "Dropout on the encoder's states.", rule=RATE)
    recurrent_dropout: float = setting(
        0.0, "Dropout on the BiLSTM's recurrent weights, drawn once a batch.", rule=RATE
    )

    def __post_init__(self) -> None:
        # An empty value takes back what a flagfile has set.
        for name, value in vars(self).items():
            if isinstance(value, tuple | list):
                kept = tuple(itertools.takewhile(bool, reversed(value)))[::-1]
                object.__setattr__(self, name, kept)
            elif value == "" and getattr(ModelSettings, name) is None:
                object.__setattr__(self, name, None)
        fields.check(self)
        for fold in self.folds if self.normalize != "auto" else ():
            if fold not in FOLDS:
                raise errors.unknown("--normalize", fold, (*FOLDS, "none"))

    @property
    def folds(self) -> tuple[str, ...]:
        """The members of a resolved `normalize`."""
        return parse_folds(self.normalize)
