"""JPEG, JPEG-LS and JPEG 2000 data, whether in DICOM or in a file of its own."""

import logging
import re
import struct
from typing import NamedTuple

import imagecodecs
import numpy as np

from lmep.errors import Unreadable
from lmep.reading.pixels import Array

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

JPEG_2000, JPEG_LS, LOSSLESS_JPEG = 0x51, 0xF7, 0xC3
_FRAME_MARKERS = {*range(0xC0, 0xD0), JPEG_LS} - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), 0xC2
_EXIF, _END, _TILE = 0xE1, b"\xff\xd9", b"\xff\x90\0\x0a"
_HOLE = bytes(1024)  # as a failed copy or download leaves
_MORE = b"\x55" * 256 + b"".join(bytes([0xFF, restart]) + b"\x55" * 256 for restart in range(0xD0, 0xD8))
_LAST_SCAN = re.compile(rb"\xff\xda\0\x08\x01...\x3f[\0\x10]", re.DOTALL)  # the last bit of the finest detail
_INCOMPLETE = "truncated: part of the JPEG data is missing; copy or export it again"
_COLOUR_SEGMENTS = {0xE0: b"JFIF", 0xEE: b"Adobe"}


class Codestream(NamedTuple):
    """What compressed data says of itself, so that its size is known before it is decoded."""

    kind: int  #: the marker that gave the size
    rows: int
    columns: int
    samples: int
    bits: int
    states_colour: bool = False  #: a JFIF or Adobe segment tells the decoder the colour space
    exif: bytes = b""
    start: int = 0  #: of that marker, which lies past any thumbnail
    tiles: int = 1

    @classmethod
    def of(cls, data: bytes) -> "Codestream":
        if not data.startswith(b"\xff\xd8"):
            start = data.index(b"\xff\x4f\xff\x51")
            right, bottom, left, top, wide, high, x, y, samples, depth = struct.unpack_from(
                ">8IHB", data, start + 8
            )
            tiles = -((x - right) // wide) * -((y - bottom) // high)
            return cls(JPEG_2000, bottom - top, right - left, samples, (depth & 0x7F) + 1, tiles=tiles)
        at, states_colour, exif = 2, False, b""
        while (at := data.find(b"\xff", at)) >= 0 and at + 10 <= len(data):
            marker, length = struct.unpack_from(">BH", data, at + 1)
            if marker in _FRAME_MARKERS:
                bits, rows, columns, samples = struct.unpack_from(">BHHB", data, at + 4)
                return cls(marker, rows, columns, samples, bits, states_colour, exif, at)
            if marker == _EXIF and data.startswith(b"Exif", at + 4):
                exif = exif or data[at + 4 : at + 2 + length]
            # Some scanners of slides write an Adobe segment so short that the decoder passes over it.
            states_colour |= length >= 14 and data.startswith(_COLOUR_SEGMENTS.get(marker, ()), at + 4)
            at += 1 if marker in (0xFF, 0, 0xD8) else 2 + length
        raise Unreadable("damaged or truncated: the JPEG data gives no image size")

    def decode(self, data: bytes, colours: str | None = None) -> Array:
        """The samples. Lossy JPEG gives RGB, from the `colours` that it is said to hold if it states none."""
        if self.kind == JPEG_2000:
            if self.tiles > 1 and data.count(_TILE) < self.tiles:  # the decoder would leave them black
                raise Unreadable(_INCOMPLETE)
            return imagecodecs.jpeg2k_decode(data, numthreads=1)
        if self.kind == JPEG_LS:
            return imagecodecs.jpegls_decode(data)
        scan = data.find(b"\xff\xda", self.start)
        if not 0 < scan < data.rfind(b"\xff\xd9") or not self._could_be_whole(data):
            raise Unreadable(_INCOMPLETE)
        if (
            self.kind in _SEQUENTIAL
            and (hole := data.find(_HOLE, scan)) > 0
            and not _zeros_are_flat(data, scan)
        ):
            data = data[:hole] + _END
        values = self._decode_jpeg(data, colours)
        # The decoder fills what is missing with mid-grey. Only then does more data change the picture.
        if (values[-1] == 1 << self.bits - 1).all():
            longer = data[: data.index(_END, scan)].rstrip(b"\xff") + _MORE + _END
            if not np.array_equal(values, self._decode_jpeg(longer, colours)):
                raise Unreadable(_INCOMPLETE)
        return values

    def _could_be_whole(self, data: bytes) -> bool:
        huffman = self.kind in (*_SEQUENTIAL, _PROGRESSIVE, LOSSLESS_JPEG)
        if huffman and self.rows * self.columns > 512 * len(data):
            return False  # each block of 8 x 8 takes a bit at least
        return self.kind != _PROGRESSIVE or bool(_LAST_SCAN.search(data, self.start))

    def _decode_jpeg(self, data: bytes, colours: str | None) -> Array:
        if self.samples == 3 and self.kind == LOSSLESS_JPEG:
            return imagecodecs.jpeg_decode(data, colorspace="RGB", outcolorspace="RGB")
        if self.samples == 3 and not self.states_colour:
            return imagecodecs.jpeg_decode(data, colorspace=colours, outcolorspace="RGB")
        return imagecodecs.jpeg_decode(data)


def is_cut(tile: bytes, tables: bytes) -> bool:
    """Whether a JPEG tile lacks its end, or has a hole. Its `tables` may be stored apart from it."""
    end, whole = tile.rfind(_END), tables + tile
    return end < 0 or (tile.find(_HOLE, 0, end) >= 0 and not _zeros_are_flat(whole, whole.find(b"\xff\xda")))


def _zeros_are_flat(data: bytes, scan: int) -> bool:
    """Whether zero bits can be a flat area: in each table of AC codes, they stand for the end of a block."""
    for segment in re.finditer(rb"\xff\xc4(?=(..))", data[:scan], re.DOTALL):
        at, end = segment.end() + 2, min(segment.end() + int.from_bytes(segment[1]), scan)
        while at + 17 < end:
            if data[at] >> 4 and data[at + 17]:
                return False
            at += 17 + sum(data[at + 1 : at + 17])
    return True
