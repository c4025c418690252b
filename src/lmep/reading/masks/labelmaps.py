"""Masks that are images: pictures, stacks, volumes, and Slicer's segmentations in layers."""

import re
import threading
from collections.abc import Callable

import numpy as np

from lmep.errors import LmepError, NotAnImage
from lmep.reading.frames import Frames
from lmep.reading.masks.drawing import Drawing, Placed, Segment, Target, size_text
from lmep.reading.masks.grid import MaskGrid, Placement, gaps, normal_of
from lmep.reading.masks.runs import Runs
from lmep.reading.masks.swapped import SWAPPED, Look, look_of
from lmep.reading.masks.values import COLOUR, as_numbers, colour_name, labelled
from lmep.reading.masks.white_ground import WHITE_GROUND, has_white_ground

_SLICER = re.compile(r"^Segment(\d+)_(Name|LabelValue|Layer):=(.*?)\r?$", re.MULTILINE)
_UNPLACED = "the mask may be mirrored, as it or its image gives no orientation: save both with one header"
_NO_HEADER = (
    "the mask has the image's size, but lies at the origin with voxels of 1 mm, as an array that was saved "
    "with no header does: save it with the image's header"
)


class LabelImage(Drawing):
    """`header` is the text at the start of the file, where Slicer names its segments."""

    def __init__(self, frames: Frames, header: str = "") -> None:
        self._frames, self._header = frames, header
        self._own = Target(frames.info(0).shape, len(frames), frames)
        self.shape = self._own.shape
        self.frame_of_reference, self.patient_id = frames.frame_of_reference, frames.patient_id
        self.flat = self._own.depth == 1 and frames.placement(0) is None
        self._held: tuple[list[Segment], Runs] | None = None
        self._look, self._lock = Look.LABELS, threading.Lock()

    @property
    def segments(self) -> list[Segment]:
        return self._content[0]

    def check_look(self, refused: Callable[[Look], bool]) -> None:
        if self._look and refused(self._look):
            raise NotAnImage(SWAPPED)
        self._read_once(refused)

    @property
    def _content(self) -> tuple[list[Segment], Runs]:
        return self._read_once(lambda _: False)

    def _read_once(self, refused: Callable[[Look], bool]) -> tuple[list[Segment], Runs]:
        with self._lock:
            self._held = self._held or self._read(refused)
        return self._held

    def _read(self, refused: Callable[[Look], bool]) -> tuple[list[Segment], Runs]:
        """The one pass over the file. A run's level is its frame, and so tells its layer."""
        parts, coloured = [], False
        for index in range(len(self._frames)):
            values = self._frames.label_image(index)
            if values.shape[:2] != self._own.shape:
                raise LmepError("the frames of the mask differ in size: save them at the image's size")
            parts.append(Runs.of(as_numbers(values), index))
            if self._look < Look.IMAGE and (look := look_of(values, len(parts[-1].row))) > self._look:
                self._look = look
                if refused(look):
                    raise NotAnImage(SWAPPED)
            coloured |= values.ndim == 3 and bool((parts[-1].value > COLOUR).any())
        runs = Runs.joined(parts)
        if declared := _declared(self._header):
            return _as_declared(runs, declared, self._own.depth)
        runs = labelled(runs, self._own.shape, len(parts), coloured)
        self.note = WHITE_GROUND if has_white_ground(self._frames, runs) else ""
        values = np.unique(runs.value).tolist()
        if self._own.time_points > 1 and len(values) == 1:
            runs = self._by_layer(runs)
            values = np.unique(runs.value).tolist()
        return [Segment(value, colour_name(value) if coloured else "") for value in values], runs

    def _by_layer(self, runs: Runs) -> Runs:
        """Each layer is a segment, but for a first one that holds all that the others leave."""
        layer, lengths = runs.level // self._own.depth, runs.stop - runs.start
        complete = lengths.sum(dtype=np.int64) == self._own.depth * np.prod(self._own.shape)
        return runs.named(layer).take(layer > 0) if complete else runs.named(layer + 1)

    def over(self, target: Target) -> list[Placed]:
        own, runs = self._own, self._content[1]
        layer, level = np.divmod(runs.level, own.depth)
        runs = runs._replace(level=level)
        if own.placements is not None and target.placements is not None:
            layout = Placed(self._grid(own.placements[: own.depth], target), runs, target.placements)
        else:
            layout = self._by_number(runs, target)
        if own.time_points == target.time_points > 1 and not _declared(self._header):
            return [layout._replace(runs=runs.take(layer == time)) for time in range(own.time_points)]
        return [layout]

    def _grid(self, placements: Placement, target: Target) -> MaskGrid:
        steps, origins = placements[0, :2], placements[:, 2]
        between = gaps(origins @ normal_of(steps))
        grid = MaskGrid(steps, origins, float(between.max() if len(between) else target.gap) / 2)
        assert target.placements is not None
        if (self._own.depth, *sorted(self._own.shape)) == (target.depth, *sorted(target.shape)):
            (rows, columns), ends = self._own.shape, placements[[0, -1]]
            corners = np.array([[r, c, 1] for r in (0, rows - 1) for c in (0, columns - 1)]) @ ends
            bare = np.isin(steps, (-1, 0, 1)).all() and not corners.any(axis=2).all()
            if bare and np.abs(ends - target.placements[[0, target.depth - 1]]).max() > 0.25:
                raise LmepError(_NO_HEADER)
        return grid

    def _by_number(self, runs: Runs, target: Target) -> Placed:
        """One picture serves every frame, and a stack serves frame by frame."""
        own, shape, turn, direction = self._own, self._own.shape, None, 1
        mine, theirs = self._frames.turn, target.frames.turn if target.frames else None
        if mine and theirs and mine != theirs:
            raise LmepError(_UNPLACED)
        if mine and not theirs:  # a picture has no place in a patient, so the mask counts as it is stored
            axes, signs = mine
            turn = np.diag([float(signs[1]), signs[2], 0])
            turn[2, :2] = [(size - 1) * (sign < 0) for size, sign in zip(shape, signs[1:], strict=True)]
            # The first stored axis runs along a row, unless only the other way fits.
            if shape[::-1] == target.shape and (shape[0] != shape[1] or axes[1] < axes[2]):
                shape, turn = target.shape, turn[[1, 0, 2]]
            direction = signs[0]
        if own.depth not in (1, target.count, target.depth):
            raise LmepError(
                f"the mask has {own.count} frames and the image has {target.count}: "
                "give one picture, or as many"
            )
        if shape != target.shape:
            raise LmepError(
                f"the mask is {size_text(shape)} and the image is {size_text(target.shape)}: match them"
            )
        return Placed.by_number(runs, [index % own.depth for index in range(target.count)][::direction], turn)


