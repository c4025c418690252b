"""The descriptors in plain NumPy, as docs/descriptors.md states them: slow, and sharing no code with lmep."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import fftconvolve

SQUARE = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]


def ring(image, points=8, radius=1):
    """The centres and their neighbours. Whole numbers are Python's, which never overflow."""
    whole = image.dtype.kind != "f"
    image = image.astype(object if whole else float)
    rows, columns = image.shape

    def at(down, right):
        return image[radius + down : rows - radius + down, radius + right : columns - radius + right]

    def between(values, offset):
        start, weight = divmod(offset, 128)
        a, b = values(start), values(start + (weight > 0))
        return 128 * a + weight * (b - a) if whole else a + weight / 128 * (b - a)

    def sample(down, right):
        return between(lambda row: between(lambda column: at(row, column), right), down)

    if (points, radius) == (8, 1):
        return at(0, 0), np.array([at(*offset) for offset in SQUARE])
    angles = 2 * np.pi * np.arange(points) / points
    offsets = np.rint(128 * radius * np.array([-np.sin(angles), np.cos(angles)])).astype(int).T.tolist()
    return sample(0, 0), np.array([sample(*offset) for offset in offsets])


def pack(bits):
    return sum(bit.astype(np.int64) << p for p, bit in enumerate(bits))


def codes(name, image, points=8, radius=1, meshes=None, t=None):
    c, g = ring(image, points, radius)
    t = (5 if name == "ltp" else 2) if t is None else t

    def step(j):
        return np.roll(g, -j, axis=0) - g

    def median():
        return np.sort([c, *g], axis=0)[4]

    match name:
        case "lbp":
            return [pack(g >= c)]
        case "lmep":
            return [pack(np.roll(g, -j, axis=0) >= g) for j in range(1, (meshes or min(3, points // 2)) + 1)]
        case "ltp":
            return [pack(g - c >= t), pack(g - c <= -t)]
        case "lmepvep":
            return [pack((s * step(j) > 0) & (s * step(-j) > 0)) for j in (1, 2) for s in (1, -1)]
        case "lmeterp":
            return [pack(bits) for j in (1, 2, 3) for bits in (step(j) >= t, step(j) <= -t)]
        case "dynamic-lmeterp":
            return [
                pack(bits) for j in (1, 2, 3) for bits in (step(j) > median() + t, step(j) < median() - t)
            ]
        case "directions":
            e, ne, n, nw, w, sw, s, se = g
            level = (nw + w + sw) - (ne + e + se)
            slanted = (w + sw + s) - (n + ne + e), (sw + s + se) - (nw + n + ne), (e + s + se) - (nw + n + w)
            return [pack([total > median()]) for total in (level, *slanted, -level)]
        case "hybrid":
            return [
                m for part in ("dynamic-lmeterp", "lmepvep", "directions") for m in codes(part, image, t=t)
            ]


def rotations(code, points):
    return [(code >> turn | code << (points - turn)) & (2**points - 1) for turn in range(points)]


def is_uniform(code, points):
    return (code ^ rotations(code, points)[1]).bit_count() <= 2


def histogram(values, mapping="none", points=8):
    values = values.ravel().tolist()
    if mapping == "halves":
        halves = [part for value in values for part in divmod(value, 2 ** (points // 2))]
        return histogram(np.array(halves), "u2", points // 2)
    if mapping == "u2":
        names = [*sorted({r for ones in range(points + 1) for r in rotations(2**ones - 1, points)}), None]
        values = [value if is_uniform(value, points) else None for value in values]
    elif mapping == "riu2":
        names = [*range(points + 1), None]
        values = [value.bit_count() if is_uniform(value, points) else None for value in values]
    elif mapping == "ri":
        names = np.unique(np.min(rotations(np.arange(2**points), points), axis=0)).tolist()
        values = [min(rotations(value, points)) for value in values]
    else:
        names = range(2**points)
    bins = {name: index for index, name in enumerate(names)}
    return np.bincount([bins[value] for value in values], minlength=len(bins)) / len(values)


def centres(mask, valid, radius):
    side = 2 * radius + 1
    return mask[radius:-radius, radius:-radius] & sliding_window_view(valid, (side, side)).all(axis=(2, 3))


def levels(image, low, high):
    return np.clip(np.floor(256 * (image.astype(float) - low) / (high - low)), 0, 255).astype(np.uint8)


def gabor(image, points, scales):
    """The responses, by scale and orientation, in steps of 1/128 level."""
    turns = points // 2
    a, k = (0.49 / 0.05) ** (1 / (scales - 1 if scales > 1 else 2)), 2 * np.log(2)
    responses = np.empty((scales, turns, *image.shape), int)
    for m, n in np.ndindex(scales, turns):
        f, t = 0.49 / a**m, n * np.pi / turns
        su = (a - 1) * f / ((a + 1) * np.sqrt(k))
        sx, sy = 1 / (2 * np.pi * su), 1 / (2 * np.pi * np.tan(np.pi / 2 / turns) * np.sqrt(f**2 / k - su**2))
        half = int(np.ceil(3 * max(sx, sy)))
        dr, dc = np.mgrid[-half : half + 1, -half : half + 1]
        u, w = dr * np.cos(t) + dc * np.sin(t), -dr * np.sin(t) + dc * np.cos(t)
        envelope = np.exp(-(u**2 / sx**2 + w**2 / sy**2) / 2)
        kernel = envelope / envelope.sum() * np.cos(2 * np.pi * f * u)
        responses[m, n] = np.rint(128 * fftconvolve(np.pad(image, half, "symmetric") * 1.0, kernel, "valid"))
    return responses


def gabor_codes(name, image, points, radius, scales):
    responses = gabor(image, points, scales)
    if name == "glbp":
        return [codes("lbp", response, points, radius)[0] for scale in responses for response in scale]
    maps = []
    for scale in responses:
        rings = [ring(response, points, radius)[1] for response in scale]
        g = np.array([rings[p % len(scale)][p] for p in range(points)])
        maps += [pack(np.roll(g, -j, axis=0) >= g) for j in range(1, min(3, points // 2) + 1)]
    return maps


def dbwp(image, mask, valid):
    def corners(x):
        x = x[: len(x) // 2 * 2, : x.shape[1] // 2 * 2]
        return x[::2, ::2], x[::2, 1::2], x[1::2, ::2], x[1::2, 1::2]

    bands, d = [], image
    for _ in range(3):
        (a, b, c, d), mask, valid = corners(d), corners(mask)[3], np.all(corners(valid), axis=0)
        bands += [(band, centres(mask, valid, 1)) for band in (b ^ d, c ^ d, a ^ b ^ c ^ d)]
    bands.append((d, centres(mask, valid, 1)))
    return [
        histogram(codes("lbp", band >> bit & 1)[0][keep], "u2") for bit in range(8) for band, keep in bands
    ]
