"""From a `Part` to its lesions."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lmep.errors import BadOption, LmepError, TooSmall, Unreadable
from lmep.reading.formats import reopen
from lmep.reading.frame import Box, Frame, clipped
from lmep.reading.frames import Frames, check_frame
from lmep.reading.lesions.boxes import outline_in
from lmep.reading.lesions.extent import Lesion
from lmep.reading.lesions.gaps import gap_note
from lmep.reading.lesions.on_slides import slide_lesion
from lmep.reading.lesions.scans import HeldFrames, Scan, series_around
from lmep.reading.locations import Source, is_path
from lmep.reading.masks.drawing import Segment
from lmep.reading.masks.labelmaps import LabelImage
from lmep.reading.masks.mask import Mask, read_mask
from lmep.reading.masks.outline import Outline
from lmep.reading.masks.pairing import pair_masks
from lmep.reading.masks.white_ground import WHITE_GROUND
from lmep.reading.part import Part
from lmep.reading.resolving import resolve
from lmep.reading.series import Series
from lmep.reading.slides import Slide, open_slide
from lmep.reading.sources import walk

_NOTABLE = 0.02  # of a lesion


def resolve_lesion(
    part: Part, plane: str | None = None, *, union: bool = False, spacing: float | None = None
) -> Lesion:
    """The one lesion that `part` names, across all its slices.

    Parameters
    ----------
    part : Part
        Its image may also be a folder of one series, an array of slices or a list of Frames. A DICOM slice
        stands for its series. `frame` matters only to a `region`, or to a mask that is a single picture.
    plane : {"axial", "coronal", "sagittal"}, optional
    union : bool
        With no `segment`, take all segments together. By default a mask of several is refused.
    spacing : float, optional
        The pixel size in mm to read a slide at. By default it suits the lesion's size.

    Returns
    -------
    Lesion

    Examples
    --------
    >>> resolve_lesion(Part("lmep-demo/query.dcm", region=(16, 40, 48, 48))).largest
    0
    """
    if part.vicinity and not (part.mask is None or is_path(part.mask)):
        part = Part(resolve(part).frame, mask=part.mask)
    if part.mask is None and part.region is None:
        part = part._replace(mask=_mask_within(part.image))
    mask = open_mask(part.mask, plane)
    slide = open_slide(part.image) if is_path(part.image) else None
    scan = Scan(slide) if slide else open_scan(part, mask, plane)
    if mask:
        mask.check_is_labels(scan.frames)
    if mask and part.segment is None and not union and len(mask.segments) > 1:
        found = (
            mask.segments if slide else [each.segment for each in mask.outlines(scan.frames) if each.segment]
        )
        if len(found) > 1:
            listed = ", ".join(f"{value} ({name})" if name else str(value) for value, name in found[:30])
            raise BadOption(f"the mask has {len(found)} segments: give a `segment`, of {listed}")
    whole = not is_path(part.mask) and np.asarray(part.mask).dtype == bool  # as an item in memory has
    lesion = lesion_in(scan, mask, None if whole else part.segment, part, spacing)
    if lesion is None:
        raise TooSmall(f"{'that segment' if part.segment else 'the mask'} covers no pixel of the image")
    return lesion


def open_mask(mask: Any, plane: str | None) -> Mask | None:
    """A mask from its file, or from an array of labels: one slice, or slices first."""
    if mask is None or is_path(mask):
        return None if mask is None else read_mask(mask, plane)
    labels = np.asarray(mask)
    if labels.ndim not in (2, 3) or labels.dtype.kind not in "buif":
        raise LmepError("a mask must be an array of numbers: rows by columns, or slices by rows by columns")
    labels = labels.view(np.uint8) if labels.dtype == bool else labels
    return Mask("the mask", LabelImage(HeldFrames([labels] if labels.ndim == 2 else list(labels))))


def spans_slices(mask: Source) -> bool:
    """Whether a mask belongs to a stack, and not to one picture. One that cannot be read is said to."""
    try:
        return not read_mask(mask).flat
    except LmepError:
        return True


def open_scan(
    part: Part, mask: Mask | None, plane: str | None, opener: Callable[[Source, str | None], Frames] = reopen
) -> Scan:
    """The stack that a part's lesions lie in."""
    image, deep = part.image, mask is not None and not mask.flat
    if isinstance(image, Frame) and deep and is_path(part.mask) and os.path.isfile(image.path):
        image = image.path
    if is_path(image):
        frames = opener(image, plane)
        return Scan(series_around(frames) if deep else frames)
    if isinstance(image, Frames):
        return Scan(image)
    listed = isinstance(image, Sequence) and all(isinstance(each, Frame) for each in image)
    # Three or four slices look like colour, unless the mask or the frame says that there are slices.
    sliced = not listed and np.ndim(image) >= 3 and (deep or np.shape(image)[-1] not in (3, 4))
    return Scan(HeldFrames(list(image) if listed or sliced else [image]))


