"""NRRD, attached or detached."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from nrrd import read_header

from lmep.errors import Unreadable
from lmep.reading.content import Content
from lmep.reading.frames import Frames
from lmep.reading.streams import bunzipped, inflated, parsed, raw
from lmep.reading.units import millimetres
from lmep.reading.volumes.anatomy import in_three
from lmep.reading.volumes.volume import Slices, Volume
from lmep.reading.volumes.voxels import Decoder, data_parts, voxels_in

_HEADER_BYTES = 4 << 20
_TYPES = {
    "char": "i1", "short": "i2", "int": "i4", "long long": "i8", "longlong": "i8", "int8": "i1",
    "int16": "i2", "int32": "i4", "int64": "i8", "float": "f4", "double": "f8",
}  # fmt: skip
_TEXT = ("ascii", "text", "txt")
_SPATIAL = {"domain", "space", "???", "none"}
_COLOUR = {"rgb-color", "rgba-color", "3-color", "4-color"}
_MICRO = re.compile(rb"\xc2?\xb5|\xce\xbc")  # in Latin-1 or UTF-8; pynrrd drops it, and leaves metres
_ANGSTROM = re.compile(rb"\xc3\x85|\xe2\x84\xab|\xc5")


def load(content: Content, plane: str | None) -> Frames:
    with content.open() as file, warnings.catch_warnings(action="ignore"):
        header = read_header(_lines(file))
        start = file.tell()
    sizes, dtype = [int(size) for size in header["sizes"]], _dtype(header)
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * len(sizes))]
    space, steps, measured = _space(header, kinds)
    colour = next((axis for axis in range(len(sizes)) if _is_colour(kinds[axis], sizes[axis], dtype)), None)
    units = _units(header, space)
    if len(space) == 2:
        space, sizes = [*space, len(sizes)], [*sizes, 1]

    parts = [(part, 0) for part in data_parts(content.path)] or [(content, start)]
    lines = header.get("line skip", header.get("lineskip", 0))
    parts = [(part, _after_lines(part, at, lines)) for part, at in parts]
    skip = header.get("byte skip", header.get("byteskip", 0))
    scale = _towards_lps(header.get("space", "")) * [unit or 1 for unit in units]
    last = len(sizes) - 1
    volume = Volume(
        voxels=voxels_in(parts, _decoder(header["encoding"].lower(), dtype), skip, sizes[::-1], dtype),
        space=[last - axis for axis in space],
        steps=in_three(steps) * scale,
        origin=np.nan_to_num([*header.get("space origin", []), 0, 0, 0][:3]) * scale,
        colour=None if colour is None else last - colour,
        measured=measured and all(units[:2]),
        placed="space" in header and "space origin" in header,
        aside="segmentation" if "Segment0_ID" in header else "",
    )
    return Slices(content.path, volume, plane)


def _dtype(header: dict[str, Any]) -> np.dtype[Any]:
    """The type that the header names as C does: "unsigned short", "ushort" or "uint16_t"."""
    name = header["type"].lower()
    if not (code := _TYPES.get(re.sub(r"^(unsigned |signed |u)|( int|_t)$", "", name))):
        raise Unreadable(f"unsupported: the NRRD type '{name}'")
    dtype = np.dtype(code.replace("i", "u") if name.startswith("u") else code)
    if dtype.itemsize > 1 and header["encoding"].lower() not in _TEXT:
        return dtype.newbyteorder(">" if header["endian"].lower() == "big" else "<")
    return dtype


def _lines(file: Any) -> Iterator[bytes]:
    while file.tell() < _HEADER_BYTES and (line := file.readline(_HEADER_BYTES)):
        yield _ANGSTROM.sub(b"angstrom", _MICRO.sub(b"u", line))
        if line.lower().replace(b" ", b"").startswith(b"datafile:list"):  # file names follow, not fields
            return


def _after_lines(part: Content, start: int, lines: int) -> int:
    if lines <= 0:
        return start
    text = part.span(start, _HEADER_BYTES)
    return start + len(text) - len(text.split(b"\n", lines)[lines])


def _space(header: dict[str, Any], kinds: list[str]) -> tuple[list[int], Any, bool]:
    """The axes of space, the step along each, and whether the header measures those."""
    if "space directions" in header:
        steps = {axis: np.array(step, float) for axis, step in enumerate(header["space directions"])}
        # With time as a fourth coordinate, its axis takes no step in the other three.
        axes = [axis for axis, step in steps.items() if step.ndim and np.nan_to_num(step[:3]).any()][:3]
        found = axes, [steps[axis] for axis in axes], True
    else:
        axes = [axis for axis, kind in enumerate(kinds) if kind in _SPATIAL][:3]
        sizes = np.array(header.get("spacings", [np.nan] * len(kinds)), float)[axes]
        known = np.isfinite(sizes) & (sizes != 0)
        found = axes, list(np.diag(np.where(known, sizes, 1))), bool(known[:2].all())
    if len(axes) < 2:
        raise Unreadable("unsupported: NRRD data with fewer than two axes of space")
    return found


def _units(header: dict[str, Any], space: list[int]) -> list[float | None]:
    """The mm in a unit of each coordinate, which are mm unless the header says otherwise."""
    names = header.get("space units") or [
        name for axis, name in enumerate(header.get("units", [])) if axis in space
    ]
    units = [millimetres(name) if name.strip("? ") else 1.0 for name in names] or [1.0]
    return (units + units[-1:] * 2)[:3]


def _is_colour(kind: str, size: int, dtype: np.dtype[Any]) -> bool:
    # ITK writes the colours of a photograph as a plain vector.
    return size in (3, 4) and (kind in _COLOUR or (kind == "vector" and dtype == np.uint8))


def _towards_lps(space: str) -> Any:
    name = space.lower()
    right, front = name.startswith(("right", "ras")), "anterior" in name or name.startswith(("ras", "las"))
    return np.array([-1 if right else 1, -1 if front else 1, 1])


def _decoder(encoding: str, dtype: np.dtype[Any]) -> Decoder:
    if encoding in _TEXT:
        return partial(parsed, dtype=dtype)
    decoders: dict[str, Decoder] = {
        "raw": raw, "gzip": inflated, "gz": inflated, "bzip2": bunzipped, "bz2": bunzipped,
    }  # fmt: skip
    if encoding not in decoders:
        raise Unreadable(f"unsupported: the NRRD encoding '{encoding}'; save it raw or with gzip")
    return decoders[encoding]
