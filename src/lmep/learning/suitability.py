"""Describe new images as a model's own were. Those that do not suit it are refused, or warned of."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from lmep.collection import Collection
from lmep.dense.mapper import known_modalities
from lmep.descriptors import Recipe
from lmep.errors import LmepError
from lmep.items import Item
from lmep.learning.collecting import collect, is_described
from lmep.learning.notes import Notes, listed
from lmep.learning.sizes import DEPTHS, all_deep, check_fit, described_size
from lmep.reading import is_path
from lmep.text import count

if TYPE_CHECKING:
    from lmep.learning.model import Model

log = logging.getLogger("lmep")


def described_for(
    model: "Model", sources: Sequence[Any], tile: int | None, options: Mapping[str, Any]
) -> Collection:
    """The vectors that `Model.predict` scores."""
    source = sources[0] if len(sources) == 1 and is_described(sources[0]) else sources
    # Tiles are to a model of patches what its own images were, however they come to be cut.
    cuts_freely = model.recipe.tile is None and model.largest_patch
    recipe = replace(model.recipe, tile=Recipe(tile=tile).tile) if cuts_freely else model.recipe
    recipe.check(tile=tile)
    (found,) = collect(source, [recipe], options, Notes(), check=partial(_check_size, model))
    if not found:
        where = ", ".join(map(str, filter(is_path, sources))) or "what was given"
        raise LmepError(f"found no image to label in {where}: check the path and the options")
    items, read = list(found.items), found.recipe
    # The scale changes only what has more than 8 bits and names no modality.
    if not any(item.digest and not (item.eight_bit or item.modality) for item in items):
        read = replace(read, scale=recipe.scale)
    if cuts_freely and not tile:
        read = replace(read, tile=tile)
    if read != recipe:
        raise LmepError("these vectors were not read as the model's were: give the images themselves")
    for item in items if is_described(source) else ():
        _check_size(model, item)
    _warn_of_differences(model, items)
    return replace(found, items=items)


def _check_size(model: "Model", item: Item) -> None:
    if model.largest_patch and item.mask is None:
        region = None if item.part.tile else item.region  # a tile's is in the pixels of its slide
        check_fit(model.largest_patch, described_size(item, region, model.recipe), item)


def _warn_of_differences(model: "Model", items: list[Item]) -> None:
    depths = Counter(DEPTHS[item.eight_bit] for item in items if item.digest and model.depths)
    for depth in depths.keys() - model.depths:
        log.warning(
            "The model was trained on %s images only, but was given %s. Another depth changes the "
            "texture, so their labels are unsure: give files of the kind that it was trained on.",
            model.depths[0],
            count(depths[depth], f"{depth} frame"),
        )
    if model.on_regions and (wholes := sum(item.part.whole for item in items)):
        log.warning(
            "The model was trained on regions, but was given %s: list regions or masks with `labels`.",
            count(wholes, "whole frame"),
        )
    known = model.modalities or known_modalities([], all_deep(model.depths), model.recipe)
    if known and (new := sorted({item.modality for item in items} - {"", *known})):
        log.warning("The model was trained on %s, and has never seen %s.", listed(known), listed(new))
