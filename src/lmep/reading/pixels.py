"""What every format does to its numbers: colour to grey, rescaling, and the choice of type."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_LUMA = np.array([299, 587, 114], np.float32)
_BLOCK = 32_768  # pixels whose floating-point copy stays in the cache
_WHOLE_TYPES = [np.iinfo(kind) for kind in (np.int16, np.uint16, np.int32)]


class Pixels(NamedTuple):
    """The part of a frame that needs decoding."""

    values: Array  #: grey, or rows x columns x RGB
    valid: NDArray[np.bool_] | None = None
    hounsfield: bool = False
    unit: str = ""


def to_grey(colour: Array) -> Array:
    """0.299 R + 0.587 G + 0.114 B, in the type of `colour`; whole numbers round to nearest, halves up."""
    if colour.dtype == np.uint8 and colour.shape[-1] == 3 and "lmep.kernels.jit" in sys.modules:
        from lmep.kernels.levels import grey_of_bytes  # six times as fast, but not worth loading Numba for

        return grey_of_bytes(colour)
    whole = colour.dtype.kind in "iu"
    # Weights in thousandths keep the sum exact: in single precision for 8 bits, else in double.
    working: type[np.floating] = np.float32 if colour.dtype == np.uint8 else np.float64
    flat = colour[..., :3].reshape(-1, 3)
    grey = np.empty(len(flat), colour.dtype)
    for start in range(0, len(flat), _BLOCK):
        total = flat[start : start + _BLOCK].astype(working) @ _LUMA
        if whole:
            total += 500
        total /= 1000
        grey[start : start + _BLOCK] = np.floor(total) if colour.dtype.kind == "i" else total
    return grey.reshape(colour.shape[:-1])


def from_ybr(ybr: Array, bits: int = 8, *, partial: bool = False) -> Array:
    """RGB from the luminance and chrominance of ITU-R BT.601, full range unless `partial`."""
    centred = ybr - np.array([16 * partial, 1 << bits - 1, 1 << bits - 1], np.float32)
    if partial:
        centred *= np.array([255 / 219, 255 / 224, 255 / 224], np.float32)
    rgb = centred @ np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
    rgb += 0.5
    return np.asarray(rgb.clip(0, (1 << bits) - 1, out=rgb), ybr.dtype)


def from_cmyk(cmyk: Array) -> Array:
    """RGB from inks, with no colour profile."""
    top = np.iinfo(cmyk.dtype).max
    light = top - cmyk.astype(np.uint32)
    return np.asarray((light[..., :3] * light[..., 3:4] + top // 2) // top, cmyk.dtype)


def inverted(values: Array, bits: int) -> Array:
    """`values` mirrored within what `bits` can hold, so that the largest becomes the smallest."""
    if values.dtype.kind == "f":
        return -values
    return ~values if values.dtype.kind == "i" else (1 << bits) - 1 - values


def rescaled(stored: Array, slope: float = 1, intercept: float = 0) -> Array:
    """``slope * stored + intercept`` in the narrowest type that keeps every level. May reuse `stored`.

    Only untouched 8-bit data comes out as uint8, since that type is windowed as it stands.
    """
    unchanged = slope == 1 and intercept == 0
    if stored.dtype.kind == "f":
        if unchanged:
            return stored.astype(np.promote_types(stored.dtype, np.float32), copy=False)
        return stored.astype(np.float64) * slope + intercept
    if unchanged and stored.dtype.char in "BHh":
        return stored
    if float(slope).is_integer() and float(intercept).is_integer():
        ends = [int(slope) * int(end) + int(intercept) for end in (stored.min(), stored.max())]
        for kind in _WHOLE_TYPES:
            if kind.min <= min(ends) and max(ends) <= kind.max:
                return _wrapping_rescale(stored, int(slope), int(intercept), kind.dtype)
    values = stored.astype(np.float64)
    values *= slope
    values += intercept
    single_suffices = stored.itemsize <= 2 and abs(intercept) < abs(slope) * 2**20
    return values.astype(np.float32) if single_suffices else values


def _wrapping_rescale(stored: Array, slope: int, intercept: int, dtype: np.dtype[Any]) -> Array:
    # The results are known to fit, so arithmetic that wraps on the way still ends on them.
    unsigned, modulus = np.dtype(f"u{dtype.itemsize}"), 1 << 8 * dtype.itemsize
    same_size = stored.itemsize == dtype.itemsize and stored.dtype.isnative
    values = stored.view(unsigned) if same_size else stored.astype(unsigned)
    if slope != 1:
        values *= slope % modulus
    if intercept:
        values += intercept % modulus
    return values.view(dtype)


def plain(values: Array) -> Array:
    """`values` as the kernels want them: contiguous, aligned, writable and in this machine's byte order."""
    if values.flags.carray and values.dtype.isnative:
        return values
    return np.array(values, values.dtype.newbyteorder("="), order="C")


def stretched(image: Array, rows: int, columns: int) -> Array:
    """Labels at another size, by nearest neighbour."""
    if image.shape == (rows, columns):
        return image
    down, across = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(image.shape, (rows, columns), strict=True)
    )
    return np.asarray(image[down].take(across, axis=1))
