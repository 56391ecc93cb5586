"""The BiLSTM of tagging against plain NumPy, in floats and by each instruction for integers."""

import os
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from tests.conftest import ROOT
from tfmtmd.kernels import integers
from tfmtmd.kernels.compiling import has_feature
from tfmtmd.kernels.gemm import PANEL, add_product
from tfmtmd.kernels.reading import Reader, distinct_rows

CASES = [
    (1, [1], 1),
    (8, [3, 0, 7, 7, 1], 2),
    (21, [n * 7 % 10 for n in range(110)], 2),
    (35, [n % 5 for n in range(81)], 7),
    (4, [], 2),
]


def rounded(matrix):
    steps = integers.quantise(matrix, 1)[1]
    return np.rint(matrix / steps) * steps


def rounded_rows(vectors):
    steps = np.abs(vectors).max(axis=1, keepdims=True) / 63
    return np.rint(vectors / steps) * steps


def plain_states(weights, inputs, lengths, quantised):
    def run(rows, kernel, recurrent, bias):
        if quantised:
            kernel = np.vstack([rounded(kernel[:3]), rounded(kernel[3:])])
            recurrent = rounded(recurrent)
        hidden = cell = np.zeros(len(recurrent))
        for row in rows:
            state = np.rint(hidden * 63) / 63 if quantised else hidden
            gates = np.split(row @ kernel + state @ recurrent + bias, 4)
            i, f, _, o = 1 / (1 + np.exp(-np.array(gates)))
            cell = f * cell + i * np.tanh(gates[2])
            yield (hidden := o * np.tanh(cell))

    for rows in np.split(inputs, np.cumsum(lengths)):
        sides = run(rows, *weights[:3]), reversed([*run(rows[::-1], *weights[3:])])
        yield from map(np.concatenate, zip(*sides, strict=True))


@pytest.mark.parametrize("quantised", [False, True])
@pytest.mark.parametrize(("units", "lengths", "threads"), CASES)
def test_states_equal_plain_arithmetic(units, lengths, threads, quantised):
    chance, count = np.random.default_rng(0), sum(lengths)
    shapes = [(22, 4 * units), (units, 4 * units), 4 * units] * 2
    weights = [chance.normal(0, 0.3, shape).astype(np.float32) for shape in shapes]
    vectors = [chance.normal(size=shape).astype(np.float32) for shape in [(130, 3), (7, 19)]]
    first, others = chance.integers(130, size=count), chance.integers(-1, 7, (count, 2))
    index = np.int32(np.c_[first, np.where(others < 0, -1, others + 130)])
    identity, lengths = np.eye(2 * units, dtype=np.float32), np.array(lengths, int)
    found = Reader(weights, [3, 19], quantised).read(vectors, index, lengths, identity, threads)

    own, more = map(rounded_rows, vectors) if quantised else vectors
    inputs = np.c_[own[first], np.vstack([more, np.zeros(19)])[others].sum(axis=1)]
    wanted = [*plain_states(weights, inputs, lengths, quantised)]
    errors = np.abs(found - np.reshape(wanted, (count, 2 * units)))
    # A state that lies half way between two multiples may be rounded to either.
    assert (errors > 1e-5).sum() <= 0.03 * quantised * errors.size
    assert errors.max(initial=0) < 0.02


@pytest.mark.parametrize("sign", [1, -1])
def test_no_sum_saturates(sign):
    panels, steps, _ = integers.quantise(np.full((16, PANEL), sign, np.float32), PANEL)
    states, sums = np.full((9, 16), 127, np.int8), np.zeros((9, PANEL), np.int32)
    add_product(states.view(np.int64), panels, 2, sums, 6, 0)
    np.testing.assert_allclose(sums[:6] * steps, sign * 16 * 127, rtol=0.01)


def test_distinct_rows_are_found_in_order():
    ids = np.random.default_rng(0).integers(-2, 3, (2000, 4), np.int32)
    firsts, kinds = distinct_rows(ids)
    assert firsts.tolist() == sorted(np.unique(ids, axis=0, return_index=True)[1])
    assert (ids[firsts][kinds] == ids).all()
    assert [len(part) for part in distinct_rows(ids[:0])] == [0, 0]


@pytest.mark.parametrize(
    ("feature", "machine", "mnemonic"),
    [
        ("avx512vnni", "x86_64", "vpdpbusd"),
        ("avxvnni", "x86_64", "vpdpbusd"),
        ("avx512bw", "x86_64", "vpmaddubsw"),
        ("avx2", "x86_64", "vpmaddubsw"),
        ("dotprod", "aarch64", "sdot"),
    ],
)
def test_each_instruction_compiles_for_its_processor(feature, machine, mnemonic):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    instruction, module = integers.BY_FEATURE[feature], ir.Module()
    words = ir.VectorType(ir.IntType(32), instruction.lanes)
    function = ir.Function(module, ir.FunctionType(words, [words] * 5), "product")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(
        integers.emit(builder, instruction, function.args[0], function.args[1:3], function.args[3:])
    )
    target = llvm.Target.from_triple(f"{machine}-unknown-linux-gnu")
    compiler = target.create_target_machine(features=f"+{feature}")
    assert mnemonic in compiler.emit_assembly(llvm.parse_assembly(str(module)))


CHECK = """
import sys
from tfmtmd.kernels import compiling
if sys.argv[1] == "generic":
    compiling.has_feature = "avx512f".__eq__
from tests.kernels import test_reading as tests
tests.test_states_equal_plain_arithmetic(*tests.CASES[3], quantised=True)
"""


@pytest.mark.parametrize(("processor", "features"), [("generic", ""), ("haswell", "+avx2,+fma")])
def test_other_processors_give_the_same_states(tmp_path, processor, features):
    """The generic one has plain arithmetic, and is given the wide rows of AVX-512."""
    if processor == "haswell" and not has_feature("avx512f"):
        pytest.skip("This processor lacks AVX2, or has tested it as its own.")
    named = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    environment = os.environ | named | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", CHECK, processor], env=environment, cwd=ROOT, check=True)
