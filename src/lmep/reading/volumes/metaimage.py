"""MetaImage: .mha, and .mhd with its data."""

import re
from functools import partial

import numpy as np

from lmep.errors import NotAnImage, Unreadable
from lmep.reading.content import Content
from lmep.reading.frames import Frames
from lmep.reading.streams import inflated, parsed, raw
from lmep.reading.units import millimetres
from lmep.reading.volumes.anatomy import in_three
from lmep.reading.volumes.volume import Slices, Volume
from lmep.reading.volumes.voxels import Decoder, data_parts, voxels_in

_TYPES = {
    "CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4",
    "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8",
}  # fmt: skip


def load(content: Content, plane: str | None) -> Frames:
    head = content.span(0, 1 << 20)
    last_line = re.search(rb"^ElementDataFile\s*=.*\n?", head, re.MULTILINE)
    text = head[: last_line.end() if last_line else 4096].decode("latin-1")
    header: dict[str, str] = dict(re.findall(r"^\s*(\w+)[ \t]*=[ \t]*(.*?)[ \t\r]*$", text, re.MULTILINE))
    if header.get("ObjectType", "Image") != "Image" or "DimSize" not in header:
        raise NotAnImage("not a known image format")
    if not last_line:
        raise Unreadable("truncated: the header names no pixel data")

    def numbers(*keys: str) -> list[float]:
        return next(([float(word) for word in header[key].split()] for key in keys if key in header), [])

    def is_set(key: str, default: str = "False") -> bool:
        return header.get(key, default).startswith(("T", "t", "1"))

    sizes, element = [int(size) for size in numbers("DimSize")], header.get("ElementType", "")
    count, code = len(sizes), _TYPES.get(element.removeprefix("MET_").removesuffix("_ARRAY"))
    if not code or not 2 <= count <= 10:
        raise Unreadable(f"unsupported: {count} dimensions of the type '{element}'")
    dtype = np.dtype(
        (">" if is_set("BinaryDataByteOrderMSB") or is_set("ElementByteOrderMSB") else "<") + code
    )
    channels = int(header.get("ElementNumberOfChannels", 1))
    shape = [*([1] if count == 2 else []), *sizes[::-1], channels]

    decoder: Decoder = inflated if is_set("CompressedData") else raw
    if not is_set("BinaryData", "True"):
        decoder = partial(parsed, dtype=dtype)
    parts = [(part, 0) for part in data_parts(content.path)] or [(content, last_line.end())]
    skip = int(header.get("HeaderSize", 0))
    if skip > 0 or decoder is not raw:  # it counts bytes of the file, not decoded ones
        parts, skip = [(part, max(start, skip)) for part, start in parts], 0

    spacing = numbers("ElementSpacing", "ElementSize")
    directions = numbers("TransformMatrix", "Rotation", "Orientation")
    steps = np.reshape(directions, (count, count)) if any(directions) else np.eye(count)
    origin = numbers("Offset", "Position", "Origin")
    unit = millimetres(header.get("DistanceUnits")) or 1
    volume = Volume(
        voxels=voxels_in(parts, decoder, skip, shape, dtype),
        space=[len(shape) - 2 - axis for axis in range(3)],
        steps=in_three(steps * np.array([[size or 1] for size in (spacing + [1] * count)[:count]])) * unit,
        origin=np.array([*origin, 0, 0, 0][:3]) * unit,
        colour=len(shape) - 1 if channels in (3, 4) and dtype.kind == "u" else None,
        slope=(numbers("ElementToIntensityFunctionSlope") or [1])[0] or 1,
        intercept=(numbers("ElementToIntensityFunctionOffset") or [0])[0],
        measured=bool(spacing),
        placed=bool(origin),
    )
    return Slices(content.path, volume, plane)
