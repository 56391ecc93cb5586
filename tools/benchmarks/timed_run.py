"""Runs `tfmtmd.train` with a clock on each step, and prints what it found as a last line of JSON.

Its first argument is the time at which this process was started.
"""

import collections
import json
import statistics
import sys
import time
from typing import Any

from tfmtmd import train
from tfmtmd.cli import command


def main(started: float, args: list[str]) -> int:
    command.start_tensorflow()
    from tfmtmd.tagging.predictor import Predictor
    from tfmtmd.training.step.train_step import TrainStep

    learn, tag = TrainStep.__call__, Predictor.tag_sentences
    seconds: dict[Any, list[float]] = collections.defaultdict(list)
    found: dict[str, float] = {}

    def timed_learn(step: TrainStep, batch: Any, route: Any, lr: float) -> float:
        began = time.perf_counter()
        loss = learn(step, batch, route, lr)
        seconds["step", route.head, batch.ids.shape].append(time.perf_counter() - began)
        found.setdefault("first_step", time.time() - started)
        return loss

    def timed_tag(predictor: Predictor, sentences: Any, route: Any) -> Any:
        began = time.perf_counter()
        spans = tag(predictor, sentences, route)
        seconds["dev", route, len(sentences)].append(time.perf_counter() - began)
        return spans

    setattr(TrainStep, "__call__", timed_learn)  # noqa: B010
    setattr(Predictor, "tag_sentences", timed_tag)  # noqa: B010
    status = train.main(args)
    # What the first call of a kind takes beyond a later one is tracing and compiling. A kind that
    # is called once counts whole.
    found["compiling"] = sum(
        max(first - statistics.median(later or [0]), 0) for first, *later in seconds.values()
    )
    found["shapes"] = sum(key[0] == "step" for key in seconds)
    print(json.dumps(found))
    return status


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), sys.argv[2:]))
