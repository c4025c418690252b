"""Resize an image under a triangle filter."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lmep.kernels.jit import kernel
from lmep.kernels.simd import flat


def resize(image: NDArray[Any], rows: int, columns: int, dtype: DTypeLike) -> NDArray[Any]:
    """`image` at another size: linear where it grows, averaged where it shrinks."""
    out = np.empty((rows, columns), dtype)
    height, width = image.shape
    whole = out.dtype.kind != "f"
    _resize(
        flat(image).reshape(height, width),
        *_taps(height, rows),
        *_taps(width, columns),
        whole,
        np.empty(width),
        out,
    )
    return out


@lru_cache(64)
def _taps(old: int, new: int) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """For each new pixel, the old ones that it draws on and their weights. The heaviest comes first."""
    reach = max(old / new, 1)
    middles = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    sources = np.floor(middles - reach).astype(int) + 1 + np.arange(int(np.ceil(2 * reach)))
    weights = np.maximum(1 - np.abs(sources - middles) / reach, 0) * ((sources >= 0) & (sources < old))
    weights[weights < 1e-9] = 0
    order = np.argsort(-weights, axis=1, kind="stable")
    sources, weights = np.take_along_axis(sources, order, 1), np.take_along_axis(weights, order, 1)
    return sources.clip(0, old - 1).astype(np.uint32), weights / weights.sum(axis=1, keepdims=True)


@kernel
def _resize(
    image: Any, above: Any, down: Any, beside: Any, across: Any, whole: bool, line: Any, out: Any
) -> None:
    # Each sum is the heaviest pixel plus weighted differences from it, so that flat stays exactly flat.
    for row in range(out.shape[0]):
        main = above[row, 0]
        for x in range(image.shape[1]):
            line[x] = image[main, x]
        for tap in range(1, above.shape[1]):
            other, weight = above[row, tap], down[row, tap]
            for x in range(image.shape[1]):
                line[x] += weight * (np.float64(image[other, x]) - np.float64(image[main, x]))
        for x in range(out.shape[1]):
            value = base = line[beside[x, 0]]
            for tap in range(1, beside.shape[1]):
                value += across[x, tap] * (line[beside[x, tap]] - base)
            out[row, x] = np.floor(value + 0.5) if whole else value
