"""What the training images were like, which new images and the windows of a map must be too."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from lmep.collection import Collection
from lmep.descriptors import Recipe, lookup
from lmep.descriptors.calibration import spread
from lmep.errors import LmepError
from lmep.items import Item
from lmep.reading import FrameInfo

DEPTHS = {True: "8-bit", False: "high-depth"}  #: by `Item.eight_bit`
_HUE = re.compile(r"red\d+_blue\d+$")  # a column of the pyramid, alone or joined to others
_PATCH_SIDE = 256  # the longest side of what is taken for a piece of an image
_MANY_TIMES = 8  # in area


def typical_size(items: Sequence[Item], recipe: Recipe) -> list[int] | None:
    """The median rows and columns that the descriptor saw; None if the items do not say."""
    sizes = []
    for item in spread(items) if not recipe.lesions else ():
        with suppress(LmepError):  # an index outlives its sources
            sizes += [_size(item, recipe)] * bool(item.digest)
    if not sizes:
        return None
    return [max(round(side), lookup(recipe.descriptor).smallest, 8) for side in np.median(sizes, axis=0)]


def typical_spacing(items: Sequence[Item]) -> float | None:
    """The median pixel size in mm, if every item has one."""
    sizes = [item.spacing and math.sqrt(math.prod(item.spacing)) for item in spread(items, 1000)]
    return float(np.median(np.array(sizes))) if sizes and all(sizes) else None


def in_colour(collection: Collection) -> bool | None:
    """Whether the images were in colour, as their vectors show; None for a descriptor that does not."""
    hues = [bool(_HUE.search(column)) for column in lookup(collection.recipe.descriptor).columns()]
    if not any(hues):
        return None
    sample = collection.vectors[spread(range(len(collection)), 200)]
    return mostly((np.abs(sample[:, hues]).max(axis=1) > 1e-3).tolist())


def all_deep(depths: Sequence[str]) -> bool:
    return DEPTHS[True] not in depths


def mostly(flags: Sequence[object]) -> bool | None:
    """True if nearly all are, False if none is, else None."""
    share = sum(map(bool, flags)) / len(flags)
    return share > 0.8 if share > 0.8 or not share else None


def largest_patch(items: Sequence[Item], recipe: Recipe) -> list[int] | None:
    """The rows and columns of the largest, if all are small patches. Of masks, a sample is measured."""
    if recipe.lesions or not all(item.digest for item in items):
        return None
    masked = spread([item for item in items if item.mask is not None])
    try:
        sizes = [_size(item, recipe) for item in (*masked, *(one for one in items if one.mask is None))]
    except LmepError:
        return None
    return [round(side) for side in max(sizes, key=math.prod)] if np.max(sizes) <= _PATCH_SIDE else None


def check_fit(patch: Sequence[int], size: Sequence[float], what: object) -> None:
    """Refuse an image many times the size of the largest `patch` that a model has seen."""
    if math.prod(size) > _MANY_TIMES * math.prod(patch):
        raise LmepError(
            f"the model was trained on patches of up to {patch[1]} x {patch[0]}, but {what} is "
            f"{size[1]:.0f} x {size[0]:.0f}, so one label for all of it would mislead: lmep segment maps "
            f"it with this model; or cut it with `tile={max(min(patch), 16)}`, or list regions of that size "
            "with `labels`"
        )


def described_size(image: Item | FrameInfo, region: Sequence[int] | None, recipe: Recipe) -> Sequence[float]:
    """The rows and columns of an image or of its `region`, once resampled."""
    rows, columns = region[:1:-1] if region else image.shape
    if recipe.spacing and image.spacing:
        return rows * image.spacing[0] / recipe.spacing, columns * image.spacing[1] / recipe.spacing
    return rows, columns


def _size(item: Item, recipe: Recipe) -> Sequence[float]:
    if item.part.tile:
        return item.shape
    if item.mask is not None:
        view = item.view(recipe.plane)
        box = recipe.patch(view.frame, view.mask, view.region).box
        return box.height, box.width
    return described_size(item, item.region, recipe)
