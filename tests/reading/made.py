"""Files made for the tests, by other libraries than the code under test."""

import nibabel
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate


def noise(shape, dtype=np.uint8, low=0, high=256, seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def item(**elements):
    dataset = pydicom.Dataset()
    dataset.update(elements)
    return dataset


def dicom(path, pixels=None, *, syntax=uid.ExplicitVRLittleEndian, streams=None, fragments=1, **elements):
    """Write `pixels`, or the compressed `streams` that stand for them. `elements` override the header."""
    pixels = noise((8, 6), np.uint16) if pixels is None else pixels
    colour = pixels.ndim > 2 and pixels.shape[-1] == 3
    *frames, rows, columns = pixels.shape[: -1 if colour else None]
    dataset = item(
        SOPClassUID=uid.CTImageStorage,
        SOPInstanceUID=uid.generate_uid(entropy_srcs=[path.name]),
        Rows=rows,
        Columns=columns,
        SamplesPerPixel=3 if colour else 1,
        PhotometricInterpretation="RGB" if colour else "MONOCHROME2",
        PlanarConfiguration=0,
        BitsAllocated=8 * pixels.itemsize,
        BitsStored=8 * pixels.itemsize,
        HighBit=elements.get("BitsStored", 8 * pixels.itemsize) - 1,
        PixelRepresentation=int(pixels.dtype.kind == "i"),
        NumberOfFrames=frames[0] if frames else 1,
    )
    order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    data = pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
    if streams:
        data = encapsulate([bytes(stream) for stream in streams], fragments, has_bot=False)
    dataset.add_new("PixelData", "OB" if streams or pixels.itemsize == 1 else "OW", data)
    for keyword, value in elements.items():
        if isinstance(value, tuple):
            dataset.add_new(keyword, *value)
        else:
            setattr(dataset, keyword, value)
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    if syntax == uid.RLELossless:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.compress(syntax, encoding_plugin="pydicom")
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def nifti(path, voxels, affine=None):
    """`voxels` as [x, y, z, ...]; by default x runs to the patient's left and y to the back."""
    affine = np.diag([-1.0, -1, 1, 1]) if affine is None else affine
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, affine, dtype=voxels.dtype), path)
    return path


def stack(frames):
    return np.stack([frame.pixels for frame in frames])


def luma(rgb):
    return (rgb[..., :3].astype(np.int64) @ [299, 587, 114] + 500) // 1000
