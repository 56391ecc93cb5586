"""Holds a pretrained encoder beside `transformers` on PyTorch: its states, and then its speed.

    python tools/benchmark.py transformer --encoder=NAME --dataset=... [--rounds=0] [--json]

It fails if a piece differs, or a state in float32 by more than 1e-4. Both are timed in the
precision that `--precision` resolves to. The extra `bench` has the peer.
"""

import copy
import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from absl import flags

from benchmarks.speed import table
from benchmarks.timing import Figure, Race
from tfmtmd.cli import command, settings_flags
from tfmtmd.errors import UserError
from tfmtmd.model.checkpoints import Checkpoint

if TYPE_CHECKING:
    from tfmtmd.network.model import TaggerModel
    from tfmtmd.training.prepare.plan import Plan
    from tfmtmd.training.step.train_step import TrainStep

_TOLERANCE = 1e-4
_COMPARED, _TAGGED, _TRAINED = 16, 64, 32  # Sentences.
_BATCH_SIZE = 16
_PEER = "transformers"


def _define_flags(values: flags.FlagValues) -> None:
    settings_flags.define(values)
    flags.DEFINE_integer("rounds", 3, "How often each is timed; 0 not at all.", flag_values=values)
    flags.DEFINE_boolean("json", False, "Print JSON instead of a table.", values)


def _benchmark(values: flags.FlagValues) -> None:
    settings = settings_flags.read(values)
    command.start_tensorflow()
    from tfmtmd.training.prepare.plan import make_plan

    figures = list(_measure(make_plan(settings), values.rounds))
    print(json.dumps([f._asdict() for f in figures], indent=2) if values.json else table(figures))


def _measure(plan: "Plan", rounds: int) -> Iterator[Figure]:
    from tfmtmd.network.model import TaggerModel
    from tfmtmd.training.step.train_step import TrainStep

    settings, texts = plan.settings, [sentence.text for sentence in plan.corpora[0].train]
    step = TrainStep(plan.config, settings.optimization, settings.hardware, plan.first_weights())
    peer = _Peer(settings.model.encoder, settings.hardware.precision == "mixed_bfloat16")
    exact = TaggerModel.from_stored(step.model.to_stored())
    gap = max(_gap(exact, peer, " ".join(text.split())) for text in texts[:_COMPARED])
    if gap > _TOLERANCE:
        raise UserError(f"A state differs from that of {_PEER} by {gap:.1e}.")
    yield Figure("the largest difference in a state", 1e6 * gap, "millionths")
    if rounds:
        yield from _tagging(step, peer, texts[:_TAGGED], rounds)
        yield from _training(plan, step, peer, rounds)


def _gap(model: "TaggerModel", peer: "_Peer", text: str) -> float:
    """Compares the state of each unit that has pieces with the mean of the peer's for those."""
    ids, batch = model.preprocess([text]), peer.tokenizer([text], return_tensors="pt")
    owners, places = np.nonzero(ids[0, :, 1:])
    if (ids[0, owners, places + 1] - 1).tolist() != batch["input_ids"][0, 1:-1].tolist():
        raise UserError(f"The pieces of {text!r} differ from those of {_PEER}.")
    ours, theirs = model.encoder(ids).numpy()[0], peer.states(batch, exact=True)[0, 1:-1]
    return max(abs(ours[unit] - theirs[owners == unit].mean(0)).max() for unit in set(owners))


def _tagging(step: "TrainStep", peer: "_Peer", texts: list[str], rounds: int) -> Iterator[Figure]:
    """The peer stops at the states, of batches sorted by length. Ours goes on to the spans."""
    from tfmtmd.tagging.predictor import Predictor
    from tfmtmd.tagging.tagger import Tagger

    predictor = Predictor(step.model.to_stored(), precision="auto" if peer.halved else "float32")
    tagger, ranked = Tagger(predictor), sorted(texts, key=len)
    batches = [ranked[first : first + _BATCH_SIZE] for first in range(0, len(texts), _BATCH_SIZE)]
    options = {"padding": True, "return_tensors": "pt"}
    rivals: dict[str, Callable[[], object]] = {
        "tfmtmd": lambda: tagger.tag(texts),
        _PEER: lambda: [peer.states(peer.tokenizer(batch, **options)) for batch in batches],
    }
    pieces = int(np.count_nonzero(step.model.preprocess(texts)[..., 1:] > 0))
    yield from _race("tagging", rivals, pieces, rounds)


def _training(plan: "Plan", step: "TrainStep", peer: "_Peer", rounds: int) -> Iterator[Figure]:
    """Both get the same batches. The peer has no CRF, and like ours has frozen embeddings."""
    from tfmtmd.training.prepare.batches import draw_epoch

    data, size = plan.training_sets[0], plan.settings.optimization.batch_size
    data = dataclasses.replace(data, examples=data.examples[:_TRAINED], sample=1.0)
    batches = draw_epoch([data], size, None, np.random.default_rng(0), plan.config.encoder.steps)
    rows = [[r[r > 0] - 1 for r in b.ids[b.lengths > 0, :, 1:]] for b in batches]
    rivals: dict[str, Callable[[], object]] = {
        "tfmtmd": lambda: [float(step(batch, data.route, data.lr)) for batch in batches],
        _PEER: lambda: list(map(peer.learn, rows)),
    }
    yield from _race("training", rivals, sum(len(row) for its in rows for row in its), rounds)


def _race(work: str, rivals: dict[str, Any], pieces: int, rounds: int) -> Iterator[Figure]:
    race = Race(rivals, rounds)
    for name in rivals:
        ratios = {} if name == _PEER else race.speedups(name, _PEER)
        yield Figure(f"{work}, {name}", float(pieces) / race.seconds(name), "pieces/s", ratios)


class _Peer:
    def __init__(self, name: str, halved: bool) -> None:
        import torch
        import transformers

        folder, self._torch, self.halved = Checkpoint.open(name).folder, torch, halved
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
        self._fast = copy.deepcopy(self._model).bfloat16() if halved else self._model
        self._model.get_input_embeddings().requires_grad_(False)
        self._optimizer = torch.optim.AdamW(self._model.parameters(), 5e-5, fused=True)

    def states(self, batch: Any, exact: bool = False) -> np.ndarray:
        model = self._model if exact else self._fast
        with self._torch.inference_mode():
            return model.eval()(**batch).last_hidden_state.float().numpy()

    def learn(self, rows: Sequence[np.ndarray]) -> None:
        first, last = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        ids = {"input_ids": [[first, *row.tolist(), last] for row in rows]}
        with self._torch.autocast("cpu", enabled=self.halved):
            states = self._model.train()(**self.tokenizer.pad(ids, return_tensors="pt"))[0]
        self._optimizer.zero_grad()
        states[..., 0].mean().backward()
        self._torch.nn.utils.clip_grad_norm_(self._model.parameters(), 5.0)
        self._optimizer.step()


def main(args: Sequence[str]) -> int:
    return command.run(__doc__, _define_flags, _benchmark, args)
