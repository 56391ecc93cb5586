import subprocess
import sys

import numpy as np
from numba.core import caching

from tests.conftest import ROOT
from tfmtmd.kernels.compiling import compiled

TAG = """
import sys, tfmtmd
spans = tfmtmd.Tagger.load("tests/stored/v2_char/run").tag(["去北京"], "ner")[0]
print([(span.start, span.end) for span in spans], "numba.np.linalg" in sys.modules)
"""


def test_cached_kernels_run_without_the_compiler():
    for _ in range(2):  # The first may have to fill the cache.
        printed = subprocess.check_output([sys.executable, "-c", TAG], cwd=ROOT, text=True)
    assert printed.strip() == "[(1, 3)] False"


def test_a_kernel_compiles_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])

    def first(values):
        return values[0]

    assert compiled(first)(np.arange(3, 5)) == 3
