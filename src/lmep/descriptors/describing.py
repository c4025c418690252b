"""Describe one image, or look at its patterns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors.patch import Patch
from lmep.descriptors.recipe import MaskLike, Recipe
from lmep.descriptors.table import TABLE, lookup
from lmep.descriptors.validity import Image
from lmep.descriptors.windows import WindowLike
from lmep.errors import BadOption
from lmep.reading import Frame, Part, is_path, resolve_lesion


def describe(
    image: Image,
    descriptor: str | None = None,
    mask: MaskLike | None = None,
    window: WindowLike | None = None,
    spacing: float | None = None,
    region: Sequence[int] | None = None,
    *,
    segment: str | int | None = None,
    frame: int | None = None,
    lesions: bool = False,
) -> NDArray[np.float32]:
    """The texture of an image, or of a part of it, as one vector.

    Parameters
    ----------
    image : array, Frame or path
        Rows by columns, of any integer or float type, with 3 or 4 channels last for colour. A file gives
        its middle frame. NaN, infinity and the masked pixels of a masked array are not data.
    descriptor : str, optional
        ``name`` or ``name:key=value,...``, such as ``"lmep:points=16,radius=2"``. By default `pyramid`, or
        with `lesions`, `lesion`.
    mask : array or path, optional
        Of the image's size; not 0 at the pixels to describe. Their neighbours may lie outside it.
    window : (low, high), "LOW:HIGH" or preset, optional
        The values that become grey levels 0 to 255. `lbp`, `lmep` and `lmepvep` need none.
    spacing : float, optional
        Resample to this pixel size in mm first. The image must know its own, so cannot be a bare array.
    region : (x, y, width, height), optional
        The same as a mask of that rectangle, at a cost that follows the rectangle's size.
    segment : str or int, optional
        The name or value of the one segment of the mask to take.
    frame : int, optional
        Of a file, from 0.
    lesions : bool
        Describe the mask's lesion across all its slices, as an index of lesions does; or the one that
        `region` is a rough box around. The image may then be a folder of one series, an array of slices or
        a list of Frames. `lesion`, `lbp-top` and `lmep-top` take all slices of a mask without being asked.

    Returns
    -------
    1-D float32 array

    Raises
    ------
    LmepError
        A ValueError that names the bad array, mask or option.

    Examples
    --------
    >>> lmep.describe(np.eye(32), "lmep").shape
    (177,)
    """
    recipe = Recipe(descriptor, window, spacing, lesions=lesions)
    chosen, part = (
        lookup(recipe.descriptor),
        Part(image, frame, region, mask, None if segment is None else str(segment)),
    )
    if lesions or (chosen.across_slices and (is_path(mask) or np.asarray(mask).ndim == 3)):
        lesion = resolve_lesion(part, union=not lesions, spacing=recipe.spacing)
        _check_window(recipe, lesion.view().frame)
        return recipe.describe_lesion(lesion)
    return chosen.compute(_patch(recipe, part)).astype(np.float32, copy=False)


def codes(
    image: Image, descriptor: str = "lmep", window: WindowLike | None = None, spacing: float | None = None
) -> NDArray[Any]:
    """The pattern codes of an image, before any mapping: one map for each histogram of the descriptor.

    Parameters
    ----------
    image, descriptor, window, spacing
        As for `describe`.

    Returns
    -------
    unsigned array of shape (maps, rows - 2 R, columns - 2 R)
        Only centres have codes, so each edge loses the radius R. Centres within R of a pixel that is not
        data are 0. The bands of `dbwp` differ in size: each fills the top left of its map, and the rest is 0.

    Examples
    --------
    >>> lmep.codes([[4, 15, 2], [6, 16, 12], [19, 81, 27]], "lmep").ravel().tolist()
    [58, 59, 30]
    """
    maps = list(titled_maps(image, descriptor, window, spacing).values())
    stack = np.zeros((len(maps), *maps[0].shape), maps[0].dtype)
    for plane, values in zip(stack, maps, strict=True):
        plane[: values.shape[0], : values.shape[1]] = values
    return stack


def titled_maps(
    image: Image, descriptor: str = "lmep", window: WindowLike | None = None, spacing: float | None = None
) -> dict[str, NDArray[Any]]:
    """The maps of `codes` by their titles, each at its own size."""
    chosen = lookup(descriptor)
    if not chosen.titles():
        others = ", ".join(name for name in TABLE if lookup(name).titles())
        raise BadOption(f"{chosen.name} has no pattern maps: choose from {others}")
    patch = _patch(Recipe(descriptor, window, spacing), Part(image))
    return dict(zip(chosen.titles(), chosen.maps(patch), strict=True))


def _patch(recipe: Recipe, part: Part) -> Patch:
    patch = recipe.patch_of(recipe.view(part))
    _check_window(recipe, patch.frame)
    return patch


def _check_window(recipe: Recipe, frame: Frame) -> None:
    if recipe.window and lookup(recipe.descriptor).windowed:
        recipe.check_window([frame])
