"""How images become vectors: the options that an index or a model remembers."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.descriptors.calibration import NEEDED, OFFSET, Scale, calibrate, settle
from lmep.descriptors.geometry import choose, resample
from lmep.descriptors.lesion import LesionDescriptor
from lmep.descriptors.patch import Patch
from lmep.descriptors.stack import Stack
from lmep.descriptors.table import DEFAULT, at_version, lookup
from lmep.descriptors.validity import Image
from lmep.descriptors.windows import Window, WindowLike, missed_ranges, parse_window, window_missed
from lmep.errors import BadOption, LmepError, TooSmall
from lmep.reading import PLANES, Frame, Lesion, Part, Resolver, View, is_path, read, resolve
from lmep.reading.slide_parts import on_slide
from lmep.reading.slides import Slide, open_slide
from lmep.reading.slides.tiles import SIDE
from lmep.reading.units import millimetres

MaskLike = ArrayLike | str | os.PathLike[str]

FINEST, COARSEST = 1e-6, 1e3  #: mm


@dataclass(frozen=True, init=False)
class Recipe:
    """A descriptor with the window, pixel size and plane to read images in. Equal recipes compare equal."""

    descriptor: str
    window: Window | None
    spacing: float | None
    plane: str | None
    scale: Scale | None  #: None until a collection settles it; only what a file declares is CT till then
    lesions: bool  #: an item is a segment of a mask across its slices, not a frame
    #: The side of tiles, which other large images are then cut into too. With None only slides are cut; with
    #: 0, as in indexes and models of format 1, slides are frames.
    tile: int | None

    def __init__(
        self,
        descriptor: str | None = None,
        window: WindowLike | None = None,
        spacing: float | str | None = None,
        plane: str | None = None,
        scale: Scale | None = None,
        lesions: bool | None = None,
        tile: int | None = None,
    ) -> None:
        if scale is not None and scale not in NEEDED:
            raise BadOption(f"the scale must be one of {', '.join(NEEDED)}, not {scale!r}")
        if plane is not None and plane not in PLANES:
            raise BadOption(f"the plane must be axial, coronal or sagittal, not {plane!r}")
        if lesions and tile:
            raise BadOption("a lesion is not cut into tiles: give `lesions` or `tile`, not both")
        if descriptor is None:
            descriptor = LesionDescriptor.name if lesions else DEFAULT
        vars(self).update(
            descriptor=lookup(descriptor).spec,
            window=None if window is None else parse_window(window),
            spacing=None if spacing is None else _millimetres(spacing),
            plane=plane,
            scale=scale,
            lesions=bool(lesions),
            tile=_side(tile),
        )

    def to_json(self) -> dict[str, Any]:
        window = self.window and list(self.window)
        return {**asdict(self), "window": window, "version": lookup(self.descriptor).version}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Recipe":
        """The recipe that `to_json` wrote, if its descriptor is still defined the same way."""
        try:
            recipe = cls(
                at_version(lookup(stored["descriptor"]).spec, stored["version"]),
                stored["window"],
                stored["spacing"],
                stored["plane"],
                stored.get("scale", "declared"),  # format 1 lacks these three
                stored.get("lesions", False),
                stored.get("tile", 0),
            )
            then, now = stored["version"], lookup(recipe.descriptor).version
        except (BadOption, KeyError, TypeError) as error:
            raise LmepError(
                f"the stored options cannot be read ({error}): update lmep, or build anew"
            ) from None
        if then != now:
            raise LmepError(
                f"the stored vectors follow version {then} of {recipe.descriptor}, "
                f"but this lmep has version {now}: build them anew"
            )
        return recipe

    def check(self, has_tiles: Callable[[], bool] = bool, /, **options: Any) -> None:
        """Refuse any option, other than None, that contradicts this stored recipe.

        The default `tile` does not, if what was built `has_tiles` of slides.
        """
        if self.tile is None and options.get("tile") == SIDE and has_tiles():
            del options["tile"]
        asked = Recipe(**options)
        # A bare name means whichever version it was built with.
        if "version" not in (options.get("descriptor") or ""):
            asked = replace(asked, descriptor=at_version(asked.descriptor, lookup(self.descriptor).version))
        for name, value in options.items():
            if value is not None and getattr(asked, name) != getattr(self, name):
                raise LmepError(
                    f"it was built with {self._in_words(name)}, not {asked._in_words(name)}: "
                    "leave that option out, or build another"
                )

    def settled(self, sample: Iterable[Frame]) -> "Recipe":
        """This recipe with the scale of the collection that `sample` is drawn from, unless it has one."""
        return self if self.scale else replace(self, scale=settle(sample))

    def calibrate(self, frame: Frame) -> Frame:
        """`frame` in Hounsfield units, and marked so, if it holds CT in whatever container."""
        as_stored = self.window and self.window[0] > OFFSET / 2  # the window is in offset values itself
        return calibrate(frame, self.scale) if self.scale and not as_stored else frame

    def check_window(self, frames: Iterable[Frame]) -> None:
        """Refuse a window that misses every pixel of `frames`."""
        if self.window and (ranges := missed_ranges(self.window, map(self.calibrate, frames))):
            raise window_missed(self.window, ranges)

    def describe(
        self, frame: Image, mask: MaskLike | None = None, region: Sequence[int] | None = None
    ) -> NDArray[np.float32]:
        """The vector of `frame`, or of its part in `mask` and `region`, both given in original pixels."""
        return lookup(self.descriptor).compute(self.patch(frame, mask, region)).astype(np.float32, copy=False)

    def describe_lesion(self, lesion: Lesion) -> NDArray[np.float32]:
        """The vector of a lesion across its slices."""
        descriptor = lookup(self.descriptor)
        if descriptor.reach:
            lesion = lesion.resliced(descriptor.reach)
        scan, (_, frames, box, _) = lesion.scan, lesion.outline

        def patch(level: int) -> Patch:
            view = lesion.view(frames[level])
            return choose(self.prepared(view.frame), self.window, view.mask, box)

        def around(level: int) -> Patch:
            number = min(max(frames.start + level, 0), scan.depth - 1)
            return choose(self.prepared(scan.frame(number)), self.window, None, box)

        stack = Stack(lesion.areas, patch, around, scan.spacing, lesion.volume)
        return descriptor.pool(stack).astype(np.float32, copy=False)

    def patch(self, image: Image, mask: MaskLike | None = None, region: Sequence[int] | None = None) -> Patch:
        """What the descriptor sees of `image`: checked, resampled and large enough."""
        return self.patch_of(self.view(Part(image, None, region, mask)))

    def slide(self, image: Any) -> Slide | None:
        """`image` as a slide, if it is one to this recipe."""
        return open_slide(image, any_tiles=bool(self.tile)) if self.tile != 0 and is_path(image) else None

    def placed(self, part: Part) -> Part:
        """`part` with the tile to read, if it lies on a slide."""
        slide = self.slide(part.image)
        return on_slide(part, slide, self.tile or SIDE, self.spacing) if slide else part

    def view(self, part: Part) -> View:
        """The pixels of `part`, read afresh."""
        part = self.placed(part)
        return resolve(part) if part.tile else Resolver(part.image, self.plane, read).view(part)

    def patch_of(self, view: View) -> Patch:
        return choose(self.prepared(view.frame), self.window, view.mask, view.region)

    def prepared(self, frame: Frame) -> Frame:
        """`frame` calibrated, resampled and large enough. Doing so twice changes nothing."""
        frame = self.calibrate(frame)
        if self.spacing is not None and frame.pixels.size:
            frame = resample(frame, self.spacing)
        side = lookup(self.descriptor).smallest
        rows, columns = frame.pixels.shape
        if min(rows, columns) < side:
            resampled = "" if self.spacing is None else f" at {self.spacing:g} mm"
            raise TooSmall(
                f"the image is {columns} x {rows}{resampled}, but {self.descriptor} needs at least "
                f"{side} x {side}: use a larger image, or another descriptor"
            )
        return frame

    def _in_words(self, name: str) -> str:
        value = getattr(self, name)
        if name == "lesions":
            return "lesions" if value else "frames"
        if name == "tile":
            return f"tiles of {value}" if value else "whole frames" if value == 0 else "no `tile`"
        if value is None:
            return "no resampling" if name == "spacing" else f"the default {name}"
        return f"window {value[0]:g}:{value[1]:g}" if name == "window" else f"{name} {value}"


def _millimetres(spacing: Any) -> float:
    """A number of mm, or text with a unit."""
    text = re.fullmatch(r"\s*(.*?[\d.])\s*([^\d.]*)", str(spacing))
    with suppress(ValueError):
        if text and FINEST <= (size := float(text[1]) * (millimetres(text[2] or "mm") or 0)) <= COARSEST:
            return float(f"{size:.12g}") if text[2] else size
    raise BadOption(
        f"the spacing must be one pixel size in mm, from {FINEST:f} to {COARSEST:g}, or with its unit, as in "
        f"0.5um; not {spacing!r}"
    )


def _side(tile: Any) -> int | None:
    if tile is None or (isinstance(tile, Integral) and (tile == 0 or 16 <= int(tile) <= 8192)):
        return None if tile is None else int(tile)
    raise BadOption(f"`tile` must be a whole number of pixels, from 16 to 8192, not {tile!r}")
