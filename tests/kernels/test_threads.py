import concurrent.futures
import threading

import numpy as np

from tfmtmd.kernels import threads


def test_jobs_run_beside_each_other_or_here_once_the_pool_is_closed(monkeypatch):
    here, jobs = threading.get_ident(), [threading.get_ident] * 2
    assert [ident == here for ident in threads.together(jobs)] == [True, False]
    with concurrent.futures.ThreadPoolExecutor(1) as closed:
        monkeypatch.setattr(threads, "_pool", lambda: closed)
    assert threads.together(jobs) == [here, here]


def test_runs_hold_every_sequence_once_and_whole():
    found = threads.runs(np.array([2, 0, 9, 1, 1, 3, 1]), 4)
    assert [(run.start, run.stop, lengths.tolist()) for run, lengths in found] == [
        (0, 11, [2, 0, 9]),
        (11, 16, [1, 1, 3]),
        (16, 17, [1]),
    ]
