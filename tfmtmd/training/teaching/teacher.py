"""The model that `--teacher` names, ready to label the text of a run's datasets."""

import dataclasses
import logging
from collections.abc import Sequence

from tfmtmd.corpus.dataset import MEAN, Dataset
from tfmtmd.corpus.splits import Corpus
from tfmtmd.errors import UserError
from tfmtmd.model import stored
from tfmtmd.model.checkpoints import Checkpoint
from tfmtmd.model.config import Route
from tfmtmd.tagging.classifier import Classifier
from tfmtmd.tagging.predictor import Predictor
from tfmtmd.training.continuing.origin import settings_from
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)

# What a fine-tuned teacher has in common with its student. All else is as for `--encoder`.
_SHARED = (
    "manual_dir",
    "data_dir",
    "unit",
    "breaks",
    "projection",
    "decoders",
    "unseen_dev",
    "crf",
    "distribute",
    "tpu",
)


@dataclasses.dataclass(frozen=True)
class Teacher:
    """A trained model.

    Attributes:
        predictor: It, ready for text.
        fingerprint: Changes whenever its labels may.
        size: The bytes of its weights.
        tags: What a published classifier calls its own, and their numbers.
    """

    predictor: Predictor
    fingerprint: str
    size: int
    tags: frozenset[str] = frozenset()

    @classmethod
    def open(cls, folder: str) -> "Teacher":
        with stored.opened(folder) as model:
            return cls(
                Predictor(model, precision="auto"), stored.fingerprint(folder, model), model.size
            )

    @classmethod
    def published(cls, name: str, unit: str, specs: Sequence[Dataset]) -> "Teacher":
        """Opens a token classifier as a model that reads this `unit`, to teach the `specs`."""
        checkpoint = Checkpoint.open(name)
        relabelling = next((s.relabelling for s in specs if s.relabel), specs[0].relabelling)
        classifier = Classifier(checkpoint, unit, relabelling)
        names = checkpoint.classifier()[0]
        tags = frozenset({*names, *map(str, range(len(names)))})
        fingerprint = f"{checkpoint.source()} {unit} {classifier.tags}"
        return cls(classifier, fingerprint, classifier.size, tags)

    def route(self, spec: Dataset) -> Route:
        """A teacher with one task serves any. For a domain that it lacks, it takes its default."""
        config = self.predictor.config
        if spec.task not in config.tasks and len(config.tasks) > 1:
            raise UserError(
                f"The teacher has the tasks {', '.join(config.tasks)}, and {spec.name} has "
                f"{spec.task}. Name one of those, or take its unlabelled= out."
            )
        task = spec.task if spec.task in config.tasks else config.tasks[0]
        return config.route(task, spec.domain if spec.domain in config.domains else None, spec.name)

    def labels(self, spec: Dataset) -> tuple[str, ...]:
        tasks = self.predictor.config.tasks
        if spec.task not in tasks and len(tasks) == 1 and not self.tags:
            _log.warning(
                "The teacher's task is %s, and it teaches that as %s.", tasks[0], spec.task
            )
        return self.predictor.config.heads[self.route(spec).head].labels


def is_bare(name: str) -> bool:
    """Tells whether a teacher that is no file must first be fine-tuned."""
    return not (stored.is_model(name) or Checkpoint.open(name).is_classifier)


def fine_tuning(settings: Settings, corpora: Sequence[Corpus]) -> Settings:
    """Returns the settings that train a bare encoder on all of a run's labelled datasets."""
    specs = [dataclasses.replace(c.spec, unlabelled=None, lr=None) for c in corpora if c.has_labels]
    for spec in settings.dataset:
        if not any(other.task == spec.task for other in specs):
            raise UserError(
                f"{settings.data.teacher} has not been trained to tag, and no dataset has labels "
                f"for {spec.task}. Give {spec.name} train=FILE, or name a trained --teacher."
            )
    values, monitor = settings.values(), settings.optimization.monitor
    given = {name: values[name] for name in _SHARED} | {
        "dataset": tuple(specs),
        "encoder": settings.data.teacher,
        "monitor": monitor if any(spec.name == monitor for spec in specs) else MEAN,
    }
    return settings_from(given)