def lesion_in(
    scan: Scan, mask: Mask | None, segment: Segment | str | None, part: Part, spacing: float | None
) -> Lesion | None:
    """A segment's lesion, or with no mask that in the part's rough box. None if it covers no pixel."""
    if not isinstance(slide := scan.frames, Slide):
        return _outlined(scan, mask, segment, part) if mask else _boxed(scan, part)
    lesion = slide_lesion(slide, mask, segment, part, spacing)
    if lesion and mask and not part.region:
        return replace(lesion, warnings=tuple(_cut_off(mask, slide, segment)))
    return lesion


def _outlined(scan: Scan, mask: Mask, segment: Segment | str | None, part: Part) -> Lesion | None:
    """A segment's lesion, within the part's region if it has one. None if it covers no pixel."""
    if (outline := mask.outline(scan.frames, segment)) is None:
        return None
    _, frames, box, inside = outline
    if WHITE_GROUND in mask.notes and (box.height, box.width) == scan.shape:
        raise Unreadable(
            "the mask is white all round, which no lesion is: invert it, so that zero is outside"
        )
    one_slice = mask.flat and part.frame is not None and scan.depth > 1
    if one_slice:
        number = _frame_number(scan, part)
        if number not in frames:
            return None
        inside, frames = inside[number - frames.start][None], range(number, number + 1)
    if part.region is not None:
        x, y, width, height = clipped(part.region, *scan.shape)
        left, top = max(x - box.x, 0), max(y - box.y, 0)
        inside = inside[:, top : max(y + height - box.y, 0), left : max(x + width - box.x, 0)]
        box = Box(box.x + left, box.y + top, inside.shape[2], inside.shape[1])
    if not inside.any():
        return None
    warnings = [] if part.region else _cut_off(mask, scan.frames, segment)
    if not one_slice:
        damaged = scan.frames.damaged.items() if isinstance(scan.frames, Series) else ()
        warnings += [gap_note(scan, frames), *(f"Left out {file}: {cause}" for file, cause in damaged)]
    outline = Outline(outline.segment, frames, box, inside)
    return Lesion(scan, outline, not one_slice, frozenset(mask.notes), tuple(filter(None, warnings)))


def _cut_off(mask: Mask, image: Frames, segment: Segment | str | None) -> list[str]:
    if (share := mask.share_outside(image, segment)) < _NOTABLE:
        return []
    what = f"segment {mask.find(segment).label} of {mask.path}" if segment else mask.path
    return [
        f"{share:.0%} of {what} lies outside {image.path or 'the image'}, and is not measured: "
        "check that it was drawn on this image."
    ]


def _boxed(scan: Scan, part: Part) -> Lesion:
    """The lesion in a rough box on one slice."""
    number, box = _frame_number(scan, part), clipped(part.region, *scan.shape)
    inside = outline_in(scan.frame(number), box)
    return Lesion(scan, Outline(None, range(number, number + 1), box, inside[None]), solid=False)


def _frame_number(scan: Scan, part: Part) -> int:
    if part.frame is None or (scan.depth == 1 and part.frame == scan.frames.info(0).frame):
        return scan.depth // 2
    return check_frame(part.frame, scan.depth)


def _mask_within(image: Any) -> str:
    """The one segmentation or structure set in a series' folder."""
    if is_path(image) and os.path.isdir(image):
        files = [f"{each.folder}/{entry.name}" for each in walk(image) for entry in each.entries]
        masks = [pair.mask for pair in pair_masks(files).pairs]
        if len(masks) == 1:
            return masks[0]
        if masks:
            raise BadOption(
                f"the folder holds {len(masks)} masks: give one as the `mask`, such as {masks[0]}"
            )
    raise BadOption("a lesion needs a `mask`, or a rough `region` around it")
