"""How well a descriptor retrieves on the open collections, and how well it recognises a changed crop."""

import csv
from contextlib import suppress
from functools import cache

import numpy as np
from scipy import ndimage

import lmep
from benchmarks.harness import DATA
from lmep.descriptors import lookup
from lmep.distances import pairwise
from lmep.errors import NotAnImage

CROPS, SIDE = 200, 61
CHANGES = "turned by any angle", "with 20 HU of noise", "rescaled by 10%"


def scores(spec):
    """Pairs of a measure's name and the descriptor's score, in per cent."""
    for name in "histology", "blood-cells":
        frames, labels, groups = collection(name)
        yield f"Precision at 10, {name}", precision(spec, frames, labels, groups)
        greys = [frame.pixels for frame in frames]
        yield f"Precision at 10, {name} in grey", precision(spec, greys, labels, groups)
    yield "Precision at 10, every fourth of mednist", precision(spec, *collection("mednist", 4))
    originals, *changed = (vectors(spec, crops) for crops in lung_crops())
    for change, queries in zip(CHANGES, changed, strict=True):
        first = pairwise(queries, originals, lookup(spec).distance).argmin(axis=1)
        yield f"A lung crop {change} finds itself first", 100 * np.mean(first == np.arange(CROPS))


def vectors(spec, images):
    return np.array([lmep.describe(image, spec) for image in images])


def precision(spec, images, labels, groups):
    described = vectors(spec, images)
    distances = np.where(
        groups[:, None] == groups, np.inf, pairwise(described, described, lookup(spec).distance)
    )
    return 100 * np.mean(labels[distances.argsort(axis=1, kind="stable")[:, :10]] == labels[:, None])


@cache
def collection(name, step=1):
    rows = list(csv.DictReader((DATA / name / "labels.csv").read_text("utf-8").splitlines()))[::step]
    labels, groups = np.array([(row["label"], row.get("group", row["path"])) for row in rows]).T
    return [lmep.read(DATA / name / row["path"])[0] for row in rows], labels, groups


@cache
def lung_crops():
    """Crops that are mostly lung and not near each other: as they are, then under each of CHANGES."""
    slices = []
    for path in sorted((DATA / "lung-ct").rglob("*.dcm")):
        with suppress(NotAnImage):
            slices.append(lmep.read(path)[0].pixels.astype(np.float32))

    def crop(index, row, column, angle=0.0, scale=1.0):
        matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / scale
        around = slices[index][row - SIDE : row + SIDE, column - SIDE : column + SIDE]
        return ndimage.affine_transform(around, matrix, SIDE - matrix @ np.full(2, SIDE // 2), (SIDE, SIDE))

    random = np.random.default_rng(1)
    places = np.empty((0, 3), int)
    while len(places) < CROPS:
        place = random.integers([0, 90, 90], [len(slices), 420, 420])
        if (abs(places - place) > [3, 30, 30]).any(axis=1).all() and np.mean(
            abs(crop(*place) + 740) < 240
        ) > 0.6:
            places = np.vstack([places, place])
    kinds = (
        [crop(*place) for place in places],
        [crop(*place, angle=random.uniform(0, 2 * np.pi)) for place in places],
        [crop(*place) + random.normal(0, 20, (SIDE, SIDE)) for place in places],
        [crop(*place, scale=random.choice([0.9, 1.1])) for place in places],
    )
    return [[lmep.Frame(pixels=pixels, hounsfield=True) for pixels in kind] for kind in kinds]
