"""The sums behind the baselines' statistics."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.kernels.jit import kernel
from lmep.kernels.simd import Array, Variable, Vector, block, constant, flat, loop, minimum

LANES = 32
CHUNK = 2**16


def count_levels(levels: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """How often each of the 256 levels occurs."""
    counts = np.zeros((8, 272), np.uint32)
    _count_levels(flat(levels), counts)
    totals: NDArray[np.uint64] = counts[:, :256].sum(axis=0)
    return totals


def pair_sums(
    levels: NDArray[np.uint8], chosen: NDArray[np.bool_] | None, steps: list[tuple[int, int]]
) -> NDArray[np.int64]:
    """For each step (down, right), over pixels a and b so far apart: the sums of 1, a + b, aa + bb and ab.

    The levels are first reduced to 1 to 32. Both pixels of a pair are `chosen`, and no step goes up.
    """
    rows, columns = levels.shape
    reach = int(np.abs(steps).max())
    width = columns + reach
    padded = np.zeros((rows + reach + 1) * width + LANES, np.uint8)
    grey = np.floor_divide(levels, 8, out=padded[: rows * width].reshape(rows, width)[:, :columns])
    grey += 1
    if chosen is not None:
        grey *= chosen  # so that 0 marks all that is left out
    sums = np.zeros((len(steps), 4), np.int64)
    _pair_sums(padded, rows * width, np.array([down * width + right for down, right in steps]), sums)
    return sums


@block
def _add_pairs(grey: Array, first: Vector, stop: Vector, shift: Vector, sums: Array) -> None:
    run = 16 * LANES  # as far as 16 bits can sum the squares of levels up to 32
    for start in loop(first, stop, run):
        totals = [Variable(constant(0, np.uint16, LANES)) for _ in range(4)]
        for at in loop(start, minimum(start + run, stop), LANES):
            a, b = grey.load(at, LANES).to(np.uint16), grey.load(at + shift, LANES).to(np.uint16)
            both = minimum(a * b, 1)
            for total, term in zip(
                totals, (both, (a + b) * both, (a * a + b * b) * both, a * b), strict=True
            ):
                total.value += term
        for index, total in enumerate(totals):
            sums[index] += total.value.to(np.uint32).sum()


@kernel
def _pair_sums(grey: Any, size: int, shifts: Any, sums: Any) -> None:
    for start in range(0, size, CHUNK):  # all shifts of one chunk, while it is in cache
        for index in range(shifts.size):
            _add_pairs(grey, start, min(start + CHUNK, size), shifts[index], sums[index])


@kernel
def _count_levels(levels: Any, counts: Any) -> None:
    for index in range(levels.size):
        counts[index & 7, levels[index]] += 1  # eight copies, so that a flat area does not wait on one


@kernel(fastmath={"reassoc"})
def add_power_sums(values: Any, pivot: float, sums: Any) -> None:
    """The sums of `(values - pivot) ** n`, for n from 0 to 4."""
    first = second = third = fourth = 0.0
    for index in range(values.size):
        d = values[index] - pivot
        first += d
        second += d * d
        third += d * d * d
        fourth += d * d * d * d
    for power, total in enumerate((float(values.size), first, second, third, fourth)):
        sums[power] += total
