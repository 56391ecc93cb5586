"""The model card: a page in Markdown that tells whoever receives a model what it is."""

import importlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import tfmtmd
from tfmtmd.io import files
from tfmtmd.io.tables import printable
from tfmtmd.model.stored import read_config
from tfmtmd.training import description
from tfmtmd.training.description import Description
from tfmtmd.training.folder import CARD_FILE

EXAMPLES = {"char": "李白在长安。", "word": "Ada Lovelace lived in London."}

_KINDS = {
    "file": ("your own file {}", "Those of the file, or of what it was made from."),
    "memory": ("your own examples, given in Python", "Those of what they were made from."),
    "pretrained": ("the pretrained model {}", "See its model card."),
    "model": ("{}", "Its own, and those of its training data."),
    "package": ("the list in the {} package", "The MIT licence."),
    "unknown": ("no record", "Unknown."),
}
_BREAKS = {
    "none": "",
    "paragraphs": " No span crosses a blank line.",
    "sentences": " It reads a sentence at a time, and no span crosses a blank line.",
}


def write_card(model_dir: files.Place) -> None:
    """Writes the card of a finished run into its folder."""
    found = description.shape_of(read_config(model_dir)) | description.read_records(model_dir)
    usage = (
        "```python\nimport tfmtmd\n\n"
        'tagger = tfmtmd.Tagger.load("MODEL")  # This folder, or its pack.\n'
        f'print(tagger.tag(["{EXAMPLES[found["unit"]]}"])[0])\n```',
        "```sh\npython -m tfmtmd.tag --model_dir=MODEL --input=texts.txt\n```",
    )
    sections = {
        f"# {code(os.path.basename(os.path.abspath(model_dir)))}": [
            f"{summary(found)}, trained by tfmtmd {tfmtmd.__version__}. Its inputs are "
            f"{codes(found['inputs'])}.{_BREAKS[found['breaks']]}"
        ],
        "## Tasks and domains": tasks(found),
        "## Corpora and their terms": corpora(found),
        "## Scores": scores(found),
        "## Use": usage,
    }
    files.write_text(model_dir / CARD_FILE, page(sections))


def page(sections: Mapping[str, Iterable[str]]) -> str:
    return "\n\n".join("\n\n".join([title, *body]) for title, body in sections.items()) + "\n"


def summary(found: Description) -> str:
    unit = "characters" if found["unit"] == "char" else "words"
    return f"A {found['encoder'].replace('bilstm', 'BiLSTM')}-CRF tagger that reads {unit}"


def tasks(found: Description) -> Iterator[str]:
    rows = [(d["task"], d["domain"], d["name"], codes(d["labels"])) for d in found["datasets"]]
    yield table(("task", "domain", "dataset", "labels"), rows)
    yield f"The default domain is `{found['default_domain']}`."


def corpora(found: Description) -> Iterator[str]:
    if not found["lineage"]:
        yield "Unknown: the model's folder held no readable record of its training."
        return
    rows = description.source_rows(found["lineage"])
    yield table(("used as", "source", "terms"), ((use, *_terms(*rest)) for use, *rest in rows))
    if sizes := found["sentences"]:
        counts = ", ".join(f"{size:,} of {name}" for name, size in sizes.items())
        yield f"Labelled sentences in training: {counts}."
    yield "It holds words and vectors from these sources. Read their terms before you pass it on."


def _terms(kind: str, name: str) -> tuple[str, str]:
    """Returns a source in words, and its terms. A builder's class states those."""
    if kind != "builder":
        words, terms = _KINDS.get(kind, _KINDS["unknown"])
        return words.format(code(name)), terms
    import tensorflow_datasets as tfds

    builder_name = name.partition("/")[0]
    if builder_name not in importlib.import_module("tfmtmd_datasets").NAMES:
        return code(name), "See its TFDS builder."
    builder = tfds.builder_cls(builder_name)
    return f"[{code(name)}]({builder.HOMEPAGE})" if builder.HOMEPAGE else code(name), builder.TERMS


def scores(found: Description) -> Iterator[str]:
    if found["scores"] is None:
        yield "None: the model's folder held no readable `metrics.json` of a finished run."
        return
    header, *rows = description.score_rows(found["scores"])
    yield table(header, rows)
    yield "In percent of exactly matching spans."


def code(name: str) -> str:
    """Sets a name so that it stays text, whatever it holds."""
    fence = "`" * (max(map(len, re.findall("`+", name)), default=0) + 1)
    gap = " " * (len(fence) > 1)
    return f"{fence}{gap}{printable(name)}{gap}{fence}"


def codes(names: Iterable[str]) -> str:
    return ", ".join(map(code, names))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
