"""Routes that give pixels. Each gets them through its item, which refuses a file that has changed."""

import io
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response
from PIL import Image

from lmep.descriptors.windows import parse_window
from lmep.drawing.closeup import draw_closeup
from lmep.drawing.display import picture
from lmep.errors import BadOption
from lmep.reading import Box, reopen
from lmep.web import schemas
from lmep.web.frame_json import Cut, FrameJson
from lmep.web.opened import Opened, item_of
from lmep.web.slices import slice_of
from lmep.web.slide_tiles import TILE, shown, slide_of

OUTLINE = "#3cc8ff"

Count = Annotated[int, Path(ge=0, lt=2**31)]

router = APIRouter()


class Jpeg(Response):
    media_type = "image/jpeg"

    def render(self, content: Image.Image) -> bytes:
        content.save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()


@router.get("/images/{id}/pixels")
def pixels(
    index: Opened,
    id: schemas.Id,
    slice: Annotated[int | None, Query(ge=0, description="Another slice of a lesion's scan.")] = None,
) -> FrameJson:
    """The whole frame at full depth."""
    item, plane = item_of(index, id), index.recipe.plane
    told: dict[str, Any] = {
        "patient": item.patient,
        "label": item.label or "",
        "boxes": index.labelled_boxes(item),
    }
    if item.part.tile:
        facts = slide_of(index, item).info(item.frame)
        return FrameJson.of_slide(facts, region=item.region, **told)
    frame, mask, *_ = item.view(plane) if slice is None else slice_of(item, plane, slice)
    return FrameJson.of(
        frame,
        index.recipe,
        None if item.part.vicinity else reopen(frame.path, plane),
        measures=item.measures or {},
        outlines=[Cut.of(mask, segment=item.segment or "")] if mask is not None and mask.any() else [],
        region=item.region if slice is None else None,
        **told if slice is None else told | {"boxes": []},
    )


@router.get("/images/{id}/tiles/{level}/{column}/{row}", response_class=Jpeg)
def tile(
    index: Opened, id: schemas.Id, level: Annotated[int, Path(ge=0, le=20)], column: Count, row: Count
) -> Jpeg:
    """Up to 512 x 512 pixels of an image's slide. Level n is 2^n times smaller than level 0."""
    item, side = item_of(index, id), TILE << level
    return Jpeg(
        shown(slide_of(index, item), item.frame, Box(column * side, row * side, side, side), 1 << level)
    )


@router.get("/images/{id}/thumbnail", response_class=Jpeg)
def thumbnail(
    index: Opened,
    id: schemas.Id,
    size: Annotated[int, Query(ge=16, le=1024, description="The most pixels a side.")] = 256,
    window: Annotated[
        str | None, Query(description="LOW:HIGH or a preset, for Hounsfield units only.")
    ] = None,
    crop: Annotated[str | None, Query(description="X,Y,WIDTH,HEIGHT: only this part.")] = None,
) -> Jpeg:
    """The frame, small and windowed. Its pixels keep their shape, which `spacing` gives.

    Of an outlined image it is a square around the outline.
    """
    item = item_of(index, id)
    if item.part.tile:
        slide = slide_of(index, item)
        box = Box.parse(crop) if crop else slide.bounds(item.frame)
        return Jpeg(shown(slide, item.frame, box, max(1, max(box[2:]) / size)))
    view = item.view(index.recipe.plane)
    frame = index.recipe.calibrate(view.frame)
    chosen = parse_window(window) if window and frame.hounsfield else index.recipe.window
    if item.mask or index.recipe.lesions:
        return Jpeg(draw_closeup(view._replace(frame=frame), size, OUTLINE, chosen))
    small = Image.fromarray(picture(frame, chosen))
    if crop:
        x, y, width, height = Box.parse(crop)
        if x + width > small.width or y + height > small.height:
            raise BadOption(f"the crop {crop} reaches outside the {small.width} x {small.height} image")
        small = small.crop((x, y, x + width, y + height))
    small.thumbnail((size, size), reducing_gap=1)
    return Jpeg(small)
