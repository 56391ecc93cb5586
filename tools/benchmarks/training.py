"""Training speed: tfmtmd, stock Keras and PyTorch on the same batches."""

import dataclasses
import functools
import importlib.util
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.timing import Figure, Race
from tfmtmd.layers import addons
from tfmtmd.training.prepare.batches import Batch, draw_epoch
from tfmtmd.training.prepare.plan import make_plan
from tfmtmd.training.settings import Settings
from tfmtmd.training.step.train_step import TrainStep
from tfmtmd.training.targets import Tags

_SENTENCES = 1500


def measure(settings: Settings, rounds: int, limit: float) -> Iterator[Figure]:
    """Trains on a sample of the one dataset of `settings`. Drawing its batches is timed too."""
    plan = make_plan(settings)
    config, data, optimization = plan.config, plan.training_sets[0], plan.settings.optimization
    data = dataclasses.replace(data, sample=min(_SENTENCES / len(data.examples), 1))

    def batches() -> list[Batch]:
        return draw_epoch([data], optimization.batch_size, None, np.random.default_rng(0))

    def epoch(learn: Callable[[Batch], float], trim: bool = False) -> Callable[[], object]:
        return lambda: [learn(_trimmed(batch) if trim else batch) for batch in batches()]

    rivals = {}
    for backend in ("native", "addons")[: 1 + addons.installed()]:
        hardware = dataclasses.replace(plan.settings.hardware, crf=backend)
        step = TrainStep(config, optimization, hardware, {})
        learn = functools.partial(step, route=data.route, lr=data.lr)
        rivals[f"--crf={backend}"] = epoch(learn)
    ours = list(rivals)
    if addons.installed():
        from benchmarks.keras_peer import KerasTagger

        peer = KerasTagger(config, len(config.heads[data.route.head].names))
        rivals["stock Keras"] = epoch(peer.learn, trim=True)
    if importlib.util.find_spec("torchcrf"):
        from benchmarks.torch_peer import TorchTagger

        for name, packed in (("PyTorch, padded", False), ("PyTorch, packed", True)):
            rivals[name] = epoch(TorchTagger(step.model, data.route, packed).learn, trim=True)

    race = Race(rivals, rounds)
    size = sum(int(batch.lengths.sum()) for batch in batches())
    # Each weight of the BiLSTM is multiplied and added once forward, and twice on the way back.
    units = config.encoder.hidden_dim
    operations = 6 * 8 * units * (config.inputs[0].size + units)
    for name in rivals:
        speed = size / race.seconds(name)
        if name in ours:
            ratios = race.speedups(name, "stock Keras", race.fastest("PyTorch"))
            yield Figure(
                f"training, {name}", speed, "characters/s", ratios, speed * operations / limit
            )
        else:
            yield Figure(f"training, {name}", speed, "characters/s")


def _trimmed(batch: Batch) -> Batch:
    """Spares a peer the filler rows and columns that keep the number of shapes down."""
    rows, time = np.count_nonzero(batch.lengths), batch.lengths.max()
    tags = Tags(batch.target.labels[:rows, :time])
    return Batch(batch.source, batch.ids[:rows, :time], tags, batch.lengths[:rows])
