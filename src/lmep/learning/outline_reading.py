"""Read outlined frames with their classes, in workers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lmep.batch import Run
from lmep.batch.task import CRASHED, Task, failure
from lmep.dense.mapper import Labels
from lmep.dense.pyramid_grid import Flags
from lmep.errors import LmepError
from lmep.learning.notes import Notes
from lmep.learning.outlines import OutlinedFrame
from lmep.reading import Box, Frame, Part, Resolver, is_path, read_mask, resolve
from lmep.reading.slide_parts import cover_of
from lmep.text import count

T = TypeVar("T")

_TASK_FRAMES = 32


class Truth(NamedTuple):
    """A frame's classes, as read."""

    classes: dict[str, Flags]  #: only those that it holds
    shape: tuple[int, int]
    frame: Callable[[], Frame]

    def labels(self, values: Mapping[str, int]) -> Labels:
        """The classes by their `values`. Where two overlap, the smaller one counts."""
        labels = np.zeros(self.shape, np.uint8)
        for name, inside in sorted(self.classes.items(), key=lambda each: -np.count_nonzero(each[1])):
            labels[inside] = values[name]
        return labels


@dataclass(frozen=True, kw_only=True)
class _Frames(Task):
    frames: tuple[OutlinedFrame, ...]


def read_each(
    work: Callable[[Truth], T], frames: Sequence[OutlinedFrame], plane: str | None, run: Run, notes: Notes
) -> Iterator[tuple[OutlinedFrame, T]]:
    """Do `work` on each frame, in workers. Those that fail are named, and left out."""
    files = defaultdict(list)
    for frame in frames:
        files[frame.item.path or id(frame.item.part.image)].append(frame)
    tasks = []
    for own in files.values():
        path, image = own[0].item.path, own[0].item.part.image
        for at in range(0, len(own), _TASK_FRAMES):
            some = tuple(own[at : at + _TASK_FRAMES])
            tasks.append(_Frames(path, image=None if is_path(image) else image, frames=some))
    failed: dict[str, str] = {}
    done = run.map(partial(_read, work, plane), tasks, lambda task: [CRASHED] * len(task.frames))
    with closing(done):
        for task, outcomes in done:
            for frame, outcome in zip(task.frames, outcomes, strict=True):
                if isinstance(outcome, str):
                    failed[task.path or str(frame.item)] = outcome
                else:
                    yield frame, outcome
    reasons = [f"{path}: {reason}" for path, reason in failed.items()]
    if len(failed) == len(files) and reasons:
        raise LmepError(f"no image could be read with its mask. The first is {reasons[0]}")
    if reasons:
        notes.add(f"Skipped, in whole or part: {count(len(reasons), 'file')} that gave an error.", reasons)


def _read(work: Callable[[Truth], Any], plane: str | None, task: _Frames, threads: int) -> list[Any]:
    outcomes, opened = [], cache(lambda: Resolver(task.frames[0].item.part.image, plane))
    for frame in task.frames:
        try:
            outcomes.append(work(_truth(opened, frame, plane)))
        except Exception as error:
            outcomes.append(failure(task.path, error).reason)
    return outcomes


def _truth(opened: Callable[[], Resolver], frame: OutlinedFrame, plane: str | None) -> Truth:
    (item, marks), tile = frame, frame.item.part.tile
    number, (rows, columns) = item.frame if is_path(item.part.image) else 0, item.shape
    area = tile.box if tile else Box(0, 0, columns, rows)
    classes: dict[str, Flags] = {}
    for part, label in marks:
        for name, segment in _segments(part, label, plane):
            chosen = part._replace(segment=segment)
            if tile:
                inside = cover_of(chosen, opened().info(number).shape).within(area, item.shape)
            else:
                inside = np.asarray(opened().mask(chosen, opened().info(number)), bool)
            if inside.shape != (rows, columns):
                raise LmepError(
                    f"the mask has the shape {inside.shape}, and the image {item.shape}: match them"
                )
            if part.region:
                inside = inside & _in_region(part.region, area, rows, columns)
            if inside.any():
                classes[name] = inside | classes[name] if name in classes else inside
    whole = item.part._replace(mask=None, segment=None, region=area)
    return Truth(classes, item.shape, lambda: resolve(whole).frame if tile else opened().frames[number])


def _in_region(region: Box, area: Box, rows: int, columns: int) -> Flags:
    """Which of the `rows` by `columns` pixels that show `area` start in `region`."""
    x, y, width, height = region
    down = area.y + np.arange(rows) * area.height / rows
    across = area.x + np.arange(columns) * area.width / columns
    return np.outer((down >= y) & (down < y + height), (across >= x) & (across < x + width))


def _segments(part: Part, label: str | None, plane: str | None) -> list[tuple[str, str | None]]:
    """The name of each class that a mask gives, and the segment that holds it."""
    if label:
        return [(label, part.segment)]
    if is_path(part.mask):
        mask = read_mask(part.mask, plane)
        segments = [mask.find(part.segment)] if part.segment else mask.segments
        return [(each.label, str(each.value)) for each in segments]
    values = [int(part.segment)] if part.segment else np.unique(part.mask).astype(int).tolist()
    return [(str(value), str(value)) for value in values if value]
