"""The functions of the Python interface. Each makes the library call that its command makes."""

import atexit
import contextlib
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from tfmtmd import errors, fields
from tfmtmd.cli import settings_flags
from tfmtmd.corpus.dataset import ANY_TASK, Dataset
from tfmtmd.corpus.examples import Data, Example, to_example
from tfmtmd.corpus.splits import corpus_of
from tfmtmd.errors import UserError
from tfmtmd.io import console, startup
from tfmtmd.model.stored import opened
from tfmtmd.serving.configs import MODEL_NAME
from tfmtmd.training.continuing.origin import settings_from
from tfmtmd.training.distribute.job import job_of
from tfmtmd.training.settings import Settings

if TYPE_CHECKING:
    from tfmtmd.network.model import TaggerModel
    from tfmtmd.tagging.tagger import Tagger

_log = logging.getLogger(__name__)

Path = str | os.PathLike[str]

_KEYWORDS = {
    **{name: field.type for name, field in Settings.fields().items() if name != "dataset"},
    **{"model_dir": str | None, "overwrite": bool, "dry_run": bool, "flagfile": str | None},
}
_SYNONYMS = {"learning_rate": "lr", "dataset": "datasets"}


def read(data: Data, *, task: str | None = None, **keys: Any) -> list[Example]:
    """Returns the examples of a labelled file in any of the formats.

    What it repairs or leaves out is logged as a warning.

    Args:
        data: A path, or else `(text, spans)` pairs or dicts as in a JSON Lines file.
        task: Where spans name their task, as in the output of `tfmtmd.tag`, the one to read.
        **keys: `format`, `encoding`, `token_column`, `tag_column`, `offsets`, `depth`, `relabel`
            and `annotates`, as in a `Dataset`.

    Raises:
        UserError: The data cannot be read. The message says where, and why.
    """
    with errors.raised_for_python():
        corpus = corpus_of(data, keys, task=task or ANY_TASK, domain="any", name="data")
        return list(map(to_example, corpus.test))


def fit(
    datasets: Dataset | Iterable[Dataset] = (),
    model_dir: Path | None = None,
    *,
    verbose: bool = True,
    **settings: Any,
) -> "Tagger | Any":
    """Trains one model on all datasets, and returns a `Tagger` with the weights of its best epoch.

    Called again with the same arguments, it resumes a run that was stopped, and leaves one that
    has finished as it is. It returns None under `dry_run`, and on a worker other than the
    chief.

    Args:
        datasets: What to learn from. They follow a `flagfile`'s, or replace those of their name.
        model_dir: The folder to train in. By default it is a temporary one, `Tagger.model_dir`,
            which is deleted when Python exits.
        verbose: Show progress and scores. Warnings are shown either way.
        **settings: Any other flag of `tfmtmd.train`, such as `epochs=20`, `init_from="runs/news"`,
            `overwrite=True` or `flagfile="my.flags"`. One that repeats takes a list.

    Raises:
        UserError: A setting or the data is wrong, or the folder holds another run.
    """
    given = _given(datasets, settings | ({} if model_dir is None else {"model_dir": model_dir}))
    folder, overwrite, is_dry = (given.pop(k, None) for k in ("model_dir", "overwrite", "dry_run"))
    with _in_python_words(logging.INFO if verbose else logging.WARNING):
        wanted = settings_from(given)
        is_chief = job_of(wanted.hardware.distribute).is_chief
        _start_keras()
        from tfmtmd.tagging.tagger import Tagger
        from tfmtmd.training.dry_run import dry_run
        from tfmtmd.training.teaching.run import summary, train

        if is_dry:
            return print(errors.for_python(dry_run(wanted)))
        if not folder:
            folder = tempfile.mkdtemp(prefix="tfmtmd-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
        metrics = train(wanted, folder, bool(overwrite))
        if not is_chief:
            return None
        _log.info("%s", summary(metrics, folder))
        return Tagger.load(folder)


def export_model(
    model_dir: "Path | Tagger",
    export_dir: Path,
    *,
    target: str = "cpu",
    model_name: str = MODEL_NAME,
    dictionary: Path | None = None,
) -> str:
    """Writes a SavedModel for TF Serving, checks it, and returns the new version's folder.

    Args:
        model_dir: The folder that training wrote, or a `Tagger` from it.
        export_dir: The folder of numbered versions to add to, on a disk or in a bucket.
        target: The server's hardware: "cpu", "gpu" or "tpu".
        model_name: What the server is to call the model.
        dictionary: A file of phrases to force or favour, which is built in.

    Raises:
        UserError: The folder holds no usable model, or the export fails its check.
    """
    folders = _folder("model_dir", model_dir), _folder("export_dir", export_dir)
    target = fields.converted("target", target, str)
    model_name = fields.converted("model_name", model_name, str)
    dictionary = fields.converted("dictionary", dictionary, str | None)
    with _in_python_words(logging.WARNING):
        _start_keras()
        from tfmtmd.serving.saved_model import export

        return str(export(*folders, target, model_name, dictionary=dictionary))


def load_keras_model(model_dir: "Path | Tagger") -> "TaggerModel":
    """Returns the model in a folder that training wrote, as a `keras.Model`.

    Raises:
        UserError: The folder holds no usable model.
    """
    with opened(_folder("model_dir", model_dir)) as stored:
        _start_keras()
        from tfmtmd.network.model import TaggerModel

        return TaggerModel.from_stored(stored)


def _folder(name: str, value: Any) -> str:
    """Takes a path, or a `Tagger` for the folder that it came from."""
    if not (path := fields.converted(name, getattr(value, "model_dir", value), str)):
        raise UserError(f"{name} is empty. Name a folder.")
    return path


def _given(datasets: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments of `fit` as the flags of `tfmtmd.train` would give them."""
    for name in keywords.keys() - _KEYWORDS.keys():
        if name in _SYNONYMS:
            raise UserError(f"Unknown keyword {name!r}. It is called {_SYNONYMS[name]!r}.")
        raise errors.unknown("keyword", name, _KEYWORDS)
    for name in filter(keywords.get, ("init_from", "teacher", "embeddings")):
        keywords[name] = _folder(name, keywords[name])
    given = {name: fields.converted(name, v, _KEYWORDS[name]) for name, v in keywords.items()}
    filed = settings_flags.read_flagfile(path) if (path := given.pop("flagfile", None)) else {}
    is_many = isinstance(datasets, Iterable) and not isinstance(datasets, str | dict)
    own = list(datasets) if is_many else [datasets]
    listed = (*filed.get("dataset", ()), *own)
    if not listed or not all(isinstance(each, Dataset) for each in listed):
        raise UserError(
            'fit takes a list of datasets, such as [tfmtmd.Dataset(task="ner", domain="news", '
            f"train=examples)]; received {datasets!r:.60}."
        )
    names = [each.name for each in own]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two datasets are named {repeated[0]}. Give each a name= of its own.")
    return filed | given | {"dataset": listed}


def _start_keras() -> None:
    startup.prefer_onednn()
    with startup.stderr_held():
        import keras
        import tensorflow as tf

        tf.config.list_physical_devices()
    if (backend := keras.backend.backend()) != "tensorflow":
        raise UserError(
            f"Keras runs on {backend} here, and tfmtmd needs it on TensorFlow. Set the environment "
            "variable KERAS_BACKEND=tensorflow before Keras is imported."
        )


@contextlib.contextmanager
def _in_python_words(level: int) -> Iterator[None]:
    with errors.raised_for_python(), console.logging_to(console.stream(), errors.for_python, level):
        yield
