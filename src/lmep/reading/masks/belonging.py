"""Whether a mask belongs to an image: by its patient, its frame of reference and its place."""

from lmep.errors import LmepError
from lmep.reading.frames import Frames
from lmep.reading.masks.drawing import Drawing, Placed, Target
from lmep.reading.masks.grid import Solid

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


def is_resampled(target: Target, layout: Placed) -> bool:
    placements = layout.placements[: target.depth]
    sample = [*placements[:: len(placements) // 8 + 1], *placements[1:2]]
    return not all(layout.grid.matches(placement, target.shape) for placement in sample)
