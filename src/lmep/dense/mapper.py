"""The classes of a frame's pixels, by either kind of model."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lmep.dense.outliner import Outliner
from lmep.dense.pyramid_grid import Flags
from lmep.dense.scanning import Scanner
from lmep.dense.within import Unfit, Within, find
from lmep.descriptors import Recipe, lookup, window_of
from lmep.descriptors.calibration import names_modality
from lmep.descriptors.geometry import resample
from lmep.descriptors.patch import Patch
from lmep.descriptors.validity import finite
from lmep.drawing.display import picture
from lmep.errors import TooSmall
from lmep.items import Item
from lmep.reading import Box, Frame, FrameInfo
from lmep.reading.pixels import stretched

Labels = NDArray[np.uint8]

OUTSIDE = 255  #: the label of what is not within
MOST_CLASSES = OUTSIDE - 1
_VIVID = 24  # levels between the channels of a pixel that is plainly coloured
_ALIKE = 1.05  # pixel sizes this close are not worth the blur of resampling
_MOSAIC = 4  # a colour picture this many times as wide as the training images shows more, not the same finer


def known_modalities(modalities: Sequence[str], deep: bool, recipe: Recipe) -> list[str]:
    """The modalities of a model's training images, by their headers or else by their values."""
    named = [each for each in modalities if names_modality(FrameInfo(modality=each))]
    return named or ["CT"] * (deep and recipe.scale == "hounsfield")


