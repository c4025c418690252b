"""Whole commands on a huge image, a long volume and many small files."""

import contextlib
import shutil
import tempfile
from functools import partial

import nibabel
import numpy as np
import tifffile

import lmep
from benchmarks.harness import DATA, Figure, command, duration, race

MEDNIST = DATA / "mednist"
COMMANDS = {
    "One 6,000 x 5,000 image, 16 bits": [
        "index huge.tif --index huge",
        "index huge.tif --index huge-regions --regions",
        "search huge.tif --index huge --exclude none --sheet hits.png",
        "search huge.tif --index huge-regions --exclude none --region 2000,2000,128,128",
        "maps huge.tif --descriptor lmep -o maps.png",
    ],
    "3,000 slices of 512 x 512 in one NIfTI file": [
        "index long.nii --index long",
        "index long.nii --index long-one --jobs 1",
        "index long.nii.gz --index long-gz",
        "search long.nii --index long --exclude none --per frame --sheet hits.png",
        "search long.nii.gz --index long-gz --exclude none --per frame --sheet hits.png",
    ],
    "2,948 JPEG files of 64 x 64": [
        "features mednist -o features.csv",
        "features mednist -o features.parquet",
        "evaluate mednist --report report.html",
        "train mednist -o model",
        "predict model mednist",
    ],
}


def write_inputs():
    paths = sorted((DATA / "lung-ct").rglob("*.dcm"))[:60]
    slices = np.stack([lmep.read(path)[0].pixels for path in paths]).clip(-1024).astype(np.int16)
    mosaic = np.block([[slices[(row * 10 + column) % 60] for column in range(10)] for row in range(12)])
    tifffile.imwrite("huge.tif", mosaic[:6000, :5000])
    volume = nibabel.Nifti1Image(np.tile(slices, (50, 1, 1)).T, np.diag([-0.7, -0.7, 2.5, 1]))
    for name in "long.nii", "long.nii.gz":
        nibabel.save(volume, name)


def fresh(arguments):
    if arguments[0] == "index":
        shutil.rmtree(arguments[arguments.index("--index") + 1], ignore_errors=True)
    command(*arguments)


def run():
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_inputs()
        for inputs, lines in COMMANDS.items():
            for line in lines:
                arguments = [MEDNIST if word == "mednist" else word for word in line.split()]
                yield Figure(f"{inputs}: `{line}`", duration(race(partial(fresh, arguments), rounds=1)[0]))
