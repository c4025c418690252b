"""Real vectors for the search benchmarks: a million crops of the shared collections, kept between runs."""

import csv
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

import lmep
from benchmarks.harness import DATA
from lmep.errors import TooSmall

ROWS = 1_000_000
QUERIES = 100
SIDES = 48, 96
CACHE = Path(tempfile.gettempdir(), "lmep-benchmark-crops")


@dataclass(frozen=True)
class Picture:
    path: Path
    label: str
    patient: str


@cache
def pictures():
    """Those that are indexed, and those that only give queries."""
    found = []
    for collection in "histology", "blood-cells":
        with (DATA / collection / "labels.csv").open(newline="") as table:
            for row in csv.DictReader(table):
                found.append(
                    Picture(DATA / collection / row["path"], row["label"], row.get("group", "smear"))
                )
    for path in sorted(DATA.glob("lung-ct/**/*.dcm")):
        with suppress(lmep.NotAnImage):  # one slice is truncated
            found.append(Picture(path, "lung", lmep.read(path)[0].patient))
    held_out = [found[i] for i in np.linspace(0, len(found) - 1, QUERIES).astype(int)]
    return [picture for picture in found if picture not in held_out], held_out


def owners():
    """The number of each row's picture. A CT slice gives five times the crops of a tile."""
    shares = np.cumsum([5 if picture.label == "lung" else 1 for picture in pictures()[0]])
    return np.searchsorted(shares * ROWS // shares[-1], np.arange(ROWS), "right")


def describe_crops(descriptor, picture, seed, count):
    frame, random = lmep.read(picture.path)[0], np.random.default_rng(seed)
    height, width = frame.pixels.shape
    vectors = []
    while len(vectors) < count:
        side = min(int(random.integers(*SIDES, endpoint=True)), height, width)
        x, y = random.integers(0, [width - side + 1, height - side + 1]).tolist()
        with suppress(TooSmall):  # the padded corner of a CT slice
            vectors.append(lmep.describe(frame, descriptor, region=(x, y, side, side)))
    return np.array(vectors)


def queries(descriptor):
    """One crop of each picture that is not indexed."""
    return np.vstack([describe_crops(descriptor, picture, i, 1) for i, picture in enumerate(pictures()[1])])


def vectors(descriptor):
    """The million, picture by picture. They are described again only if the descriptor has changed."""
    indexed, file = pictures()[0], CACHE / f"{descriptor}.npy"
    counts = np.bincount(owners())
    last = describe_crops(descriptor, indexed[-1], len(indexed) - 1, counts[-1])
    first = describe_crops(descriptor, indexed[0], 0, 1)
    with suppress(OSError, ValueError):
        kept = np.load(file, mmap_mode="r")
        if np.array_equal(kept[:1], first) and np.array_equal(kept[ROWS - len(last) :], last):
            return kept
    CACHE.mkdir(mode=0o700, exist_ok=True)
    with file.open("wb") as out, ProcessPoolExecutor() as pool:
        header = {"descr": "<f4", "fortran_order": False, "shape": (ROWS, first.shape[1])}
        np.lib.format.write_array_header_1_0(out, header)
        for crops in pool.map(partial(describe_crops, descriptor), indexed, range(len(indexed)), counts):
            out.write(crops.data)
    return np.load(file, mmap_mode="r")


def fields():
    """The series, patient and label of each row, as `Index.add_vectors` takes them."""
    indexed, rows = pictures()[0], owners().tolist()
    series = [f"picture {i}" for i in range(len(indexed))]
    return {
        "series": [series[i] for i in rows],
        "patients": [indexed[i].patient for i in rows],
        "labels": [indexed[i].label for i in rows],
    }
