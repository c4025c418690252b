"""The 8-bit formats that Pillow reads well: BMP, GIF, WebP, PBM, and JPEG in inks."""

import threading
import warnings
from functools import partial
from importlib import import_module
from io import BytesIO

import numpy as np
from PIL.ImageFile import ImageFile

from lmep.errors import Unreadable
from lmep.reading.content import Content
from lmep.reading.frames import Frames
from lmep.reading.limits import check_size
from lmep.reading.pictures.picture import Page, Pictures, exif_orientation
from lmep.reading.pixels import Array

_PLUGINS = {b"B": "Bmp", b"G": "Gif", b"R": "WebP", b"P": "Ppm", b"\xff": "Jpeg", b"\x89": "Png"}


def load(content: Content, plane: str | None) -> Frames:
    image, lock = _open(content), threading.Lock()
    count, shape = getattr(image, "n_frames", 1), (image.height, image.width)
    check_size(*shape, 4, count)

    def decode(index: int) -> Array:
        with lock:  # each frame of an animation builds on the one before
            image.seek(index)
            return _values(image)

    if image.format == "GIF":
        left, top, right, bottom = image.tile[0][1] or (0, 0, *image.size)
        if 2 * (right - left) * (bottom - top) < image.width * image.height:
            raise Unreadable("damaged: the GIF's first frame leaves most of the picture undefined")
        if content.span(content.size - 2, 2) != b"\0;":
            decode(count - 1)  # it may be cut short, which only its last frame shows
    orientation = exif_orientation(image.info.get("exif", b""))
    labels = partial(palette_indices, content) if image.mode == "P" and count == 1 else None
    return Pictures(
        content.path, [Page(shape, partial(decode, i), orientation, labels) for i in range(count)]
    )


def decode_first(content: Content) -> Array:
    return _values(_open(content))


def palette_indices(content: Content) -> Array:
    """A palette image as a mask. Index 0 is outside, unless another that is in use is black."""
    image = _open(content)
    indices = np.array(image)
    lit = np.asarray(np.atleast_3d(_values(image)).any(axis=2))
    return lit if lit[indices == 0].any() and not lit.all() else indices


def _open(content: Content) -> ImageFile:
    # Not Image.open, which has a size limit of its own and tries every format that it knows.
    name = _PLUGINS[content.head[:1]]
    plugin = getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
    with warnings.catch_warnings(action="ignore"):
        image: ImageFile = plugin(BytesIO(content.whole()))
    return image


def _values(image: ImageFile) -> Array:
    if image.mode in ("L", "RGB", "RGBA"):
        return np.array(image)
    if image.mode == "1":
        return np.array(image.convert("L"))
    return np.array(image.convert("RGBA"))[..., :3]
