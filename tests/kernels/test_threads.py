import subprocess
import sys
import threading

import numpy as np

from tfmtmd.kernels import threads


def test_jobs_run_beside_each_other():
    here, jobs = threading.get_ident(), [threading.get_ident] * 2
    assert [ident == here for ident in threads.in_parallel(jobs)] == [True, False]


def test_jobs_run_in_the_calling_thread_once_python_is_exiting():
    code = (
        "import atexit, threading; from tfmtmd.kernels.threads import in_parallel;"
        "jobs = [threading.get_ident] * 2; in_parallel(jobs);"
        "atexit.register(lambda: print(in_parallel(jobs) == [threading.get_ident()] * 2))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"


def test_runs_hold_every_sequence_once_and_whole():
    found = threads.runs(np.array([2, 0, 9, 1, 1, 3, 1]), 4)
    assert [(run.start, run.stop, lengths.tolist()) for run, lengths in found] == [
        (0, 11, [2, 0, 9]),
        (11, 16, [1, 1, 3]),
        (16, 17, [1]),
    ]
