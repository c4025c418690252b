"""A slide: any box, at any scale."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lmep.errors import LmepError, Unreadable
from lmep.reading import limits
from lmep.reading.frame import Box, Frame, clipped
from lmep.reading.frames import Facts, Frames
from lmep.reading.pixels import Array, Pixels, plain, rescaled, to_grey
from lmep.reading.slides.level import SlideLevel

NEAR = 1.025  #: a level this near to the scale that is asked for is taken as it is
_BLOCK = 1536  # pixels a side of what is decoded at once, where a box shrinks


class Scene(NamedTuple):
    """One scene, channel or focal plane."""

    levels: Sequence[SlideLevel]  #: the largest first
    facts: Facts  #: as `Frames` wants them
    guide: SlideLevel | None = None  #: a small picture that may show where tissue is, but is never shown


class Slide(Frames):
    """A whole slide. `open_slide` opens one, and threads may share it.

    Boxes are in pixels of the full-size level. Its frames are its scenes, channels and focal planes, of which
    most slides have one. Labels, overviews and thumbnails are no part of it.
    """

    def __init__(self, path: str, scenes: Sequence[Scene]) -> None:
        super().__init__(path, len(scenes))
        self._scenes = scenes
        self.shape = scenes[0].levels[0].shape  #: rows and columns of the first frame
        self.spacing: tuple[float, float] | None = scenes[0].facts.get("spacing")  #: likewise, in mm
        self._known: dict[int, Facts] = {}
        for levels, *_ in scenes:
            limits.check_slide(*levels[0].shape)
            for level in levels:
                limits.check_size(*level.tile, level.dtype.itemsize * (3 if level.colour else 1))

    def _facts(self, index: int) -> Facts:
        return self._scenes[index].facts | {"shape": self._scenes[index].levels[0].shape}

    def _decode(self, index: int) -> Pixels:
        return Pixels(self.region(self.bounds(index), frame=index))

    def bounds(self, frame: int = 0) -> Box:
        """The box of a whole frame."""
        return Box(0, 0, *self._scenes[frame].levels[0].shape[::-1])

    def downsamples(self, frame: int = 0) -> list[float]:
        """How many full-size pixels a pixel of each stored level is wide."""
        levels = self._scenes[frame].levels
        return [_factors(levels[0], level)[1] for level in levels]

    def downsample_for(self, spacing: float | None, frame: int = 0) -> float:
        """The downsample that gives pixels of `spacing` mm, or that of a level that comes very near."""
        if spacing is None:
            return 1.0
        if not (own := self._scenes[frame].facts.get("spacing")):
            raise LmepError(
                f"the slide gives no pixel size, so it cannot be resampled to {spacing * 1000:g} µm: "
                "leave out the spacing"
            )
        wanted = spacing / math.sqrt(own[0] * own[1])
        near = (
            each for each in [*self.downsamples(frame), round(wanted)] if 1 / NEAR <= each / wanted <= NEAR
        )
        return float(next(near, wanted))

    def clipped(self, region: Sequence[int], frame: int = 0) -> Box:
        """The part of `region` that lies in the slide."""
        return clipped([int(side) for side in region], *self._scenes[frame].levels[0].shape)

    def region(
        self, box: Sequence[int], downsample: float = 1, frame: int = 0, *, damaged: int | None = None
    ) -> Array:
        """The RGB or grey pixels of `box`, `downsample` times smaller, from the smallest level that has them.

        A damaged tile raises `Unreadable`, unless `damaged` gives a value to fill it with.
        """
        return self._read(self._scenes[frame].levels, self.clipped(box, frame), downsample, NEAR, damaged)

    def rough(self, box: Box, downsample: float, frame: int = 0) -> Array:
        """As `region`, but quickly, from what may be a little too small. It is not for showing."""
        levels, _, guide = self._scenes[frame]
        return self._read([*levels, *filter(None, [guide])], box, downsample, 2, 128)

    def overview(self, side: int = 1024, frame: int = 0) -> Array:
        """The whole frame, at most `side` pixels wide and high."""
        bounds = self.bounds(frame)
        return self.region(bounds, max(max(bounds) / side, 1), frame, damaged=128)

    def cut(self, box: Sequence[int], downsample: float = 1, frame: int = 0) -> Frame:
        """A `region` as a frame of its own, with the size and spacing of its own pixels."""
        values = plain(self.region(box, downsample, frame))
        if frame not in self._known:
            self._known[frame] = self._fields(frame)
        fields: Facts = self._known[frame] | {"shape": values.shape[:2]}
        if spacing := fields.get("spacing"):
            fields["spacing"] = spacing[0] * downsample, spacing[1] * downsample
        if values.ndim == 3:
            return Frame(**fields, pixels=to_grey(values), colour=values)
        return Frame(**fields, pixels=rescaled(values))

    def _read(
        self, levels: Sequence[SlideLevel], box: Box, downsample: float, slack: float, damaged: int | None
    ) -> Array:
        columns, rows = (max(round(side / downsample), 1) for side in box[2:])
        if rows * columns > limits.FRAME_PIXELS:
            raise Unreadable(
                f"too large: a box of {columns:,} x {rows:,} pixels, and the limit is "
                f"{limits.FRAME_PIXELS:,}; choose a smaller `region`, or a coarser `spacing`"
            )
        level, (down, across) = _smallest(levels, downsample * slack)
        if abs(box.width / across - columns) < 1 and abs(box.height / down - rows) < 1:
            x = max(min(round(box.x / across), level.shape[1] - columns), 0)
            y = max(min(round(box.y / down), level.shape[0] - rows), 0)
            return level.read(Box(x, y, columns, rows), damaged)
        xs = np.linspace(box.x, box.x + box.width, columns + 1) / across
        ys = np.linspace(box.y, box.y + box.height, rows + 1) / down
        out = np.empty((rows, columns, *(3,) * level.colour), level.dtype)
        step = max(int(_BLOCK / max(downsample / across, 1)), 1)
        for top in range(0, rows, step):
            for left in range(0, columns, step):
                block = _resampled(level, ys[top : top + step + 1], xs[left : left + step + 1], damaged)
                out[top : top + step, left : left + step] = block
        return out


def _smallest(levels: Sequence[SlideLevel], downsample: float) -> tuple[SlideLevel, tuple[float, float]]:
    """The smallest level that is shrunk by no more than that, and its factors."""
    fitting = (level for level in levels if level.shape[1] * downsample >= levels[0].shape[1] - downsample)
    level = min(fitting, key=lambda level: level.shape, default=levels[0])
    return level, _factors(levels[0], level)


def _factors(full: SlideLevel, level: SlideLevel) -> tuple[float, float]:
    """How much smaller a level is, down and across. Its size was rounded, so a whole number is preferred."""
    if level is full:
        return 1, 1
    whole = round(max(full.shape) / max(level.shape))
    if all(abs(big / whole - small) < 1.01 for big, small in zip(full.shape, level.shape, strict=True)):
        return whole, whole
    return full.shape[0] / level.shape[0], full.shape[1] / level.shape[1]


def _resampled(level: SlideLevel, ys: Array, xs: Array, damaged: int | None) -> Array:
    """The pixels whose edges lie at `ys` and `xs`, under a triangle filter that sees only those pixels."""
    from PIL import Image

    (top, bottom), (left, right) = (
        np.clip(edges[[0, -1]], 0, [size - 1, size]).tolist()
        for edges, size in zip((ys, xs), level.shape, strict=True)
    )
    x, y = int(left), int(top)
    values = level.read(Box(x, y, math.ceil(right) - x, math.ceil(bottom) - y), damaged)

    def resized(image: Array) -> Array:
        size, within = (len(xs) - 1, len(ys) - 1), (left - x, top - y, right - x, bottom - y)
        return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR, within, 2))

    if values.dtype == np.uint8:
        return resized(values)
    planes = np.dstack(
        [resized(plane.astype(np.float32)) for plane in np.moveaxis(np.atleast_3d(values), 2, 0)]
    )
    return np.asarray((planes if level.colour else planes[..., 0]) + 0.5 * (values.dtype.kind == "u"))
