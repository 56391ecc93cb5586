"""A run under `--teacher`, in stages that each resume: fine-tuning, labelling, and the student."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tfmtmd.corpus.pseudo_labels import LabelMap, PseudoLabels
from tfmtmd.corpus.splits import SPLITS, Corpus, held_out
from tfmtmd.errors import UserError
from tfmtmd.io import console, files
from tfmtmd.io.tables import align
from tfmtmd.model.checkpoints import Checkpoint
from tfmtmd.model.encoders import BiLSTMConfig
from tfmtmd.model.stored import is_model, read_config
from tfmtmd.scoring.tables import metrics_table
from tfmtmd.text.spaces import is_spaced
from tfmtmd.training import loop
from tfmtmd.training.continuing.origin import check_spared
from tfmtmd.training.folder import OccupiedError, RunFolder
from tfmtmd.training.prepare.plan import make_plan
from tfmtmd.training.prepare.resolution import unit_of
from tfmtmd.training.prepare.taught import is_file, label_map, open_corpora
from tfmtmd.training.settings import Settings
from tfmtmd.training.teaching import labelling, measuring, teacher
from tfmtmd.training.teaching.bigrams import with_bigrams
from tfmtmd.training.teaching.teacher import Teacher

_log = logging.getLogger(__name__)

_LOOK = 2000  # The units that a dry run labels.


def train(
    settings: Settings, model_dir: str | os.PathLike[str], overwrite: bool = False
) -> dict[str, Any]:
    """Does what `loop.train` does, for settings with a teacher or without."""
    name, is_shared = settings.data.teacher, settings.hardware.distribute == "multi_worker"
    if not name or is_shared:  # `make_plan` reads a file of labels, and refuses another teacher.
        return loop.train(settings, model_dir, overwrite)
    folder = RunFolder(model_dir)
    if is_file(name):
        corpora, model, names = open_corpora(settings), None, {}
    else:
        check_spared(name, "--model_dir", folder.path, "tensorboard", named="--teacher")
        check_spared(settings.model.init_from, "--model_dir", folder.path, "teacher")
        _check_not_rewritten(settings, folder)
        lesson = Lesson(settings)
        with folder.locked():
            model = lesson.teacher(folder, overwrite)
            settings, names = lesson.settings, lesson.label_maps(model)
            corpora = lesson.label(model, names, folder, overwrite)
            settings = with_bigrams(settings, lesson.corpora, folder)
    metrics = loop.train(settings, model_dir, overwrite, corpora)
    if folder.read_comparison() is None:
        folder.write_comparison(measuring.compare(folder.path, corpora, model, names))
    return metrics


def summary(metrics: Mapping[str, Any], model_dir: str | os.PathLike[str]) -> str:
    """Returns what a run ends with: its scores, and any teacher's beside them."""
    scores, folder = metrics_table(metrics, by_label=False), RunFolder(model_dir)
    if not (comparison := folder.read_comparison()):
        return scores
    parts = [scores, align(comparison.rows())]
    if comparison.file:
        parts.append(
            f"Label next the sentences on which the two differ: {folder.path / comparison.file}"
        )
    return "\n\n".join(parts)


