"""Which pixels: the one way to name them. `resolving` gets them."""

import os
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.errors import BadOption
from lmep.reading.frame import Box, Frame
from lmep.reading.locations import is_path
from lmep.reading.slides.tiles import Tile


class Part(NamedTuple):
    """An image, or some of its pixels. `lmep.Example` is this class.

    Parameters
    ----------
    image : path, array, Frame or Item
    frame : int, optional
        Counts from 0 within the file. By default the middle frame or, if the mask misses that, the one in
        which the mask is largest.
    region : (x, y, width, height), optional
    mask : path or array, optional
    segment : str, optional
        The value or name of one segment of the mask; by default, all of them together.
    tile : optional
        Set by lmep for a part of a slide: the box that is read as its frame, and at what scale.
    vicinity : optional
        Likewise, for a lesion on a slide: the box around it. A mask that is an array lies over that frame.

    Returns
    -------
    Part
        A named tuple, which `Index.search` takes as a query.

    Examples
    --------
    >>> lmep.Part("lmep-demo/query.dcm", region=(16, 40, 48, 48)).whole
    False
    """

    image: Any = None
    frame: int | None = None
    region: Any = None
    mask: Any = None
    segment: str | None = None
    tile: Tile | None = None
    vicinity: Tile | None = None

    @property
    def downsample(self) -> float | None:
        """How many full-size pixels each of its own is wide, if it lies on a slide."""
        return self.tile.downsample if self.tile else None

    @property
    def path(self) -> str:
        """The file that the image comes from, or '' for an array."""
        return os.fspath(self.image) if is_path(self.image) else getattr(self.image, "path", "")

    @property
    def whole(self) -> bool:
        """Whether it takes all of each frame."""
        return self.region is None and self.mask is None and self.segment is None

    @property
    def drawn(self) -> bool:
        """Whether it is a region or a mask that someone chose, not a frame or a tile."""
        return self.mask is not None or (self.region is not None and not self.tile)

    def record(self) -> dict[str, Any]:
        """The fields as JSON can hold them, so without arrays.

        Returns
        -------
        dict

        Examples
        --------
        >>> lmep.Part("lmep-demo/query.dcm", region=(16, 40, 48, 48)).record()["region"]
        [16, 40, 48, 48]
        """
        return {
            "path": self.path,
            "frame": self.frame,
            "region": None if self.region is None else list(as_box(self.region)),
            "mask": os.fspath(self.mask) if is_path(self.mask) else None,
            "segment": self.segment,
        }


Example = Part


class HasPart:
    """Gives a table's row, an item or a prediction the fields of its `part` as attributes."""

    part: Part

    @property
    def path(self) -> str:
        return self.part.path

    @property
    def frame(self) -> Any:
        return self.part.frame

    @property
    def region(self) -> Box | None:
        region: Box | None = self.part.region
        return region

    @property
    def mask(self) -> Any:
        return self.part.mask

    @property
    def segment(self) -> str | None:
        return self.part.segment


class View(NamedTuple):
    """The pixels of a `Part`: its decoded frame, and which of that frame's pixels it takes."""

    frame: Frame
    mask: NDArray[Any] | None = None
    region: Box | None = None
    note: str = ""  #: what was assumed

    @property
    def whole(self) -> bool:
        return self.region is None and self.mask is None


def as_box(region: Any) -> Box:
    """A region as plain integers, in whatever sequence or array it came."""
    with suppress(TypeError, ValueError, OverflowError):
        if list(box := Box(*map(int, region))) == list(region):
            return box
    raise BadOption(f"a region is four whole numbers (x, y, width, height), not {region}")


def with_box(part: Part) -> Part:
    """A user's part, with its region as `as_box` gives it."""
    return part if part.region is None else part._replace(region=as_box(part.region))


def segment_of(labels: Any, segment: str) -> Any:
    """An array of booleans is one segment already."""
    if (labels := np.asarray(labels)).dtype == bool:
        return labels
    values = [f"{value:.15g}" for value in np.unique(labels[labels != 0])]
    if str(segment) not in values:
        raise BadOption(f"the mask has no segment '{segment}': it has {', '.join(values[:30]) or 'none'}")
    return labels == float(segment)
