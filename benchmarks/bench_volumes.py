"""Long volumes: searching compressed ones against plain ones, and indexing one on two cores."""

import contextlib
import os
import shutil
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

import nibabel
import numpy as np
import pydicom
import tifffile

import lmep
from benchmarks.harness import DATA, Figure, command, duration, once, race, speedup
from lmep.reading import formats

VOLUMES, DEPTH, LONG = 12, 300, 3000
AFFINE = np.diag([-0.7, -0.7, 2.5, 1])
KINDS = ("nii.gz", "nii")
BOX = (130, 240, 64, 64)


def ct_slices():
    paths = sorted((DATA / "lung-ct").rglob("*.dcm"))
    slices = []
    for path in paths:
        with contextlib.suppress(lmep.LmepError):  # one is truncated
            slices.append(lmep.read(path)[0].pixels)
    return np.stack(slices).clip(-1024).astype(np.int16), paths[0]


def write_volumes(slices):
    """Each is shifted and starts at another slice, so hits lie at all depths. The last is not indexed."""
    for number in range(VOLUMES + 1):
        values = np.roll(slices, 3 * number, axis=2)[(np.arange(DEPTH) + 37 * number) % len(slices)]
        for kind in KINDS:
            os.makedirs(kind, exist_ok=True)
            name = f"{kind}/{number}.{kind}" if number < VOLUMES else f"new.{kind}"
            nibabel.save(nibabel.Nifti1Image(values.T, AFFINE), name)


def write_long(slices, template):
    values = slices[np.arange(LONG) % len(slices)]
    for kind in KINDS:
        nibabel.save(nibabel.Nifti1Image(values.T, AFFINE), f"long.{kind}")
    tifffile.imwrite("long.tif", values)
    dataset = pydicom.dcmread(template)
    dataset.NumberOfFrames, dataset.PixelRepresentation, dataset.RescaleIntercept = LONG, 1, 0
    dataset.PixelData = values.tobytes()
    dataset.save_as("long.dcm")


def by_command(query, region, kind):
    where = ["--region", ",".join(map(str, BOX)), "--index", f"{kind}-regions"] if region else []
    command("search", f"{query}.{kind}".replace("KIND", kind), *(where or ["--index", f"{kind}-index"]),
            "--sheet", "hits.png")  # fmt: skip


def in_python(region, kind):
    formats._remembered.cache_clear()  # as for files that the last search did not open
    with lmep.Index(f"{kind}-regions" if region else f"{kind}-index") as index:
        hits = index.search(f"{kind}/0.{kind}", region=BOX if region else None)
        return hits if region else hits.sheet("hits.png")


def searches():
    works = {
        "`lmep search --sheet`": partial(by_command, "KIND/0", False),
        "The same, by a volume that is not indexed": partial(by_command, "new", False),
        "`lmep search --region --sheet`": partial(by_command, "KIND/0", True),
        "`Index.search` and `Hits.sheet`": partial(in_python, False),
        "`Index.search` by a region": partial(in_python, True),
    }
    for name, work in works.items():
        packed, plain = race(*(partial(work, kind) for kind in KINDS), rounds=3)
        yield Figure(
            f"{name}, {VOLUMES} `.nii.gz` of {DEPTH} slices",
            duration(packed), f"`.nii`, {duration(plain)}", f"{packed / plain:.1f}x as long",
        )  # fmt: skip


def index_anew(source, folder, jobs=None, regions=False):
    shutil.rmtree(folder, ignore_errors=True)
    with lmep.Index(folder, regions=regions) as index:
        index.add(source, jobs=jobs)


def two_cores(template):
    names = ["long.nii", "long.nii.gz", "long.dcm", "long.tif"]
    seconds = defaultdict(list)
    for jobs in (1, 2) * 3:
        for source in template.parent, names[0]:  # starts the workers, and has each load the kernels
            index_anew(source, "warm", jobs)
        for name in names:
            seconds[name, jobs].append(once(partial(index_anew, name, "long", jobs)))
    for name in names:
        yield speedup(
            f"`Index.add` of `{name}`, {LONG:,} slices, two workers",
            median(seconds[name, 2]),
            "one",
            median(seconds[name, 1]),
        )


def run():
    slices, template = ct_slices()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_volumes(slices)
        for kind in KINDS:
            index_anew(kind, f"{kind}-index")
            index_anew(kind, f"{kind}-regions", regions=True)
        yield from searches()
        for name in "index", "regions":
            packed, plain = (_size(Path(f"{kind}-{name}")) / VOLUMES / DEPTH / 1e3 for kind in KINDS)
            work = "The index" + " with regions" * (name == "regions")
            yield Figure(f"{work}, each slice of a `.nii.gz`", f"{packed:.3g} kB", f"`.nii`, {plain:.3g} kB")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_long(slices, template)
        yield from two_cores(template)


def _size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*"))
