"""One sequence tagger for many tasks and domains.

Reading data, and tagging and scoring with a `Tagger`, import no TensorFlow. Training, exporting,
the Keras model and a `Client` do, when they are first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tfmtmd.errors import ServerError, UserError

if TYPE_CHECKING:
    from tfmtmd.api import export_model, fit, load_keras_model, read
    from tfmtmd.bridges.frames import tag_pandas, tag_spark
    from tfmtmd.corpus.dataset import Dataset
    from tfmtmd.corpus.examples import Example
    from tfmtmd.network.model import TaggerModel
    from tfmtmd.serving.client import Client
    from tfmtmd.tagging.results import Reading, TaggedSpan, TaggedText
    from tfmtmd.tagging.tagger import Tagger

__all__ = [
    "Client",
    "Dataset",
    "Example",
    "Reading",
    "ServerError",
    "TaggedSpan",
    "TaggedText",
    "Tagger",
    "TaggerModel",
    "UserError",
    "export_model",
    "fit",
    "load_keras_model",
    "read",
    "tag_pandas",
    "tag_spark",
]
__version__ = "0.1.0"

_HOMES = {
    **dict.fromkeys(("export_model", "fit", "load_keras_model", "read"), "api"),
    **dict.fromkeys(("Reading", "TaggedSpan", "TaggedText"), "tagging.results"),
    **dict.fromkeys(("tag_pandas", "tag_spark"), "bridges.frames"),
    "Client": "serving.client",
    "Dataset": "corpus.dataset",
    "Example": "corpus.examples",
    "Tagger": "tagging.tagger",
    "TaggerModel": "network.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"tfmtmd.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
