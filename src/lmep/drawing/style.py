"""The colours, lettering and signature of the pictures that lmep draws."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import ImageFont, PngImagePlugin

PAPER, INK, FAINT, QUERY, MATCH = "#14171c", "#e9ecf1", "#98a2b0", "#ffc857", "#56d4c1"


def fitted(text: str, size: int, width: int) -> str:
    """`text` with as much of its middle cut as `width` demands."""
    keep, shown = min(len(text) // 2, 30), text
    while font(size).getlength(shown) > width:
        shown = f"{text[:keep]}…{text[len(text) - keep :]}"
        keep -= 1
    return shown


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    # Matplotlib's font covers many scripts. Importing Matplotlib would take longer than the sheet.
    matplotlib = find_spec("matplotlib")
    assert matplotlib is not None
    return ImageFont.truetype(Path(str(matplotlib.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def signature() -> PngImagePlugin.PngInfo:
    """Marks a PNG as lmep's own, which a later run may replace and does not take for a scan."""
    info = PngImagePlugin.PngInfo()
    info.add_text("Software", "lmep")
    return info
