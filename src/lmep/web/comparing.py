"""The route that shows why two images match."""

import base64
import io
from dataclasses import replace
from typing import Any

import numpy as np
from fastapi import APIRouter
from numpy.typing import NDArray
from PIL import Image

from lmep import distances
from lmep.descriptors import lookup, window_of
from lmep.descriptors.geometry import choose
from lmep.errors import BadOption
from lmep.figures.maps import map_pictures
from lmep.index import Index, Item
from lmep.web import schemas
from lmep.web.opened import Opened, example_of

STAND_IN = "lmep"  # whose maps are shown for a descriptor that has none
MAP_SIDE = 512

router = APIRouter()


@router.post("/compare")
def compare(index: Opened, pair: schemas.Pair) -> schemas.Comparison:
    """The pattern maps and histograms of two images, or of their regions."""
    descriptor = lookup(index.recipe.descriptor)
    mapped = descriptor if descriptor.titles() else lookup(STAND_IN)
    titles, columns = mapped.titles(), descriptor.columns()
    if pair.map >= len(titles):
        raise BadOption(f"there is no map {pair.map}: choose from 0 to {len(titles) - 1}")
    distances.check(distance := pair.distance or descriptor.distance, descriptor.histogram)
    vectors, maps = zip(
        *(_seen(index, example, mapped.spec, titles[pair.map]) for example in (pair.query, pair.hit)),
        strict=True,
    )
    part = slice(None)
    if mapped is descriptor and descriptor.histogram:  # one histogram for each map
        bins = len(columns) // len(titles)
        part = slice(pair.map * bins, (pair.map + 1) * bins)
    brightest = max(1, *(int(picture.max()) for picture in maps))
    query, hit = (
        schemas.Side(values=vector[part].tolist(), map=_png(picture * (255 // brightest)))
        for vector, picture in zip(vectors, maps, strict=True)
    )
    return schemas.Comparison(
        query=query,
        hit=hit,
        maps=titles,
        own_maps=mapped is descriptor,
        columns=columns[part],
        histogram=descriptor.histogram,
        distance=distances.pairwise(vectors[:1], vectors[1:], distance).item(),
    )


def _seen(
    index: Index, example: schemas.Example, spec: str, title: str
) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """The vector that a search uses for `example`, and the picture of one pattern map."""
    recipe = index.recipe
    image, _, region, _ = example_of(index, example)
    frame: Any = index.read(image) if isinstance(image, Item) else image
    if isinstance(image, Item) and region is None:
        vector, region = index.vector(image), image.region
    else:
        vector = recipe.describe(frame, region=region)
    patch = choose(frame, None, None, region)
    part = replace(
        frame, pixels=patch.pixels, colour=patch.colour, valid=patch.valid, shape=patch.pixels.shape
    )
    return vector, map_pictures(part, spec, window_of(frame, recipe.window), recipe.spacing)[title]


def _png(picture: NDArray[np.uint8]) -> str:
    image = Image.fromarray(picture)
    image.thumbnail((MAP_SIDE, MAP_SIDE), Image.Resampling.NEAREST, reducing_gap=None)  # codes have no mean
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    return base64.b64encode(file.getvalue()).decode()
