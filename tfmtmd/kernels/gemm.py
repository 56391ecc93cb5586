"""GEMM for a few rows at a time, against weights that are packed once for many calls.

BLAS packs the weights anew for every call, which in a recurrence is every step. The matrices hold
floats, or else the pairs of words of `integers`, whose sums have 32 bits.
"""

import numpy as np

from tfmtmd.kernels.compiling import compiled, inlined
from tfmtmd.kernels.integers import multiply_add
from tfmtmd.kernels.simd import LANES, aligned, load, store

PANEL = 2 * LANES
"""Columns in a panel. Six rows of that many sums keep the multipliers busy, and fit registers."""

SPARE_ROWS = 3
"""How many rows past the last one `add_product` may read and write."""

_ROWS_PER_OUTER = 128
_SPARES_REGISTERS = LANES > 8  # For six rows of words. AVX2 has half as many.


def pack(matrix: np.ndarray, at_least: int = 0) -> np.ndarray:
    """Returns `matrix` as panels of columns, padded with zeros to `at_least` that width."""
    panels = aligned(len(matrix) * -(-max(matrix.shape[1], at_least) // PANEL), PANEL)
    _pack(matrix, panels)
    return panels


def outer_sum(left: np.ndarray, right: np.ndarray, columns: int) -> np.ndarray:
    """Returns `left[: len(right), :columns].T @ right`. `left` has `SPARE_ROWS` more columns."""
    sums = aligned(columns + SPARE_ROWS, right.shape[1])
    sums[:] = 0
    panels = aligned(_ROWS_PER_OUTER * right.shape[1] // PANEL, PANEL)
    for top in range(0, len(right), _ROWS_PER_OUTER):
        part = right[top : top + _ROWS_PER_OUTER]
        _pack(part, panels[: part.size // PANEL])
        add_product(left[top:].T, panels, len(part), sums, columns, top // _ROWS_PER_OUTER)
    return sums[:columns]


@compiled
def add_product(
    left: np.ndarray, panels: np.ndarray, depth: int, sums: np.ndarray, rows: int, turn: int
) -> None:
    """Does `sums[:rows] += left[:rows, :depth] @ matrix` for the matrix in `panels`.

    On an odd `turn` the panels go last to first. A caller that counts its turns thus starts each
    product with those that are still in the cache.
    """
    count, may_be_tall = sums.shape[1] // PANEL, left.itemsize == 4 or _SPARES_REGISTERS
    done = count - count % 4 if rows == 1 else 0
    for panel in range(0, done, 4):
        _add_row(left, panels, depth, sums, done - 4 - panel if turn % 2 else panel)
    for place in range(done, count):
        panel, row = count - 1 + done - place if turn % 2 else place, 0
        while row < rows:
            # Fewer than four rows take as long as four, so seven or eight go as two fours.
            if may_be_tall and (rows - row > 8 or 4 < rows - row <= 6):
                row += _add_tile(left, panels, depth, sums, row, panel, True)
            else:
                row += _add_tile(left, panels, depth, sums, row, panel, False)


@inlined
def _add_tile(
    left: np.ndarray,
    panels: np.ndarray,
    depth: int,
    sums: np.ndarray,
    row: int,
    panel: int,
    tall: bool,
) -> int:
    """Does six rows of one panel if `tall`, else four, and returns that number."""
    column, top = panel * PANEL, panel * depth
    a = load(sums, row, column, PANEL)
    b = load(sums, row + 1, column, PANEL)
    c = load(sums, row + 2, column, PANEL)
    d = e = f = load(sums, row + 3, column, PANEL)
    if tall:
        e, f = load(sums, row + 4, column, PANEL), load(sums, row + 5, column, PANEL)
    for k in range(depth):
        weights = load(panels, top + k, 0, PANEL)
        a = multiply_add(a, left, row, k, weights)
        b = multiply_add(b, left, row + 1, k, weights)
        c = multiply_add(c, left, row + 2, k, weights)
        d = multiply_add(d, left, row + 3, k, weights)
        if tall:
            e = multiply_add(e, left, row + 4, k, weights)
            f = multiply_add(f, left, row + 5, k, weights)
    store(sums, row, column, a)
    store(sums, row + 1, column, b)
    store(sums, row + 2, column, c)
    store(sums, row + 3, column, d)
    if tall:
        store(sums, row + 4, column, e)
        store(sums, row + 5, column, f)
    return 6 if tall else 4


@inlined
def _add_row(
    left: np.ndarray, panels: np.ndarray, depth: int, sums: np.ndarray, panel: int
) -> None:
    """Does the first row of four panels, which is how a single sequence keeps the adders busy."""
    column, top = panel * PANEL, panel * depth
    a, b = load(sums, 0, column, PANEL), load(sums, 0, column + PANEL, PANEL)
    c, d = load(sums, 0, column + 2 * PANEL, PANEL), load(sums, 0, column + 3 * PANEL, PANEL)
    for k in range(depth):
        a = multiply_add(a, left, 0, k, load(panels, top + k, 0, PANEL))
        b = multiply_add(b, left, 0, k, load(panels, top + depth + k, 0, PANEL))
        c = multiply_add(c, left, 0, k, load(panels, top + 2 * depth + k, 0, PANEL))
        d = multiply_add(d, left, 0, k, load(panels, top + 3 * depth + k, 0, PANEL))
    store(sums, 0, column, a)
    store(sums, 0, column + PANEL, b)
    store(sums, 0, column + 2 * PANEL, c)
    store(sums, 0, column + 3 * PANEL, d)


@inlined
def _at(matrix: np.ndarray, row: int, column: int) -> np.float32:
    # Unsigned indices spare Numba's test for negative ones.
    return matrix[np.uintp(row), np.uintp(column)]


@compiled
def _pack(matrix: np.ndarray, panels: np.ndarray) -> None:
    height, width = matrix.shape
    for row in range(height):
        for panel in range(len(panels) // height):
            to, first = np.uintp(panel * height + row), panel * PANEL
            if matrix.flags.c_contiguous and first + PANEL <= width:
                store(panels, to, 0, load(matrix, row, first, PANEL))
                continue
            for lane in range(PANEL):
                panels[to, lane] = _at(matrix, row, first + lane) if first + lane < width else 0
