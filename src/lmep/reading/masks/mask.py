"""A mask, and which of its pixels lie over a frame or a stack."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

import numpy as np

from lmep.errors import BadOption, LmepError, NotAnImage
from lmep.reading.companions import stamp
from lmep.reading.formats import reopen
from lmep.reading.frame import FrameInfo
from lmep.reading.frames import Frames, decoding
from lmep.reading.locations import Source, absolute, is_url
from lmep.reading.masks.belonging import RESAMPLED, check_damage, check_owner, check_place, is_resampled
from lmep.reading.masks.cover import Cover
from lmep.reading.masks.drawing import Drawing, Placed, Segment, Target, size_text
from lmep.reading.masks.grid import Solid
from lmep.reading.masks.outline import Outline, stacked, tight
from lmep.reading.masks.runs import Inside, Runs
from lmep.reading.masks.swapped import Look, is_plain
from lmep.reading.slides.slide import Slide

Choice = int | str | Segment
Choices = Choice | Iterable[Choice] | None

_LISTED = 30


class Mask:
    """A label map, a Slicer or DICOM segmentation, or a structure set. `read_mask` opens one.

    Where the mask and its image both say where they lie in the patient, they are matched by that. Otherwise
    one picture serves every frame, and a stack serves frame by frame.
    """

    def __init__(self, path: str, drawing: Drawing, plane: str | None = None) -> None:
        self.path, self._drawing, self._plane = path, drawing, plane
        self.flat = drawing.flat  #: whether it belongs to one picture, not to a stack
        self.notes: set[str] = set()  #: what a user should know of how it was applied so far
        self._laid: tuple[object, Target, list[Placed]] | None = None
        self._solid: tuple[object, Runs, Solid] | None = None

    @property
    def segments(self) -> list[Segment]:
        """Its structures."""
        with _reading(self.path):
            return self._drawing.segments

    def check_is_labels(self, image: Frames) -> None:
        """Refuse a mask that is surely an image, or that may be one while `image` looks like labels."""

        def refused(look: Look) -> bool:
            if look == Look.IMAGE or isinstance(image, Slide):
                return look == Look.IMAGE
            with suppress(LmepError):  # the image's own faults are named when it is read
                return is_plain(image[len(image) // 2].pixels)
            return False

        with _reading(self.path):
            self._drawing.check_look(refused)

    def find(self, choice: Choice) -> Segment:
        """The segment of this name or value. Failing an exact name, letter case does not count."""
        text = str(choice.value if isinstance(choice, Segment) else choice).strip()
        segments, number = self.segments, re.fullmatch(r"(-?\d+)(\.0*)?", text)
        by_value = [each for each in segments if number and each.value == int(number[1])]
        by_name = [each for each in segments if each.name == text]
        found = by_value or by_name or [each for each in segments if each.name.casefold() == text.casefold()]
        if len(found) == 1:
            return found[0]
        listed = [f"{value} ({name})" if name else str(value) for value, name in found or segments]
        names = ", ".join(listed[:_LISTED]) + (f" and {len(listed) - _LISTED} more" * (len(listed) > _LISTED))
        if found:
            raise BadOption(f"several segments of {self.path} are named '{text}': give a value, of {names}")
        raise BadOption(f"{self.path} has no segment '{text}': it has {names or 'none'}")

    def of(self, info: FrameInfo, frames: int, segment: Choices = None) -> Inside:
        """What is inside, in the frame `info` of a file of `frames` frames. It may be nothing.

        `segment` is a value or a name, or several. By default, all segments count.

        Raises
        ------
        LmepError
            If the mask fits nowhere in the image, or belongs to another frame of reference.
        """
        image = reopen(info.path, self._plane) if is_url(info.path) or os.path.isfile(info.path) else None
        if image and info.frame < len(image):
            return self.over(image, info.frame, segment)
        return self._frame(*self._lay(None, info.shape, frames), min(info.frame, frames - 1), segment)

    def over(self, image: Frames, frame: int, segment: Choices = None) -> Inside:
        """What is inside, in one frame of an open file or series."""
        return self._frame(*self._lay(image, image.info(frame).shape, len(image)), frame, segment)

    def outline(self, image: Frames, segment: Choices = None) -> Outline | None:
        """One segment, or the union of several or all, over the first time point of `image`.

        None if it covers no pixel there. Time and memory follow its box.
        """
        target, (layout, *_) = self._lay(image, image.info(0).shape, len(image))
        chosen = self._chosen(segment)
        solid, cuts = self._solid_of(layout, chosen), {}
        for frame in solid.near(layout.placements[: target.depth], target.shape).tolist():
            if (cut := solid.cut(layout.placements[frame], target.shape)) and cut[1].any():
                cuts[frame] = tight(*cut)
        if not cuts:
            return None
        only = chosen or self.segments
        outline = stacked(only[0] if len(only) == 1 else None, cuts)
        check_damage(target, outline.frames)
        return outline

    def share_outside(self, image: Frames, segment: Choices = None) -> float:
        """How much of a segment, or of the union of several or all, lies past the edges of `image`."""
        shape, chosen = image.info(0).shape, self._chosen(segment)
        if not isinstance(image, Slide):
            target, (layout, *_) = self._lay(image, shape, len(image))
            if layout.in_patient:
                return self._solid_of(layout, chosen).share_outside(*target.block)
        return self._drawing.share_beyond(shape, [each.value for each in chosen or self.segments])

    def outlines(self, image: Frames, segments: Choices = None) -> Iterator[Outline]:
        """The `outline` of each of `segments`, or of all, that covers a pixel of `image`."""
        for segment in self._chosen(segments) or self.segments:
            if outline := self.outline(image, segment):
                yield outline

    def cover(self, shape: tuple[int, int], segment: Choices = None) -> Cover:
        """The mask over a slide of `shape`: annotations, or a picture of all of it at any scale."""
        own = self._drawing.shape or shape
        scale = shape[0] / own[0], shape[1] / own[1]
        if abs(shape[0] / scale[1] - own[0]) > 1 + own[0] / own[1]:
            raise LmepError(
                f"the mask is {size_text(own)} and the slide is {size_text(shape)}: give one of all the slide"
            )
        runs, chosen = self._lay(None, own, 1)[1][0].runs, [each.value for each in self._chosen(segment)]
        return Cover(runs.take(np.isin(runs.value, chosen)) if chosen else runs, scale)

    def _chosen(self, choices: Choices) -> list[Segment]:
        if choices is None or choices == "":
            return []
        several = isinstance(choices, Iterable) and not isinstance(choices, str | Segment)
        return list(dict.fromkeys(map(self.find, choices if several else [choices])))  # type: ignore[arg-type]

    def _frame(self, target: Target, layouts: list[Placed], frame: int, segment: Choices) -> Inside:
        layout = layouts[frame // target.depth % len(layouts)]
        inside = np.zeros(target.shape, bool)
        if cut := self._solid_of(layout, self._chosen(segment)).cut(layout.placements[frame], target.shape):
            inside[cut[0].y :, cut[0].x :][: cut[0].height, : cut[0].width] = cut[1]
        return inside

    def _solid_of(self, layout: Placed, segments: list[Segment]) -> Solid:
        held = self._solid
        if not held or held[0] != (layout.grid, segments) or held[1] is not layout.runs:
            runs = layout.runs
            runs = runs.take(np.isin(runs.value, [each.value for each in segments])) if segments else runs
            self._solid = held = (layout.grid, segments), layout.runs, Solid(layout.grid, runs)
        return held[2]

    def _lay(self, image: Frames | None, shape: tuple[int, int], count: int) -> tuple[Target, list[Placed]]:
        held = self._laid
        if not held or held[0] != (id(image), shape, count):
            target = Target(shape, count, image)
            if image:
                check_owner(self._drawing, image)
            _ = self.segments  # names a damaged mask as such
            layouts = self._drawing.over(target)
            if layouts[0].in_patient:
                check_place(self._solid_of(layouts[0], []), target, layouts[0])
                self.notes.update([RESAMPLED] * is_resampled(target, layouts[0]))
            self.notes.update(filter(None, [self._drawing.note]))
            self._laid = held = (id(image), shape, count), target, layouts
        return held[1:]


def read_mask(path: Source, plane: str | None = None) -> Mask:
    """Open a mask.

    Parameters
    ----------
    path
        A label map in any format that `read` takes, a Slicer or DICOM segmentation, a structure set, or
        GeoJSON.
    plane : "axial", "coronal" or "sagittal", optional
        The one that its image is read in.

    Returns
    -------
    Mask
        It lists its `segments`, and ``outlines(frames)`` lays each over an image from `read`. Its pixels are
        decoded once, when first needed.

    Examples
    --------
    >>> from PIL import Image
    >>> Image.fromarray(np.uint8([[0, 1], [2, 2]])).save("two.png")
    >>> lmep.read_mask("two.png").segments
    [Segment(value=1, name=''), Segment(value=2, name='')]
    """
    name = absolute(path)
    with _reading(path):
        return Mask(name, _drawing(name, plane, stamp(name)), plane)


@lru_cache(maxsize=4)  # the slices of a series come one at a time, and share a mask
def _drawing(path: str, plane: str | None, _stamp: object) -> Drawing:
    from lmep.reading.masks.kinds import drawing_in

    return drawing_in(path, plane)


@contextmanager
def _reading(path: Source) -> Iterator[None]:
    try:
        with decoding():
            yield
    except NotAnImage as error:
        raise LmepError(f"cannot read the mask {path}: {error}") from error
