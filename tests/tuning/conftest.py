import json

import pytest

from tfmtmd import tune
from tfmtmd.tuning import jobs, results
from tfmtmd.tuning.trials import Outcome


class StandIn:
    """Takes the place of training. The score peaks at dropouts of 0.15 and 0.45.

    A run's checkpoint is the number of its epochs. `before` is called ahead of each trial, with
    its number and settings, and may raise or return its outcome.
    """

    flags = ("--dataset=task=ner,domain=news,train=unread", "--epochs=9")

    def __init__(self, folder):
        self.folder = folder
        self.fingerprint = "data"
        self.before = lambda number, settings: None
        self.trained = []  # For each trial that got a score: its number, first and last epoch.

    def summarize_data(self, settings, log=None):
        resolved = settings.replace(lr=settings.optimization.lr or 0.004)
        return jobs.DataSummary(resolved, {"ner_news": 100}, {"ner_news": self.fingerprint})

    def train(self, settings, model_dir, until, log):
        model_dir.mkdir(parents=True, exist_ok=True)
        if outcome := self.before(int(model_dir.name), settings):
            return outcome
        checkpoint, last = model_dir / "checkpoint.npz", until or settings.optimization.epochs
        done = int(checkpoint.read_text()) if checkpoint.exists() else 0
        checkpoint.write_text(str(last))
        self.trained.append((int(model_dir.name), done + 1, last))
        model = settings.model
        distance = abs(model.embedding_dropout - 0.15) + abs(model.state_dropout - 0.45)
        return Outcome(90 - 50 * distance - 10 / last, last)

    def tune(self, *flags):
        return tune.main([*self.flags, f"--tune_dir={self.folder}", *flags])

    def trials(self):
        """Returns the values and the outcome of each trial, in one dict."""
        stored = json.loads((self.folder / "trials.json").read_bytes())["trials"]
        return [trial["values"] | (trial["outcome"] or {}) for trial in stored]

    def runs(self):
        return {int(path.name) for path in (self.folder / "runs").iterdir()}


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    stand_in = StandIn(tmp_path / "search")
    monkeypatch.setattr(jobs, "summarize_data", stand_in.summarize_data)
    monkeypatch.setattr(jobs, "train", stand_in.train)
    monkeypatch.setattr(results, "write_plot", lambda *args: None)
    return stand_in