class Lesson:
    """Reads a run's data for a teacher that is a model. Any fault in it shows before the long work.

    Attributes:
        settings: The student's, with the teacher's commit, the unit, and the teacher's vectors.
        corpora: Without the teacher's labels.
    """

    def __init__(self, settings: Settings) -> None:
        self.corpora = corpora = open_corpora(settings)
        name, taught = str(settings.data.teacher), [c for c in corpora if c.spec.unlabelled]
        if not taught:
            raise UserError(
                "--teacher has no text to label. Add unlabelled=FILE to a --dataset. To train only "
                "the transformer, give it as --encoder."
            )
        self._name = name = name if is_model(name) else Checkpoint.open(name).hub_name or name
        self._budget = settings.data.teacher_budget // len(taught)
        barred = held_out(corpora, *SPLITS)
        self._texts = {c.spec.name: labelling.candidates(c, barred, self._budget) for c in taught}

        model, config = settings.model, read_config(name) if is_model(name) else None
        if labelled := [corpus for corpus in corpora if corpus.has_labels]:
            unit = unit_of(model, labelled)
        elif (unit := model.unit) == "auto":
            sample = "".join(text for texts in self._texts.values() for text in texts[:1000])
            unit = config.rules.unit if config else "word" if is_spaced(sample) else "char"
        values = {"teacher": name, "unit": unit}
        is_open = not (model.init_from or "embeddings" in (settings.given or ()))
        has_pieces = config is None or config.encoder.pretrained
        if is_open and has_pieces and model.encoder == BiLSTMConfig.name:
            values["embeddings"] = name
        self.settings = settings.replace(**values)
        if len(labelled) == len(corpora):
            with console.silenced():
                make_plan(self.settings, corpora=corpora)

    def teacher(self, folder: RunFolder | None = None, overwrite: bool = False) -> Teacher:
        """Opens the teacher. A bare one is first fine-tuned in the `folder`, unless it has been."""
        name, settings = self._name, self.settings
        if folder and teacher.is_bare(name):
            name = str(folder.teacher)
            if RunFolder(name).read_metrics() is None:
                folder.check_empty(overwrite, "teacher")
            _log.info("First the teacher, in %s.", name)
            own = teacher.fine_tuning(settings, self.corpora)
            try:
                loop.train(own, name)
            except OccupiedError:  # So --overwrite keeps a teacher that would come out the same.
                if not overwrite:
                    raise
                loop.train(own, name, overwrite)
        if is_model(name):
            return Teacher.open(name)
        specs = [spec for spec in settings.dataset if spec.unlabelled]
        return Teacher.published(name, settings.model.unit, specs)

    def label_maps(self, model: Teacher) -> dict[str, LabelMap]:
        """Returns one for each dataset that is taught."""
        return {
            c.spec.name: label_map(self.settings, self.corpora, c, model.labels(c.spec), model.tags)
            for c in self.corpora
            if c.spec.unlabelled
        }

    def label(
        self,
        model: Teacher,
        names: Mapping[str, LabelMap],
        folder: RunFolder | None = None,
        overwrite: bool = False,
    ) -> list[Corpus]:
        """Returns the corpora with their pseudo-labels. Without a `folder` they have a few."""
        unit, corpora = self.settings.model.unit, {c.spec.name: c for c in self.corpora}
        budget = self._budget if folder else min(self._budget, _LOOK)
        for name, texts in self._texts.items():
            cache = labelling.Cache(model, model.route(corpora[name].spec), folder, overwrite)
            done, its = labelling.label(name, texts, unit, budget, cache), names[name]
            if folder and (overwrite or not folder.has_results()):
                _write(folder.labels / f"{name}.jsonl", done)
            is_soft = its.is_whole and model.predictor.config.rules.unit == unit
            labelled = {each.sentence.text for each in done}
            pseudo_labels = PseudoLabels.split(
                [its.sentence(each.sentence) for each in done],
                [its.marginals(each.marginals) for each in done if is_soft],
                [text for text in texts if text not in labelled],
            )
            corpora[name] = corpora[name].taught(pseudo_labels)
        return list(corpora.values())


def _check_not_rewritten(settings: Settings, folder: RunFolder) -> None:
    for path in (path for spec in settings.dataset for path in spec.files):
        if os.path.dirname(os.path.realpath(files.locate(path))) == os.path.realpath(folder.labels):
            raise UserError(f"{path} is among the labels that this run writes. Copy it elsewhere.")


def _write(path: files.Place, labelled: Sequence[labelling.Labelled]) -> None:
    """Writes the teacher's best spans as a labelled file, which can stand in for it."""
    rows = (
        {"text": sentence.text, "spans": [span._asdict() for span in sentence.spans]}
        for sentence, _ in labelled
    )
    files.write_json_lines(path, rows)
