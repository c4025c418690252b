"""TIFF. A file of one plain image goes straight to libtiff: tifffile takes ten times as long over a tile."""

import struct

import imagecodecs

from lmep.reading.frames import Frames
from lmep.reading.limits import check_size
from lmep.reading.pictures.picture import Page, Pictures
from lmep.reading.stored import Stored

_SMALL = 4 << 20
_COLUMNS, _ROWS, _BITS, _PHOTOMETRIC, _DESCRIPTION, _STARTS, _SAMPLES, _LENGTHS = (
    256, 257, 258, 262, 270, 273, 277, 279,
)  # fmt: skip
# What a plain image may say, by tag: compression, fill order, orientation, planes and sample format; and it
# has no tiles, extra samples or depth.
_PLAIN = {259: {1, 5, 8, 32773, 32946}, 266: {1}, 274: {1}, 284: {1}, 339: {1}, 322: (), 338: (), 32997: ()}
_CODES = {3: "H", 4: "I"}
_STACK_WORDS = (b"ImageJ", b"OME", b"truncated")


def load(stored: Stored, plane: str | None) -> Frames:
    data = stored.whole() if stored.size <= _SMALL else b""
    try:
        shape = _plain_shape(data)
    except (struct.error, LookupError):
        shape = None
    if shape:
        check_size(*shape, 6)
        return Pictures(stored.path, [Page(shape, lambda: imagecodecs.tiff_decode(data))])
    from lmep.reading.pictures import tiff_pages

    return tiff_pages.load(stored, plane)


def _plain_shape(data: bytes) -> tuple[int, int] | None:
    """The size of the file's only image, if that is whole, in strips, and grey or RGB of 8 or 16 bits."""
    order = "<" if data.startswith(b"II") else ">"
    version, start = struct.unpack_from(f"{order}HI", data, 2)
    end = start + 2 + 12 * struct.unpack_from(f"{order}H", data, start)[0]
    if version != 42 or struct.unpack_from(f"{order}I", data, end)[0]:
        return None
    tags: dict[int, tuple[int, ...]] = {}
    for at in range(start + 2, end, 12):
        tag, kind, count, offset = struct.unpack_from(f"{order}HHII", data, at)
        if tag == _DESCRIPTION and any(word in data[offset : offset + count] for word in _STACK_WORDS):
            return None
        if kind in _CODES:
            layout = f"{order}{count}{_CODES[kind]}"
            tags[tag] = struct.unpack_from(layout, data, offset if struct.calcsize(layout) > 4 else at + 8)
    plain = (
        all(value in allowed for tag, allowed in _PLAIN.items() for value in tags.get(tag, ()))
        and tags[_PHOTOMETRIC] + tags.get(_SAMPLES, (1,)) in ((1, 1), (2, 3))
        and set(tags[_BITS]) in ({8}, {16})
        and all(0 < n <= len(data) - at for at, n in zip(tags[_STARTS], tags[_LENGTHS], strict=False))
    )
    return (tags[_ROWS][0], tags[_COLUMNS][0]) if plain else None
