"""Makes the vectors of each method, once."""

import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfmtmd.errors import UserError
from tfmtmd.studies.darep import train_darep
from tfmtmd.studies.folder import file_key, key
from tfmtmd.studies.settings import BASELINE, METHODS, OURS, StudySettings
from tfmtmd.studies.texts import Text
from tfmtmd.vectors.files import counts_path, read_vectors, write_vectors
from tfmtmd.vectors.run import checkpoint_path, train_vectors
from tfmtmd.vectors.settings import VectorSettings

_log = logging.getLogger(__name__)

CORRELATIONS = (0.25, 0.5, 0.75, 0.9)

_TRANSFER = ("transfer_lambda", "weight", "top_k", "start_from_source", "keep_source_words")
_ANY_SOURCE = "--source_corpus or --source_vectors"
_NEEDS = {
    **dict.fromkeys(("source", "concat", OURS), _ANY_SOURCE),
    **dict.fromkeys(("all", "darep"), "--source_corpus"),
    "lu": "--task=sentiment and --source_dataset",
}


class Candidate(NamedTuple):
    """A method at one value of its parameter: a lambda, or else Lu et al.'s correlation."""

    files: tuple[Path, ...] = ()
    transfer_lambda: float | None = None
    correlation: float | None = None


def chosen(settings: StudySettings, source: Text | Path | None) -> list[str]:
    """Returns the methods to compare, the baseline first and the user's files last."""
    given = {_ANY_SOURCE: source, "--source_corpus": isinstance(source, Text)}
    given[_NEEDS["lu"]] = bool(settings.source_dataset)
    possible = [method for method in METHODS if given.get(_NEEDS.get(method, ""), True)]
    for method in settings.named_methods:
        if method not in possible:
            raise UserError(f"The method {method} needs {_NEEDS[method]}.")
    wanted = {BASELINE, *(settings.named_methods or possible)}
    return [*(method for method in METHODS if method in wanted), *settings.vector_files]


class VectorCache:
    """Keeps vectors in `folder`, each file named after all that decides it.

    Args:
        folder: The cache.
        settings: With `unit` resolved.
        study: For its lambdas and files.
        source: Text of the source domain, or a file of its vectors.
    """

    def __init__(
        self,
        folder: Path,
        settings: VectorSettings,
        study: StudySettings,
        source: Text | Path | None,
    ) -> None:
        if isinstance(source, Path):  # So that no method wins by its number of dimensions.
            settings = dataclasses.replace(settings, dim=settings.dim or read_vectors(source).dim)
        defaults = {name: getattr(VectorSettings, name) for name in _TRANSFER}
        self._settings, self._plain = settings, dataclasses.replace(settings, **defaults)
        self._folder, self._study, self._source = folder, study, source

    def candidates(self, methods: Sequence[str], target: Text) -> dict[str, list[Candidate]]:
        """DARep needs far more text than the others, so it may fail unless it was asked for."""
        made = {}
        for method in methods:
            try:
                made[method] = self._candidates(method, target)
            except UserError as error:
                if method != "darep" or self._study.named_methods:
                    raise
                _log.warning("%s The study goes on without them.", error)
        return made

    def _candidates(self, method: str, target: Text) -> list[Candidate]:
        if method == "lu":
            return [Candidate(correlation=value) for value in CORRELATIONS]
        if method == OURS:
            grid = self._study.lambda_grid
            return [Candidate((self._regularised(target, value),), value) for value in grid]
        return [Candidate(self._files(method, target))]

    def _files(self, method: str, target: Text) -> tuple[Path, ...]:
        match method, self._source:
            case "discrete", _:
                return ()
            case "source", Path() as path:
                return (path,)
            case "source", Text() as source:
                return (self._pooled(method, source),)
            case "target", _:
                return (self._pooled(method, target),)
            case "all", Text() as source:
                return (self._pooled(method, source, target),)
            case "concat", _:
                return self._files("source", target) + self._files("target", target)
            case "darep", Text() as source:
                return (self._darep(source, target),)
        return (self._study.vector_files[method],)

    def _pooled(self, name: str, *texts: Text) -> Path:
        def train(path: Path) -> None:
            corpus = itertools.chain(*(text.corpus for text in texts))
            train_vectors(corpus, self._plain, output=path)

        return self._cached(name, self._plain, [text.key for text in texts], train)

    def _darep(self, source: Text, target: Text) -> Path:
        def train(path: Path) -> None:
            write_vectors(train_darep(target.corpus, source.corpus, self._plain), path)

        return self._cached("darep", self._plain, [source.key, target.key], train)

    def _regularised(self, target: Text, value: float) -> Path:
        settings = dataclasses.replace(self._settings, transfer_lambda=value)
        (source,) = self._files("source", target)
        stored = (path for path in (source, counts_path(source)) if path.exists())

        def train(path: Path) -> None:
            train_vectors(target.corpus, settings, sources=[read_vectors(source)], output=path)

        return self._cached(
            f"{OURS}-{value:g}", settings, [*map(file_key, stored), target.key], train
        )

    def _cached(
        self, name: str, settings: VectorSettings, inputs: list[str], train: Callable[[Path], None]
    ) -> Path:
        # Settings at their defaults are left out, so that one added later changes no name.
        changed = vars(settings).items() - vars(VectorSettings(threads=settings.threads)).items()
        path = self._folder / f"{name}-{key(dict(changed), inputs)}.bin"
        if not path.exists() or checkpoint_path(path).exists():
            _log.info("Training the vectors %s.", path.name)
            self._folder.mkdir(exist_ok=True)
            try:
                with _warnings_only("tfmtmd.vectors"), _warnings_only("tfmtmd.studies.darep"):
                    train(path)
            except UserError as error:
                raise UserError(f"The vectors {name} cannot be made. {error}") from None
        return path


@contextlib.contextmanager
def _warnings_only(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
