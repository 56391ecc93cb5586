"""A whole study: vectors by each method, a choice on dev data, and scores on test data."""

import dataclasses
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.io import files
from tfmtmd.scoring import significance
from tfmtmd.studies import methods
from tfmtmd.studies.folder import FORMAT_VERSION, StudyFolder, file_key
from tfmtmd.studies.methods import Candidate
from tfmtmd.studies.results import as_text, draw
from tfmtmd.studies.settings import StudySettings
from tfmtmd.studies.task import Task
from tfmtmd.studies.texts import Text
from tfmtmd.text.spans import Sentence
from tfmtmd.vectors.files import read_vectors
from tfmtmd.vectors.settings import VectorSettings

_log = logging.getLogger(__name__)


def run(
    study_dir: str | os.PathLike[str],
    settings: StudySettings,
    vector_settings: VectorSettings,
    *,
    target: Sequence[str | Path] = (),
    source: Sequence[str | Path] = (),
    source_vectors: str | None = None,
    manual_dir: str | None = None,
    data_dir: str | None = None,
) -> dict[str, Any]:
    """Returns the content of `results.json`, which it writes with the table and the plots.

    Args:
        study_dir: The folder. What it has cached is not made again.
        settings: The task and the methods.
        vector_settings: How vectors are trained.
        target: Lines and files of the target domain; by default the dataset's training text.
        source: Likewise; by default the training text of the source dataset, if there is one.
        source_vectors: A file of vectors, instead of `source`.
        manual_dir: Local copies of the builders' files.
        data_dir: Where TFDS keeps prepared corpora.
    """
    folder = StudyFolder(study_dir)
    around = folder.path.resolve(), *folder.path.resolve().parents
    for part in (*target, *source):
        if isinstance(part, Path) and part.expanduser().resolve() in around:
            raise UserError(f"{folder.path} lies in the corpus {part}. Name another --study_dir.")
    with folder.opened():
        task = Task(folder, settings, vector_settings, (manual_dir, data_dir))

        def text(parts: Sequence[str | Path], otherwise: Sequence[Sentence]) -> Text | None:
            parts = parts or [sentence.text for sentence in otherwise]
            return Text(parts, task.vector_settings) if parts else None

        origin = Path(source_vectors).expanduser() if source_vectors else text(source, task.source)
        whole = text(target, task.splits["train"])
        assert whole is not None
        names = methods.chosen(settings, origin)
        _check_files(task, [whole, origin, *settings.vector_files.values()])
        samples = {size: whole.sample(size) for size in settings.size_grid} | {whole.size: whole}
        cache = methods.VectorCache(folder.vectors, task.vector_settings, settings, origin)
        # All vectors come first, so that text which cannot give any shows early.
        made = {size: cache.candidates(names, sample) for size, sample in samples.items()}
        results = {
            "format_version": FORMAT_VERSION,
            "task": settings.task,
            "unit": task.vector_settings.unit,
            "sizes": {name: len(sentences) for name, sentences in task.splits.items()},
            "token_features": task.token_features,
            "tables": [
                {"corpus_size": size, "share": share} | _table(task, candidates, share)
                for size, candidates in made.items()
                for share in settings.share_grid
            ],
        }
        files.write_json(folder.path / "results.json", results)
        files.write_text(folder.path / "results.txt", as_text(results))
        draw(results, folder.path)
    return results


def _check_files(task: Task, inputs: Sequence[Text | Path | None]) -> None:
    """Finds a missing, malformed or unsuitable file before any training."""
    for each in inputs:
        if isinstance(each, Text):
            _ = each.key
        elif each:
            file_key(each)
            share = task.coverage(read_vectors(each))
            level = logging.INFO if share >= 0.5 else logging.WARNING
            _log.log(level, "%s has a vector for %.0f%% of the dev tokens.", each, 100 * share)


def _table(task: Task, candidates: Mapping[str, list[Candidate]], share: float) -> dict[str, Any]:
    """Compares the methods on the test split, or on dev if there is none."""
    rows, tallies = {}, []
    for method, its_candidates in candidates.items():
        rows[method], its_tallies = _row(task, its_candidates, share)
        tallies.append(its_tallies)
        _log.info("%s, %g%% of the labels: dev F1 %.2f", method, 100 * share, _dev(rows[method]))
    bootstrap = significance.Bootstrap(tallies, task.vector_settings.seed)
    for first, row in enumerate(rows.values()):
        row["against"] = {
            other: dataclasses.asdict(bootstrap.difference(first, second))
            for second, other in enumerate(rows)
            if second != first
        }
    return {"best": max(rows, key=lambda method: _dev(rows[method])), "methods": rows}


def _row(
    task: Task, candidates: Sequence[Candidate], share: float
) -> tuple[dict[str, Any], np.ndarray]:
    tried = [task.tally(candidate, share, "dev") for candidate in candidates]
    rows = [
        {name: value for name, value in candidate._asdict().items() if value is not None}
        | {"files": list(map(str, candidate.files)), "dev": significance.scores(tallies)}
        for candidate, tallies in zip(candidates, tried, strict=True)
    ]
    best = int(np.argmax(list(map(_dev, rows))))
    row, tallies = rows[best] | {"tried": rows}, tried[best]
    if "test" in task.splits:
        tallies = task.tally(candidates[best], share, "test")
        row["test"] = significance.scores(tallies)
    return row, tallies


def _dev(row: Mapping[str, Any]) -> float:
    return row["dev"]["f1"]
