"""Label maps as files that lie over their source: indexed PNG for a picture, else NIfTI."""

import io
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lmep.dense.mapper import Labels
from lmep.drawing.style import signature
from lmep.reading import Frames
from lmep.reading.dicom.image import DicomFrames
from lmep.reading.pictures.picture import ORIENTATION, Pictures, upright
from lmep.reading.volumes.volume import Slices
from lmep.segmentation.overlay import palette

Vectors = NDArray[np.float64]

PNG, NIFTI = ".png", ".nii.gz"
_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
_MOST_LEVELS = 4  # for each slice of a series that is unevenly spaced


class LabelMap(NamedTuple):
    suffix: str
    content: bytes
    area: float | None = None  #: of a pixel, in mm²
    volume: float | None = None  #: of a voxel, in mL


def is_picture(frames: Frames) -> TypeGuard[Pictures]:
    return isinstance(frames, Pictures) and len(frames) == 1


def label_map(frames: Frames, labels: Labels) -> LabelMap:
    """The file for `labels`, which follow the first of `frames`."""
    spacing = frames.info(0).spacing
    area = spacing and spacing[0] * spacing[1]
    if is_picture(frames):
        return LabelMap(PNG, indexed_png(labels[0], frames.orientation(0)), area)
    depth = len(frames) // frames.time_points
    stack = labels.reshape(-1, depth, *labels.shape[1:])
    if isinstance(frames, Slices):
        stored, steps, origin = _as_stored(frames, stack)
    else:
        stored, steps, origin = _in_a_row(frames, stack)
    content = _nifti(frames, stored.T if len(stored) > 1 else stored[0].T, steps, origin)
    if depth == 1 or not spacing or (frames.placement(0) is None and not isinstance(frames, Slices)):
        return LabelMap(NIFTI, content, area)
    return LabelMap(NIFTI, content, None, abs(float(np.linalg.det(steps))) / 1000)


def indexed_png(labels: Labels, orientation: int = 1) -> bytes:
    """Upright `labels`, stored in the `orientation` of their picture, for programs that heed it or not."""
    image = Image.fromarray(np.ascontiguousarray(upright(labels, {6: 8, 8: 6}.get(orientation, orientation))))
    image.putpalette(palette().tobytes())
    exif, file = Image.Exif(), io.BytesIO()
    exif[ORIENTATION] = orientation
    image.save(file, "PNG", pnginfo=signature(), compress_level=3, exif=exif if orientation != 1 else None)
    return file.getvalue()


def _as_stored(frames: Slices, stack: Labels) -> tuple[Labels, Vectors, Vectors]:
    """Undo the turn that made frames of a volume. The axes are time, and then the slowest first."""
    assert frames.turn
    axes, signs = frames.turn
    forward = stack[:, :: signs[0], :: signs[1], :: signs[2]]
    return (
        forward.transpose(0, *(1 + axes.index(axis) for axis in (2, 1, 0))),
        frames.volume.steps,
        frames.volume.origin,
    )


def _in_a_row(frames: Frames, stack: Labels) -> tuple[Labels, Vectors, Vectors]:
    """Frames on an even grid. Where slices are missing or gaps vary, the nearest slice fills them."""
    placements = [frames.placement(number) for number in range(stack.shape[1])]
    if placements[0] is None or any(each is None for each in placements):
        down, across = frames.info(0).spacing or (1, 1)
        # The longest step is the one across the slices, as readers of volumes expect.
        return stack, np.diag([across, down, 1 if down == across else 2 * max(down, across)]), np.zeros(3)
    down, across = placements[0][:2]
    normal = np.cross(across, down)
    normal /= np.linalg.norm(normal)
    origins = np.array(placements)[:, 2]
    if (origins[-1] - origins[0]) @ normal < 0:  # a file's frames keep their order
        normal = -normal
    order = np.argsort(origins @ normal, kind="stable")
    origins = origins[order]
    places = (origins - origins[0]) @ normal
    if not len(gaps := np.diff(places)[np.diff(places) > 0.01]):  # one slice, perhaps over time
        thickness = isinstance(frames, DicomFrames) and frames.thickness(0)
        return stack, np.array([across, down, normal * (thickness or 1)]), origins[0]
    count = min(round(places[-1] / np.median(gaps[gaps < 1.2 * gaps.min()])), _MOST_LEVELS * len(places))
    levels = places / places[-1] * count
    nearest = np.abs(np.arange(count + 1)[:, None] - levels).argmin(axis=1)
    if not np.array_equal(order[nearest], np.arange(len(order))):
        stack = stack[:, order[nearest]]
    return stack, np.array([across, down, (origins[-1] - origins[0]) / count]), origins[0]


def _nifti(frames: Frames, voxels: Labels, steps: Vectors, origin: Vectors) -> bytes:
    import nibabel
    from isal import igzip

    from lmep.reading.volumes.nifti import stored_header

    kind: Any = nibabel.Nifti1Image if max(voxels.shape) < 2**15 else nibabel.Nifti2Image
    image = kind(voxels, None)
    header, source = image.header, stored_header(frames.path) if isinstance(frames, Slices) else None
    if source:  # programs differ in which of its two forms they believe, so both are copied
        for name in source:
            if name.startswith(("pixdim", "xyzt", "qform", "sform", "quatern", "qoffset", "srow")):
                header[name] = source[name]
        header["dim"][0] = min(header["dim"][0], source["dim"][0])
    else:
        affine = np.vstack([np.c_[steps.T, origin], [0, 0, 0, 1]])
        header.set_sform(_LPS_TO_RAS @ affine, "scanner")
        # A tilted gantry shears the stack, which only the sform can say.
        normal = np.cross(steps[0], steps[1])
        affine[:3, 2] = normal * (steps[2] @ normal) / (normal @ normal)
        header.set_qform(_LPS_TO_RAS @ affine, "scanner")
        header.set_xyzt_units("mm")
    header.set_intent("label")
    return igzip.compress(image.to_bytes(), 1, mtime=0)
