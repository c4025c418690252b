"""Correlate an image with large kernels, as short sums of separable ones.

Every pixel gets the same arithmetic wherever it lies. So, unlike under an FFT, a flat area stays exactly flat,
and a tile or a region gives exactly the responses of the whole frame.
"""

# ruff: noqa: B023 (the lambdas are called at once)

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lmep.kernels.jit import kernel
from lmep.kernels.simd import Array, Variable, Vector, block, constant, loop, register_bytes

STRIP = 64  #: columns that are filtered together, so that the rows between the two passes stay in cache
PRECISION = 1e-6  #: terms smaller than this share of the largest are lost in single precision anyway


class Pair(NamedTuple):
    """Two kernels of a bank, as separable terms of half their sum and half their difference.

    For mirror images those are the even and the odd part, each of half the rank: two responses for one's work.
    """

    first: int
    second: int
    across: NDArray[np.float32]  #: (terms, 2, taps)
    down: NDArray[np.float32]  #: (terms, 2, taps + 2), with a zero at each end


def pair(kernels: Sequence[NDArray[np.float64]], first: int, second: int) -> Pair:
    """Prepare two of the square `kernels`, or one named twice."""
    a, b = kernels[first], kernels[second]
    down, weights, across = np.linalg.svd(np.stack([a + b, a - b]) / 2)
    weights[weights <= PRECISION * weights.max()] = 0
    terms = np.count_nonzero(weights, axis=1).max()
    down = np.pad((down * weights[:, None]).transpose(2, 0, 1)[:terms], ((0, 0), (0, 0), (1, 1)))
    return Pair(
        first,
        second,
        *(np.array(part, np.float32, order="C") for part in (across.swapaxes(0, 1)[:terms], down)),
    )


class Filterer:
    """Filters the inside of `image`, which has `margin` more on each side."""

    def __init__(self, image: NDArray[Any], margin: int) -> None:
        self.margin = margin
        self.rows, self.columns = (side - 2 * margin for side in image.shape)
        self.shape = self.rows + self.rows % 2, -(-self.columns // STRIP) * STRIP
        self.source = np.zeros([side + 2 * margin for side in self.shape], np.float32)
        self.source[: image.shape[0], : image.shape[1]] = image
        self.work = _aligned(4, len(self.source), STRIP)

    def responses(self, bank: Sequence[Pair], dtype: DTypeLike) -> NDArray[Any]:
        """A plane for each kernel of the bank. An integer `dtype` rounds to the nearest."""
        out = np.empty((1 + max(max(both[:2]) for both in bank), *self.shape), dtype)
        for first, second, across, down in bank:
            _filter(
                self.source, self.margin - across.shape[2] // 2, across, down, self.work, out, first, second
            )
        return out[:, : self.rows, : self.columns]


def _aligned(*shape: int) -> NDArray[np.float32]:
    size = int(np.prod(shape))
    memory = np.empty(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)


@block
def _filter_strips(
    source: Array,
    skip: Vector,
    across: Array,
    down: Array,
    work: Array,
    out: Array,
    first: Vector,
    second: Vector,
) -> None:
    """Planes 0 and 1 of `work` hold a strip after the first pass; planes 2 and 3 sum the terms."""
    lanes = register_bytes()  # four registers of float32
    terms, _, taps = across.shape
    _, rows, columns = out.shape
    zero = constant(0, np.float32, lanes)
    for left in loop(0, columns, lanes):
        for row in loop(0, rows):
            work[2, row, 0] = work[3, row, 0] = zero
        for term in loop(0, terms):
            for row in loop(0, rows + taps - 1):
                work[0, row, 0], work[1, row, 0] = _two_sums(
                    (zero, zero),
                    taps,
                    lambda k: source.load((skip + row, skip + left + k), lanes),
                    lambda part, k: across[term, part, k],
                )
            for part in loop(0, 2):
                for row in loop(0, rows, 2):
                    work[2 + part, row, 0], work[2 + part, row + 1, 0] = _two_sums(
                        [work.load((2 + part, row + below, 0), lanes) for below in (0, 1)],
                        taps + 1,
                        lambda k: work.load((part, row + k, 0), lanes),
                        lambda below, k: down[term, part, k + 1 - below],
                    )
        for row in loop(0, rows):
            even, odd = (work.load((plane, row, 0), lanes) for plane in (2, 3))
            for plane, response in (first, even + odd), (second, even - odd):
                out[plane, row, left] = (
                    response if out.dtype.kind == "f" else response.apply("rint").to(np.int32)
                )


def _two_sums(
    start: Sequence[Vector],
    taps: Vector,
    read: Callable[[Vector], Vector],
    weight: Callable[[int, Vector], Vector],
) -> list[Vector]:
    """Two weighted sums of the same vectors, since one load for each product would hold the machine back."""
    sums = [Variable(value) for value in start]
    for k in loop(0, taps):
        pixels = read(k)
        for index, total in enumerate(sums):
            total.value = pixels.apply("fmuladd", weight(index, k), total.value)
    return [total.value for total in sums]


@kernel
def _filter(
    source: Any, skip: int, across: Any, down: Any, work: Any, out: Any, first: int, second: int
) -> None:
    _filter_strips(source, skip, across, down, work, out, first, second)
