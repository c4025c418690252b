"""The plain scan that every search must equal, and kinds of data that strain a bound."""

import numpy as np

from lmep.distances import pairwise


def plain_scan(vectors, query, k, distance, allowed=None, groups=None):
    """Rows and distances, as lists: the best of the k best groups, with all ties."""
    distances = pairwise([query], vectors, distance)[0].tolist()
    groups = range(len(vectors)) if groups is None else groups.tolist()
    ranked = sorted((d, row) for row, d in enumerate(distances) if allowed is None or allowed[row])
    best = {}
    for d, row in ranked:
        best.setdefault(groups[row], d)
    limit = max(sorted(best.values())[:k], default=-1)
    rows = [row for d, row in ranked if d <= limit and d == best[groups[row]]]
    return rows, [distances[row] for row in rows]


def as_lists(found):
    return tuple(part.tolist() for part in found)


def histograms(random, count, length):
    """Mixtures of a few textures, with the noise of counting."""
    textures = random.dirichlet(np.full(length, 0.5), 4)
    shares = random.dirichlet(np.ones(4), count) @ textures
    return random.poisson(shares * 20_000) / 20_000


def signed(random, count, length):
    return random.normal(size=(count, 3)) @ random.normal(size=(3, length))


def copies(random, count, length):
    vectors = histograms(random, 12, length)
    vectors[0] = 0
    return vectors[random.integers(12, size=count)]


def outliers(random, count, length):
    vectors = histograms(random, count, length)
    wild = random.integers(count, size=9), random.integers(length, size=9)
    vectors[wild] = random.choice([-3e38, -1e20, 1e6, 1e20, 3e38], 9)
    return vectors


KINDS = {
    "histograms": histograms,
    "signed": signed,
    "copies": copies,
    "outliers": outliers,
    "constant": lambda random, count, length: np.full((count, length), 0.25),
    "lattice": lambda random, count, length: random.integers(-1, 2, (count, length)),
    "huge": lambda random, *shape: np.tanh(signed(random, *shape)) * 3e38,
    "large": lambda random, *shape: signed(random, *shape) * 1e11,
    "tiny": lambda random, *shape: signed(random, *shape) * 10.0 ** random.integers(-42, -10),
    "last bits": lambda random, *shape: 1000 + signed(random, *shape) * 1e-4,
    "drifting": lambda random, count, length: (
        histograms(random, count, length) * np.geomspace(1e-3, 1e3, count)[:, None]
    ),
}


def make(kind, seed, count, length):
    return KINDS[kind](np.random.default_rng(seed), count, length).astype(np.float32)
