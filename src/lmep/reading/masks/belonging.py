"""Whether a mask belongs to an image: by its patient, its frame of reference and its place."""

from contextlib import suppress

import numpy as np

from lmep.errors import LmepError, NotAnImage
from lmep.reading.content import Content
from lmep.reading.dicom.elements import read_header
from lmep.reading.frames import Frames, decoding
from lmep.reading.masks.drawing import Drawing, Placed, Target
from lmep.reading.masks.grid import SAME_HEIGHT, Solid, normal_of
from lmep.reading.series import Series

RESAMPLED = "a mask lies on another grid than its image, and was resampled to it by nearest neighbour"


def check_owner(drawing: Drawing, image: Frames) -> None:
    spaces = drawing.frame_of_reference, image.frame_of_reference
    patients = drawing.patient_id, image.patient_id
    stranger = all(patients) and patients[0].casefold() != patients[1].casefold()
    if all(spaces) and spaces[0] != spaces[1]:
        raise LmepError(
            f"the mask belongs to {'another patient and ' * stranger}another frame of reference than the "
            "image: give the series that it was drawn on, or register it"
        )
    if stranger and image.info(0).series not in drawing.series:
        raise LmepError("the mask names another patient than the image: give the series it was drawn on")


def check_place(solid: Solid, target: Target, layout: Placed) -> None:
    # A lone slice may well lie above or below what its series' mask holds.
    away = solid.distance(layout.placements[: target.depth], target.shape, across=target.depth > 1)
    if away > 0:
        raise LmepError(
            f"the mask lies {away:.3g} mm outside the image: check that it was drawn on this one, "
            "and saved with its header"
        )


def check_damage(target: Target, frames: range) -> None:
    """Refuse if a damaged file of a series says that it lies in a gap among or next to `frames`."""
    if not (isinstance(target.frames, Series) and target.frames.damaged) or target.placements is None:
        return
    normal = normal_of(target.placements[0])
    heights = target.placements[max(frames.start - 1, 0) : frames.stop + 1, 2] @ normal
    for file, cause in target.frames.damaged.items():
        with suppress(NotAnImage), decoding():
            header = read_header(Content.file(file)).dataset
            if header.text("SeriesInstanceUID") == target.frames.info(0).series:
                away = heights - np.dot(header.numbers("ImagePositionPatient"), normal)
                if away.min() < 0 < away.max() and np.abs(away).min() > SAME_HEIGHT:
                    raise LmepError(f"a slice where the mask lies cannot be read: {file}: {cause}")


def is_resampled(target: Target, layout: Placed) -> bool:
    placements = layout.placements[: target.depth]
    sample = [*placements[:: len(placements) // 8 + 1], *placements[1:2]]
    return not all(layout.grid.matches(placement, target.shape) for placement in sample)
