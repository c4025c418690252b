"""Statistics of the bands of a finite shearlet transform, after Hauser and Steidl."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors.base import Descriptor, option
from lmep.descriptors.patch import Patch

Floats = NDArray[np.float32]

MOST_CACHED = 2**25  #: values in a set of filters that is kept for the next image


@dataclass(frozen=True)
class Shearlet(Descriptor):
    """The mean magnitude, standard deviation and entropy of each band."""

    name = "shearlet"
    histogram = False

    scales: int = option(2, range(1, 5))

    def columns(self) -> list[str]:
        bands = [
            "low",
            *(f"scale{j}_{cone}_shear{k}".replace("-", "minus") for j, k, cone in _bands(self.scales)),
        ]
        return [f"shearlet_{band}_{measure}" for band in bands for measure in ("magnitude", "std", "entropy")]

    def compute(self, patch: Patch) -> NDArray[np.floating[Any]]:
        if (chosen := patch.chosen) is not None and not chosen.any():
            raise patch.nothing_to_count(self.spec)
        # The filters have no finite reach, so even a small region needs the whole frame.
        bands = transform(Patch(patch.frame, patch.window).levels, self.scales)
        pooled = (patch.cut(band).ravel() if chosen is None else patch.cut(band)[chosen] for band in bands)
        return np.array([_measures(values) for values in pooled]).ravel()


def transform(image: NDArray[Any], scales: int) -> Iterator[Floats]:
    """The coefficients of each band in turn, the low-pass first."""
    from scipy import fft

    # Without its mean, a flat image gives exact zeros and not rounding noise, whose entropy would be high.
    mean = np.float32(image.mean())
    spectrum = fft.rfft2(image.astype(np.float32) - mean)
    small = spectrum.size * 2 ** (scales + 2) <= MOST_CACHED
    bank: Iterable[Floats] = _cached(image.shape, scales) if small else filters(image.shape, scales)
    for index, band in enumerate(bank):
        # Columns beyond a band's support hold only zeros, and need no transform.
        width = 1 + np.flatnonzero(band.any(axis=0)).max(initial=0)
        half = fft.ifft(spectrum[:, :width] * band[:, :width], axis=0, overwrite_x=True)
        coefficients = fft.irfft(half, image.shape[1], axis=1, overwrite_x=True)
        yield coefficients if index else coefficients + mean


def filters(shape: tuple[int, ...], scales: int) -> Iterator[Floats]:
    """Each band's filter on the frequencies of `rfft2`. Their squares sum to 1."""
    w1, w2 = (4**scales * np.fft.fftfreq(side).astype(np.float32) for side in shape)
    row, column = shape[0] // 2, shape[1] // 2
    opposite1, opposite2 = np.roll(w1[::-1], 1)[:, None], np.roll(w2[::-1], 1)[: column + 1]
    # A filter differs from its opposite only at the highest frequency of an even side, which has no opposite.
    for square, last_row, last_column in zip(
        _squares(w1[:, None], w2[: column + 1], scales),
        _squares(opposite1[row], opposite2, scales),
        _squares(opposite1[:, 0], opposite2[column:], scales),
        strict=True,
    ):
        square[row] = (square[row] + last_row) / 2
        others = np.arange(shape[0]) != row
        square[others, column] = (square[others, column] + last_column[others]) / 2
        yield np.sqrt(square, out=square)


@lru_cache(2)
def _cached(shape: tuple[int, ...], scales: int) -> list[Floats]:
    return list(filters(shape, scales))


def _bands(scales: int) -> list[tuple[int, int, str]]:
    """The scale, shear and cone of each band after the low-pass."""
    shears = [(j, k) for j in range(scales) for k in range(-(2**j), 2**j + 1)]
    return [(j, k, cone) for j, k in shears for cone in (["both"] if abs(k) == 2**j else ["rows", "columns"])]


def _squares(w1: Floats, w2: Floats, scales: int) -> Iterator[Floats]:
    w1, w2 = np.broadcast_arrays(w1, w2)
    in_rows = np.abs(w1) >= np.abs(w2)
    larger, smaller = np.where(in_rows, w1, w2), np.where(in_rows, w2, w1)
    r, slope = np.abs(larger), smaller / np.where(larger, larger, 1)
    yield np.where(r < 1, np.cos(np.pi / 2 * _v(2 * r - 1)) ** 2, 0)
    rings = [_bump(2 * r / 4**j) + _bump(r / 4**j) for j in range(scales)]
    for j, k, cone in _bands(scales):
        if cone != "columns":  # which follows 'rows' at the same scale and shear
            square = rings[j] * _v(1 - np.abs(2**j * slope + k))
        yield square if cone == "both" else square * (in_rows if cone == "rows" else ~in_rows)


def _v(x: NDArray[Any]) -> NDArray[Any]:
    x = np.clip(x, 0, 1)
    smooth: NDArray[Any] = np.square(x * x) * (35 + x * (-84 + x * (70 - 20 * x)))
    return smooth


def _bump(w: NDArray[Any]) -> NDArray[Any]:
    """b(w) squared, for w from 0 up."""
    return np.sin(np.pi / 2 * np.where(w <= 2, _v(w - 1), _v(2 - w / 2))) ** 2  # as v(1 - x) = 1 - v(x)


def _measures(values: Floats) -> tuple[float, float, float]:
    energy = values * values
    entropy = 0.0
    if total := energy.sum():
        energy /= total
        entropy = -(energy * np.log(np.maximum(energy, 1e-37))).sum()
    return np.abs(values).mean(), values.std(), entropy
