"""Times a Python program from start to end, in a process of its own. Unix only."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

from tfmtmd.errors import UserError

_RSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class Measured(NamedTuple):
    seconds: float
    peak_megabytes: float  # Never below this process's own, which Linux passes on.
    output: str  # Both stdout and stderr.


def run_python(*args: object, keep_stdout: bool = True) -> Measured:
    command = [sys.executable, *map(str, args)]
    began = time.perf_counter()
    streams = (
        (subprocess.PIPE, subprocess.STDOUT)
        if keep_stdout
        else (subprocess.DEVNULL, subprocess.PIPE)
    )
    with subprocess.Popen(command, stdout=streams[0], stderr=streams[1]) as process:
        stream = process.stdout or process.stderr
        assert stream
        output = stream.read().decode(errors="replace")
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UserError(f"{' '.join(command)} failed:\n{output}")
    return Measured(time.perf_counter() - began, usage.ru_maxrss / _RSS_PER_MEGABYTE, output)
