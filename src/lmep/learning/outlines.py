"""Which frames of a source are outlined, and by which masks."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from lmep.batch import Run, Sources, describe_sources
from lmep.batch.sampling import settled
from lmep.batch.selection import each
from lmep.batch.task import Task
from lmep.descriptors import Recipe
from lmep.descriptors.calibration import spread
from lmep.errors import BadOption, LmepError
from lmep.items import Item
from lmep.learning.collecting import is_described
from lmep.learning.folder_labels import with_listed_groups
from lmep.learning.notes import Notes
from lmep.reading import Box, Part, is_path, pair_masks, walk
from lmep.reading.masks.pairing import masks_by_image
from lmep.reading.slides.tiles import SIDE, Tile, Tiling, tissue_tiles
from lmep.text import count

_MOST_TILES = 2000  # of one slide


class OutlinedFrame(NamedTuple):
    """A frame, with the masks that go with it and the label of each, if it has one."""

    item: Item
    marks: tuple[tuple[Part, str | None], ...]


def find_outlined(
    source: Sources, recipe: Recipe, options: Mapping[str, Any], notes: Notes
) -> tuple[list[OutlinedFrame], Recipe]:
    """Each frame that has a mask, in its row or by the usual layouts; and the recipe, settled."""
    if is_described(source):
        raise BadOption("`from_masks` learns from pixels, not vectors: give the images themselves")
    if recipe.lesions:
        raise BadOption("`from_masks` learns pixels, and `lesions` whole lesions: choose one")
    chosen = [str(name) for name in each(options.get("segment")) if name is not None]
    (found,) = describe_sources(
        source, [recipe], {**options, "progress": None, "segment": None}, dry_run=True
    )
    if failed := [f"{skip.path}: {skip.reason}" for skip in found.skipped if skip.kind == "failed"]:
        notes.add(f"Skipped: {count(len(failed), 'file')} that gave an error.", failed)
    if options.get("labels") is None:
        found = replace(found, items=with_listed_groups(list(found.items), found.sources))
    paired: dict[str, list[str]] = {}
    if any(item.mask is None for item in found.items):
        listings = (listing for root in found.sources for listing in walk(root))
        paths = (f"{one.folder}/{entry.name}" for one in listings for entry in one.entries)
        paired = masks_by_image(pair_masks(paths))
    frames: dict[object, OutlinedFrame] = {}
    for item in found.items:
        masks = paired[item.path] if item.mask is None else [item.mask]
        segments = chosen if chosen and not item.segment else [item.segment]
        marks = tuple(
            (item.part._replace(mask=mask, segment=name), item.label)
            for mask, name in product(masks, segments)
        )
        key = item.path or id(item.part.image), item.frame
        known = frames.get(key, OutlinedFrame(item, ()))
        frames[key] = known._replace(marks=known.marks + marks)
    if not (outlined := [frame for frame in frames.values() if frame.marks]):
        raise LmepError(
            "found no image with a mask: give `labels` with the columns path and mask, "
            "or put each mask in a folder masks, under the name of its image"
        )
    if bare := list(dict.fromkeys(frame.item.path for frame in frames.values() if not frame.marks)):
        notes.add(
            f"Left out: {count(len(bare), 'file')} with no mask. An empty one says there is nothing.", bare
        )
    files = {frame.item.path or frame.item.id: frame.item.part for frame in outlined}.values()
    tasks = [Task(part.path, image=None if is_path(part.image) else part.image) for part in files]
    recipe = settled(recipe, tasks, Run.of(options))
    return [tile for frame in outlined for tile in _tiled(frame, recipe)], recipe


def _tiled(frame: OutlinedFrame, recipe: Recipe) -> list[OutlinedFrame]:
    """A slide as its tiles of tissue, or an even sample of them. Any other frame stays whole."""
    item = frame.item
    if not (slide := recipe.slide(item.part.image)):
        return [frame]
    downsample = slide.downsample_for(recipe.spacing, item.frame)
    tiling = Tiling.of(slide.bounds(item.frame), round((recipe.tile or SIDE) * downsample))
    shape = round(tiling.height / downsample), round(tiling.width / downsample)
    spacing = item.spacing and (item.spacing[0] * downsample, item.spacing[1] * downsample)
    boxes = spread(tissue_tiles(slide, tiling, item.frame).tolist(), _MOST_TILES)
    parts = (item.part._replace(tile=Tile(Box(*box), downsample, recipe.spacing)) for box in boxes)
    return [frame._replace(item=replace(item, part=part, shape=shape, spacing=spacing)) for part in parts]
