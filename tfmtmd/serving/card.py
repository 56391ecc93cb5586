"""An export's card: the model's own, and how to call a version."""

import json
import os
from collections.abc import Iterator

import tfmtmd
from tfmtmd.dictionary.tables import Dictionary
from tfmtmd.model.config import ModelConfig
from tfmtmd.serving import configs
from tfmtmd.training import card, description
from tfmtmd.training.card import codes, table

CARD_FILE = "README.md"

_TARGETS = {
    "cpu": "It runs on a CPU server.",
    "gpu": "The network runs on a GPU where the server has one, and otherwise on the CPU.",
    "tpu": f"It runs on a TPU once converted with `{configs.TPU_FILE}`, and until then on a CPU.",
}


def make_card(
    config: ModelConfig,
    model_dir: str | os.PathLike[str],
    target: str,
    model_name: str,
    dictionary: Dictionary | None = None,
) -> str:
    """Returns Markdown. Of the run's files it gives no folder, since the page is passed on."""
    found = description.shape_of(config) | description.read_records(model_dir)
    sections = {
        f"# {model_name}": [
            f"{card.summary(found)}, exported by tfmtmd {tfmtmd.__version__} with "
            f"`--target={target}`. {_TARGETS[target]}"
        ],
        "## Tasks and domains": card.tasks(found),
        **({"## Dictionary": _dictionary(dictionary)} if dictionary else {}),
        "## Corpora and their terms": card.corpora(found),
        "## Scores": card.scores(found),
        "## Signatures": _signatures(config),
        "## Example": [_example(config, model_name)],
    }
    return card.page(sections)


def _dictionary(dictionary: Dictionary) -> Iterator[str]:
    name = card.code(dictionary.name)
    yield f"The user dictionary {name} is built in, and applies to every request."
    rows = [(task, *(f"{n:,}" for n in counts)) for task, counts in dictionary.counts.items()]
    yield table(("task", "entries that force", "entries that weigh"), rows)
    yield (
        "Its phrases can be read out of this export. A forced span has the probability 1. The "
        "precision, recall and F1 below were measured without the dictionary."
    )


def _signatures(config: ModelConfig) -> Iterator[str]:
    rows = [(codes(["serving_default", *config.domains]), "`text`: string [batch]", "code points")]
    if config.rules.unit == "word":
        names = codes(f"{domain}_tokens" for domain in config.domains)
        rows.append((names, '`tokens`: string [batch, length], padded with ""', "tokens"))
    yield table(("signatures", "input", "offsets count"), rows)
    yield (
        f"For each task `T` ({codes(config.tasks)}), a row's first `T_count` entries of "
        "`T_start`, `T_end`, `T_label` and `T_score` are its spans. Ends are exclusive, and a "
        "score is the probability of exactly that span."
    )


def _example(config: ModelConfig, model_name: str) -> str:
    body = {
        "signature_name": config.default_domain,
        "instances": [card.EXAMPLES[config.rules.unit]],
    }
    return (
        f"```sh\ncurl http://localhost:8501/v1/models/{model_name}:predict \\\n"
        f"  -d '{json.dumps(body, ensure_ascii=False)}'\n```"
    )
