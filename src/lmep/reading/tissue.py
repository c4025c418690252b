"""Tell what was imaged from what lies behind it: the glass of a slide, or the black around a scan."""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]

PALE = 180  #: no glass is darker, in any channel
TINT = 24  #: nor do its channels differ by more
FAINTEST = 10  #: levels by which tissue is darker than the glass
BLACK = 24  #: no background is brighter
FAT_CELL = 0.05  #: mm; narrower gaps belong to the tissue around them
SPECK = 8  #: pixels; smaller pieces are dust or noise


def find_tissue(picture: Bytes, spacing: float | None = None, *, tight: bool = False) -> Flags:
    """Which pixels of a small picture, such as a slide's lowest level, are neither glass nor background.

    No threshold splits the picture's own histogram, so one that is all tissue, or all glass, stays so.

    Parameters
    ----------
    picture : uint8 array
        Grey or RGB, of up to a few thousand pixels a side.
    spacing : float, optional
        The side of its pixels in mm, which says how wide a fat cell is.
    tight : bool
        Follow the tissue's edge into its bays, as an area needs and a choice of tiles does not.

    Returns
    -------
    bool array

    Examples
    --------
    >>> picture = np.full((90, 90, 3), 242, np.uint8)
    >>> picture[30:60, 30:60] = 200, 120, 180
    >>> int(find_tissue(picture).sum())
    900
    """
    from scipy import ndimage

    channels = np.moveaxis(np.atleast_3d(picture), 2, 0)
    darkest, brightest = np.minimum.reduce(list(channels)), np.maximum.reduce(list(channels))
    rim = np.concatenate([darkest[0], darkest[-1], darkest[:, 0], darkest[:, -1]])
    # In a grey scan, white is bone or contrast, unless it surrounds the subject.
    if np.mean(rim >= PALE) > 0.5 or np.mean(brightest - darkest > TINT) > 0.001:
        glass = _glass(darkest, brightest)
    else:
        glass = np.zeros(darkest.shape, bool)
    black = brightest <= min(BLACK, max(np.percentile(brightest, 99) / 8, BLACK / 4))
    pieces, _ = ndimage.label(~glass & ~black, np.ones((3, 3)))
    tissue = (np.bincount(pieces.ravel()) >= SPECK)[pieces] & (pieces > 0)

    gap = FAT_CELL / spacing if spacing else min(picture.shape[:2]) / 24
    reach = min(max(round(gap / 2), 1), max(tissue.shape))
    tissue = ndimage.grey_closing(np.pad(tissue, reach), 2 * reach + 1)[reach:-reach, reach:-reach]
    # Black inside a body is air or fluid, and part of it.
    holes, count = ndimage.label(np.pad(~tissue, 1, constant_values=True))
    outside, holes = holes[0, 0], holes[1:-1, 1:-1]
    areas = np.bincount(holes.ravel(), minlength=count + 1)
    enclosed = 2 * np.bincount(holes[black], minlength=count + 1) > areas
    enclosed[outside] = False
    found: Flags = tissue | enclosed[holes]
    return found & ~_open_glass(glass & ~found, glass, darkest, 2 * reach) if tight else found


def _open_glass(wide: Flags, glass: Flags, darkest: Bytes, steps: int) -> Flags:
    """The `wide` glass round the tissue, and its bays up to `steps` deep. A hole may be a large fat cell."""
    from scipy import ndimage

    pieces, _ = ndimage.label(np.pad(wide, 1, constant_values=True))
    reached = ndimage.binary_dilation(pieces[1:-1, 1:-1] == pieces[0, 0], iterations=steps, mask=glass)
    # A pixel on the edge is a mixture, and belongs to the side that it is nearer to.
    middle = ndimage.grey_erosion(darkest, 3) // 2 + ndimage.grey_dilation(darkest, 3) // 2
    return np.asarray(reached | (ndimage.binary_dilation(reached) & (darkest > middle + FAINTEST)))


def _glass(darkest: Bytes, brightest: Bytes) -> Flags:
    """What is about as pale as the picture's even, colourless parts."""
    from scipy import ndimage

    even = ndimage.morphological_gradient(darkest, 3) <= FAINTEST
    clear = darkest[even & (darkest >= PALE) & (brightest - darkest <= TINT)]
    # A low percentile, since lighting varies, and scanners fill what they skip with pure white.
    level = np.percentile(clear, 5) if clear.size > darkest.size / 200 else 245
    glass: Flags = darkest >= level - FAINTEST
    return glass