def _declared(header: str) -> list[tuple[int, int | None, str]]:
    """The layer, the value and the name of each segment that Slicer lists."""
    fields: dict[int, dict[str, str]] = {}
    for number, key, text in _SLICER.findall(header):
        fields.setdefault(int(number), {})[key] = text.strip()
    # Before there were shared layers, each segment had its own, whatever its value.
    return [
        (
            int(own.get("Layer", number)),
            int(own["LabelValue"]) if "LabelValue" in own else None,
            own.get("Name", ""),
        )
        for number, own in sorted(fields.items())
    ]


def _as_declared(
    runs: Runs, declared: list[tuple[int, int | None, str]], depth: int
) -> tuple[list[Segment], Runs]:
    """Segments keep their values, unless two layers use the same: then they count from 1."""
    values = [value or 0 for _, value, _ in declared]
    if 0 in values or len(set(values)) < len(values):
        values = list(range(1, len(values) + 1))
    layers, named = runs.level // depth, np.zeros(len(runs.value), np.int64)
    for (layer, stored, _), value in zip(declared, values, strict=True):
        named[(layers == layer) & (stored is None or runs.value == stored)] = value
    segments = [Segment(value, name) for value, (_, _, name) in zip(values, declared, strict=True)]
    return segments, runs.named(named).take(named > 0)
