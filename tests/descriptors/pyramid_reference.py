"""`pyramid` in plain NumPy, as docs/pyramid.md states it: slow, and sharing no code with lmep."""

import numpy as np

KNOTS = {"grey": 8, "tone": 4, "pattern": 10, "contrast": 6, "coherence": 4, "skew": 4, "fineness": 4}
RANGES = {"contrast": (0.1, 0.9), "coherence": (0.1, 0.9), "skew": (0.2, 0.8), "fineness": (0.1, 0.7)}
JOINTS = [
    *((first, "coherence") for first in ("grey", "contrast", "skew", "fineness")),
    *(("tone", second) for second in ("contrast", "skew", "pattern")),
]


def area_mean(image, rows, columns):
    down, across = (
        np.diff(np.clip(np.linspace(0, old, new + 1)[:, None] - np.arange(old), 0, 1), axis=0) * new / old
        for old, new in zip(image.shape, (rows, columns), strict=True)
    )
    return down @ image @ across.T


def correlate(image, down, across):
    """Only where the taps lie wholly inside."""
    for axis, taps in enumerate((down, across)):
        image = np.lib.stride_tricks.sliding_window_view(image, len(taps), axis) @ np.array(taps, float)
    return image


def mirrored(image, margin):
    return np.pad(image, margin, "symmetric")


def gaussian_levels(image, shape):
    levels = [correlate(mirrored(area_mean(image, *shape), 1), [1, 6, 1], [1, 6, 1]) / 64]
    for _ in range(4):
        taps = [[4, 16, 24, 16, 4] if side % 2 else [1, 9, 22, 22, 9, 1] for side in levels[-1].shape]
        levels.append(correlate(mirrored(levels[-1], 2), *taps)[::2, ::2] / 64**2)
    return levels


def enlarged(image, shape):
    for axis, side in enumerate(shape):
        old = np.arange(image.shape[axis])
        places = (np.arange(side) - (side - 1) / 2) / 2 + old.mean()
        image = np.apply_along_axis(lambda line, p=places, o=old: np.interp(p, o, line), axis, image)
    return image


def filled_levels(image, chosen):
    scale = 256 / np.sqrt(image.size)
    shape = [min(side, max(round(side * scale), 32), 2048) for side in image.shape]
    levels, shares = gaussian_levels(image * chosen, shape), gaussian_levels(chosen * 1.0, shape)
    levels[4] = (levels[4] + levels[4].sum() / shares[4].sum() / 1000) / (shares[4] + 1 / 1000)
    if chosen.all():
        return gaussian_levels(image * 1.0, shape), shares
    for k in 3, 2, 1, 0:
        levels[k] += (1 - shares[k]) * enlarged(levels[k + 1], levels[k].shape)
    return levels, shares


