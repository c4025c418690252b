"""What the picture formats share: orientation, alpha, and one class of frames."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lmep.reading.frames import Facts, Frames, decoding
from lmep.reading.pixels import Array, Pixels, rescaled

ORIENTATION = 0x0112  #: the tag, in EXIF and TIFF
# EXIF and TIFF orientation: the steps along rows and columns, after swapping the two for 5 to 8.
_STEPS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 6: (1, -1), 7: (-1, -1), 8: (-1, 1)}


class Page(NamedTuple):
    """One image of a picture file."""

    shape: tuple[int, int]  #: as stored
    decode: Callable[[], Array]  #: gives grey or RGB, with or without alpha
    orientation: int = 1
    labels: Callable[[], Array] | None = None  #: gives the page as a mask, where its brightness would mislead
    spacing: tuple[float, float] | None = None
    aside: str = ""


class Pictures(Frames):
    def __init__(self, path: str, pages: Sequence[Page]) -> None:
        super().__init__(path, len(pages))
        self._pages = pages

    def _facts(self, index: int) -> Facts:
        page = self._pages[index]
        step = -1 if 5 <= page.orientation <= 8 else 1
        return {
            "shape": page.shape[::step],
            "spacing": page.spacing and page.spacing[::step],
            "aside": page.aside,
        }

    def _decode(self, index: int) -> Pixels:
        page = self._pages[index]
        values = upright(page.decode(), page.orientation)
        if values.ndim == 3:
            values = values[..., :3] if values.shape[2] >= 3 else values[..., 0]
        return Pixels(rescaled(values.astype(np.uint8) if values.dtype == bool else values))

    def orientation(self, index: int) -> int:
        """How a page is stored, by the numbers of EXIF."""
        return self._pages[index].orientation

    def label_image(self, index: int) -> Array:
        page = self._pages[index]
        self.verify()
        with decoding():
            values = upright((page.labels or page.decode)(), page.orientation)
        if values.ndim == 2 or values.shape[2] % 2:
            return values if values.ndim == 2 or values.shape[2] > 1 else values[..., 0]
        paint, alpha = (values[..., :3] if values.shape[2] > 2 else values[..., 0]), values[..., -1]
        if alpha.min() == alpha.max():
            return paint
        seen = alpha > alpha.max() / 2
        return np.where(seen.T, paint.T, 0).T if paint[seen].any() else seen


def exif_orientation(exif: bytes) -> int:
    """The orientation that an EXIF block gives; upright if it is absent or damaged."""
    if not exif:
        return 1
    from PIL.Image import Exif

    tags = Exif()
    with warnings.catch_warnings(action="ignore"):
        try:
            tags.load(exif)
            return int(tags.get(ORIENTATION, 1))
        except Exception:  # Pillow raises many kinds; damaged notes do not spoil the pixels
            return 1


def upright(values: Array, orientation: int) -> Array:
    down, across = _STEPS.get(orientation, (1, 1))
    return (values.swapaxes(0, 1) if 5 <= orientation <= 8 else values)[::down, ::across]
