"""Look at a few images before a run: to settle its scale, and to try its window."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from lmep.batch.run import Run
from lmep.batch.task import Described, Task
from lmep.descriptors import Recipe
from lmep.descriptors.calibration import Evidence, evidence_of, names_modality, scale_of, spread
from lmep.descriptors.windows import Window, missed_ranges, window_missed
from lmep.reading import Resolver, is_url, read

_EIGHT_BIT = (".jpg", ".jpeg", ".bmp", ".gif", ".webp")
_FIRST = 8  # if none of this many is in doubt, no more are looked at
_FREE_BYTES, _SHARE = 2 << 20, 0.03  # what a sample may read; large files speak for themselves
_SLIDE_SIDE = 512  # of the picture that stands for a slide
_FOR_WINDOW = 64


def settled(recipe: Recipe, tasks: Sequence[Task], run: Run, total_bytes: int = 0) -> Recipe:
    """`recipe` with the scale of these images, unless it has one, as those of indexes and models do.

    Raises LmepError if its window misses all their pixels.
    """
    if recipe.scale:
        return recipe
    tasks, run = [task for task in tasks if not task.aside], replace(run, progress=None)
    sample = list(_sample(tasks, total_bytes or sum(task.size for task in tasks)))
    votes: list[Evidence] = []
    for some in sample[:_FIRST], sample[_FIRST:]:
        found = [own for _, own in run.map(partial(_votes, recipe), some, lambda _: None) if own is not None]
        votes += (vote for own in found for vote in own)
        if 2 * len(found) > _FIRST and set(votes) <= {Evidence.HEADER}:
            break
    recipe = replace(recipe, scale=scale_of(votes))
    if recipe.window:
        _try_window(recipe, recipe.window, spread(tasks, _FOR_WINDOW), run)
    return recipe


@dataclass
class ScaleCount:
    """What a run met. It corrects a sample that left large files out, where that changes no vector."""

    hounsfield: bool = False
    relative: bool = False

    def count(self, described: Described) -> None:
        self.hounsfield |= described.hounsfield
        self.relative |= described.undeclared

    def confirmed(self, recipe: Recipe) -> Recipe:
        """`recipe`, which this run has settled, as it is to be kept."""
        return replace(recipe, scale="hounsfield") if self.hounsfield and not self.relative else recipe


def _sample(tasks: Sequence[Task], total_bytes: int) -> Iterator[Task]:
    left = max(_FREE_BYTES, _SHARE * total_bytes)
    deep = [task for task in tasks if not (task.path.lower().endswith(_EIGHT_BIT) or is_url(task.path))]
    for task in spread(deep):
        if task.size <= left:
            left -= task.size
            yield task


def _open(recipe: Recipe, task: Task) -> Resolver:
    if task.image is None and (slide := recipe.slide(task.path)):
        return Resolver(slide.cut(bounds := slide.bounds(), max(max(bounds) / _SLIDE_SIDE, 1)), None)
    return Resolver(task.target, recipe.plane, read)


def _votes(recipe: Recipe, task: Task, threads: int) -> list[Evidence] | None:
    """In a worker: what an image says about the scale. None if unreadable, which the run will report."""
    with suppress(Exception):
        resolver = _open(recipe, task)
        if names_modality(info := resolver.info(len(resolver.frames) // 2)):
            return [Evidence.HEADER] * (info.modality == "CT")
        # A stack may be a whole collection of patches, but a volume is one image.
        stack = resolver.info(0).spacing is None
        numbers = spread(range(len(resolver.frames))) if stack else [len(resolver.frames) // 2]
        return [vote for number in numbers if (vote := evidence_of(resolver.frames[number])) is not None]
    return None


def _try_window(recipe: Recipe, window: Window, tasks: Sequence[Task], run: Run) -> None:
    missed: list[Window] = []
    for some in tasks[:1], tasks[1:_FIRST], tasks[_FIRST:]:
        for _, ranges in list(run.map(partial(_missed, recipe, window), some, lambda _: [])):
            if ranges is None:
                return
            missed += ranges
    if missed:
        raise window_missed(window, missed)


def _missed(recipe: Recipe, window: Window, task: Task, threads: int) -> list[Window] | None:
    with suppress(Exception):
        frames = _open(recipe, task).frames
        return missed_ranges(window, map(recipe.calibrate, frames))
    return []
