"""The one way from a `Part` to its pixels."""

from collections.abc import Callable, Sequence
from typing import Any

from lmep.errors import BadOption, Unreadable
from lmep.reading.formats import reopen
from lmep.reading.frame import Frame, FrameInfo
from lmep.reading.frames import Frames, check_frame
from lmep.reading.locations import Source, is_path
from lmep.reading.masks.mask import Mask, read_mask
from lmep.reading.memory import to_frame
from lmep.reading.part import Part, View, segment_of
from lmep.reading.series import Series
from lmep.reading.slide_parts import tile_view, vicinity_view
from lmep.reading.slides import open_slide


def resolve(part: Part, plane: str | None = None) -> View:
    """The pixels that `part` names, with a volume sliced in `plane`."""
    if not (tile := part.tile or part.vicinity):
        return Resolver(part.image, plane).view(part)
    slide = open_slide(part.path, any_tiles=True)
    if not slide or (part.frame or 0) >= len(slide):
        raise Unreadable("the slide has gone or changed")
    return (tile_view if part.tile else vicinity_view)(slide, part, tile)


class Resolver:
    """Resolves the parts of one image. It and its masks are opened once each."""

    def __init__(
        self, image: Any, plane: str | None, opener: Callable[[Source, str | None], Frames] = reopen
    ) -> None:
        self.frames: Sequence[Frame] = opener(image, plane) if is_path(image) else [to_frame(image)]
        self._plane = plane
        self._masks: dict[Source, Mask] = {}
        self._said: set[str] = set()

    def info(self, number: int) -> FrameInfo:
        return self.frames.info(number) if isinstance(self.frames, Frames) else self.frames[0]

    def mask(self, part: Part, info: FrameInfo) -> Any:
        """What the part's mask marks in a frame, which need not be decoded for that. None if it has none."""
        if part.mask is None and part.segment is not None:
            raise BadOption(f"the segment '{part.segment}' is of no mask: give a `mask` too")
        if not is_path(part.mask):
            return part.mask if part.segment is None else segment_of(part.mask, part.segment)
        if part.mask not in self._masks:
            self._masks[part.mask] = read_mask(part.mask, self._plane)
        mask, frames = self._masks[part.mask], self.frames
        if isinstance(frames, Frames) and frames.path == info.path:
            return mask.over(frames, info.frame, part.segment)
        if isinstance(frames, Series):
            return mask.over(frames, frames.number_of(info), part.segment)
        return mask.of(info, 1, part.segment)

    def view(self, part: Part) -> View:
        number, note = self._choose(part)
        frame = self.frames[number]
        mask = self.mask(part, frame)
        return View(frame, mask, part.region, " ".join([note, *self.notes()]).strip())

    def notes(self) -> list[str]:
        """What a user should know of how its masks were applied, each time that it is new."""
        new = {note for mask in list(self._masks.values()) for note in mask.notes} - self._said
        self._said |= new
        return [f"{note.capitalize()}." for note in sorted(new)]

    def _choose(self, part: Part) -> tuple[int, str]:
        count = len(self.frames)
        if count == 1 and part.frame in (None, getattr(part.image, "frame", 0)):
            return 0, ""
        if part.frame is not None:
            return check_frame(part.frame, count), ""

        def area(number: int) -> int:
            return int(self.mask(part, self.info(number)).sum()) if is_path(part.mask) else 1

        number, which = count // 2, "the middle one"
        if not area(number):
            number, which = max(range(count), key=area), "the one where the mask is largest"
        return number, f"{part.image} has {count} frames: using {which}, {number}; `frame` picks another."
