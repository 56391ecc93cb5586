"""Holds what comes from a server to what `Tagger` gives."""

import operator
import runpy

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.serving import native_loader

_EXACT = operator.attrgetter("task", "start", "end", "label", "text")


def assert_same_spans(got, wanted):
    assert [list(map(_EXACT, row)) for row in got] == [list(map(_EXACT, row)) for row in wanted]
    scores = ([span.score for row in rows for span in row] for rows in (got, wanted))
    np.testing.assert_allclose(*scores, rtol=0, atol=1e-4)


def run_example(script, *args):
    runpy.run_path(str(ROOT / "export" / script))["main"](*args)


def assert_example_agrees(script, address, tagger, capsys):
    texts = ["ab 中文😀7, cafe", "", "fed"]
    capsys.readouterr()
    run_example(script, address, "tagger", *texts)
    printed = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    spans = [
        (row, span)
        for row, found in enumerate(tagger.tag(texts))
        for span in sorted(found, key=operator.attrgetter("task"))
    ]
    assert [line[:4] for line in printed] == [[str(r), s.task, s.text, s.label] for r, s in spans]
    scores = [float(line[4]) for line in printed]
    np.testing.assert_allclose(scores, [span.score for _, span in spans], rtol=0, atol=1e-3)


def assert_cpp_answers(version, calls):
    """Checks that C++'s loader gives these calls' outputs. Only Linux is known to export it."""
    if not native_loader.LIBRARY.exists():
        pytest.skip(f"no {native_loader.LIBRARY.name}")
    servable = native_loader.NativeServable(version)
    for call in calls:
        found = servable.run(call.signature, call.inputs)
        assert found.keys() == call.outputs.keys()
        for name, wanted in call.outputs.items():
            if name.endswith("_score"):
                np.testing.assert_allclose(found[name], wanted, atol=1e-5)
            else:
                np.testing.assert_array_equal(found[name], wanted)
