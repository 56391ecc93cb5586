"""What all builders share: finding, checking and downloading their files."""

import abc
import contextlib
import io
import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import download_manager, downloader

from tfmtmd.errors import UserError
from tfmtmd.text.spans import split_by_position
from tfmtmd_datasets import sources

_log = logging.getLogger(__name__)

T = TypeVar("T")
Examples = Iterator[tuple[int, dict[str, Any]]]

# Lies beside the prepared data, and holds the checksum of each file.
_SOURCES = "sources.json"
# TFDS's own ten would keep someone without a network waiting for over three minutes.
_DOWNLOAD_RETRIES = 2


class FileBuilder(tfds.core.GeneratorBasedBuilder):
    """A corpus made from named files, whose examples keep the order in which they are read.

    Files listed in a subclass's `checksums.tsv` are downloaded unless there is a local copy;
    `MANUAL_DOWNLOAD_INSTRUCTIONS` covers the others.

    Attributes:
        HOMEPAGE: Where the corpus is described.
        TERMS: Its licence.
        SHARES: How the training file is cut when no file holds `dev`.
        PARTIAL: Whether to prepare the splits whose files are there when others are missing.
        ALTERNATIVES: By a file's name, the files or folders that serve in its place, such as
            what it unpacks to.
    """

    VERSION = tfds.core.Version("1.0.0")
    HOMEPAGE: ClassVar[str | None] = None
    TERMS: ClassVar[str]
    SHARES: ClassVar[Mapping[str, int]] = {"train": 9, "dev": 1}
    PARTIAL: ClassVar[bool] = False
    ALTERNATIVES: ClassVar[Mapping[str, Sequence[str]]] = {}

    @abc.abstractmethod
    def _file_names(self) -> dict[str, str]:
        """Returns each file's name, by its split or, if it holds several, by any other key."""

    @abc.abstractmethod
    def _features(self) -> dict[str, Any]:
        """Returns the TFDS features of an example."""

    @abc.abstractmethod
    def _read(self, file: Traversable) -> Sequence[Any]:
        """Reads the items of a file that holds one split."""

    def _read_splits(self, files: Mapping[str, Traversable]) -> Mapping[str, Iterable[Any]]:
        """Reads the files, keyed as in `_file_names`, into the items of each split.

        It must not be lazy, because TFDS rewords what is raised while it writes.
        """
        return self._with_dev({split: self._read(file) for split, file in files.items()}, files)

    @abc.abstractmethod
    def _example(self, item: Any) -> dict[str, Any]:
        """Returns the value of each feature for one of those items."""

    def _places(self, name: str) -> Iterator[Traversable]:
        """Yields where a local copy of a file may lie, the preferred place first."""
        yield self._manual_dir / self.name / name
        yield self._manual_dir / name

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._choose_manual_dir(None, None)

    def download_and_prepare(
        self,
        *,
        download_dir: str | Path | None = None,
        download_config: tfds.download.DownloadConfig | None = None,
        **kwargs: Any,
    ) -> None:
        """Prepares the corpus, anew if a local file has been added or changed since.

        Raises:
            UserError: A file is missing, malformed, or cannot be downloaded or written.
        """
        self._choose_manual_dir(download_config and download_config.manual_dir, download_dir)
        try:
            if self.data_path.exists() and self._is_stale():
                self.data_path.rmtree()
            # TFDS prints that it is downloading, whether it is or not.
            with contextlib.redirect_stdout(io.StringIO()):
                super().download_and_prepare(
                    download_dir=download_dir, download_config=download_config, **kwargs
                )
        except OSError as error:
            # No harm is done if another process has just prepared the same data.
            if not os.path.exists(self.data_dir) or self._is_stale():
                raise UserError(
                    f"Cannot prepare {self._title} in {self.data_dir_root}: {error}. "
                    "Correct that, or give another --data_dir."
                ) from None
        self.info.read_from_directory(self.data_dir)

    def read_examples(self, manual_dir: str | Path) -> dict[str, list[dict[str, Any]]]:
        """Returns by split what the files in `manual_dir` would be stored as. Writes nothing."""
        self._choose_manual_dir(manual_dir, None)
        splits = self._read_splits(self._gather_files(None))
        return {split: list(map(self._example, items)) for split, items in splits.items()}

    def missing_split_advice(self, split: str) -> str:
        """Says how to get a split that the prepared data lacks, or that the corpus has none."""
        names = self._file_names()
        if "train" not in names:
            names = dict.fromkeys(("train", "dev", "test"), next(iter(names.values())))
        if "dev" not in names:
            names = dict.fromkeys(self.SHARES, names["train"]) | names
        if split not in names:
            return f"{self._title} has no {split} split. Choose from: {', '.join(names)}."
        return self._advice(f"{self._title} needs {names[split]} for {split}.", [names[split]])

    def _info(self) -> tfds.core.DatasetInfo:
        return self.dataset_info_from_configs(
            features=tfds.features.FeaturesDict(self._features()),
            homepage=self.HOMEPAGE,
            license=self.TERMS,
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Examples]:
        files = self._gather_files(dl_manager)
        _log.info("Preparing %s in %s.", self._title, self.data_dir_root)
        splits = self._read_splits(files)
        (self.data_path / _SOURCES).write_text(json.dumps(_checksums(files)))
        return {split: self._generate_examples(items) for split, items in splits.items()}

    def _generate_examples(self, items: Iterable[Any]) -> Examples:
        return enumerate(map(self._example, items))

    def _with_dev(
        self, splits: Mapping[str, Sequence[T]], files: Mapping[str, Traversable]
    ) -> dict[str, list[T]]:
        """Cuts `train` by `SHARES`, unless there is a `dev`."""
        cut = {split: list(items) for split, items in splits.items()}
        if "train" not in cut or "dev" in cut:
            return cut
        if len(cut["train"]) < len(self.SHARES):
            raise UserError(f"{files['train']} is too short to split. Get the whole file.")
        parts = split_by_position(cut.pop("train"), list(self.SHARES.values()))
        return dict(zip(self.SHARES, parts, strict=True)) | cut

    @property
    def _title(self) -> str:
        return f"{self.name}/{self.builder_config.name}" if self.builder_config else self.name

    @property
    def _urls(self) -> dict[str, str]:
        """The address of each file that can be downloaded, by the file's name."""
        return {url.rpartition("/")[2]: url for url in self.url_infos or ()}

    def _choose_manual_dir(self, given: str | Path | None, download_dir: str | Path | None) -> None:
        default = Path(download_dir or self.data_dir_root / "downloads", "manual")
        self._manual_dir = Path(given or default).expanduser()
        self._manual_dir_is_wrong = bool(given) and not self._manual_dir.is_dir()

    def _local_files(self) -> dict[str, Traversable]:
        found = {key: next(self._copies(name), None) for key, name in self._file_names().items()}
        return {key: file for key, file in found.items() if file is not None}

    def _copies(self, name: str) -> Iterator[Traversable]:
        yield from (place for place in self._places(name) if place.is_file())
        for other in self.ALTERNATIVES.get(name, ()):
            yield from (place for place in self._places(other) if place.is_file() or place.is_dir())

    def _is_stale(self) -> bool:
        record = self.data_path / _SOURCES
        if not record.exists():
            return True
        return not _checksums(self._local_files()).items() <= json.loads(record.read_text()).items()

    def _gather_files(
        self, downloads: tfds.download.DownloadManager | None
    ) -> dict[str, Traversable]:
        """Returns each file: the local copy, or else a download."""
        names, local = self._file_names(), self._local_files()
        for file in local.values():
            if (url := self._urls.get(file.name)) and not self._is_as_published(file):
                _log.warning(
                    "%s differs from %s, so scores may not compare with published ones.", file, url
                )
        missing = [name for key, name in names.items() if key not in local]
        if not missing or (local and self.PARTIAL):
            return local
        if downloads is None or self._manual_dir_is_wrong or not self._urls.keys() >= set(missing):
            raise UserError(self._advice(f"{self._title} needs {', '.join(missing)}.", missing))
        _log.info("Downloading %s.", ", ".join(self._urls[name] for name in missing))
        try:
            with tfds.core.utils.temporary_assignment(downloader, "MAX_RETRIES", _DOWNLOAD_RETRIES):
                return {
                    key: local.get(key) or downloads.download(self._urls[name])
                    for key, name in names.items()
                }
        except download_manager.NonMatchingChecksumError:
            reason = "what arrived has the wrong checksum"
        except (OSError, tfds.download.DownloadError) as error:
            reason = str(error).rstrip(".")
        raise UserError(self._advice(f"Cannot download {self._title}: {reason}.", missing))

    def _is_as_published(self, file: Traversable) -> bool:
        return sources.checksum(file) == self.url_infos[self._urls[file.name]].checksum

    def _advice(self, problem: str, names: Sequence[str]) -> str:
        """Follows `problem` with where to get the named files and where to put them."""
        lines = [problem]
        if self._manual_dir_is_wrong:
            lines.append(f"--manual_dir is {self._manual_dir}, but there is no such folder.")
        if self._urls.keys() >= set(names):
            lines += ["Download:", *(f"  {self._urls[name]}" for name in names)]
        else:
            lines.append(self.MANUAL_DOWNLOAD_INSTRUCTIONS)
        lines += ["Save as:", *(f"  {self._manual_dir / self.name / name}" for name in names)]
        if others := [other for name in names for other in self.ALTERNATIVES.get(name, ())]:
            lines.append(f"Also read, in the same folder: {', '.join(others)}.")
        lines.append(f"Or give as --manual_dir a folder that holds {self.name}/{names[0]}.")
        return "\n".join(lines)


def _checksums(files: Mapping[str, Traversable]) -> dict[str, str]:
    return {key: sources.checksum(file) for key, file in files.items()}
