import numpy as np
import pytest

from tfmtmd.kernels import gemm, simd


@pytest.mark.parametrize("dim", [1, 8, 50])
def test_padded_rows_are_aligned_whole_blocks(dim):
    table = simd.padded(np.ones((3, dim)))
    assert table.ctypes.data % 64 == table.shape[1] % simd.ROW_LANES == 0
    assert table.sum() == table[:, :dim].sum() == 3 * dim


@pytest.mark.parametrize("rows", range(15))
def test_a_product_of_any_height_is_right_and_stays_within_its_spare_rows(rows):
    chance = np.random.default_rng(0)
    left, right = (chance.normal(size=size).astype(np.float32) for size in ((20, 9), (7, 83)))
    sums = np.ones((20, 96), np.float32)
    gemm.add_product(left, gemm.pack(right), 7, sums, rows, rows // 2)
    np.testing.assert_allclose(sums[:rows, :83], 1 + left[:rows, :7] @ right, atol=1e-5)
    assert (sums[rows + gemm.SPARE_ROWS :] == 1).all()
