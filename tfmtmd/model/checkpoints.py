"""Reads a pretrained transformer as Hugging Face stores it, from a folder or from the hub.

Only JSON, vocabularies and safetensors are opened, so a checkpoint can run no code.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfmtmd.errors import UserError

_log = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_CONFIG, _WEIGHTS, _SHARDS = "config.json", "model.safetensors", "model-*-of-*.safetensors"
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json", "merges.txt")
# Others, such as Japanese BERT's, first divide a text into words by code that is not here.
_TOKENIZER_CLASS = re.compile(
    r"((Bert|DistilBert|Roberta|XLMRoberta|PreTrained)Tokenizer(Fast)?|TokenizersBackend)"
)
ACTIVATIONS = ("gelu", "gelu_new", "relu")


class Architecture(NamedTuple):
    """The arguments of `layers.Transformer`."""

    vocabulary_size: int
    hidden_dim: int
    num_layers: int
    num_heads: int
    intermediate_dim: int
    max_length: int
    activation: str
    epsilon: float
    dropout: float
    attention_dropout: float

    def check(self) -> None:
        """Raises `ValueError` unless a transformer can have this shape."""
        if not all(type(size) is int and size > 0 for size in self[:6]):
            raise ValueError(f"Sizes must be positive whole numbers; received {self[:6]}.")
        if self.hidden_dim % self.num_heads:
            raise ValueError(
                f"`num_heads` must divide {self.hidden_dim}; received {self.num_heads}."
            )
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"The activation {self.activation} is none of {ACTIVATIONS}.")
        if not all(isinstance(rate, int | float) and 0 <= rate < 1 for rate in self[-3:]):
            raise ValueError(f"`epsilon` and the dropouts must be below 1; received {self[-3:]}.")


class _Family(NamedTuple):
    """How a `model_type` spells things.

    Attributes:
        keys: For each field of `Architecture`, its key in the config, or else its value.
        layers: The prefix of the layers' weights.
        parts: The names of query, key and value, and then of `_PARTS`.
        specials: The pieces that open and close a sequence.
        skips_padding: Whether positions are counted from after the padding's id.
    """

    keys: tuple[str | float, ...]
    layers: str
    parts: tuple[str, ...]
    specials: tuple[str, str] = ("[CLS]", "[SEP]")
    skips_padding: bool = False


_PARTS = ("attention_output", "attention_norm", "intermediate", "output", "output_norm")
_BERT = _Family(
    (
        *("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads"),
        *("intermediate_size", "max_position_embeddings", "hidden_act", "layer_norm_eps"),
        *("hidden_dropout_prob", "attention_probs_dropout_prob"),
    ),
    "encoder.layer",
    (
        *(f"attention.self.{name}" for name in ("query", "key", "value")),
        *("attention.output.dense", "attention.output.LayerNorm"),
        *("intermediate.dense", "output.dense", "output.LayerNorm"),
    ),
)
_ROBERTA = _BERT._replace(specials=("<s>", "</s>"), skips_padding=True)
_DISTILBERT = _Family(
    (
        *("vocab_size", "dim", "n_layers", "n_heads", "hidden_dim", "max_position_embeddings"),
        *("activation", 1e-12, "dropout", "attention_dropout"),
    ),
    "transformer.layer",
    (
        *(f"attention.{name}_lin" for name in ("q", "k", "v", "out")),
        *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
    ),
)
FAMILIES = {"bert": _BERT, "distilbert": _DISTILBERT, "roberta": _ROBERTA, "xlm-roberta": _ROBERTA}
# What `transformers` assumes of a config that leaves these out.
_CONFIG_DEFAULTS = {"layer_norm_eps": 1e-12, "pad_token_id": 1}


def is_checkpoint(name: str) -> bool:
    """Tells whether a name is meant as a folder or as `owner/model`."""
    return "/" in name or os.sep in name or os.path.isdir(name)


def is_pretrained(name: str) -> bool:
    """Tells a model's folder or name from that of a file, even a missing one, by its suffix."""
    path = Path(os.path.expanduser(name))
    is_file = path.exists() or path.parent.is_dir() or re.search(r"\.[a-zA-Z]\w*$", name)
    return path.is_dir() or bool(_HUB_NAME.fullmatch(name) and not is_file)


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A pretrained transformer on this machine.

    Attributes:
        folder: Where its files are.
        hub_name: `owner/model@commit`, if they are from the hub.
    """

    folder: Path
    hub_name: str | None = None

    @classmethod
    def open(cls, name: str | os.PathLike[str]) -> "Checkpoint":
        """Takes a folder, or downloads `owner/model[@revision]` unless the hub's cache has it."""
        path = Path(os.path.expanduser(name))
        found = _HUB_NAME.fullmatch(os.fspath(name))
        if path.is_dir():
            checkpoint = cls(path)
        elif found and path.parent.is_dir():
            raise UserError(
                f"{name} is not a folder. Since {path.parent} is one, the hub was not asked; for "
                "its model of that name, run in another directory."
            )
        elif not found:
            raise UserError(
                f"{name} is not a folder. Name that of a pretrained transformer, or a model on the "
                "Hugging Face hub as owner/model, such as google-bert/bert-base-cased."
            )
        else:
            # The config comes first, so that a model that will be refused is not downloaded.
            folder = _download(found[1], found[2], [_CONFIG])
            checkpoint = cls(folder, f"{found[1]}@{folder.name}")
            checkpoint.architecture()
            _download(found[1], folder.name, [_WEIGHTS, _SHARDS, *_TOKENIZER])
        checkpoint.architecture()
        if not _weight_files(checkpoint.folder):
            raise UserError(
                f"{checkpoint} has no model.safetensors. A pytorch_model.bin is a pickle, which "
                "can run code, and is not read: save the model again with `save_pretrained`."
            )
        return checkpoint

    def __str__(self) -> str:
        return self.hub_name or str(self.folder)

    def source(self) -> str:
        """Names it for good, and without a path: by its commit, or by a hash of its weights."""
        if self.hub_name:
            return self.hub_name
        digest = hashlib.sha256()
        for path in _weight_files(self.folder):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return f"{self.folder.resolve().name}@{digest.hexdigest()[:40]}"

    def architecture(self) -> Architecture:
        config, family = self._config()
        with self._reading(_CONFIG):
            values = (config[key] if isinstance(key, str) else key for key in family.keys)
            found = Architecture._make(values)
            found = found._replace(max_length=found.max_length - self._first_position())
            found.check()
        return found

    def weights(self, num_layers: int | None = None) -> dict[str, np.ndarray]:
        """Returns those of `layers.Transformer` by name, for all layers or for the first few."""
        shape, family = self.architecture(), self._config()[1]
        size, first, wide = shape.hidden_dim, self._first_position(), shape.intermediate_dim
        with self._tensors() as tensors:

            def read(name: str, *wanted: int) -> np.ndarray:
                if name not in tensors:
                    raise UserError(f"{self} lacks the weight {name}.")
                array = tensors[name]().astype(np.float32, copy=False)
                if array.shape[-len(wanted) :] != wanted or not np.isfinite(array).all():
                    raise UserError(f"{self}: {name} is not {wanted} finite numbers.")
                return array

            def part(ours: str, theirs: list[str], *wanted: int) -> dict[str, np.ndarray]:
                kernels = [read(f"{name}.weight", *wanted).T for name in theirs]
                biases = [read(f"{name}.bias", wanted[0]) for name in theirs]
                return {f"{ours}_kernel": np.hstack(kernels), f"{ours}_bias": np.hstack(biases)}

            positions = read(
                "embeddings.position_embeddings.weight", first + shape.max_length, size
            )
            if family is not _DISTILBERT:  # A tagger reads one segment, so its type is a constant.
                positions = positions + read("embeddings.token_type_embeddings.weight", size)[0]
            weights = {
                "embeddings": read(
                    "embeddings.word_embeddings.weight", shape.vocabulary_size, size
                ),
                "positions": positions[first:],
                **part("embedding_norm", ["embeddings.LayerNorm"], size),
            }
            shapes = (size, size), (size,), (wide, size), (size, wide), (size,)
            for index in range(num_layers or shape.num_layers):
                names = [f"{family.layers}.{index}.{name}" for name in family.parts]
                weights |= part(f"layer_{index}_attention", names[:3], size, size)
                for ours, name, wanted in zip(_PARTS, names[3:], shapes, strict=True):
                    weights |= part(f"layer_{index}_{ours}", [name], *wanted)
        return weights

    @property
    def is_classifier(self) -> bool:
        """Whether it has been trained to label tokens."""
        return "ForTokenClassification" in str(self._config()[0].get("architectures"))

    def classifier(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Returns the tags of a token classifier, and the kernel and the bias that score them."""
        with self._tensors() as tensors:
            kernel, bias = (tensors[f"classifier.{name}"]() for name in ("weight", "bias"))
            names = self._config()[0].get("id2label", {})
            tags = [str(names.get(str(index), f"LABEL_{index}")) for index in range(len(bias))]
            kernel = kernel.reshape(len(tags), self.architecture().hidden_dim).T
            return tags, kernel.astype(np.float32), bias.astype(np.float32)

    def tokenizer(self) -> tuple[str, int, int]:
        """Returns it as JSON, with the ids of the pieces that open and close a sequence.

        It neither pads nor truncates, and a special piece in a text is ordinary text to it.
        """
        with self._reading("tokenizer"):
            options = self._json("tokenizer_config.json", {})
            kind = options.get("tokenizer_class") or self._config()[0].get("tokenizer_class")
            if "auto_map" in options or (kind and not _TOKENIZER_CLASS.fullmatch(kind)):
                raise UserError(f"{self} has the tokenizer {kind}, which needs code of its own.")
            stored = json.loads(self._published_tokenizer().to_str())
            if (stored["normalizer"] or {}).get("type") == "BertNormalizer":
                for theirs, ours in _BERT_OPTIONS.items():  # These win in `transformers` too.
                    stored["normalizer"][ours] = options.get(theirs, stored["normalizer"][ours])
            added, model = stored["added_tokens"], stored["model"]
            ids = {each["content"]: each["id"] for each in added}
            if model["type"] == "Unigram":  # It would find `</s>` in a text, but not with a space.
                for each in (each for each in added if each["special"]):
                    model["vocab"][each["id"] : each["id"] + 1] = [[f" {each['content']}", -1e3]]
            else:
                ids |= model["vocab"]
            stored |= dict.fromkeys(("truncation", "padding", "post_processor", "decoder"))
            stored["added_tokens"] = [each for each in added if not each["special"]]
            specials, rows = self._config()[1].specials, self.architecture().vocabulary_size
            if (
                not ids.keys() >= set(specials)
                or max(*ids.values(), len(model["vocab"]) - 1) >= rows
            ):
                raise UserError(
                    f"The tokenizer of {self} does not fit its model, which has {rows} pieces, "
                    f"among them {' and '.join(specials)}."
                )
            first, last = (ids[name] for name in specials)
            return json.dumps(stored, ensure_ascii=False), first, last

    def _published_tokenizer(self) -> Any:
        import tokenizers

        whole, _, vocabulary, pairs, merges = (self.folder / name for name in _TOKENIZER)
        if whole.exists():
            return tokenizers.Tokenizer.from_file(str(whole))
        if vocabulary.exists():
            return tokenizers.BertWordPieceTokenizer(str(vocabulary))
        if pairs.exists() and merges.exists():
            return tokenizers.ByteLevelBPETokenizer(str(pairs), str(merges))
        raise UserError(f"{self} has no tokenizer.json, no vocab.txt and no merges.txt.")

    def _config(self) -> tuple[dict[str, Any], _Family]:
        if not (self.folder / _CONFIG).is_file():
            cure = " To continue from a tfmtmd model, give it as --init_from."
            raise UserError(
                f"{self} has no {_CONFIG}.{cure * (self.folder / 'model.json').exists()}"
            )
        with self._reading(_CONFIG):
            config = _CONFIG_DEFAULTS | self._json(_CONFIG)
            kind, positions = config.get("model_type"), config.get("position_embedding_type")
        if "auto_map" in config:
            raise UserError(f"{self} needs code of its own (auto_map), which is never run.")
        if positions not in (None, "absolute") or config.get("is_decoder"):
            kind = f"{kind} as a decoder" if config.get("is_decoder") else f"{kind}, {positions}"
        if kind not in FAMILIES:
            raise UserError(
                f"{self} has the architecture {kind!r}. Supported are: {', '.join(FAMILIES)}."
            )
        return config, FAMILIES[kind]

    def _first_position(self) -> int:
        config, family = self._config()
        return config["pad_token_id"] + 1 if family.skips_padding else 0

    def _json(self, name: str, default: Any = None) -> Any:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.exists() else default

    @contextlib.contextmanager
    def _tensors(self) -> Iterator[dict[str, Any]]:
        """Gives a function that reads each weight, by its name without any head's prefix."""
        import ml_dtypes  # noqa: F401  It gives NumPy the type bfloat16.
        import safetensors

        tensors = {}
        with self._reading("weights"), contextlib.ExitStack() as stack:
            for path in _weight_files(self.folder):
                file = stack.enter_context(safetensors.safe_open(path, "numpy"))
                for key in file.keys():  # noqa: SIM118
                    name = re.sub(r"^(bert|distilbert|roberta)\.", "", key)
                    name = name.replace(".gamma", ".weight").replace(".beta", ".bias")
                    tensors[name] = functools.partial(file.get_tensor, key)
            yield tensors

    @contextlib.contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # `tokenizers` raises nothing more exact.
            raise UserError(f"Cannot read the {what} of {self}: {error!r}.") from error


_BERT_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def _weight_files(folder: Path) -> list[Path]:
    return [folder / _WEIGHTS] if (folder / _WEIGHTS).exists() else sorted(folder.glob(_SHARDS))


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    import huggingface_hub

    def snapshot(**options: Any) -> Path:
        options["revision"] = revision
        if patterns == [_CONFIG]:  # One request gives the file and its commit.
            return Path(huggingface_hub.hf_hub_download(name, _CONFIG, **options)).parent
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns, **options))

    def cached() -> Path | None:
        """Another program may have fetched only some of the files."""
        with contextlib.suppress(OSError, ValueError):
            folder = snapshot(local_files_only=True)
            has_pieces = any(
                (folder / each).exists() for each in _TOKENIZER if "config" not in each
            )
            is_whole = _weight_files(folder) and has_pieces
            return (
                folder
                if (folder / _CONFIG).exists() and (patterns == [_CONFIG] or is_whole)
                else None
            )
        return None

    if _COMMIT.fullmatch(revision or "") and (folder := cached()):  # A commit never changes.
        return folder
    _log.info("%s is no folder here, so the Hugging Face hub is asked for %s.", name, patterns[0])
    try:
        return snapshot()
    except Exception as error:  # Those of its HTTP client come through as they are.
        if folder := cached():
            return folder
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise UserError(
            f"Cannot get {name}, which is no folder here, from the Hugging Face hub: {reason} "
            "Check the name. Without a network, give a folder with its config.json, "
            "model.safetensors and tokenizer.json."
        ) from error
