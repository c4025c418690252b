"""Find the lungs in an axial slice of CT."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.dense.pyramid_grid import Flags
from lmep.descriptors.geometry import resize
from lmep.reading import Frame

Bounds = tuple[slice, slice]

PADDING, AIR, AIRWAY = -1200, -1000, -700  #: HU
DENSEST = -350  #: HU that ground glass and fibrosis reach; fat starts at -150
ABOVE_AIR = 70  #: HU by which vessels and alveoli lift some of even a destroyed lung
PIXEL = 1.5  #: mm, of the grid that is searched
FIELD = 380  #: mm across a slice that gives no pixel size
MIDLINE = 30  #: mm from it, within which the trachea and the gullet lie
SMALLEST, WIDEST_AIRWAY, LARGEST_LESION = 60, 800, 2000  #: mm²
THINNEST_BODY = 9  #: mm; a couch's shell is thinner
NOTCH = 9  #: mm, the radius of what is closed over at the pleura


def find_lungs(frame: Frame) -> Flags:
    """The lungs with their vessels and lesions, but not the trachea, gas, the couch or the air outside."""
    from scipy import ndimage

    shape = frame.pixels.shape
    sizes = np.multiply(frame.shape, frame.spacing or FIELD / max(frame.shape))
    rows, columns = np.clip(np.round(sizes / PIXEL), 2, 512).astype(int).tolist()
    known = _in_view(frame)
    values = resize(np.where(known, frame.pixels, AIR), rows, columns, np.float32)
    if (body := _body(values > DENSEST)) is None:
        return np.zeros(shape, bool)
    seen = resize(known.view(np.uint8), rows, columns, np.float32) > 0.99
    lifted = ndimage.uniform_filter(values, 3) > AIR + ABOVE_AIR
    middle = np.flatnonzero(body.any(axis=0))[[0, -1]].mean()

    def is_central(box: Bounds) -> bool:
        return bool(abs((box[1].start + box[1].stop) / 2 - middle) * PIXEL < MIDLINE)

    def is_gas(box: Bounds, piece: Flags) -> bool:
        """Gas is even right up to its wall. A pocket too thin to tell is taken for a lung's rim."""
        core = lifted[box][ndimage.minimum_filter(piece, 5, mode="constant")]
        return bool(core.size and core.mean() < 0.05)

    # The trachea's wall can be too thin to part it from a lung at the threshold that finds the lung.
    airways = np.zeros_like(seen)
    for box, piece in _pieces(values < AIRWAY, body):
        if piece.sum() * PIXEL**2 < WIDEST_AIRWAY and is_central(box):
            airways[box] |= piece
    lungs, margin = np.zeros_like(seen), math.ceil(NOTCH / PIXEL) + 1
    for box, piece in _pieces((values < DENSEST) & seen & ~ndimage.maximum_filter(airways, 3), body):
        if piece.sum() * PIXEL**2 < WIDEST_AIRWAY and is_central(box):
            continue
        if piece.sum() > body.sum() / 16 or not is_gas(box, piece):
            lungs[box] |= _with_lesions(np.pad(piece, margin))[margin:-margin, margin:-margin]
    # Slivers alone are the streaks beside metal or contrast.
    lungs &= ndimage.minimum_filter(lungs, 7).any()
    found: Flags = (resize((lungs & ~airways).view(np.uint8), shape[0], shape[1], np.float32) > 0.5) & known
    return found


def without_strays(labels: NDArray[np.uint8], outside: int) -> None:
    """In a scan's stacked maps, put `outside` what is joined to no lung: gas that a slice took for one."""
    from scipy import ndimage

    shape = labels.shape[1:]
    coarse = [resize((each != outside).view(np.uint8), 128, 128, np.float32) > 0 for each in labels]
    # Slices that failed, or were not taken, must not cut a lung in two.
    filled = [number for number, each in enumerate(coarse) if each.any()]
    if not filled:
        return
    pieces, _ = ndimage.label([coarse[number] for number in filled])
    sizes = np.bincount(pieces.ravel())
    stray = sizes < sizes[1:].max() / 20
    stray[0] = False
    for number, each in zip(filled, pieces, strict=True):
        if (gone := stray[each]).any():
            labels[number][resize(gone.view(np.uint8), shape[0], shape[1], np.float32) > 0.5] = outside


def _in_view(frame: Frame) -> Flags:
    """All but the padding, which a picture does not declare: far below air, or one value in the corners."""
    pixels = frame.pixels
    known: Flags = pixels > PADDING if frame.valid is None else (pixels > PADDING) & frame.valid
    if (pixels[[0, 0, -1, -1], [0, -1, 0, -1]] == pixels[0, 0]).all():
        down, across = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in pixels.shape)
        known &= (pixels != pixels[0, 0]) | (down[:, None] < 0.98 - across)
    return known


def _pieces(air: Flags, body: Flags) -> Iterator[tuple[Bounds, Flags]]:
    """The connected pieces that are large enough, and lie in the body."""
    from scipy import ndimage

    pieces, count = ndimage.label(air)
    areas = np.bincount(pieces.ravel())
    kept = (np.bincount(pieces[body], minlength=count + 1) > 0.8 * areas) & (areas * PIXEL**2 >= SMALLEST)
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        if kept[number]:
            yield box, pieces[box] == number


def _body(dense: Flags) -> Flags | None:
    """The convex hull of the patient, which holds a lung even where the field of view cuts through it."""
    from scipy import ndimage
    from skimage.morphology import convex_hull_image

    pieces, count = ndimage.label(ndimage.grey_opening(dense, math.ceil(THINNEST_BODY / PIXEL) | 1))
    if not count:
        return None
    areas = np.bincount(pieces.ravel())
    areas[0] = 0
    hull: Flags = convex_hull_image((areas > areas.max() / 10)[pieces])
    return hull


def _with_lesions(piece: Flags) -> NDArray[Any]:
    """A lung closed over its notches and holes, unless a hole is as large as the diaphragm's dome."""
    from scipy import ndimage

    near = ndimage.distance_transform_edt(~piece) <= NOTCH / PIXEL
    closed = piece | (ndimage.distance_transform_edt(near) > NOTCH / PIXEL + 0.5)
    holes, _ = ndimage.label(~closed)
    small = np.bincount(holes.ravel()) < min(LARGEST_LESION / PIXEL**2, piece.sum() / 4)
    small[holes[0, 0]] = False
    filled: Flags = closed | small[holes]
    return filled
