"""Whatever a caller passes as an image, checked and turned into a Frame that the kernels can read."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.errors import LmepError
from lmep.reading.frame import Frame

Image = Frame | str | os.PathLike[str] | ArrayLike

MOST_PIXELS = 2**30  #: in one frame, before and after resampling


def as_frame(image: Image, plane: str | None = None) -> Frame:
    """An array, a Frame, or the middle frame of a file, with native pixels and NaN marked as not data."""
    if isinstance(image, str | os.PathLike):
        from lmep.reading import read

        frames = read(image, plane)
        image = frames[len(frames) // 2]
    if not isinstance(image, Frame):
        return _from_array(image)
    pixels, valid = _numbers(image.pixels), image.valid
    if pixels.ndim != 2:
        raise LmepError(f"a Frame's pixels must be 2-D, not of shape {pixels.shape}: pass the array itself")
    if valid is not None and (valid.shape != pixels.shape or valid.dtype != bool):
        raise LmepError(f"a Frame's `valid` must be a boolean array of its pixels' shape, {pixels.shape}")
    valid = _finite(pixels, valid)
    if pixels is image.pixels and valid is image.valid and image.shape != (0, 0):
        return image
    return replace(image, pixels=pixels, valid=valid, shape=image.shape if any(image.shape) else pixels.shape)


def comparable(pixels: NDArray[Any], valid: NDArray[np.bool_] | None, interpolated: bool) -> NDArray[Any]:
    """`pixels`, or the same order and proportions in a form that a ring can be interpolated in exactly."""
    if not interpolated or pixels.dtype.kind != "f":
        return pixels
    peak = max(-float(pixels.min()), float(pixels.max()))
    if 2**-900 < peak < 2**38:  # whole numbers up to here leave room for the weights in a float64
        return pixels
    pixels = pixels if valid is None else np.where(valid, pixels, 0)
    peak = float(np.abs(pixels).max())
    if 2**38 <= peak <= 2**64 and (pixels == np.floor(pixels)).all():
        if pixels.min() >= 0 and peak < 2**64:
            return pixels.astype(np.uint64)
        if pixels.min() >= -(2**63) and float(pixels.max()) < 2**63:
            return pixels.astype(np.int64)
    return pixels / 4 if peak > 2.0**1021 else pixels * 2.0**900 if 0 < peak <= 2**-900 else pixels


def _from_array(image: Any) -> Frame:
    valid = ~np.ma.getmaskarray(image) if hasattr(image, "mask") and np.ma.isMaskedArray(image) else None
    if getattr(image, "mode", None) in ("P", "PA", "LA", "CMYK", "YCbCr", "HSV"):  # a Pillow picture
        image = image.convert("RGB")
    pixels, colour = _numbers(image), None
    if pixels.ndim == 3 and pixels.shape[2] in (3, 4):
        colour = pixels[..., :3]
        pixels, valid = _grey(colour), None if valid is None else valid[..., :3].all(axis=2)
    elif pixels.ndim != 2:
        remedy = "pass one slice, such as volume[i], or colour with 3 or 4 channels last"
        raise LmepError(
            f"an array of shape {pixels.shape} is not a 2-D image: "
            + (remedy if pixels.ndim > 2 else "pass rows by columns, a Frame or a path")
        )
    rows, columns = pixels.shape
    return Frame(pixels=pixels, colour=colour, valid=_finite(pixels, valid), shape=(rows, columns))


def _numbers(image: Any) -> NDArray[Any]:
    try:
        array = np.asarray(image)
    except ValueError:
        raise LmepError("the image's rows or slices differ in size: pass one 2-D array") from None
    if array.dtype.kind not in "buif":
        given = f"an array of {array.dtype}" if array.ndim else type(image).__name__
        raise LmepError(f"an image must be an array of real numbers, a Frame or a path, not {given}")
    if array.size > MOST_PIXELS * (4 if array.ndim == 3 else 1):
        raise LmepError(
            f"an image of shape {array.shape} is past the limit of {MOST_PIXELS:,} pixels: cut it up"
        )
    if array.dtype.kind == "b":
        return array * np.uint8(255)
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):  # half and extended precision
        return array.astype(np.float32 if array.itemsize < 4 else np.float64)
    return (
        array if array.dtype.isnative and array.flags.aligned else array.astype(array.dtype.newbyteorder("="))
    )


def _grey(colour: NDArray[Any]) -> NDArray[Any]:
    red, green, blue = np.moveaxis(colour, 2, 0)
    if colour.dtype.kind == "f":  # not rounded, which would leave two levels of a picture from 0 to 1
        return 0.299 * red + 0.587 * green + 0.114 * blue
    wide = np.int32 if colour.itemsize <= 2 else np.int64
    total = 299 * red.astype(wide) + 587 * green.astype(wide) + 114 * blue.astype(wide)
    return ((total + 500) // 1000).astype(colour.dtype)


def _finite(pixels: NDArray[Any], valid: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    if pixels.dtype.kind != "f" or (finite := np.isfinite(pixels)).all():
        return valid
    return finite if valid is None else finite & valid
