"""How a route gets at the index."""

from typing import Annotated

import numpy as np
from fastapi import Depends, HTTPException, Request

from lmep.descriptors import lookup
from lmep.errors import BadOption, LmepError
from lmep.index import Index, Item
from lmep.index.queries import Query
from lmep.reading import Example, View
from lmep.web import schemas
from lmep.web.frame_json import Cut, FrameJson
from lmep.web.slices import slice_of


async def _index(request: Request) -> Index:
    index: Index = request.app.state.index
    return index


Opened = Annotated[Index, Depends(_index)]


def item_of(index: Index, id: int) -> Item:
    """Ids are the only way to an image: no route takes a path."""
    try:
        return index.item(id)
    except LmepError as error:
        raise HTTPException(404, str(error)) from None


def example_of(index: Index, example: schemas.ExampleJson) -> Example:
    if not isinstance(example.image, int):
        frame, cut = example.image.to_frame(), _cut(example.image, example.segment)
        return Example(frame, region=example.region, mask=cut and cut.mask(frame.shape))
    item = item_of(index, example.image)
    if example.slice is not None and example.region:
        return Example(slice_of(item, index.recipe.plane, example.slice).frame, region=example.region)
    # The box of an annotated part stands for that part, which a mask may have shaped.
    return Example(item, region=None if example.region == item.region else example.region)


def query_of(index: Index, example: schemas.ExampleJson) -> Example:
    """What to search by. An uploaded lesion brings its vector, since only one of its slices comes along."""
    part = example_of(index, example)
    cut = None if isinstance(example.image, int) else _cut(example.image, example.segment)
    if not (cut and cut.vector):
        return part
    vector = cut.vector.shaped(lookup(index.recipe.descriptor).length).astype(np.float32)
    return Example(Query(part._replace(frame=part.image.frame), vector, View(part.image, part.mask)))


def _cut(frame: FrameJson, segment: str | None) -> Cut | None:
    for cut in frame.outlines:
        if cut.segment == segment:
            return cut
    if segment is not None:
        raise BadOption(f"this frame has no outline of the segment '{segment}': send one that has")
    return None


def known(index: Index, item: Item) -> dict[str, object]:
    """The fields of `schemas.Image`, or of `schemas.HitJson`, for an item."""
    own = {name: getattr(item, name) for name in schemas.HitJson.model_fields if hasattr(item, name)}
    slide = bool(item.part.tile)
    return own | {
        "slide": slide,
        "outlined": not slide and (bool(item.mask) or index.recipe.lesions),
        "boxes": index.labelled_boxes(item) if item.region and not slide else [],
    }
