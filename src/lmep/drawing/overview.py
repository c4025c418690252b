"""A small picture of a whole slide that marks one place in it."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from lmep.reading import Part
from lmep.reading.slides import Slide, open_slide

_SMALLEST_MARK = 4  # pixels from its middle


def draw_overview(part: Part, side: int, colour: str) -> Image.Image | None:
    """The slide of `part`, at most `side` pixels wide and high, with lines that cross at its region."""
    if not (tile := part.tile or part.vicinity) or not (slide := open_slide(part.path, any_tiles=True)):
        return None
    picture = _picture(slide, part.frame or 0, side).copy()
    scale = picture.width / slide.bounds(part.frame or 0).width
    x, y, width, height = (each * scale for each in part.region or tile.box)
    x, y = x + width / 2, y + height / 2
    across, down = max(width / 2, _SMALLEST_MARK), max(height / 2, _SMALLEST_MARK)
    draw = ImageDraw.Draw(picture)
    for start, end in [
        ((0, y), (x - across, y)),
        ((x + across, y), (side, y)),
        ((x, 0), (x, y - down)),
        ((x, y + down), (x, side)),
    ]:
        draw.line([start, end], "#5b6472")
    draw.rectangle((x - across - 1, y - down - 1, x + across + 1, y + down + 1), outline="black")
    draw.rectangle((x - across, y - down, x + across, y + down), outline=colour, width=2)
    return picture


@lru_cache(16)
def _picture(slide: Slide, frame: int, side: int) -> Image.Image:
    values = slide.overview(side, frame)
    if values.dtype != np.uint8:
        values = (np.nan_to_num(values) * (255 / (np.nanpercentile(values, 99.5) or 1))).clip(0, 255)
    return Image.fromarray(values.astype(np.uint8)).convert("RGB")
