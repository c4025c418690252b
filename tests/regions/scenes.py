"""Small images with known contents."""

import numpy as np
from scipy.ndimage import gaussian_filter


def grain(seed, shape=(200, 240), blur=1.0):
    """Smoothed noise around grey level 128, as floats."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return 128 + 25 * noise / noise.std()


def stripes(seed, shape):
    return 128 + 60 * np.sin(np.indices(shape).sum(axis=0) / 1.5) + (grain(seed, shape) - 128) / 4


def blobs(seed, shape):
    return 40 + grain(seed, shape, blur=4)


def scene(seed, *parts, shape=(200, 240)):
    """8-bit grain, in which each (texture, box) is painted."""
    image = grain(seed, shape)
    for texture, (x, y, width, height) in parts:
        image[y : y + height, x : x + width] = texture(seed, (height, width))
    return image.clip(0, 255).astype(np.uint8)


def offset(a, b):
    """How far apart two boxes of one size are."""
    assert tuple(a[2:]) == tuple(b[2:])
    return max(abs(a[0] - b[0]), abs(a[1] - b[1]))