@dataclass(frozen=True)
class Mapper:
    """A model as it is applied to pixels."""

    recipe: Recipe
    method: Scanner | Outliner
    spacing: float | None  #: of the training images, if known
    modalities: Sequence[str]
    deep: bool  #: whether all training images had more than 8 bits
    colour: bool | None  #: whether the training images were in colour, if that counts

    def check(self, info: FrameInfo | Item) -> None:
        """Refuse what the header shows not to fit the model."""
        known = self._known()
        if known and names_modality(FrameInfo(modality=info.modality)) and info.modality not in known:
            raise Unfit(
                f"the model was trained on {' and '.join(known)}, and this is {info.modality}: "
                f"train one on {info.modality}"
            )
        if self.recipe.spacing and not info.spacing:
            raise Unfit(
                f"the model works at a spacing of {self.recipe.spacing:g} mm, and this image gives no pixel "
                "size: use files that have one, or train without `spacing`"
            )

    def _known(self) -> list[str]:
        return known_modalities(self.modalities, self.deep, self.recipe)

    def working_spacing(self, info: FrameInfo) -> float | None:
        """The pixel size to resample to, if any."""
        if self.recipe.spacing or not (self.spacing and info.spacing):
            return self.recipe.spacing
        alike = all(1 / _ALIKE < step / self.spacing < _ALIKE for step in info.spacing)
        return None if alike else self.spacing

    def __call__(self, frame: Frame, within: Within = None) -> Labels:
        """The class of each of the frame's own pixels, or OUTSIDE. `within` is one of FINDERS or a mask."""
        self.check(frame)
        frame = self.recipe.calibrate(frame)
        self.check_values(frame)
        inside = find(frame, within) if isinstance(within, str) else within
        if (valid := finite(frame.pixels, frame.valid)) is not None:
            inside = valid if inside is None else inside & valid
        spacing = self.working_spacing(frame)
        large = isinstance(self.method, Outliner) and frame.pixels.size > (_MOSAIC * self.method.pixels) ** 2
        mapper = self.at_fixed_scale() if large and frame.colour is not None else self
        return mapper.label(
            resample(frame, spacing) if spacing else frame, frame.pixels.shape, inside, within
        )

    def at_fixed_scale(self) -> "Mapper":
        """For images of which the training images were pieces."""
        if isinstance(self.method, Outliner):
            return replace(self, method=replace(self.method, fixed=True))
        return self

    def label(self, frame: Frame, shape: Sequence[int], inside: Flags | None, within: object) -> Labels:
        """The classes of a frame that is ready, in an array of `shape`, which `inside` has too."""
        labels = np.full(shape, OUTSIDE, np.uint8)
        rows, columns = frame.pixels.shape
        least = lookup(self.recipe.descriptor).smallest if isinstance(self.method, Scanner) else 2
        if min(rows, columns) < least:
            raise TooSmall(
                f"the image is {columns} x {rows} as the model sees it, which needs {least} x {least}"
            )
        window = window_of(frame, self.recipe.window)
        fitted = None if inside is None else stretched(inside, rows, columns)
        if fitted is not None and not fitted.any():
            return labels
        scales = np.divide(shape, (rows, columns))
        for core, box in blocks(self._extent(fitted, rows, columns), self.method.block, self.method.margin):
            patch = Patch(frame, window, box)
            if fitted is None or Patch(frame, window, core).cut(fitted).any():
                wide, own = _scaled(box, scales), _scaled(core, scales)
                size = wide[0].stop - wide[0].start, wide[1].stop - wide[1].start
                kind = within if isinstance(within, str) else ""
                found = self.method(patch, None if fitted is None else patch.cut(fitted), size, kind)
                kept = found[own[0].start - wide[0].start :, own[1].start - wide[1].start :]
                labels[own] = kept[: own[0].stop - own[0].start, : own[1].stop - own[1].start]
        if inside is not None:
            labels[~inside] = OUTSIDE
        return labels

    def _extent(self, inside: Flags | None, rows: int, columns: int) -> Box:
        """The box around what is `inside`, at least a window large. A network always sees the whole frame."""
        if inside is None or isinstance(self.method, Outliner):
            return Box(0, 0, columns, rows)
        spans = []
        for axis, length, side in zip((1, 0), (rows, columns), self.method.size, strict=True):
            first, last = np.flatnonzero(inside.any(axis=axis))[[0, -1]].tolist()
            size = min(max(last - first + 5, side), length)
            spans.append((min(max((first + last + 1 - size) // 2, 0), length - size), size))
        (y, height), (x, width) = spans
        return Box(x, y, width, height)

    def check_values(self, frame: Frame) -> None:
        only_ct = self.deep and self.recipe.scale == "hounsfield" and self._known() == ["CT"]
        if only_ct and not frame.hounsfield and not (self.recipe.window and frame.pixels.itemsize > 1):
            raise Unfit(
                "the model was trained on CT, and this image is not in Hounsfield units: train another"
            )
        if frame.hounsfield and self.recipe.scale == "relative" and "CT" not in self.modalities:
            raise Unfit(
                "the model was not trained on CT in Hounsfield units, which this is: train one that is"
            )
        if self.colour and frame.colour is None:
            raise Unfit(
                "the model was trained on colour images, and this one is grey: train one on grey images"
            )
        if self.colour is False and frame.colour is not None:
            sample = picture(frame)[::8, ::8]
            if np.mean(np.ptp(sample, axis=2) > _VIVID) > 0.3:  # more than a Doppler box or a caption
                raise Unfit("the model was trained on grey images, and this one is in colour: train another")


def blocks(extent: Box, side: int, margin: int) -> Iterator[tuple[Box, Box]]:
    """Equal pieces of about `side` at most, each with its box grown by `margin` within the extent."""

    def cuts(start: int, length: int) -> Iterator[tuple[int, int, int, int]]:
        count = max(math.ceil((length - 2 * margin) / side), 1)
        for number in range(count):
            low, high = number * length // count, (number + 1) * length // count
            before, after = max(low - margin, 0), min(high + margin, length)
            yield start + low, high - low, start + before, after - before

    for y, height, top, tall in cuts(extent.y, extent.height):
        for x, width, left, wide in cuts(extent.x, extent.width):
            yield Box(x, y, width, height), Box(left, top, wide, tall)


def _scaled(box: Box, scales: NDArray[np.float64]) -> tuple[slice, slice]:
    top, bottom = (round(edge * scales[0]) for edge in (box.y, box.y + box.height))
    left, right = (round(edge * scales[1]) for edge in (box.x, box.x + box.width))
    return slice(top, bottom), slice(left, right)
