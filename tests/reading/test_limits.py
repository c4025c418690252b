"""Absurd headers are refused, and the largest real images are read, in a process with little memory."""

import gzip
import os
import struct
import subprocess
import sys

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from pydicom import uid

from tests.reading.made import dicom, noise

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (700 << 20, 700 << 20))
import lmep
for path in sys.argv[1:]:
    try:
        frames = lmep.read(path)
        print(len(frames), frames[-1].pixels.shape)
    except lmep.NotAnImage as error:
        print(error)
"""


def capped(paths):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, env=environment
    )
    assert (done.returncode, done.stderr) == (0, "")
    return dict(zip((path.name for path in paths), done.stdout.splitlines(), strict=True))


def patched(content, after, offset, layout, *values):
    content = bytearray(content)
    struct.pack_into(layout, content, content.index(after) + offset, *values)
    return content


def nifti_header(*shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(np.int16)
    return header.binaryblock + bytes(4)


def test_absurd_sizes_are_refused_before_any_allocation(tmp_path):
    small, side = noise((8, 8)), 60_000
    jpeg2000 = patched(imagecodecs.jpeg2k_encode(small, codecformat="J2K"), b"\xff\x51", 6, ">II", side, side)
    contents = {
        "png": patched(imagecodecs.png_encode(small), b"IHDR", 4, ">II", side, side),
        "jpg": patched(imagecodecs.jpeg8_encode(small), b"\xff\xc0", 5, ">HH", side, side),
        "j2k": jpeg2000,
        "bmp": patched(imagecodecs.bmp_encode(small), b"BM", 18, "<II", side, side),
        "pgm": b"P5 60000 60000 255\n",
        "nii": nifti_header(30_000, 30_000, 9),
        "nii.gz": gzip.compress(nifti_header(512, 512, 30_000, 30_000)),
        "nrrd": b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 99999 99999 9\nencoding: gzip\n\n",
        "mha": b"NDims = 2\nDimSize = 99999 99999\nElementType = MET_SHORT\nElementDataFile = LOCAL\n",
    }
    for suffix, content in contents.items():
        (tmp_path / f"a.{suffix}").write_bytes(content)
    dicom(tmp_path / "wide.dcm", Rows=side, Columns=side)
    dicom(tmp_path / "long.dcm", NumberOfFrames=2_000_000_000)
    tifffile.imwrite(tmp_path / "a.tif", small, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[name].overwrite(side)
    lying = dicom(tmp_path / "lying.dcm", small, syntax=uid.JPEG2000Lossless, streams=[jpeg2000])
    outcomes = capped(list(tmp_path.iterdir()))
    assert "compressed data 60000 x 60000" in outcomes.pop(lying.name)
    assert {name: text for name, text in outcomes.items() if "the limit for" not in text} == {}


def test_a_mammogram_and_a_long_volume_fit(tmp_path):
    mammogram = dicom(tmp_path / "m.dcm", np.zeros((6000, 5000), np.uint16), RescaleSlope=0.5)
    (volume := tmp_path / "v.nii").write_bytes(nifti_header(512, 512, 3000))
    os.truncate(volume, 352 + 512 * 512 * 3000 * 2)
    assert capped([mammogram, volume]) == {"m.dcm": "1 (6000, 5000)", "v.nii": "3000 (512, 512)"}
