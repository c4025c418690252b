"""Correlate an image with a bank of kernels, each a short sum of separable ones.

Every pixel gets the same arithmetic wherever it lies, so a flat area stays exactly flat. Only kernels that
are both large and slanted, and so need many terms, go through an FFT.
"""

# ruff: noqa: B023 (the lambdas are called at once)

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lmep.kernels.jit import kernel
from lmep.kernels.simd import Array, Variable, Vector, block, constant, loop, register_bytes, where

STRIP = 64  #: columns that are filtered together, so that the rows between the two passes stay in cache
PRECISION = 2e-6  #: terms below this share of the largest are lost in single precision anyway
MOST_TAPS = 150  #: over all terms of one kernel; beyond, the FFT is faster


class _Pair(NamedTuple):
    """Two kernels of a bank, as separable terms.

    If `mixed`, the terms are those of half their sum and half their difference. For mirror images these are
    the even and the odd part, each of half the rank: two responses for the work of one.
    """

    first: int
    second: int
    mixed: bool
    across: NDArray[np.float32]  #: (terms, 2, taps)
    down: NDArray[np.float32]  #: (terms, 2, taps + 2), with a zero at each end


class Bank:
    """Square kernels of one odd size. `pairs` cover them all; mirror images are best paired."""

    def __init__(self, kernels: Sequence[NDArray[np.float64]], pairs: Sequence[tuple[int, int]]) -> None:
        self.kernels = kernels
        self.reach = len(kernels[0]) // 2
        self.pairs: list[_Pair] = []
        if 2 * self.reach < MOST_TAPS:
            ways = [[_pair(kernels, *both, mixed) for mixed in (False, True)] for both in pairs]
            best = [min(way, key=lambda pair: len(pair.across)) for way in ways]
            if sum(pair.across[:, 0].size for pair in best) <= MOST_TAPS * len(kernels):
                self.pairs = best


class Filterer:
    """Filters the inside of `image`, which has `margin` more on each side, by banks of `planes` kernels."""

    def __init__(self, image: NDArray[Any], margin: int, planes: int, dtype: DTypeLike) -> None:
        self.margin = margin
        self.rows, self.columns = (side - 2 * margin for side in image.shape)
        shape = self.rows + self.rows % 2, -(-self.columns // STRIP) * STRIP
        self.source = np.zeros([side + 2 * margin for side in shape], np.float32)
        self.source[: image.shape[0], : image.shape[1]] = image
        self.work = _aligned(4, len(self.source), STRIP)
        self.out = np.empty((planes, *shape), dtype)

    def responses(self, bank: Bank) -> NDArray[Any]:
        """A plane for each kernel, rounded if `dtype` is whole. The next call overwrites them."""
        skip = self.margin - bank.reach
        for pair in bank.pairs:
            _filter(self.source, skip, self.work, self.out, *pair)
        out = self.out[:, : self.rows, : self.columns]
        if not bank.pairs:
            _by_fft(
                self.source[skip:, skip:][: self.rows + 2 * bank.reach, : self.columns + 2 * bank.reach],
                bank,
                out,
            )
        return out


def _pair(kernels: Sequence[NDArray[np.float64]], first: int, second: int, mixed: bool) -> _Pair:
    a, b = kernels[first], kernels[second]
    down, weights, across = np.linalg.svd(np.stack([a + b, a - b]) / 2 if mixed else np.stack([a, b]))
    weights[weights <= PRECISION * weights.max()] = 0
    terms = np.count_nonzero(weights, axis=1).max()
    across = across.swapaxes(0, 1)[:terms]
    down = np.pad((down * weights[:, None]).transpose(2, 0, 1)[:terms], ((0, 0), (0, 0), (1, 1)))
    return _Pair(first, second, mixed, across.astype(np.float32, "C"), down.astype(np.float32, "C"))


def _by_fft(image: NDArray[np.float32], bank: Bank, out: NDArray[Any]) -> None:
    from scipy import fft

    shape = fft.next_fast_len(image.shape[0]), fft.next_fast_len(image.shape[1], real=True)
    mean = round(float(image.mean()))  # without it a flat image is all zeros, and gets no rounding noise
    spectrum = fft.rfft2(image - mean, shape)
    for weights, gains, plane in zip(bank.kernels, _spectra(bank, shape), out, strict=True):
        rows = fft.ifft(spectrum * gains, axis=0, overwrite_x=True)[: len(plane)]
        response = fft.irfft(rows, shape[1], overwrite_x=True)[:, : plane.shape[1]]
        response += mean * float(weights.sum())
        plane[:] = response if out.dtype.kind == "f" else np.rint(response, out=response)


@lru_cache(4)
def _spectra(bank: Bank, shape: tuple[int, int]) -> list[NDArray[np.complex64]]:
    from scipy import fft

    return [fft.rfft2(weights.astype(np.float32), shape).conj() for weights in bank.kernels]


def _aligned(*shape: int) -> NDArray[np.float32]:
    size = int(np.prod(shape))
    memory = np.empty(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)


@block
def _filter_strips(
    source: Array,
    skip: Vector,
    work: Array,
    out: Array,
    first: Vector,
    second: Vector,
    mixed: Vector,
    across: Array,
    down: Array,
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
            a, b = (work.load((plane, row, 0), lanes) for plane in (2, 3))
            for plane, response in (first, where(mixed, a + b, a)), (second, where(mixed, a - b, b)):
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
    source: Any, skip: int, work: Any, out: Any, first: int, second: int, mixed: bool, across: Any, down: Any
) -> None:
    _filter_strips(source, skip, work, out, first, second, mixed, across, down)
