import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lmep.kernels.jit import kernel
from lmep.kernels.simd import Variable, block, constant, loop, maximum, when, where


@block
def _operate(a, b, out):
    x, y = a.load(0, 16), b.load(0, 16)
    for row, value in enumerate(
        [x + y, 3 - x, x * y, maximum(x, y), where(x >= y, x, 7), x.to(np.float64) / 2]
    ):
        out[row, 0] = value


@kernel
def operate(a, b, out):
    _operate(a, b, out)


@block(returns=np.int64)
def _sum_of_marked(values, start):
    total = Variable(constant(0, np.int64))
    for at in loop(start, values.size, 8):
        vector = values.load(at, 8)
        with when((vector == 9).bits() != 0):
            total.value += vector.to(np.int64).sum()
    return total.value


@kernel(boundscheck=True)
def sum_of_marked(values, start):
    return _sum_of_marked(values, start)


@pytest.mark.parametrize("dtype", ["i1", "u2", "f4"])
def test_vectors_follow_numpy(dtype):
    a, b = np.random.default_rng(0).integers(-100, 100, (2, 16)).astype(dtype)
    out = np.empty((6, 16))
    operate(a, b, out)
    assert_array_equal(out, [a + b, 3 - a, a * b, np.maximum(a, b), np.where(a >= b, a, 7), a / 2])


def test_loops_and_branches_run_in_the_compiled_code():
    assert sum_of_marked(np.arange(24, dtype=np.uint8), 0) == sum(range(8, 16))


@pytest.mark.parametrize(("size", "start"), [(23, 0), (23, -1)])
def test_bounds_checking_covers_both_ends_of_a_vector(size, start):
    with pytest.raises(IndexError):
        sum_of_marked(np.arange(size, dtype=np.uint8), start)
