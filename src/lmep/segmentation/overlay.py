"""Label maps drawn over their images, with a legend."""

import colorsys
import io
import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from lmep.dense.mapper import Labels
from lmep.drawing.style import FAINT, INK, PAPER, fitted, font, signature
from lmep.reading.pixels import stretched
from lmep.text import printable

Bytes = NDArray[np.uint8]

MOST_PANELS = 12
SMALLEST, LARGEST, PANEL = 512, 1600, 400  #: the longer side of a lone picture, and of one among several
LEGEND, LINE, GAP, MOST_LINES = 224, 24, 12, 40
TINT = 0.3

# They show on grey and on stain, and neighbours differ in lightness as well as in hue.
_FIRST = "ffd23f", "33bbee", "ee3377", "2ecc71", "ee7733", "4466ff", "ccddaa", "009988", "aa55ff", "cc3311"


@cache
def palette() -> Bytes:
    """The colour of each value. 0 is black."""
    rest = (
        colorsys.hsv_to_rgb(n * 0.618 % 1, 0.5 + n % 2 * 0.4, 255 - n % 3 * 40)
        for n in range(255 - len(_FIRST))
    )
    return np.array([(0, 0, 0), *(tuple(bytes.fromhex(each)) for each in _FIRST), *rest]).astype(np.uint8)


def draw_overlay(
    panels: Sequence[tuple[Bytes, Labels, str]],
    spacing: tuple[float, float] | None,
    title: str,
    shares: dict[str, float | None],
) -> bytes:
    """A PNG of pictures under their labels, each with a caption. `shares` has every class, in order."""
    down, across = np.multiply(panels[0][0].shape[:2], spacing or 1)
    side = min(max(*panels[0][0].shape[:2], SMALLEST), LARGEST) if len(panels) == 1 else PANEL
    height, width = (max(round(side * length / max(down, across)), 1) for length in (down, across))
    columns = math.ceil(math.sqrt(len(panels)))
    listed = sorted(sorted(enumerate(shares.items(), 1), key=lambda each: -(each[1][1] or 0))[:MOST_LINES])
    tall = max(math.ceil(len(panels) / columns) * height, (len(listed) + 2) * LINE + GAP)
    sheet = Image.new("RGB", (columns * width + LEGEND + 2 * GAP, tall), PAPER)
    draw = ImageDraw.Draw(sheet)
    for number, (picture, labels, caption) in enumerate(panels):
        left, top = number % columns * width, number // columns * height
        shown = Image.fromarray(picture).resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2)
        sheet.paste(_tinted(shown.convert("RGB"), stretched(labels, height, width)), (left, top))
        draw.text((left + 6, top + 4), caption, INK, font(13), stroke_width=2, stroke_fill=PAPER)

    left = columns * width + GAP
    draw.text((left, GAP), fitted(printable(title), 13, LEGEND), FAINT, font(13))
    for line, (value, (label, share)) in enumerate(listed, 1):
        top = GAP + line * LINE + 4
        draw.rectangle((left, top, left + 15, top + 15), tuple(palette()[value].tolist()))
        draw.text((left + 24, top), fitted(printable(label), 14, LEGEND - 84), INK, font(14))
        draw.text((left + LEGEND, top), "" if share is None else f"{share:.1%}", INK, font(14), "ra")
    sheet.save(file := io.BytesIO(), "PNG", pnginfo=signature(), compress_level=1)
    return file.getvalue()


def _tinted(picture: Image.Image, labels: Labels) -> Image.Image:
    """Each class as a wash of its colour, and that colour in full along its border."""
    around = np.pad(labels, 2, "edge")
    border = np.zeros(labels.shape, bool)
    for shifted in around[:-4, 2:-2], around[4:, 2:-2], around[2:-2, :-4], around[2:-2, 4:]:
        border |= shifted != labels
    opacity = np.where(border, np.uint8(230), np.uint8(255 * TINT)) * (labels > 0)
    colours = Image.fromarray(np.ascontiguousarray(labels))
    colours.putpalette(palette().tobytes())
    return Image.composite(colours.convert("RGB"), picture, Image.fromarray(opacity))
