"""The levels of a Gaussian pyramid: shrinking, halving, and filling in what is not data."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.kernels.jit import kernel
from lmep.kernels.simd import Array, Variable, Vector, block, constant, flat, loop

LANES = 16
MARGIN = 4  #: mirrored pixels around a level

_SOFTENING = 1 / 8, 6 / 8, 1 / 8  #: leaves the first level about as smooth, pixel for pixel, as the others
_TRACE = 1e-3  #: of the mean, which fills what is far from every chosen pixel
_ROWS = 4  #: made together, so that their sums do not wait on each other

#: By the parity of the side. Both have a variance of 1 and keep the middle in place, so a flip commutes.
_HALVING = np.array([1, 9, 22, 22, 9, 1]) / 64, np.array([1, 4, 6, 4, 1]) / 16


class Level(NamedTuple):
    """An image of `rows` by `columns` that starts MARGIN pixels into `padded`."""

    padded: NDArray[np.float32]
    rows: int
    columns: int

    @property
    def pixels(self) -> NDArray[np.float32]:
        return self.padded[MARGIN : MARGIN + self.rows, MARGIN : MARGIN + self.columns]


class _Filter(NamedTuple):
    """A banded matrix that takes one axis to its new length and pads it, in a form for each pass."""

    sources: NDArray[np.intp]  #: for each new pixel, the old ones that it draws on
    weights: NDArray[np.float32]
    starts: NDArray[np.intp]  #: for each vector of new pixels, the first old one
    bands: NDArray[np.float32]  #: and the weight in each lane of the old ones from there on


def gaussian_pyramid(
    image: NDArray[np.uint8], chosen: NDArray[np.bool_] | None, rows: int, columns: int, depth: int
) -> tuple[list[Level], list[Level] | None]:
    """`depth` levels from `rows` by `columns` down, and the share of each of their pixels that is `chosen`.

    Other pixels are never read. Each level's gaps are filled from the level above, so that they make no edge.
    """
    if chosen is None:
        return _levels(image, rows, columns, depth), None
    levels = _levels(image * chosen, rows, columns, depth)
    shares = _levels(chosen.view(np.uint8), rows, columns, depth)
    mean = levels[-1].pixels.sum() / shares[-1].pixels.sum()
    above = (levels[-1].padded + _TRACE * mean) / (shares[-1].padded + _TRACE)
    levels[-1].padded[:] = above
    for (padded, height, width), share in zip(levels[-2::-1], shares[-2::-1], strict=True):
        filling = _apply(above, _doubling(height), _doubling(width), height, width).padded
        padded += filling
        filling *= share.padded
        padded -= filling
        above = padded
    return levels, shares


def shrink_colour(colour: NDArray[np.uint8], rows: int, columns: int) -> NDArray[np.float32]:
    """The mean of each of three channels over the area of each new pixel."""
    height, width, _ = colour.shape
    image = flat(colour).reshape(height, 3 * width)
    level = _apply(image, _area(height, rows), _area(width, columns, channels=3), rows, 3 * columns)
    return level.pixels.reshape(rows, columns, 3)


def _levels(image: NDArray[np.uint8], rows: int, columns: int, depth: int) -> list[Level]:
    height, width = image.shape
    down, across = _area(height, rows, _SOFTENING), _area(width, columns, _SOFTENING)
    levels = [_apply(flat(image).reshape(height, width), down, across, rows, columns)]
    while len(levels) < depth:
        padded, rows, columns = levels[-1]
        levels.append(_apply(padded, _halving(rows), _halving(columns), -(-rows // 2), -(-columns // 2)))
    return levels


@lru_cache(256)
def _area(old: int, new: int, taps: tuple[float, ...] = (1,), channels: int = 1) -> _Filter:
    """The mean over each new pixel, smoothed by `taps`. Lengths are whole numbers of 1/new pixel."""
    boxes = (np.arange(new)[:, None] + np.arange(len(taps)) - len(taps) // 2).clip(0, new - 1) * old
    first = boxes[:, :1] // new
    sources = first + np.arange(((boxes[:, -1:] + old - 1) // new - first).max() + 1)
    left = sources[..., None] * new - boxes[:, None]
    weights = (np.minimum(left + new, old) - np.maximum(left, 0)).clip(0) @ np.array(taps) / old
    sources = sources.clip(0, old - 1)[:, None] * channels + np.arange(channels)[:, None]
    return _filter(sources.reshape(new * channels, -1), weights.repeat(channels, axis=0))


@lru_cache(256)
def _doubling(new: int) -> _Filter:
    """Linear interpolation back from the level above."""
    below, part = np.divmod(np.arange(new) / 2 - (0 if new % 2 else 0.25), 1)
    return _filter((MARGIN + below[:, None] + [0, 1]).astype(np.intp), np.stack([1 - part, part], axis=1))


@lru_cache(256)
def _halving(old: int) -> _Filter:
    taps = _HALVING[old % 2]
    sources = MARGIN - 2 + np.arange(0, old, 2)[:, None] + np.arange(len(taps))
    return _filter(sources, np.broadcast_to(taps, sources.shape))


def _filter(sources: NDArray[np.intp], weights: NDArray[np.float64]) -> _Filter:
    new = len(sources)
    places = np.arange(_padded(new)).clip(0, new + 2 * MARGIN - 1) - MARGIN
    places = np.minimum(places % (2 * new), (-1 - places) % (2 * new))
    sources, weights = sources[places], weights[places]
    by_vector = sources.reshape(-1, LANES, sources.shape[1])
    span = int(np.ptp(by_vector, axis=(1, 2)).max()) + 1
    starts = np.minimum(by_vector.min(axis=(1, 2)), sources.max() + 1 - span).clip(0)
    vector, lane = np.divmod(np.arange(len(places))[:, None], LANES)
    slots = (vector * span + sources - starts[vector]) * LANES + lane
    bands = np.bincount(slots.ravel(), weights.ravel(), len(places) * span).reshape(-1, span, LANES)
    return _Filter(sources, weights.astype(np.float32), starts, bands.astype(np.float32))


def _padded(columns: int) -> int:
    """Room for the margins, and for the last vector that reads them."""
    return (-(-columns // LANES) + 2) * LANES


def _apply(image: NDArray[Any], down: _Filter, across: _Filter, rows: int, columns: int) -> Level:
    out = np.empty((-(-(rows + 2 * MARGIN) // _ROWS) * _ROWS, _padded(columns)), np.float32)
    lines = np.empty((_ROWS, image.shape[1]), np.float32)
    _resample(image, down.sources, down.weights, across.starts, across.bands, lines, out)
    return Level(out, rows, columns)


@block
def _blend_rows(image: Array, sources: Array, weights: Array, top: Vector, lines: Array) -> None:
    width = image.shape[1]
    whole = width // LANES * LANES
    for lanes, start, stop in (LANES, 0, whole), (None, whole, width):
        for x in loop(start, stop, lanes or 1):
            totals = [Variable(constant(0, np.float32, lanes)) for _ in range(_ROWS)]
            for tap in loop(0, sources.shape[1]):
                for row, total in enumerate(totals):
                    pixels = image.load((sources[top + row, tap], x), lanes).to(np.float32)
                    total.value += pixels * weights[top + row, tap]
            for row, total in enumerate(totals):
                lines[row, x] = total.value


@block
def _blend_columns(lines: Array, starts: Array, bands: Array, top: Vector, out: Array) -> None:
    for vector in loop(0, starts.size):
        totals = [Variable(constant(0, np.float32, LANES)) for _ in range(_ROWS)]
        start = starts[vector]
        for step in loop(0, bands.shape[1]):
            band = bands.load((vector, step, 0), LANES)
            for row, total in enumerate(totals):
                total.value += band * lines[row, start + step]
        for row, total in enumerate(totals):
            out[top + row, vector * LANES] = total.value


@kernel
def _resample(image: Any, sources: Any, weights: Any, starts: Any, bands: Any, lines: Any, out: Any) -> None:
    for top in range(0, len(out), _ROWS):
        _blend_rows(image, sources, weights, top, lines)
        _blend_columns(lines, starts, bands, top, out)
