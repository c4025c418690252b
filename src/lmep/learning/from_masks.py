"""Learn to outline, pixel by pixel, from masks."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lmep.batch import Run, Sources
from lmep.batch.duplicates import numbered
from lmep.batch.keywords import recipe_of
from lmep.dense.fitting import TrainingSet, fit
from lmep.dense.network_input import COLOUR, Planes, grid
from lmep.dense.outliner import Outliner
from lmep.dense.unet import SMALLEST, UNet
from lmep.descriptors import Recipe
from lmep.descriptors.calibration import spread
from lmep.errors import BadOption, LmepError
from lmep.learning.keeping_apart import is_test, without_test_rows
from lmep.learning.model import Model
from lmep.learning.notes import Notes, listed
from lmep.learning.outline_copies import copies_among
from lmep.learning.outline_reading import Truth, read_each
from lmep.learning.outlines import OutlinedFrame, find_outlined
from lmep.learning.sizes import DEPTHS, mostly, typical_spacing
from lmep.reading.pixels import stretched
from lmep.text import count

log = logging.getLogger("lmep")

MOST_CLASSES = 32
STEPS = 400, 1200  #: the fewest and the most, with ten for each frame between them
FINEST = 256  #: the greatest side of the network's grid
MEMORY = 400 << 20  #: bytes of frames that are held; of more, a sample is
FOREGROUND = "foreground"
_YES = {"1", "255", "65535"}  # the values of a mask that says only yes or no


class _Shape(NamedTuple):
    thickness: float  #: area over border, in the sides of a square as large as the frame
    offset: float  #: from the frame's middle, sideways, in its widths


class PreparedFrame(NamedTuple):
    """A frame as the network gets it."""

    planes: Planes
    eight_bit: bool


@dataclass(frozen=True)
class Outlines:
    """Frames with masks, ready to learn from."""

    recipe: Recipe
    frames: list[OutlinedFrame]
    seen: list[PreparedFrame]
    values: dict[str, int]  #: of each name that a mask or a row gives
    labels: list[str]
    design: Outliner  #: with a network that is yet to be trained

    def train(
        self, rows: Sequence[int], steps: int, seed: int, threads: int, advance: Callable[[], object]
    ) -> Model:
        planes, design = [self.seen[row].planes for row in rows], self.design
        taught = TrainingSet(planes, len(self.labels) + 1, not design.fixed, design.mirror)
        net = fit(taught, steps, seed, threads, advance)
        shown = sum(np.bincount(each.labels.ravel(), minlength=taught.classes) > 0 for each in planes)
        return Model(
            recipe=self.recipe,
            classifier="unet",
            distance="",
            labels=dict(zip(self.labels, np.asarray(shown)[1:].tolist(), strict=True)),
            modalities=sorted({self.frames[row].item.modality for row in rows} - {""}),
            depths=sorted({DEPTHS[self.seen[row].eight_bit] for row in rows}),
            on_regions=False,
            pixel_size=typical_spacing([self.frames[row].item for row in rows]) if design.fixed else None,
            colour=mostly([np.ptp(each.values[::8, ::8, COLOUR]) > 8 for each in planes]),
            fitted=replace(design, net=net),
        )


def train_from_masks(source: Sources, seed: int, steps: int | None, options: Mapping[str, Any]) -> Model:
    """`lmep.train` with `from_masks`."""
    outlines, run = gather_outlines(source, options, Notes(), hold_out=True), Run.of(options)
    steps, done = steps or steps_for(len(outlines.frames)), itertools.count(1)
    rows = range(len(outlines.frames))
    return outlines.train(rows, steps, seed, run.threads, lambda: run.report(next(done), steps))


def check_from_masks(from_masks: bool, steps: int | None, others: Mapping[str, object]) -> bool:
    """Gives `from_masks`, if `steps` and the `others`, which are options for vectors, go with it."""
    if steps is not None and not (from_masks and steps > 0):
        raise BadOption("`steps` is a number from 1 that says how long to learn with `from_masks`")
    if from_masks and (given := [name for name, value in others.items() if value]):
        raise BadOption(f"`from_masks` learns from pixels, with no vectors: leave out `{given[0]}`")
    return from_masks


def steps_for(frames: int) -> int:
    return min(max(10 * frames, STEPS[0]), STEPS[1])


def gather_outlines(
    source: Sources, options: Mapping[str, Any], notes: Notes, hold_out: bool = False
) -> Outlines:
    """Read the masks, settle the classes and the scale by them, and then read the frames."""
    recipe, run = recipe_of(options), Run.of(options)
    frames, recipe = find_outlined(source, recipe, options, notes)
    if hold_out and any(is_test(frame.item) for frame in frames):
        items = [replace(frame.item, id=row) for row, frame in enumerate(frames)]
        copies = dict(enumerate(numbered(copies_among(frames, recipe, run)).tolist()))
        frames = [frames[item.id] for item in without_test_rows(items, copies, notes)]
    surveyed = list(read_each(_shapes, frames, recipe.plane, run, notes))
    values, labels = _classes([shapes for _, shapes in surveyed])
    design = _design(surveyed, values, recipe)

    # A scan has far more slices without an outline than are worth holding.
    room = int(MEMORY / (36 * design.side**2))
    full, empty = (
        [frame for frame, shapes in surveyed if bool(shapes) == wanted] for wanted in (True, False)
    )
    if len(surveyed) > room:
        full = spread(full, room - min(len(empty), room // 4))
        empty = spread(empty, room - len(full))
    frames = sorted(full + empty, key=lambda frame: frame.item.id)
    seen = list(read_each(partial(_see, recipe, design, values), frames, recipe.plane, run, notes))
    log.info(
        "%s of %s, with %s.",
        count(len(seen), "frame"),
        count(len({frame.item.patient for frame, _ in seen}), "patient"),
        f"the class{'es' * (len(labels) > 1)} {listed(labels)}",
    )
    return Outlines(recipe, [frame for frame, _ in seen], [each for _, each in seen], values, labels, design)


def _shapes(truth: Truth) -> dict[str, _Shape]:
    shapes = {}
    for name, inside in truth.classes.items():
        border = sum(np.count_nonzero(np.diff(inside, axis=axis)) for axis in (0, 1))
        columns = np.count_nonzero(inside, axis=0)
        middle = (columns @ np.arange(len(columns)) / columns.sum() + 0.5) / len(columns)
        shapes[name] = _Shape(columns.sum() / (border + 1) / math.sqrt(inside.size), middle - 0.5)
    return shapes


def _classes(surveyed: Sequence[dict[str, _Shape]]) -> tuple[dict[str, int], list[str]]:
    """The value of each name, and the label of each value from 1."""
    names = Counter(name for shapes in surveyed for name in shapes)
    if not names:
        raise LmepError(
            "every mask is empty, so there is nothing to learn: check that they lie over their images"
        )
    if names.keys() <= _YES and all(len(shapes) < 2 for shapes in surveyed):
        return dict.fromkeys(names, 1), [FOREGROUND]
    labels = sorted(names, key=lambda name: (len(name) if name.isdecimal() else math.inf, name))
    if len(labels) > MOST_CLASSES:
        raise LmepError(
            f"the masks have {len(labels):,} classes, and at most {MOST_CLASSES} are learned. If their "
            "values number the objects, give each row of `labels` a label, for all of its mask"
        )
    return {name: value for value, name in enumerate(labels, 1)}, labels


def _design(
    surveyed: Sequence[tuple[OutlinedFrame, dict[str, _Shape]]], values: dict[str, int], recipe: Recipe
) -> Outliner:
    """The coarsest grid that shows every class, and the other choices that the outlines settle."""
    sides, sided = [], False
    for value in set(values.values()):
        thickness, offset = np.array(
            [shape for _, shapes in surveyed for name, shape in shapes.items() if values[name] == value]
        ).T
        sides.append(1 / np.median(thickness))
        sided |= max(np.mean(offset > 0.05), np.mean(offset < -0.05)) > 0.9  # as a left kidney is
    areas = [
        math.prod(item.shape)
        * (math.prod(item.spacing) / recipe.spacing**2 if recipe.spacing and item.spacing else 1)
        for (item, _), _ in surveyed
    ]
    pixels = max(math.sqrt(np.median(areas)), 2)
    side = max(min(max(sides), FINEST, pixels), SMALLEST)
    uniform = np.mean([len(shapes) == 1 for _, shapes in surveyed if shapes]) > 0.95
    fixed = recipe.spacing is not None or any(frame.item.part.tile for frame, _ in surveyed)
    return Outliner(UNet(1), float(side), pixels, fixed, not sided, bool(uniform))


def _see(recipe: Recipe, design: Outliner, values: dict[str, int], truth: Truth) -> PreparedFrame:
    frame = truth.frame()
    patch = recipe.patch(frame)
    planes = Planes.of(patch, *grid(patch, design.side, design.zoom))
    planes.labels[:] = stretched(truth.labels(values), *planes.labels.shape)
    return PreparedFrame(planes, frame.pixels.itemsize == 1)