def survey(level):
    """The bin maps by name, and the local contrast c."""
    wide = mirrored(level, 4)
    gx, gy = correlate(wide, [1, 2, 1], [-1, 0, 1]) / 8, correlate(wide, [-1, 0, 1], [1, 2, 1]) / 8
    d = wide[1:-1, 1:-1] - correlate(wide, [1, 2, 1], [1, 2, 1]) / 16

    def pool(values):
        return correlate(values, [1, 2, 3, 4, 3, 2, 1], [1, 2, 3, 4, 3, 2, 1]) / 256

    energy = gx**2 + gy**2 + d**2
    c = pool(np.sqrt(energy))
    gx, gy, d = (values * np.sqrt(50 / (energy + 50)) for values in (gx, gy, d))
    shares = {
        "contrast": c / (c + (level + 32) / 20),
        "coherence": np.abs(pool((gx + 1j * gy) ** 2)) / (pool(gx**2 + gy**2) + 0.1),
        "skew": 0.501 + pool(d * abs(d)) / (pool(d**2) + 0.02) / 2,
        "fineness": np.sqrt(pool(d**2) / (pool(gx**2 + gy**2 + d**2) + 0.01)),
    }
    ring = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]
    bits = np.array([np.roll(wide, (-y, -x), (0, 1))[4:-4, 4:-4] >= level - 0.2 for y, x in ring])
    pattern = np.where((bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2, bits.sum(axis=0), 9)
    bins = {name: np.minimum(np.floor(16 * share), 15) for name, share in shares.items()}
    return {"grey": np.floor((level + 0.49) / 4), "pattern": pattern, **bins}, c


def soft(values, low, high, knots):
    """Pixels by knots."""
    return np.array(
        [np.interp(values.ravel(), np.linspace(low, high, knots), one) for one in np.eye(knots)]
    ).T


def middles(side):
    return (np.arange(side) + 0.5) / side


def pyramid(image, chosen=None, colour=None):
    chosen = np.ones(image.shape, bool) if chosen is None else chosen
    rows, columns = np.nonzero(chosen)
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    image, chosen = image[box], chosen[box]
    levels, shares = filled_levels(image, chosen)

    texture, weights, greys = [], [], []
    for level, share in zip(levels, shares, strict=True):
        bins, c = survey(level)
        bell = np.outer(*(np.exp(-2 * (middles(side) - 0.5) ** 2) for side in level.shape))
        weight = np.ceil(4095 * bell * share * (c + 0.05) / (c + 3)).ravel()
        weights.append(weight / weight.sum())
        greys.append(4 * bins["grey"].ravel() + 2)
        mean = weights[0] @ greys[0]
        reach = 1.5 * (np.sqrt(weights[0] @ (greys[0] - mean) ** 2) + 2)
        axes = {name: soft((bins[name] + 0.5) / 16, *ends, KNOTS[name]) for name, ends in RANGES.items()}
        axes["grey"] = soft(greys[-1], 0, 256, KNOTS["grey"])
        axes["tone"] = soft(greys[-1], mean - reach, mean + reach, KNOTS["tone"])
        axes["pattern"] = np.eye(10)[bins["pattern"].ravel()]
        pixels = level.size * chosen.mean()
        for first, second in JOINTS:
            joint = (axes[first].T * weights[-1]) @ axes[second]
            values = np.sqrt(joint) - 0.55 * np.sqrt(np.outer(joint.sum(axis=1), joint.sum(axis=0)))
            texture.extend((values - values.mean()).ravel() * np.sqrt(pixels / (pixels + 1000)))

    shades = 0.3 * np.sqrt(weights[1] @ soft(greys[1], 0, 256, 32))
    tints = np.zeros(25) if colour is None else hues(colour[box], chosen, weights[2].reshape(levels[2].shape))
    return np.concatenate(
        [texture / np.linalg.norm(texture), shades, tints, layout(levels[1], levels[0].size)]
    )


def hues(colour, chosen, weight):
    share = area_mean(chosen, *weight.shape)
    some = share > 1e-9
    r, g, b = (area_mean(colour[..., k] * chosen, *weight.shape)[some] / share[some] for k in range(3))
    joint = (soft(r - g, -128, 128, 5).T * weight[some]) @ soft(b - (r + g) / 2, -128, 128, 5)
    return 0.35 * (np.sqrt(joint / joint.sum()).ravel() - np.eye(25)[12])


def layout(level, pixels):
    down, across = (
        np.maximum(1 - abs(middles(24)[:, None] - middles(side)) * min(side, 24), 0) for side in level.shape
    )
    t = down @ level @ across.T / np.outer(down.sum(axis=1), across.sum(axis=1))
    gy, gx = np.gradient(t)
    slope = np.hypot(gx, gy)
    brightness = t / (np.sqrt(np.mean(t**2)) + 32)
    edges = np.sqrt(slope / (slope.mean() + 1))
    slant = (gx**2 - gy**2) / (slope**2 + 25)

    y, x = np.meshgrid(2 * middles(24) - 1, 2 * middles(24) - 1, indexing="ij")
    rings, angle = soft(np.hypot(x, y), 0, 1, 6).T[:5], np.arctan2(y, x).ravel()
    values = []
    for picture in brightness, edges:
        centred = picture.ravel() - np.average(picture.ravel(), weights=rings.sum(axis=0))
        for ring in rings:
            terms = [
                (ring * centred) @ np.exp(1j * m * angle) / np.sqrt(ring.sum() * rings.sum())
                for m in range(5)
            ]
            values += [0.5 * terms[0].real, *(0.5 * np.sqrt(2) * abs(term) for term in terms[1:])]

    upright = np.clip(np.sqrt(pixels) / 128 - 1, 0, 1) * min(2 * t.std() / (t.mean() + 8), 1)
    waves = [np.ones(24), *(np.sqrt(2) * np.cos(np.pi * k * middles(24)) for k in range(1, 5))]
    for picture, weight in (brightness - brightness.mean(), 0.4), (slant, 0.9):
        for v, u in np.ndindex(5, 5):
            term = np.mean(picture * np.outer(waves[v], waves[u]))
            values.append(upright * weight * (abs(term) if u % 2 else term))
    return np.array(values)
