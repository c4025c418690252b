"""Small collections made for a test, and lmep as a process of its own."""

import subprocess
import sys

import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid


def texture(seed, side=40):
    """Noise that each seed smooths differently, so that vectors lie well apart."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(side, side))
    mixed = noise + random.uniform(0, 2) * np.roll(noise, 1, 0) + random.uniform(0, 2) * np.roll(noise, 1, 1)
    return (128 + 20 * mixed).clip(0, 255).astype(np.uint8)


def png(path, seed, side=40):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(texture(seed, side)).save(path)
    return path


def pages(path, seeds):
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *rest = (Image.fromarray(texture(seed)) for seed in seeds)
    first.save(path, save_all=True, append_images=rest)
    return path


def uid(*parts):
    return generate_uid(entropy_srcs=[repr(parts)])


def dicom(path, seed, patient="P1", series="a", z=0.0, **tags):
    scan = Dataset()
    scan.file_meta = FileMetaDataset()
    scan.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    scan.set_pixel_data(texture(seed).astype(np.int16) * 4 - 500, "MONOCHROME2", 16)
    scan.update(
        {
            "SOPClassUID": CTImageStorage,
            "SOPInstanceUID": uid("instance", seed),
            "SeriesInstanceUID": uid(patient, series),
            "StudyInstanceUID": uid(patient),
            "PatientID": patient,
            "Modality": "CT",
            "PixelSpacing": [0.5, 0.5],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "ImagePositionPatient": [0, 0, z],
        }
        | tags
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    scan.save_as(path, enforce_file_format=True)
    return path


def study(folder):
    """Three patients, each with a chest CT and a head MR of three slices."""
    kinds = {"ct": {"BodyPartExamined": "CHEST"}, "mr": {"BodyPartExamined": "HEAD", "Modality": "MR"}}
    places = [(patient, kind, z) for patient in ("P1", "P2", "P3") for kind in kinds for z in range(3)]
    for seed, (patient, kind, z) in enumerate(places):
        dicom(folder / patient / kind / f"{z}.dcm", seed, patient, kind, z, **kinds[kind])
    return folder


def start(*arguments, **options):
    command = [sys.executable, "-m", "lmep", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def finish(process):
    """The exit status and standard error."""
    _, err = process.communicate(timeout=120)
    return process.returncode, err


def contents(index):
    """Everything that a search could return, in a form that two indexes can be compared by."""
    return sorted((item.path, item.frame, item.label, index.vector(item).tobytes()) for item in index.items())
