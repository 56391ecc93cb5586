"""The model card: a page that tells whoever receives a version what it is, and how to call it."""

import importlib
import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence

import tfmtmd
from tfmtmd.corpus.wordlist import JIEBA
from tfmtmd.dictionary.tables import Dictionary
from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.model.checkpoints import is_pretrained
from tfmtmd.model.config import ModelConfig
from tfmtmd.model.encoders import ENCODERS
from tfmtmd.model.inputs.lexicon import Lexicon
from tfmtmd.serving import configs
from tfmtmd.training.folder import RunFolder
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)

CARD_FILE = "README.md"

_EXAMPLES = {"char": "李白在长安。", "word": "Ada Lovelace lived in London."}
_TARGETS = {
    "cpu": "It runs on a CPU server.",
    "gpu": "The network runs on a GPU where the server has one, and otherwise on the CPU.",
    "tpu": f"It runs on a TPU once converted with `{configs.TPU_FILE}`, and until then on a CPU.",
}
_OWN_FILES, _OWN_TERMS = "your own files", "Those of the files."


def make_card(
    config: ModelConfig,
    model_dir: str | os.PathLike[str],
    target: str,
    model_name: str,
    dictionary: Dictionary | None = None,
) -> str:
    """Returns Markdown. Of the run's files it gives no folder, since the page is passed on."""
    run = RunFolder(model_dir)
    unit = "characters" if config.rules.unit == "char" else "words"
    kind = config.encoder.name.replace("bilstm", "BiLSTM")
    sections = {
        f"# {model_name}": [
            f"A {kind}-CRF tagger that reads {unit}, exported by tfmtmd {tfmtmd.__version__} with "
            f"`--target={target}`. {_TARGETS[target]}"
        ],
        "## Tasks and domains": _tasks(config),
        **({"## Dictionary": _dictionary(dictionary)} if dictionary else {}),
        "## Corpora and their terms": _or_unknown(_corpora(run)),
        "## Scores": _or_unknown(_scores(run)),
        "## Signatures": _signatures(config),
        "## Example": [_example(config, model_name)],
    }
    return "\n\n".join("\n\n".join([title, *body]) for title, body in sections.items()) + "\n"


def _tasks(config: ModelConfig) -> Iterator[str]:
    rows = [(s.task, s.domain, s.name, _codes(config.heads[s.head].labels)) for s in config.sources]
    yield _table(("task", "domain", "dataset", "labels"), rows)
    yield f"The default domain is `{config.default_domain}`."


def _dictionary(dictionary: Dictionary) -> Iterator[str]:
    yield f"The user dictionary `{dictionary.name}` is built in, and applies to every request."
    rows = [(task, *(f"{n:,}" for n in counts)) for task, counts in dictionary.counts.items()]
    yield _table(("task", "entries that force", "entries that weigh"), rows)
    yield (
        "Its phrases can be read out of this export. A forced span has the probability 1. The "
        "precision, recall and F1 below were measured without the dictionary."
    )


def _or_unknown(section: Iterator[str]) -> list[str]:
    """A model is whole without the records of its run, so their faults stop no export."""
    try:
        return list(section)
    except UserError as error:
        _log.warning("The model card lacks a part: %s", error)
        return ["Unknown: the record in the model's folder could not be read."]


def _corpora(run: RunFolder) -> Iterator[str]:
    if not (run.path / "run.json").exists():
        yield "Unknown: the model's folder held no record of its training."
        return
    rows = []
    for index, settings in enumerate(run.read_lineage()):
        its_rows = _sources(settings) if settings else [("training", "no record", "Unknown.")]
        rows += [(use + ", earlier model" * bool(index), *rest) for use, *rest in its_rows]
    yield _table(("used as", "source", "terms"), dict.fromkeys(rows))
    yield (
        "This export holds words and vectors from these sources. Read their terms before you "
        "pass it on."
    )


def _sources(settings: Settings) -> list[tuple[str, str, str]]:
    """Returns the use, the source and the terms of all that one run read."""
    rows = []
    for spec in settings.dataset:
        if spec.tfds:
            rows.append((spec.name, *_builder(spec.tfds)))
        if spec.train or spec.dev or spec.test:
            rows.append((spec.name, _OWN_FILES, _OWN_TERMS))
        if spec.unlabelled:
            use = "labelled by the teacher" if settings.data.teacher else "self-training"
            rows.append((f"{spec.name}, {use}", _OWN_FILES, _OWN_TERMS))
        if spec.test_tfds:
            rows.append((f"{spec.name}, test only", *_builder(spec.test_tfds)))
    if (encoder := settings.model.encoder) not in ENCODERS:
        rows.append(("encoder", f"the pretrained model `{_last(encoder)}`", "See its model card."))
    if teacher := settings.data.teacher:
        rows.append(("teacher", f"`{_last(teacher)}`", "Its own, and those of its training data."))
    for use, path in settings.input_files():
        if use == Lexicon.file and path == JIEBA:
            rows.append((use, "the list in the jieba package", "The MIT licence."))
        elif is_pretrained(path):
            rows.append((use, f"the pretrained model `{_last(path)}`", "See its model card."))
        else:
            rows.append((use, f"your own file `{_last(path)}`", "Those of what it was made from."))
    return rows


def _last(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _builder(name: str) -> tuple[str, str]:
    """Returns a builder's name and terms, as its class states them: nothing is prepared."""
    import tensorflow_datasets as tfds

    builder_name = name.partition("/")[0]
    if builder_name not in importlib.import_module("tfmtmd_datasets").NAMES:
        return f"`{name}`", "See its TFDS builder."
    builder = tfds.builder_cls(builder_name)
    return f"[`{name}`]({builder.HOMEPAGE})" if builder.HOMEPAGE else f"`{name}`", builder.TERMS


def _scores(run: RunFolder) -> Iterator[str]:
    if (metrics := run.read_metrics()) is None:
        yield "None: the model's folder held no `metrics.json`, which a finished run writes."
        return
    measures = ("precision", "recall", "f1")
    with files.reading(run.path / "metrics.json"):
        rows = [
            (name, split, *(f"{by_split[split][measure]:.2f}" for measure in measures))
            for name, by_split in metrics["datasets"].items()
            for split in ("dev", "test")
            if by_split.get(split)
        ]
    yield _table(("dataset", "split", "precision", "recall", "F1"), rows)
    yield "In percent of exactly matching spans."


def _signatures(config: ModelConfig) -> Iterator[str]:
    rows = [(_codes(["serving_default", *config.domains]), "`text`: string [batch]", "code points")]
    if config.rules.unit == "word":
        names = _codes(f"{domain}_tokens" for domain in config.domains)
        rows.append((names, '`tokens`: string [batch, length], padded with ""', "tokens"))
    yield _table(("signatures", "input", "offsets count"), rows)
    yield (
        f"For each task `T` ({_codes(config.tasks)}), a row's first `T_count` entries of "
        "`T_start`, `T_end`, `T_label` and `T_score` are its spans. Ends are exclusive, and a "
        "score is the probability of exactly that span."
    )


def _example(config: ModelConfig, model_name: str) -> str:
    body = {"signature_name": config.default_domain, "instances": [_EXAMPLES[config.rules.unit]]}
    return (
        f"```sh\ncurl http://localhost:8501/v1/models/{model_name}:predict \\\n"
        f"  -d '{json.dumps(body, ensure_ascii=False)}'\n```"
    )


def _codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
