"""An image beside its pattern maps."""

import math
import os
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors import lookup, titled_maps
from lmep.descriptors.windows import WindowLike, parse_window
from lmep.figures.display import picture
from lmep.reading import Frame
from lmep.text import printable

PANEL, GAP, TITLE = 3.0, 0.12, 0.3  #: inches
MOST_DOTS = 3000  #: across the whole figure


def map_pictures(
    frame: Frame, descriptor: str = "lmep", window: WindowLike | None = None, spacing: float | None = None
) -> dict[str, NDArray[np.uint8]]:
    """Each pattern map by its title, from black for code 0 to white for all bits set."""
    maps = titled_maps(frame, descriptor, window, spacing)
    peaks = [int(codes.max()) for codes in maps.values()]
    full = 2 ** max(peaks).bit_length() - 1
    return {
        title: (codes * np.float32(255 / (full if peak > 1 else 1)) + 0.5).astype(np.uint8)
        for (title, codes), peak in zip(maps.items(), peaks, strict=True)
    }


def draw_maps(
    frame: Frame,
    destination: str | os.PathLike[str] | BinaryIO,
    descriptor: str = "lmep",
    window: WindowLike | None = None,
    spacing: float | None = None,
) -> int:
    """Write a PNG of `frame` and its titled pattern maps, and give the number of maps."""
    from matplotlib import style
    from matplotlib.figure import Figure

    maps = map_pictures(frame, descriptor, window, spacing)
    name = printable(os.path.basename(frame.path)) or "image"
    shown = picture(frame, None if window is None else parse_window(window))
    panels = [(name if len(name) <= 32 else f"...{name[-29:]}", shown), *maps.items()]
    columns = len(panels) if len(panels) <= 5 else math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)

    down, across = np.multiply(frame.pixels.shape, frame.spacing or 1)
    tall = PANEL * min(max(down / across, 0.25), 1.5)
    width, height = columns * (PANEL + GAP) + GAP, rows * (tall + TITLE) + GAP
    # Near one dot a pixel, since shrinking a map blurs the codes that it is there to show.
    dots = min(max(shown.shape[1] / PANEL, 90), MOST_DOTS / width)
    with style.context("default"):
        figure = Figure((width, height), dots)
        for place, (title, pixels) in enumerate(panels):
            row, column = divmod(place, columns)
            left, bottom = GAP + column * (PANEL + GAP), height - (row + 1) * (tall + TITLE)
            axes = figure.add_axes((left / width, bottom / height, PANEL / width, tall / height))
            axes.imshow(
                pixels, "gray", vmin=0, vmax=255, extent=(0, across, down, 0), interpolation="nearest"
            )
            axes.set_title(title, fontsize=11, pad=4, parse_math=False)
            axes.set(xticks=[], yticks=[])
        figure.savefig(destination, format="png", metadata={"Title": lookup(descriptor).spec})
    return len(maps)
